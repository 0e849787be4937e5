"""A step is one Snakemake job: what it reads, what it makes, and whether that is up to date."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from sascsv.checksum import Checksum
from sascsv.errors import SasCsvError
from sascsv.formats.records.changes import has_changed, is_newer_than_record
from sascsv.formats.records.guard import Guard
from sascsv.formats.records.recipe import Recipe, as_json
from sascsv.formats.records.record import (
    Record,
    read_record,
    record_path,
    required_record,
    write_record,
)
from sascsv.shared_reads import Sharer
from sascsv.staging import staged
from sascsv.study.steps.inputs import Input


@dataclass(frozen=True)
class Task:
    """What a running step is given."""

    threads: int
    memory_mb: int
    log: Callable[[str], None]
    progress: Callable[[float], None]
    guard: Guard
    made_from: Callable[[], Recipe]  # to be called once all has been read
    sharer: Sharer | None = None  # if other steps read the same input at the same time


class Step(ABC):
    """Its facts are worked out on demand, so that a job opens no other job's files."""

    is_query: ClassVar[bool] = False
    # Its time does not follow from its input's size, or the user asked for a job.
    needs_a_job = False
    # How many nodes its job gets, and the memory that a query's engine needs whatever the data.
    nodes, engine_mb = 1, 0
    # It builds on its old output, so Snakemake must not delete that first.
    extends_output = False

    def __init__(self, name: str, output: Path) -> None:
        self.name = name  # unique, and safe in a path and in a shell
        self.output = output

    @abstractmethod
    def run(self, task: Task) -> None: ...

    @abstractmethod
    def check(self, guard: Guard) -> None:
        """Raises unless all that it would replace is the study's own."""

    def own_guard(self) -> Guard:
        """For its job, which knows only its own inputs."""
        return Guard((file.path for file in self.files.values()), redoes_changed=True)

    @property
    def further_outputs(self) -> list[Path]:
        return []

    @property
    def files(self) -> dict[str, Input]:
        """What it reads from outside the study, by name."""
        return {}

    @property
    def needs(self) -> list[Step]:
        """The steps whose outputs it reads."""
        return []

    def reads_rows(self, maker: Step) -> bool:
        """Tells whether it reads that step's result as a table, and none of its files."""
        return False

    @property
    def settings(self) -> dict[str, Any]:
        return {}

    @property
    def versions(self) -> dict[str, int]:
        return {}

    @cached_property
    def size(self) -> int:
        """The bytes of delivered data behind it."""
        return sum(step.size for step in self.needs)

    @property
    def inputs(self) -> dict[str, Input]:
        """All that its recipe names."""
        return self.files | {step.name: Input("made", step.output) for step in self.needs}

    @cached_property
    def recipe(self) -> Recipe:
        planned = {step.name: step.recipe.digest for step in self.needs}
        inputs = {key: planned.get(key) or file.identity() for key, file in self.inputs.items()}
        return Recipe(self.versions, as_json(self.settings), inputs)

    def outdated(self, check_contents: bool = True) -> str | None:
        """Why it must run, or None if its records show that it need not."""
        try:
            if not (record := read_record(self.output)):
                return "it has no record"
            if difference := self.difference(record):
                return difference
            made = self.files_made(record)
            if not all(path.exists() for path in (*made, *self.further_outputs)):
                return "one of its files is missing"
            if check_contents and any(differs(*file) for file in made.items()):
                return "its output was changed"
        except (OSError, SasCsvError):
            return "its record is unreadable"
        return None

    def difference(self, record: Record) -> str | None:
        old = record.made_from
        return self.recipe.difference(old) if old else "an older sascsv made it"

    def files_made(self, record: Record) -> dict[Path, Checksum | None]:
        """Each with its checksum, if it has no record of its own."""
        return {self.output: None}

    def renew_records(self) -> None:
        """For a step that is up to date: saves the next run the work of finding that out again."""
        with suppress(OSError, SasCsvError):
            record = required_record(self.output)
            if record.stamp:
                with staged(self.output, is_small=True) as path:
                    write_record(path, replace(record, stamp=None, made_from=self.recipe))
            for file, checksum in self.files_made(record).items():
                if not checksum and is_newer_than_record(file):
                    record_path(file).touch()


def differs(path: Path, checksum: Checksum | None) -> bool:
    if checksum:
        return Checksum.of_path(path) != checksum
    record = read_record(path)
    return record is None or has_changed(path, record)


def write_text(
    target: Path, text: str, made_from: Recipe | None, watched: dict[str, list[int]] | None = None
) -> None:
    with staged(target, is_small=True) as path:
        path.write_text(text, "utf-8", "backslashreplace")
        write_record(path, Record(Checksum.of_path(path), made_from=made_from, watched=watched))
