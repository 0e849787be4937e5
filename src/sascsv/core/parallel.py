"""Threads that keep order. The work they do releases the GIL."""

from __future__ import annotations

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_worker = threading.local()


def allowed_threads() -> int:
    """Returns the fewest CPUs allowed by the affinity mask, container quota and scheduler."""
    if hasattr(os, "sched_getaffinity"):
        limits = [len(os.sched_getaffinity(0))]
    else:
        limits = [os.cpu_count() or 1]
    for variable in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "NCPUS", "PBS_NUM_PPN"):
        if os.environ.get(variable, "").isdecimal():
            limits.append(int(os.environ[variable]))
    return max(1, min(limits + list(cpu_quotas())))


def cpu_quotas(
    membership: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")
) -> Iterator[int]:
    """Yields the CPU quota of each cgroup (version 1 or 2) that contains this process."""
    if membership.exists():
        for line in membership.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            group = Path(name.lstrip("/"))
            files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            for folder in (group, *group.parents):
                with suppress(OSError, ValueError):
                    text = " ".join(
                        (root / controllers / folder / file).read_text() for file in files
                    )
                    quota, period = map(int, text.split())
                    if quota > 0:
                        yield math.ceil(quota / period)


def ordered_map(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    spare: int = 0,
    cores: threading.Semaphore | None = None,
) -> Generator[Result]:
    """Works like `map`, on threads. Items start in order, and few are in memory at once.

    `spare` threads compute only while others are `waiting`. Several maps may share their
    `cores`.
    """
    items = iter(items)
    first = list(islice(items, min(2, threads + spare)))
    is_serial, items = len(first) < 2, chain(iter(first), items)
    del first  # they may be large
    if is_serial:
        yield from map(work, items)
        return
    shared = cores or threading.Semaphore(threads)

    def run(item: Item) -> Result:
        _worker.cores = shared
        with shared:
            return work(item)

    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads + spare)
    try:
        for item in items:
            pending.append(pool.submit(run, item))
            if len(pending) > 2 * threads + spare:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def waiting() -> Iterator[None]:
    """Lends this thread's core to another, while it waits for the disk or for its turn."""
    if not (cores := vars(_worker).pop("cores", None)):
        yield
        return
    cores.release()
    try:
        yield
    finally:
        cores.acquire()
        _worker.cores = cores


class Sequencer:
    """Lets numbered workers through one step in order. If one fails, none after it gets through."""

    class Abandoned(Exception):
        """A signal that an earlier worker failed, and that its error is the one to report."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._next = 0
        self._first_failure = math.inf

    @contextmanager
    def expect(self, number: int) -> Iterator[None]:
        """Wraps all of a worker's work, so that its failure releases those who wait for it."""
        try:
            yield
        except BaseException:
            with self._changed:
                self._first_failure = min(self._first_failure, number)
                self._changed.notify_all()
            raise

    @contextmanager
    def take(self, number: int) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._next == number or self._first_failure < number)
            if self._first_failure < number:
                raise Sequencer.Abandoned
            yield
            self._next += 1
            self._changed.notify_all()


@contextmanager
def repeating(seconds: float, action: Callable[[], None]) -> Iterator[None]:
    """Calls `action` on a thread of its own at this interval, until the block ends."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
