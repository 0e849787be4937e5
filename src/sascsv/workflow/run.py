"""The start and the end of a run.

Snakemake's hooks belong to the user, and it ignores a module's. So a run starts when the DAG first
needs a study or our executor is made, and it ends with the process.
"""

from __future__ import annotations

import atexit
import logging
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from pathlib import Path

from sascsv.core.errors import SasCsvError
from sascsv.publish.summary import RunSummary
from sascsv.records.record import record_path
from sascsv.study.config import layout
from sascsv.study.runs.jobs import hand_over
from sascsv.study.runs.lock import only_run
from sascsv.study.schedule import Schedule
from sascsv.study.steps.base import Step
from sascsv.study.steps.conversions import Conversion
from sascsv.study.steps.reasons import Reason
from sascsv.workflow.clusters import pbs, slurm
from sascsv.workflow.job_inputs import declared_outputs
from sascsv.workflow.profiles import refuse_outdated_profile
from sascsv.workflow.snakemake_calls import Snakemake

# This process's run, if any. A program may use Snakemake's API for one run after another.
_runs: list[tuple[object, Path, ExitStack]] = []


def begin_run(workflow: object, on_takeover: Callable[[], None] = lambda: None) -> ExitStack:
    """Takes the folder's lock and cancels a killed run's jobs, once. The stack ends with it."""
    if not _runs or _runs[0][0] is not workflow:
        end_run()
        _runs.append((workflow, Path.cwd(), stack := ExitStack()))
        if stack.enter_context(only_run()):
            on_takeover()
        slurm.cancel_orphans()
        pbs.cancel_orphans()
    return _runs[0][2]


def begin_study(snakemake: Snakemake, schedule: Schedule, report: Callable[[], Step]) -> None:
    """Prepares the study for Snakemake's questions and, unless the run is dry, for its jobs."""
    plan, freshness = schedule.plan, schedule.freshness
    for step in plan.steps if snakemake.only_touches else ():
        if freshness.reason(step) == Reason.CHANGED_OUTPUT:
            raise SasCsvError(f"{step.name}: its output was changed, and --touch would hide that.")
    if executor := snakemake.executor:
        refuse_outdated_profile(executor)
        snakemake.drop_unreachable_rate_limit()
        run = begin_run(snakemake.workflow, snakemake.unlock)
    steps = [*plan.by_output.values(), report()]
    stored = [step for step in steps if record_path(step.output).exists()]
    outputs = [path for step in steps for path in (step.output, *step.further_outputs)]
    records = [record_path(step.output) for step in stored]
    snakemake.forget(records, [*outputs, *map(record_path, outputs)])
    if executor:
        # A conversion does not depend on what its input holds, but a query's step may.
        handed = [
            step
            for step in filter(schedule.may_run, steps)
            if isinstance(step, Conversion) or not schedule.follows_users_rule(step)
        ]
        hand_over(map(schedule.job, handed), plan.study.output)
        for step in stored:
            _move_times_into_the_past([record_path(step.output), *declared_outputs(step)])
        if not snakemake.only_verifies:
            freshness.save_verdicts()
        run.enter_context(_summing_up(schedule, snakemake.only_verifies))


def end_run() -> None:
    while _runs:
        _, folder, stack = _runs.pop()
        with suppress(FileNotFoundError), chdir(folder):
            stack.close()


@atexit.register
def _end_with_process() -> None:
    try:
        end_run()
    except SasCsvError as error:
        print(f"sascsv: {error}", file=sys.stderr, flush=True)
        logging.shutdown()
        os._exit(1)  # nothing else can change the exit status this late


@contextmanager
def _summing_up(schedule: Schedule, verifies: bool) -> Iterator[None]:
    summary = RunSummary(schedule.plan, schedule.request.is_made_by_user)
    try:
        yield
    finally:
        study = schedule.plan.study
        for folder in (study.path(layout.PREBUILT), study.path(layout.BATCH, batch="").parent):
            shutil.rmtree(folder, ignore_errors=True)
        summary.print(verifies)
    summary.refuse_replaced_inputs()


def _move_times_into_the_past(paths: list[Path]) -> None:
    """Moves the files' modification times into the past, if any is in the future.

    Snakemake cannot redo an output that is dated in the future, or a step that reads one.
    The first file, the record, gets an earlier time than the others, so an edit made after
    the record stays visible.
    """
    now, existing = time.time(), [path for path in paths if path.exists()]
    if any(path.stat().st_mtime > now for path in existing):
        for number, path in enumerate(existing):
            with suppress(OSError):
                os.utime(path, (moment := now - 3 + min(number, 1), moment))
