"""The end of a run: it tidies up, and says what was found and what failed."""

from __future__ import annotations

import shutil
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from sascsv.errors import SasCsvError, printable
from sascsv.formats.records.record import record_path, required_record
from sascsv.report.findings import findings
from sascsv.report.page import Report
from sascsv.report.status import describe_failures, statuses
from sascsv.study.plan import Plan
from sascsv.study.runs.attempts import discard_unfinished
from sascsv.study.steps.base import Step
from sascsv.study.steps.conversions import Conversion


@contextmanager
def reporting(plan: Plan, report: Report, verifies: bool) -> Iterator[None]:
    before = {step: _written(step) for step in plan.steps.values()}
    has_failed, start = True, time.monotonic()
    try:
        yield
        has_failed = False
    finally:
        # Snakemake keeps a batch if one of its members failed.
        shutil.rmtree(plan.study.work / "batches", ignore_errors=True)
        shutil.rmtree(plan.one_pass.folder, ignore_errors=True)
        done = [step for step, old in before.items() if _written(step) not in (old, None)]
        for line in filter(None, "\n".join([*plan.left_out(), *findings(plan, done)]).split("\n")):
            print(printable(line), file=sys.stderr)
        if has_failed:
            _report_failures(plan, report)
        elif verifies:
            print(_verified(plan), file=sys.stderr)
        print(_totals(plan, set(done), time.monotonic() - start), file=sys.stderr)


def _totals(plan: Plan, done: set[Step], seconds: float) -> str:
    groups: dict[str, Collection[Step]] = {"conversions": plan.conversions}
    groups["query results"] = plan.results.values()
    counts = [
        f"{len(done.intersection(steps)):,} of {len(steps):,} {name}"
        for name, steps in groups.items()
        if steps
    ]
    made = f"Made {' and '.join(counts) or 'nothing'} in {seconds:,.0f} s."
    report = plan.study.report
    return f"{made} The report is {printable(str(report))}" if report.exists() else made


def _verified(plan: Plan) -> str:
    checked = [step.needs[0] for step in plan.verifications]
    records = [required_record(step.output) for step in checked if isinstance(step, Conversion)]
    cells = sum(record.rows * len(record.columns) for record in records)
    return (
        f"All {cells:,} cells of {len(records):,} conversions agree with a second reader, and "
        f"{len(checked) - len(records):,} query results match their checksums."
    )


def _report_failures(plan: Plan, report: Report) -> None:
    for step in plan.steps.values():
        discard_unfinished(step)
    with suppress(SasCsvError):  # a full disk is the failure, and is named below
        report.write(None)
    print(describe_failures(statuses(plan)), file=sys.stderr)


def _written(step: Step) -> int | None:
    record = record_path(step.output)
    return record.stat().st_ctime_ns if record.exists() and step.output.exists() else None
