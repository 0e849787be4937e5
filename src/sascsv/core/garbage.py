"""Saves the time that Python would spend searching its large libraries for garbage."""

from __future__ import annotations

import atexit
import gc


def collect_garbage_rarely() -> None:
    """Call it only in a process that runs a command or a study, and not in a user's notebook."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # or Python would search all its modules once more at the end
