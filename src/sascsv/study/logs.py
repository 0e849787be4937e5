"""A log for each attempt at a step. People read it, and so do `status` and the report."""

from __future__ import annotations

import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from sascsv.errors import explaining
from sascsv.staging import HOST, is_alive
from sascsv.study.steps import Step

LOGS = Path("logs")
HEARTBEAT_SECONDS = 20

State = Literal["done", "running", "failed"]
_KILLED = (
    "it was killed without warning, as when a job runs out of memory or its node goes down. "
    "The scheduler's own log may say more."
)


class Log:
    def __init__(self, step: Step, run: str, threads: int) -> None:
        job_id = os.environ.get("SLURM_JOB_ID") or os.environ.get("PBS_JOBID")
        name = f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{f'job{job_id}' if job_id else 'local'}.log"
        self.path = LOGS / step.name / name
        self.progress = 0.0
        with explaining("write", self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            facts = {
                "run": run,
                "stamp": step.recipe.digest,
                "host": HOST,
                "pid": os.getpid(),
                "job": job_id,
            }
            self.write(f"started {json.dumps(facts | {'threads': threads})}")
        self._cpu_at_start = _cpu_seconds()

    def write(self, message: str) -> None:
        # Continuation lines are indented, so that they cannot pass for entries.
        entry = f"{datetime.now(UTC).isoformat(timespec='milliseconds')} {message}"
        with self.path.open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write("\n    ".join(entry.splitlines()) + "\n")

    def set_progress(self, fraction: float) -> None:
        self.progress = fraction

    def done(self) -> None:
        self.write(
            f"done {json.dumps({'cpu_seconds': round(_cpu_seconds() - self._cpu_at_start, 3)})}"
        )

    @contextmanager
    def heartbeat(self, each_beat: Callable[[], None]) -> Iterator[None]:
        ended = threading.Event()

        def beat() -> None:
            while not ended.wait(HEARTBEAT_SECONDS):
                self.write(f"running {self.progress:.0%}" if self.progress else "running")
                each_beat()

        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()


@dataclass(frozen=True)
class Attempt:
    step: str
    path: Path
    facts: dict[str, Any]
    start: float
    end: float
    state: State
    detail: str  # the cause of a failure, or the progress


def attempts_at(step: Step) -> Iterator[Attempt]:
    """Those that were made for the step as it is now, the latest first."""
    with explaining("read", LOGS / step.name):
        paths = sorted((LOGS / step.name).glob("*T*.log"), reverse=True)
    for path in paths:
        try:
            attempt = _parse(step.name, path)
        except (OSError, ValueError, KeyError, TypeError, OverflowError):
            continue  # just begun, or not ours
        if attempt.facts.get("stamp") == step.recipe.digest:
            yield attempt


def _parse(step: str, path: Path) -> Attempt:
    text = path.read_text("utf-8").replace("\n    ", "\r")
    entries = [(*line.split(" ", 2), "")[:3] for line in text.split("\n") if line]
    (start, _, facts), (end, word, detail) = (entries or [("", "", "")])[0], entries[-1]
    started, ended = (datetime.fromisoformat(moment).timestamp() for moment in (start, end))
    known = json.loads(facts) | (json.loads(detail) if word == "done" else {})
    state: State = "done" if word == "done" else "failed"
    if word not in ("done", "failed:"):
        silent = time.time() - ended > 5 * HEARTBEAT_SECONDS
        if is_alive(known["host"], known["pid"]) is False or silent:
            detail = _KILLED
        else:
            state, detail = "running", detail if word == "running" else ""
    return Attempt(step, path, known, started, ended, state, detail.replace("\r", "\n"))


def _cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system
