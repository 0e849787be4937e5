"""Finds the inputs that were replaced during a run, after their steps had read them."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from sascsv.checksum import files_of
from sascsv.errors import SasCsvError, some_of
from sascsv.formats.location import file_of
from sascsv.formats.records.changes import FileState, state_of
from sascsv.study.plan import Plan


class InputStates:
    """Make it when a run starts, and check it when that run has succeeded."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        files = (file for step in plan.steps.values() for file in step.files.values())
        self._before = {file.path: _states(file.path) for file in files if file.kind != "named"}

    def check(self, outputs: Iterable[Path]) -> None:
        """Raises if one of the run's `outputs` does not describe its inputs as they are now."""
        changed = {path for path, before in self._before.items() if _states(path) != before}
        if not changed:
            return
        # A rule of the user's may have made such a file in time, so the records decide.
        steps, stale = Plan(self._plan.origin).steps, set[Path]()
        for step in filter(None, map(steps.get, outputs)):
            own = changed.intersection(file.path for file in step.files.values())
            if own and step.outdated(check_contents=False) and step.output.exists():
                stale |= own
        if stale:
            raise SasCsvError(
                f"{some_of(sorted(map(str, stale)))} changed during the run, so some results "
                "describe the earlier file. Run snakemake again."
            )


def _states(path: Path) -> list[FileState]:
    try:
        return list(map(state_of, files_of(file_of(path))))
    except OSError:
        return []
