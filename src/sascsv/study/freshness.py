"""Decides which steps are out of date, by comparing the plan with the outputs' records."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from sascsv.core.checksum import Checksum
from sascsv.core.errors import SasCsvError
from sascsv.core.staging import staged
from sascsv.records.changes import has_changed, is_newer_than_record
from sascsv.records.recipe import Recipe, as_json
from sascsv.records.record import (
    Record,
    read_record,
    record_path,
    required_record,
    write_record,
)
from sascsv.study.migrations import WRONG, migrated
from sascsv.study.plan import Plan
from sascsv.study.steps.base import Step
from sascsv.study.steps.inputs import ABSENT, is_same_but_for_precision
from sascsv.study.steps.reasons import Reason


class Freshness:
    """A check of which steps are out of date.

    It judges each step only once, so create a new one after anything has run.
    """

    def __init__(self, plan: Plan, checks_contents: bool = True) -> None:
        self.plan, self._checks_contents = plan, checks_contents
        self._recipes: dict[Step, Recipe] = {}
        self._reasons: dict[Step, Reason | None] = {}
        self._migrated: dict[Step, Record] = {}

    def recipe(self, step: Step) -> Recipe:
        """Returns what the step's output would be made from today."""
        if step not in self._recipes:
            inputs = {
                name: self.recipe(self.plan.by_output[file.path]).digest
                if file.kind == "made"
                else file.identity()
                for name, file in step.inputs.items()
            }
            if "source" in inputs:
                inputs["source"] = _as_recorded(step, inputs["source"])
            self._recipes[step] = Recipe(step.versions, as_json(step.settings), inputs)
        return self._recipes[step]

    def reason(self, step: Step) -> Reason | None:
        """Says why the step must run, or returns None if its records show that it need not."""
        if step not in self._reasons:
            try:
                self._reasons[step] = self._find_reason(step)
            except (OSError, SasCsvError):
                self._reasons[step] = Reason.UNREADABLE_RECORD
        return self._reasons[step]

    def current_record(self, step: Step) -> Record | None:
        return None if self.reason(step) else read_record(step.output)

    def save_verdicts(self) -> None:
        """Updates the records, so that no later run repeats a migration or rereads a file."""
        current = [step for step in self.plan.steps if not self.reason(step)]
        for step, record in self._migrated.items():
            if record.made_from is WRONG or not self.reason(step):
                with suppress(SasCsvError), staged(step.output, is_small=True) as path:
                    write_record(path, record)
        for step in current:
            with suppress(OSError, SasCsvError):
                for file, checksum in step.files_made(required_record(step.output)).items():
                    if not checksum and is_newer_than_record(file):
                        record_path(file).touch()

    def _find_reason(self, step: Step) -> Reason | None:
        if not (stored := read_record(step.output)):
            return Reason.NO_RECORD
        recipe = self.recipe(step)
        if (record := migrated(stored, step, recipe, self.plan)) is not stored:
            self._migrated[step] = record
        if not (old := record.made_from) or old.versions != recipe.versions:
            return Reason.OLDER_VERSION
        if old.digest != recipe.digest:
            return Reason.INPUT if old.settings == recipe.settings else Reason.SETTINGS
        if defect := step.defect(record):
            return defect
        made = step.files_made(record)
        if not all(path.exists() for path in (*made, *step.further_outputs)):
            return Reason.MISSING_FILE
        if self._checks_contents and any(_differs(*file) for file in made.items()):
            return Reason.CHANGED_OUTPUT
        return None


def _as_recorded(step: Step, identity: str) -> str:
    """Returns the recorded identity of a step's source, if only its time's precision differs.

    Otherwise it returns `identity`. This way a delivery that moved to a file system with
    coarser times keeps its recorded identity.
    """
    with suppress(SasCsvError, OSError):
        if (record := read_record(step.output)) and record.made_from:
            recorded = record.made_from.inputs.get("source", "")
            # A user's rule may have made it as a temp(). Any other absent input stops the run.
            is_same = identity == ABSENT or is_same_but_for_precision(recorded, identity)
            return recorded if is_same else identity
    return identity


def _differs(path: Path, checksum: Checksum | None) -> bool:
    if checksum:
        return Checksum.of_path(path) != checksum
    record = read_record(path)
    return record is None or has_changed(path, record)
