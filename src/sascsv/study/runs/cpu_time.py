"""Each step's share of this process's CPU time. Steps may run side by side, on many threads."""

from __future__ import annotations

import os
import threading
import time
from typing import ClassVar


class CpuMeter:
    _lock = threading.Lock()
    _running: ClassVar[set[CpuMeter]] = set()
    _shared_until = 0.0

    def __init__(self) -> None:
        self._seconds = -self._of_children()
        with self._lock:
            self._share_out()
            self._running.add(self)

    def stop(self) -> float:
        with self._lock:
            self._share_out()
            self._running.discard(self)
        return self._seconds + self._of_children()

    def _of_children(self) -> float:
        times = os.times()
        return times.children_user + times.children_system

    @classmethod
    def _share_out(cls) -> None:
        now = time.process_time()
        for meter in cls._running:
            meter._seconds += (now - cls._shared_until) / len(cls._running)
        cls._shared_until = now
