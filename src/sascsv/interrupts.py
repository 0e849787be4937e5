"""Passes Ctrl-C on to work that runs on other threads, which Python never interrupts."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_stoppers: list[Callable[[], None]] = []


@contextmanager
def stopped_by(stop: Callable[[], None]) -> Iterator[None]:
    """While this lasts, a forwarded Ctrl-C calls `stop`."""
    _stoppers.append(stop)
    try:
        yield
    finally:
        _stoppers.remove(stop)


@contextmanager
def forwarding_ctrl_c() -> Iterator[None]:
    before = signal.getsignal(signal.SIGINT)
    if not callable(before) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def forward(number: int, frame: FrameType | None) -> None:
        for stop in _stoppers.copy():
            stop()
        before(number, frame)

    signal.signal(signal.SIGINT, forward)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
