"""Runs one job's steps. A step that fails does not stop the others."""

from __future__ import annotations

import json
import os
import signal
import traceback
from contextlib import suppress
from pathlib import Path

from sascsv.errors import SasCsvError, StorageError, explaining
from sascsv.staging import discard_staged
from sascsv.study import actions
from sascsv.study.jobs import SUPERSEDED, Job, job_file
from sascsv.study.logs import Log
from sascsv.study.ownership import check_step
from sascsv.study.steps import Step


def run_job(run: str, name: str, threads: int, memory_mb: int) -> None:
    job = Job.load(run, name)
    # A fault in the input or the config would only be found again, at the same cost, by a retry.
    verdicts = job_file(run, name, ".faults")
    lasting: dict[str, str] = json.loads(verdicts.read_text()) if verdicts.exists() else {}
    faults = dict(lasting)
    for step in job.steps:
        if job.is_superseded:
            raise SasCsvError(SUPERSEDED)
        if step.name in faults or faults.keys() & set(step.needs):
            continue
        if job.forced or step.action == "report" or not step.is_current():
            try:
                _run_step(job, step, threads, memory_mb)
            except SasCsvError as error:
                faults[step.name] = str(error)
                if not isinstance(error, StorageError):
                    lasting[step.name] = str(error)
    if faults:
        with suppress(OSError):
            verdicts.write_text(json.dumps(lasting))
        raise SasCsvError("\n".join(faults.values()))
    with explaining("write", job.receipt):
        Path(job.receipt).touch()


def _run_step(job: Job, step: Step, threads: int, memory_mb: int) -> None:
    def stop_if_superseded() -> None:
        if job.is_superseded:
            os.kill(os.getpid(), signal.SIGTERM)

    log = Log(step, job.run, threads)
    discard_unfinished(step)
    try:
        with log.heartbeat(stop_if_superseded):
            task = actions.Task(step, threads, memory_mb, log)
            check_step(step, task.guard)
            with explaining("write", step.output):
                getattr(actions, step.action)(task)
    except BaseException as error:
        with suppress(OSError):
            log.write(f"failed: {_cause(error)}")
        raise
    log.done()


def discard_unfinished(step: Step) -> None:
    """Removes what a killed attempt left, and keeps one from an earlier run from publishing."""
    for output in (step.output, *step.also):
        discard_staged(Path(output))


def _cause(error: BaseException) -> str:
    if isinstance(error, SasCsvError):
        return str(error)
    if isinstance(error, MemoryError):
        return "it ran out of memory."
    if not isinstance(error, Exception):
        return "it was stopped: cancelled, past its time limit, or replaced by a newer run."
    # Where it happened, but not the message, which might quote the data.
    places = "".join(traceback.format_tb(error.__traceback__))
    return f"an unexpected {type(error).__name__}.\n{places}"
