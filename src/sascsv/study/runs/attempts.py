"""Runs a step once: under the guard, with a log of its own, and saying what it read."""

from __future__ import annotations

import os
import signal
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress

from sascsv.core.errors import SasCsvError, StorageError, wrap_os_errors
from sascsv.core.staging import discard_staged
from sascsv.study.runs.lock import SUPERSEDED, is_superseded, run_id
from sascsv.study.runs.logs import Log, attempts_at
from sascsv.study.steps.base import Step, Task
from sascsv.study.steps.inputs import watch


def run_step(
    step: Step, threads: int, memory_mb: int, run: Callable[[Task], None] | None = None
) -> None:
    # An error in the input or the config would only be found again, at the same cost, by a retry.
    earlier = next(attempts_at(step), None)
    if earlier and earlier.is_permanent and run_id().startswith(f"{earlier.run} "):
        raise SasCsvError(earlier.detail)
    with attempt(step, threads, memory_mb) as task:
        (run or step.run)(task)


@contextmanager
def attempt(step: Step, threads: int, memory_mb: int, is_prebuild: bool = False) -> Iterator[Task]:
    """Logs one attempt at a step, and yields its Task.

    With `is_prebuild`, the attempt runs in another step's job, and writes to a hidden
    folder.
    """
    if is_superseded():
        raise SasCsvError(SUPERSEDED)
    log = Log(step, threads)
    try:
        guard, origin = step.own_guard(), watch(step.versions, step.settings, step.inputs)
        step.check(guard)
        if not is_prebuild:
            discard_unfinished(step)
        heartbeat = nullcontext() if is_prebuild else log.heartbeat(_stop_if_superseded)
        with heartbeat, wrap_os_errors("write", step.output):
            yield Task(threads, memory_mb, log.write, log.set_progress, guard, origin)
    except BaseException as error:
        is_permanent = isinstance(error, SasCsvError) and not isinstance(error, StorageError)
        with suppress(OSError):
            log.failed(_cause(error), is_permanent)
        raise
    log.done()


def discard_unfinished(step: Step) -> None:
    """Removes what a killed attempt left, and keeps one from an earlier run from publishing."""
    for output in (step.output, *step.further_outputs):
        discard_staged(output)


def _stop_if_superseded() -> None:
    if is_superseded():
        os.kill(os.getpid(), signal.SIGTERM)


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
