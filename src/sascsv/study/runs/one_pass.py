"""Formats that are due together come from one read of their input.

The first one's job also makes the others, ahead, and their own jobs only move them into place.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sascsv.errors import SasCsvError, StorageError, explaining
from sascsv.formats.records.recipe import digest_of
from sascsv.formats.registry import FORMATS
from sascsv.shared_reads import SharedReads, Sharer
from sascsv.study.runs.attempts import attempt, run_step
from sascsv.study.steps.ahead import adopt, is_ready
from sascsv.study.steps.base import Step, Task
from sascsv.study.steps.conversions import Conversion, JoinShards


def can_share(step: Conversion) -> bool:
    """The other writers look at all the values before they write any."""
    options = step.options
    is_streamed = FORMATS[step.extension].shard_mb and not (options.rows or options.sas_program)
    is_read = step.decodes_pages and not step.dataset.is_packed and not isinstance(step, JoinShards)
    return bool(is_streamed and is_read)


class OnePass:
    def __init__(self, folder: Path, step_for: Callable[[Path], Step]) -> None:
        self.folder, self._step_for = folder, step_for

    def ask(self, leader: Step, followers: list[Conversion]) -> None:
        """Tells the leader's job, which may run anywhere, what else to make."""
        with explaining("write", self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            self._request(leader).write_text(json.dumps([str(step.output) for step in followers]))

    def forget_requests(self) -> None:
        for request in self.folder.glob("*.request"):
            request.unlink()

    def has_made(self, step: Step) -> bool:
        return isinstance(step, Conversion) and is_ready(step, self._place(step))

    def run(self, step: Step, threads: int, memory_mb: int) -> None:
        """Any step, with those that were asked to follow it."""
        if isinstance(step, Conversion) and adopt(step, self._place(step)):
            return
        asked = json.loads(self._request(step).read_text()) if self._request(step).exists() else []
        others = map(self._step_for, map(Path, asked))
        followers = [s for s in others if isinstance(s, Conversion) and not self.has_made(s)]
        if not followers:
            run_step(step, threads, memory_mb)
            return
        own, *sharers = SharedReads(1 + len(followers), threads).sharers
        is_stopped = threading.Event()

        def follow(follower: Conversion, sharer: Sharer) -> None:
            def go_on(_: float) -> None:
                if is_stopped.is_set():
                    raise StorageError(f"it was stopped, since {step.name} failed.")

            # If it fails, its own job will say why.
            with sharer, suppress(SasCsvError), attempt(follower, threads, memory_mb, True) as task:
                follower.convert(
                    self._place(follower), replace(task, sharer=sharer, progress=go_on)
                )

        def lead(task: Task) -> None:
            with ThreadPoolExecutor(len(followers)) as pool:
                try:
                    with own:
                        following = pool.map(follow, followers, sharers)
                        step.run(replace(task, sharer=own))
                    list(following)
                except BaseException:
                    is_stopped.set()
                    raise

        run_step(step, threads, memory_mb, lead)

    def _place(self, step: Step) -> Path:
        return self.folder / digest_of(str(step.output)) / step.output.name

    def _request(self, leader: Step) -> Path:
        return self.folder / f"{digest_of(str(leader.output))}.request"
