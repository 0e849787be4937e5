"""A study has its own copy of the profiles, which an upgrade of sascsv does not reach."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from sascsv.api import workflow_root
from sascsv.errors import explaining

_STATUS_SCRIPT = Path("profiles/pbs/status.sh")
# Lines that earlier profiles had, or that the manual gave. Each slows a run or hides a cause.
_OUTDATED_LINES = re.compile(
    r"""(?m)^(max-jobs-per-timespan: 1/1s|quiet: \[reason\]|\s*- tmpdir="'.*'").*\n"""
)


def copy_profiles(folder: Path) -> None:
    for file in (workflow_root() / "profiles").glob("*/*"):
        copy = folder / file.relative_to(workflow_root())
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    # Snakemake looks for `--profile slurm` here, and not in profiles/.
    (folder / "slurm").symlink_to("profiles/slurm")


def outdated_profiles() -> dict[Path, str]:
    """Each file that misses a fix, and its renewed text, which keeps the user's own lines."""
    found = {}
    with explaining("read", "profiles"):
        for path in Path("profiles").glob("*/config.yaml"):
            if _OUTDATED_LINES.search(text := path.read_text(errors="replace")):
                found[path] = _OUTDATED_LINES.sub("", text)
        if _STATUS_SCRIPT.exists() and "-x" not in _STATUS_SCRIPT.read_text(errors="replace"):
            found[_STATUS_SCRIPT] = (workflow_root() / _STATUS_SCRIPT).read_text()
    return found


def renew_profiles() -> list[Path]:
    """The old text of each stays beside it."""
    renewed = outdated_profiles()
    for path, text in renewed.items():
        with explaining("write", path):
            shutil.copyfile(path, f"{path}.old")
            path.write_text(text)
    return list(renewed)
