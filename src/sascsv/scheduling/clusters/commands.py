"""Calls a scheduler's command-line programs."""

from __future__ import annotations

import os
import subprocess

_HIDING_JOBS = ("SQUEUE_", "SCANCEL_")  # the user's own defaults for these programs


def ask(*command: str) -> list[str] | None:
    """Returns the lines that it prints, or None if the scheduler does not answer."""
    env = {key: value for key, value in os.environ.items() if not key.startswith(_HIDING_JOBS)}
    try:
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout.splitlines()
