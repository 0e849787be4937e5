"""What a run says when it ends: its findings, its failures and its totals."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from sascsv.core.checksum import files_of
from sascsv.core.errors import SasCsvError, printable, some_of
from sascsv.formats.location import file_of
from sascsv.publish.findings import findings
from sascsv.publish.page import write_report
from sascsv.publish.status import describe_failures, statuses
from sascsv.records.changes import FileState, state_of
from sascsv.records.record import record_path, required_record
from sascsv.study.checks import files_left_out
from sascsv.study.compile.plan import compile_plan
from sascsv.study.freshness import Freshness
from sascsv.study.plan import Plan
from sascsv.study.runs.attempts import discard_unfinished
from sascsv.study.runs.lock import NEVER_STARTED
from sascsv.study.runs.logs import LOGS, attempts_at
from sascsv.study.steps.base import Step
from sascsv.study.steps.conversions import Conversion


class RunSummary:
    """The summary of a run. Create it when the run starts."""

    def __init__(self, plan: Plan, is_made_by_user: Callable[[Path], bool]) -> None:
        self._plan, self._start = plan, time.monotonic()
        self._before = {step: _progress(step) for step in (*plan.steps, *plan.verifications)}
        files = (file for step in plan.steps for file in step.files.values())
        self._inputs = {file.path: _states(file.path) for file in files if file.kind != "named"}
        self._is_made_by_user = is_made_by_user

    def print(self, verifies: bool) -> None:
        plan = self._plan
        now = {step: _progress(step) for step in self._before}
        begun = [step for step, before in self._before.items() if now[step] != before]
        done = [step for step in begun if now[step][0] not in (None, self._before[step][0])]
        lines = "\n".join([*files_left_out(plan), *findings(plan, done)]).split("\n")
        for line in filter(None, lines):
            print(printable(line), file=sys.stderr)
        attempts = (next(attempts_at(step), None) for step in set(begun).difference(done))
        if any(each and each.state != "done" for each in attempts) or NEVER_STARTED.exists():
            self._print_failures()
        elif verifies and not any(map(Freshness(plan, False).reason, plan.verifications)):
            print(_verified(plan), file=sys.stderr)
        print(_totals(plan, set(done), time.monotonic() - self._start), file=sys.stderr)

    def refuse_replaced_inputs(self) -> None:
        """Raises if an output describes a file that was replaced during the run."""
        changed = {path for path, before in self._inputs.items() if _states(path) != before}
        changed = {path for path in changed if not self._is_made_by_user(path)}
        freshness, stale = Freshness(self._plan, checks_contents=False), set[Path]()
        for step in self._plan.steps if changed else ():
            own = changed.intersection(file.path for file in step.files.values())
            if own and step.output.exists() and freshness.reason(step):
                stale |= own
        if stale:
            raise SasCsvError(
                f"{some_of(sorted(map(str, stale)))} changed during the run, so some results "
                "describe the earlier file. Run snakemake again."
            )

    def _print_failures(self) -> None:
        plan = self._plan
        for step in plan.steps:
            discard_unfinished(step)
        with suppress(SasCsvError):  # a full disk is the failure, and is named below
            plan = compile_plan(plan.study.origin)  # a rule of the user's may have made an input
            write_report(plan, is_complete=False)
        print(describe_failures(statuses(Freshness(plan))), file=sys.stderr)


def _totals(plan: Plan, done: set[Step], seconds: float) -> str:
    groups: dict[str, Collection[Step]] = {"conversions": plan.conversions}
    groups["query results"] = plan.visible_results
    counts = [
        f"{len(done.intersection(steps)):,} of {len(steps):,} {name}"
        for name, steps in groups.items()
        if steps
    ]
    made = f"Made {' and '.join(counts) or 'nothing'} in {seconds:,.0f} s."
    report = plan.study.report
    return f"{made} The report is {printable(str(report))}" if report.exists() else made


def _verified(plan: Plan) -> str:
    checked = [step.checked for step in plan.verifications]
    records = [required_record(step.output) for step in checked if isinstance(step, Conversion)]
    cells = sum(record.rows * len(record.columns) for record in records)
    return (
        f"All {cells:,} cells of {len(records):,} conversions agree with a second reader, and "
        f"{len(checked) - len(records):,} query results match their checksums."
    )


def _progress(step: Step) -> tuple[int | None, int | None]:
    """Returns when its output was written, and when its latest attempt began."""
    record, logs = record_path(step.output), LOGS / step.name
    written = record.stat().st_ctime_ns if record.exists() and step.output.exists() else None
    return written, logs.stat().st_mtime_ns if logs.exists() else None


def _states(path: Path) -> list[FileState]:
    try:
        return list(map(state_of, files_of(file_of(path))))
    except OSError:
        return []
