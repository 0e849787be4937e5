"""One `snakemake` call at a time in a folder. An earlier call's jobs must not harm a later one."""

from __future__ import annotations

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sascsv.core.errors import SasCsvError, wrap_os_errors
from sascsv.core.parallel import repeating
from sascsv.core.staging import HOST, is_alive

STATE = Path(".snakemake/sascsv")
QUEUE = STATE / "queue.json"  # why jobs are pending, by the paths of their outputs
NEVER_STARTED = STATE / "never-started.json"  # and why the scheduler could never run some
HANDED_JOBS = STATE / "jobs"
_HEARTBEAT = STATE / "heartbeat"  # the live run's host and process, touched while it lasts
_BEAT_SECONDS, _SILENT_SECONDS = 10, 90
SUPERSEDED = "a newer run of the workflow has taken this job's place."
_ANOTHER_RUN = "another snakemake is running in this folder"
_VARIABLE = "SASCSV_RUN"  # jobs inherit it


def run_id() -> str:
    """Returns the id of the current run, or "" for a command that was typed by hand."""
    return os.environ.get(_VARIABLE, "")


def is_superseded() -> bool:
    """Tells whether this process belongs to a run in this folder that a newer run has replaced."""
    run, _, folder = run_id().partition(" ")
    latest = STATE / "run"
    return folder == os.getcwd() and latest.exists() and latest.read_text() not in (run, "")


@contextmanager
def only_run() -> Iterator[bool]:
    """Holds a lock that ends with the process, and yields whether the last run was killed."""
    with _file_lock():
        _refuse_if_heartbeat_is_recent()
        was_killed = _HEARTBEAT.exists()
        NEVER_STARTED.unlink(missing_ok=True)
        run = f"{time.time_ns()}-{os.getpid()}"
        (STATE / "run").write_text(run)
        os.environ[_VARIABLE] = f"{run} {os.getcwd()}"
        try:
            with _heartbeat():
                yield was_killed
        finally:
            shutil.rmtree(HANDED_JOBS, ignore_errors=True)
            del os.environ[_VARIABLE]


def refuse_if_running() -> None:
    with _file_lock():
        _refuse_if_heartbeat_is_recent()


@contextmanager
def _file_lock() -> Iterator[None]:
    with wrap_os_errors("write", STATE):
        STATE.mkdir(parents=True, exist_ok=True)
        lock = (STATE / "lock").open("a")
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SasCsvError(f"{_ANOTHER_RUN}. Wait for it, or stop it.") from None
        except OSError:
            pass  # the heartbeat decides
        yield


def _refuse_if_heartbeat_is_recent() -> None:
    """Raises if a recent heartbeat shows that another run is active.

    Some cluster file systems have no locks, or only locks that other nodes do not see.
    """
    with suppress(FileNotFoundError, ValueError):
        host, pid = _HEARTBEAT.read_text().split()
        (now := STATE / "lock").touch()  # both times then come from the file system's clock
        is_recent = now.stat().st_mtime - _HEARTBEAT.stat().st_mtime < _SILENT_SECONDS
        if is_recent and is_alive(host, int(pid)) is not False:
            raise SasCsvError(
                f"{_ANOTHER_RUN}, on {host}. Wait for it, or stop it. If it was killed, try again "
                f"in {_SILENT_SECONDS} seconds."
            )


@contextmanager
def _heartbeat() -> Iterator[None]:
    path = _HEARTBEAT.absolute()

    def touch() -> None:
        with suppress(OSError):
            os.utime(path)

    path.write_text(f"{HOST} {os.getpid()}")
    try:
        with repeating(_BEAT_SECONDS, touch):
            yield
    finally:
        path.unlink(missing_ok=True)
