"""A batch is one job for many steps that are each too small for a job of their own."""

from __future__ import annotations

from dataclasses import dataclass

from sascsv.records.guard import Guard
from sascsv.study.steps.base import Step, Task


@dataclass(frozen=True, eq=False, kw_only=True)
class Batch(Step):
    """A step that groups other steps, its parts, which do the work.

    Its own output only tells Snakemake that they have ended.
    """

    # If other steps read its parts, only the readers of a failed part fail, and the rest go on.
    has_readers: bool

    def check(self, guard: Guard) -> None:
        """Checks nothing, since the batch's output is empty and each part checks its own."""

    def run(self, task: Task) -> None:
        self.output.parent.mkdir(parents=True, exist_ok=True)
        self.output.touch()
