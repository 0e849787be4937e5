"""A step makes one output, or one query's files. Their records say what they were made from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sascsv.errors import SasCsvError
from sascsv.formats.record import (
    Checksum,
    Record,
    has_changed,
    is_newer_than_record,
    read_record,
    record_path,
    state_of,
    write_record,
)
from sascsv.staging import staged
from sascsv.study.recipes import Input, Recipe
from sascsv.study.upgrades import is_still_right


@dataclass(frozen=True)
class Step:
    name: str  # unique, and safe in a path and in a shell
    rule: str  # the Snakemake rule that runs it
    action: str  # the function in actions.py
    output: str
    recipe: Recipe
    inputs: dict[str, Input]  # by their names in the recipe
    args: dict[str, Any]
    needs: list[str] = field(default_factory=list)
    size: int = 0  # bytes to read
    also: list[str] = field(default_factory=list)  # further outputs
    job: str = ""  # steps that name a job run in that one; others may be batched

    def is_current(self, check_contents: bool = True) -> bool:
        try:
            record = read_record(Path(self.output))
            if not record or not self._is_from_recipe(record):
                return False
            watched = record.get("watched", {}).items()
            if any(list(state_of(Path(path))) != state for path, state in watched):
                return False
            files = self.files(record)
            exist = all(path.exists() for path in (*files, *map(Path, self.also)))
            return exist and not (check_contents and any(_differs(*file) for file in files.items()))
        except (OSError, SasCsvError):
            return False

    def files(self, record: Record) -> dict[Path, Record | None]:
        """All that it made, and the checksums of those that have no record of their own."""
        folder = Path(self.also[0]).parent if self.also else Path()
        others = {folder / name: checksum for name, checksum in record.get("files", {}).items()}
        return {Path(self.output): None} | others

    def renew_records(self) -> None:
        """For a current step: saves the next run the work of finding that out again."""
        output = Path(self.output)
        with suppress(OSError, SasCsvError):
            record = read_record(output) or {}
            if "made_from" not in record:
                with staged(output) as path:
                    write_record(path, _without_stamp(record) | self.recipe.to_record())
            for file, checksum in self.files(record).items():
                if not checksum and is_newer_than_record(file):
                    record_path(file).touch()

    def _is_from_recipe(self, record: Record) -> bool:
        if "stamp" in record and "source" in self.inputs and "format" in record:
            is_whole = "part" not in record["options"]
            return is_whole and is_still_right(
                record, self.recipe, Path(self.inputs["source"].path)
            )
        recipe = Recipe.in_record(record)
        return recipe is not None and recipe.digest == self.recipe.digest

    @classmethod
    def from_json(cls, stated: Record) -> Step:
        inputs = {name: Input(**file) for name, file in stated["inputs"].items()}
        recipe = Recipe(*map(stated["recipe"].get, ("versions", "settings", "inputs")))
        return replace(cls(**stated), recipe=recipe, inputs=inputs)


def _differs(path: Path, checksum: Record | None) -> bool:
    if checksum:
        return Checksum.of_path(path) != Checksum.stated_in(checksum)
    record = read_record(path)
    return record is None or has_changed(path, record)


def _without_stamp(record: Record) -> Record:
    return {key: value for key, value in record.items() if key != "stamp"}


def pending_steps(
    steps: Mapping[str, Step],
    wanted: Iterable[str],
    forced: Iterable[str] = (),
    check_contents: bool = True,
) -> list[Step]:
    """The wanted steps that are outdated, and what they need. `steps` is in order of need."""
    forced = set(forced)
    for step in steps.values() if forced else ():
        if forced.intersection(step.needs):
            forced.add(step.name)
    needed, pending = set(wanted), []
    for step in reversed(list(steps.values())):
        if step.name in needed and (step.name in forced or not step.is_current(check_contents)):
            pending.append(step)
            needed.update(step.needs)
    return pending[::-1]
