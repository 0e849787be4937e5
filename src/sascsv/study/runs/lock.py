"""One `snakemake` call at a time in a folder. An earlier call's jobs must not harm a later one."""

from __future__ import annotations

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sascsv.errors import SasCsvError, explaining

STATE = Path(".snakemake/sascsv")
JOB_NAME = STATE / "slurm-job-name"  # all Slurm jobs of one run share it
QUEUE = STATE / "queue.json"  # why jobs are pending, by the paths of their outputs
SUPERSEDED = "a newer run of the workflow has taken this job's place."
_VARIABLE = "SASCSV_RUN"  # jobs inherit it


def run_id() -> str:
    """Empty for a command that was typed by hand."""
    return os.environ.get(_VARIABLE, "")


def is_superseded() -> bool:
    """Whether this process belongs to a run in this folder, and another has started since."""
    run, _, folder = run_id().partition(" ")
    latest = STATE / "run"
    return folder == os.getcwd() and latest.exists() and latest.read_text() not in (run, "")


@contextmanager
def only_run() -> Iterator[None]:
    """Unlike Snakemake's lock, this one ends with the process, so kill -9 needs no --unlock."""
    with explaining("write", STATE):
        STATE.mkdir(parents=True, exist_ok=True)
        lock = (STATE / "lock").open("a")
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(STATE.parent / "locks", ignore_errors=True)  # a dead run's, if any
            (STATE.parent / "locks").mkdir()
        except BlockingIOError:
            raise SasCsvError(
                "another snakemake is running in this folder. Wait for it, or stop it."
            ) from None
        except OSError:
            pass  # some cluster file systems have no locks, and Snakemake's own then counts
        run = f"{time.time_ns()}-{os.getpid()}"
        (STATE / "run").write_text(run)
        os.environ[_VARIABLE] = f"{run} {os.getcwd()}"
        try:
            yield
        finally:
            del os.environ[_VARIABLE]
