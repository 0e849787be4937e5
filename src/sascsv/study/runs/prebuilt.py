"""Formats that are due together come from one read of their input.

The first one's job also builds the others, in a hidden folder. Their own jobs move them into place.
"""

from __future__ import annotations

import shutil
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sascsv.core.errors import SasCsvError, StorageError, wrap_os_errors
from sascsv.core.shared_reads import SharedReads, Sharer
from sascsv.core.staging import move_staged, staged
from sascsv.records.recipe import digest_of
from sascsv.records.record import read_record
from sascsv.study.runs.attempts import attempt, run_step
from sascsv.study.steps.base import Step, Task
from sascsv.study.steps.conversions import Conversion
from sascsv.study.steps.inputs import watch
from sascsv.study.steps.ownership import remove


def run_with_followers(
    step: Step, followers: Sequence[Conversion], folder: Path, threads: int, memory_mb: int
) -> None:
    """Runs the step, and prebuilds the followers from the same read."""
    followers = [follower for follower in followers if not is_prebuilt(follower, folder)]
    own, *sharers = SharedReads(1 + len(followers), threads).sharers
    is_stopped = threading.Event()

    def go_on(_: float) -> None:
        if is_stopped.is_set():
            raise StorageError(f"it was stopped, since {step.name} failed.")

    def follow(follower: Conversion, sharer: Sharer) -> None:
        # If it fails, its own job will say why.
        with sharer, suppress(SasCsvError), attempt(follower, threads, memory_mb, True) as task:
            follower.convert(_path(follower, folder), replace(task, sharer=sharer, progress=go_on))

    def lead(task: Task) -> None:
        with ThreadPoolExecutor(len(followers) + 1) as pool:
            try:
                with own:
                    following = pool.map(follow, followers, sharers)
                    step.run(replace(task, sharer=own))
                list(following)
            except BaseException:
                is_stopped.set()
                raise

    run_step(step, threads, memory_mb, lead)


def is_prebuilt(step: Step, folder: Path) -> bool:
    """Returns False if it failed, or if its input has changed since."""
    if not ((path := _path(step, folder)).exists() and (record := read_record(path))):
        return False
    made_from = watch(step.versions, step.settings, step.inputs)()
    return record.made_from == made_from and not step.defect(record)


def adopt(step: Step, folder: Path) -> bool:
    """Moves the step's prebuilt output into place, and returns whether there was one."""
    if not is_prebuilt(step, folder):
        return False
    step.check(step.own_guard())
    remove(step.output)
    prebuilt = _path(step, folder).parent
    with wrap_os_errors("write", step.output):
        step.output.parent.mkdir(parents=True, exist_ok=True)
        if prebuilt.stat().st_dev == step.output.parent.stat().st_dev:
            move_staged(prebuilt, step.output.parent)
        else:
            with staged(step.output) as path:
                shutil.copytree(prebuilt, path.parent, dirs_exist_ok=True)
            shutil.rmtree(prebuilt)
    return True


def _path(step: Step, folder: Path) -> Path:
    return folder / digest_of(str(step.output)) / step.output.name
