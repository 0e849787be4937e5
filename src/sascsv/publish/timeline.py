"""When each step of the last run ran, and how well the cores were used."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate

from sascsv.study.plan import Plan
from sascsv.study.runs.logs import Attempt, attempts_at


@dataclass(frozen=True)
class Timeline:
    lanes: list[list[Attempt]]  # those in one lane do not overlap
    start: float
    seconds: float
    cpu_seconds: float
    peak_cores: int

    @property
    def started(self) -> str:
        return f"{datetime.fromtimestamp(self.start, UTC):%Y-%m-%d %H:%M} UTC"

    @property
    def speed_up(self) -> float:
        return self.cpu_seconds / self.seconds

    @property
    def efficiency(self) -> float:
        return self.speed_up / self.peak_cores


def last_run(plan: Plan) -> Timeline | None:
    attempts = [attempt for step in plan.steps for attempt in attempts_at(step)]
    if not attempts:
        return None
    run = max(attempts, key=lambda attempt: attempt.start).run
    attempts = sorted((a for a in attempts if a.run == run), key=lambda a: a.start)
    lanes: list[list[Attempt]] = []
    for attempt in attempts:
        free = next((lane for lane in lanes if lane[-1].end <= attempt.start), None)
        if free is None:
            lanes.append(free := [])
        free.append(attempt)
    changes = sorted(
        (time, sign * a.threads) for a in attempts for time, sign in ((a.start, 1), (a.end, -1))
    )
    return Timeline(
        lanes=lanes,
        start=attempts[0].start,
        seconds=max(0.001, max(attempt.end for attempt in attempts) - attempts[0].start),
        cpu_seconds=sum(attempt.cpu_seconds for attempt in attempts),
        peak_cores=max(1, *accumulate(cores for _, cores in changes)),
    )
