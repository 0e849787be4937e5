"""What a job asks the scheduler for. Each further attempt asks for more memory and time."""

from __future__ import annotations

import math

from sascsv.study.compile.batches import MANY_FILES
from sascsv.study.config.model import Config
from sascsv.study.runs.jobs import Job
from sascsv.study.steps.batches import Batch
from sascsv.study.steps.conversions import Conversion
from sascsv.study.steps.verifications import Verification

_BYTES_PER_THREAD = 2**30  # on less, a second thread would mostly wait for the job to start
_BASE_MB, _MB_PER_THREAD = 1000, 250
# Far slower than measured, because a shared file system can be.
_BYTES_PER_MINUTE, _SLOW_BYTES_PER_MINUTE = 10**9, 2 * 10**8
_FILES_PER_MINUTE = 300
_BASE_MINUTES, _LONG_MINUTES = 5, 15


class Resources:
    def __init__(self, job: Job, config: Config) -> None:
        self._job, self._step, self._config = job, job.step, config
        steps = job.step.parts if isinstance(job.step, Batch) else [job.step]
        self.size, self.nodes = sum(step.size for step in steps), job.step.nodes
        self.reads_delivery = any(isinstance(step, Conversion) for step in steps)
        self._is_slow = any(step.is_query or isinstance(step, Verification) for step in steps)

    @property
    def threads(self) -> int:
        """Returns the job's threads. A retry gets no more, since the nodes may not have them."""
        return min(self._config.max_threads, 1 + self.size // self.nodes // _BYTES_PER_THREAD)

    @property
    def is_light(self) -> bool:
        """Tells whether it is certain to cost less than its submission to a cluster would."""
        work = self._job.work
        is_small = sum(step.size for step in work) < self._config.in_place_mb * 1e6
        is_certain = len(work) <= MANY_FILES and not any(step.may_be_slow for step in work)
        return not work or (is_small and is_certain and self._job.size_is_known)

    def memory_mb(self, attempt: int = 1) -> int:
        """Returns what it asks for on each of its nodes."""
        step, config = self._step, self._config
        needed = (_MB_PER_THREAD if step.engine_mb else _BASE_MB) + _MB_PER_THREAD * self.threads
        if step.is_query:
            needed = min(config.query_memory_mb, needed + 2 * self.size // self.nodes // 10**6)
            # Whoever sets it has found that the input's size is no guide.
            if step.needs_all_memory or "query_memory_mb" in config.model_fields_set:
                needed = config.query_memory_mb
        return step.engine_mb + attempt * needed

    def minutes(self, attempt: int = 1) -> int:
        speed = _SLOW_BYTES_PER_MINUTE if self._is_slow else _BYTES_PER_MINUTE
        reading = math.ceil(self.size / speed) + len(self._step.parts) // _FILES_PER_MINUTE
        if self._step.is_query and self._step.may_be_slow:  # nothing tells its time
            wanted = attempt**2 * _LONG_MINUTES + attempt * reading
        else:
            wanted = attempt * (_BASE_MINUTES + reading)
        return min(wanted, self._config.max_minutes or wanted)
