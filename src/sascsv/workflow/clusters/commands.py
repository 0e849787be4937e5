"""Calls a scheduler's command-line programs."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path

from sascsv.core.errors import SasCsvError

_HIDING_JOBS = ("SQUEUE_", "SCANCEL_")  # the user's own defaults for these programs


def ask(*command: str) -> list[str] | None:
    """Returns the lines that it prints, or None if the scheduler does not answer."""
    env = {key: value for key, value in os.environ.items() if not key.startswith(_HIDING_JOBS)}
    try:
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout.splitlines()


def refuse_if_installed(program: str, saved: Path) -> None:
    """Stops the run for a scheduler that does not answer, unless this machine has none."""
    if shutil.which(program):
        raise SasCsvError(
            f"a run that was killed may have left jobs, and {program} does not answer. Try again "
            f"later, or delete {saved} if you know that they have ended."
        )
