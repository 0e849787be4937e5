"""Saves the time that Python would spend searching its large libraries for garbage."""

from __future__ import annotations

import atexit
import gc


def collect_garbage_rarely(runs_only_our_code: bool) -> None:
    """Call it only in a process that runs a command or a study, and not in a user's notebook."""
    gc.set_threshold(50_000)
    if runs_only_our_code:  # other code may count on the last collection to close its files
        atexit.register(gc.freeze)
