"""A log for each attempt at a step. People read it, and so do `status` and the report."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from sascsv.core.errors import wrap_os_errors
from sascsv.core.parallel import repeating
from sascsv.core.staging import HOST, is_alive
from sascsv.records.recipe import as_json, digest_of
from sascsv.study.runs.cpu_time import CpuMeter
from sascsv.study.runs.lock import run_id
from sascsv.study.steps.base import Step

LOGS = Path("logs")
HEARTBEAT_SECONDS = 20

State = Literal["done", "running", "failed"]
_KILLED = (
    "it was killed without warning, as when a job runs out of memory or its node goes down. "
    "The scheduler's own log may say more."
)


class Log:
    def __init__(self, step: Step, threads: int) -> None:
        job_id = os.environ.get("SLURM_JOB_ID") or os.environ.get("PBS_JOBID")
        name = f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{f'job{job_id}' if job_id else 'local'}.log"
        self.path = LOGS / step.name / name
        self.progress = 0.0
        with wrap_os_errors("write", self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            facts = {
                "run": run_id().partition(" ")[0],
                "settings": _digest(step),
                "host": HOST,
                "pid": os.getpid(),
                "job": job_id,
            }
            self.write(f"started {json.dumps(facts | {'threads': threads})}")
        self._cpu = CpuMeter()

    def write(self, message: str) -> None:
        # Continuation lines are indented, so that they cannot pass for entries.
        entry = f"{datetime.now(UTC).isoformat(timespec='milliseconds')} {message}"
        with self.path.open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write("\n    ".join(entry.splitlines()) + "\n")

    def set_progress(self, fraction: float) -> None:
        self.progress = fraction

    def failed(self, cause: str, is_permanent: bool) -> None:
        """Logs a failure. An error is permanent if another attempt would meet it too."""
        self._cpu.stop()
        self.write(f"{'failed:' if is_permanent else 'stopped:'} {cause}")

    def done(self) -> None:
        self.write(f"done {json.dumps({'cpu_seconds': round(self._cpu.stop(), 3)})}")

    def heartbeat(self, each_beat: Callable[[], None]) -> AbstractContextManager[None]:
        def beat() -> None:
            self.write(f"running {self.progress:.0%}" if self.progress else "running")
            each_beat()

        return repeating(HEARTBEAT_SECONDS, beat)


@dataclass(frozen=True)
class Attempt:
    step: str
    path: Path
    run: str
    threads: int
    cpu_seconds: float
    start: float
    end: float
    state: State
    detail: str  # the cause of a failure, or the progress
    is_permanent: bool


def attempts_at(step: Step) -> Iterator[Attempt]:
    """Yields the attempts that were made at the step as it is now, the latest first."""
    with wrap_os_errors("read", LOGS / step.name):
        paths = sorted((LOGS / step.name).glob("*T*.log"), reverse=True)
    for path in paths:
        try:
            attempt, settings = _parse(step.name, path)
        except (OSError, ValueError, LookupError, TypeError, OverflowError):
            continue  # just begun, or not ours
        if settings == _digest(step):
            yield attempt


def _parse(step: str, path: Path) -> tuple[Attempt, str]:
    text = path.read_text("utf-8").replace("\n    ", "\r")
    entries = [(*line.split(" ", 2), "")[:3] for line in text.split("\n") if line]
    (start, _, facts), (end, word, detail) = entries[0], entries[-1]
    started, ended = (datetime.fromisoformat(moment).timestamp() for moment in (start, end))
    known = json.loads(facts) | (json.loads(detail) if word == "done" else {})
    state: State = "done" if word == "done" else "failed"
    if word not in ("done", "failed:", "stopped:"):
        silent = time.time() - ended > 5 * HEARTBEAT_SECONDS
        if is_alive(known["host"], known["pid"]) is False or silent:
            detail = _KILLED
        else:
            state, detail = "running", detail if word == "running" else ""
    used = known["run"], known["threads"], known.get("cpu_seconds", 0)
    detail, is_permanent = detail.replace("\r", "\n"), word == "failed:"
    return Attempt(step, path, *used, started, ended, state, detail, is_permanent), known[
        "settings"
    ]


def _digest(step: Step) -> str:
    """Returns a digest of what a job can know without opening the files of earlier steps."""
    files = [file.identity() for file in step.files.values()]
    return digest_of(as_json([step.settings, files]))
