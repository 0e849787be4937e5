"""The end of a run: it tidies up, and says what was found and what failed."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sascsv.errors import SasCsvError, printable
from sascsv.formats.records.record import record_path
from sascsv.report.findings import findings
from sascsv.report.page import Report
from sascsv.report.status import describe_failures, statuses
from sascsv.study.plan import Plan
from sascsv.study.runs.attempts import discard_unfinished
from sascsv.study.steps.base import Step


@contextmanager
def reporting(plan: Plan, report: Report) -> Iterator[None]:
    before = {step: _written(step) for step in plan.steps.values()}
    has_failed = True
    try:
        yield
        has_failed = False
    finally:
        # Snakemake keeps a batch if one of its members failed.
        shutil.rmtree(plan.study.work / "batches", ignore_errors=True)
        shutil.rmtree(plan.one_pass.folder, ignore_errors=True)
        done = [step for step, time in before.items() if _written(step) not in (time, None)]
        for line in filter(None, "\n".join([*plan.left_out(), *findings(plan, done)]).split("\n")):
            print(printable(line), file=sys.stderr)
        if has_failed:
            _report_failures(plan, report)


def _report_failures(plan: Plan, report: Report) -> None:
    for step in plan.steps.values():
        discard_unfinished(step)
    with suppress(SasCsvError):  # a full disk is the failure, and is named below
        report.write(None)
    print(describe_failures(statuses(plan)), file=sys.stderr)


def _written(step: Step) -> int | None:
    record = record_path(step.output)
    return record.stat().st_ctime_ns if record.exists() and step.output.exists() else None
