"""What a step's job asks the scheduler for. Each further attempt asks for more."""

from __future__ import annotations

import math

from sascsv.config.model import Config
from sascsv.study.steps.base import Step
from sascsv.study.steps.batches import Batch
from sascsv.study.steps.verifications import Verification

_BYTES_PER_THREAD = 2**30  # on less, a second thread would mostly wait for the job to start
_BASE_MB, _MB_PER_THREAD = 1000, 250
# Far slower than measured, because a shared file system can be.
_BYTES_PER_MINUTE, _SLOW_BYTES_PER_MINUTE = 10**9, 2 * 10**8
_FILES_PER_MINUTE = 300
_BASE_MINUTES, _LONG_MINUTES = 5, 15


def threads(step: Step, config: Config) -> int:
    """A retry gets no more, since the nodes may not have them."""
    return min(config.max_threads, 1 + step.size // step.nodes // _BYTES_PER_THREAD)


def memory_mb(step: Step, config: Config, attempt: int = 1) -> int:
    """Returns what it asks for on each of its nodes."""
    base = _MB_PER_THREAD if step.engine_mb else _BASE_MB
    needed = base + _MB_PER_THREAD * threads(step, config)
    if step.is_query:
        needed = min(config.query_memory_mb, needed + 2 * step.size // step.nodes // 10**6)
        if "query_memory_mb" in config.model_fields_set:  # its input's size was no guide
            needed = config.query_memory_mb
    return step.engine_mb + attempt * needed


def minutes(step: Step, config: Config, attempt: int = 1) -> int:
    is_slow = step.is_query or isinstance(step, Verification)
    reading = math.ceil(step.size / (_SLOW_BYTES_PER_MINUTE if is_slow else _BYTES_PER_MINUTE))
    reading += len(step.members) // _FILES_PER_MINUTE if isinstance(step, Batch) else 0
    if step.is_query and step.needs_a_job:  # nothing tells its time, so attempts grow faster
        wanted = attempt**2 * _LONG_MINUTES + attempt * reading
    else:
        wanted = attempt * (_BASE_MINUTES + reading)
    return min(wanted, config.max_minutes or wanted)
