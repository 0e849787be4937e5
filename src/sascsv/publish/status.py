"""What has become of each step, from its record, its logs and the scheduler's queue."""

from __future__ import annotations

import json
import math
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sascsv.study.freshness import Freshness
from sascsv.study.runs.lock import NEVER_STARTED, QUEUE
from sascsv.study.runs.logs import Attempt, attempts_at
from sascsv.study.steps.base import Step

_QUEUE_LASTS_SECONDS = 120  # a live run renews it far more often


@dataclass(frozen=True)
class StepStatus:
    step: Step
    state: Literal["done", "running", "failed", "pending", "waiting"]
    attempt: Attempt | None = None
    reason: str = ""  # why the scheduler holds it back

    @property
    def cause(self) -> str:
        """Says why it failed."""
        return self.attempt.detail if self.attempt else self.reason


def statuses(freshness: Freshness) -> list[StepStatus]:
    """Returns the status of the steps that matter to the user.

    Those are the wanted steps, the unfinished steps that they need, and the verifications
    that were begun.
    """
    plan, found = freshness.plan, dict[Step, StepStatus]()
    queue, never_started = _reasons(QUEUE, _QUEUE_LASTS_SECONDS), _reasons(NEVER_STARTED)

    def visit(step: Step, is_wanted: bool) -> None:
        if step in found or not freshness.reason(step):
            if is_wanted:
                found.setdefault(step, StepStatus(step, "done"))
            return
        for needed in plan.needs(step):
            visit(needed, is_wanted=False)
        attempt = next(attempts_at(step), None)
        if reason := queue.get(str(step.output)):
            found[step] = StepStatus(step, "pending", reason=reason)
        elif (reason := never_started.get(str(step.output))) and not (
            attempt and attempt.start > NEVER_STARTED.stat().st_mtime
        ):
            found[step] = StepStatus(step, "failed", reason=reason)
        elif attempt and attempt.state != "done":
            found[step] = StepStatus(step, attempt.state, attempt)
        else:
            found[step] = StepStatus(step, "waiting")

    begun = [step for step in plan.verifications if next(attempts_at(step), None)]
    for step in (*plan.wanted, *begun, *(b for b in plan.batches if str(b.output) in queue)):
        visit(step, is_wanted=True)
    return list(found.values())


def describe_failures(found: list[StepStatus]) -> str:
    return "\n".join(
        f"failed   {status.step.name}\n  {status.cause}"
        + (f"\n  log: {status.attempt.path}" if status.attempt else "")
        for status in found
        if status.state == "failed"
    )


def _reasons(path: Path, lasts_seconds: float = math.inf) -> dict[str, str]:
    with suppress(OSError, ValueError):
        if time.time() - path.stat().st_mtime < lasts_seconds:
            return dict(json.loads(path.read_text()))
    return {}
