"""A study has its own copy of the profiles, which an upgrade of sascsv does not reach."""

from __future__ import annotations

import re
import shutil
from contextlib import suppress
from pathlib import Path

from sascsv.api import workflow_root
from sascsv.core.errors import SasCsvError, wrap_os_errors

# Lines that earlier profiles had, or that the manual gave, and what becomes of each.
_FIXES_FOR_ALL = {r"""(max-jobs-per-timespan: 1/1s|quiet: \[reason\]|\s*- tmpdir="'.*'").*\n""": ""}
_FIXES_BY_PROFILE = {
    "slurm": {r"executor: slurm\b": "executor: sascsv-slurm", "slurm-": "sascsv-slurm-"},
    "pbs": {
        r"executor: cluster-generic\b": "executor: sascsv-pbs",
        r"cluster-generic-(status|cancel)-cmd:.*\n": "",
        "cluster-generic-": "sascsv-pbs-",
    },
}
_REPLACED_EXECUTORS = {"slurm": "slurm", "cluster-generic": "pbs"}


def copy_profiles(folder: Path) -> None:
    for file in (workflow_root() / "profiles").glob("*/*"):
        copy = folder / file.relative_to(workflow_root())
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    # Snakemake looks for `--profile slurm` here. Without links, `--profile profiles/slurm` works.
    with suppress(OSError):
        (folder / "slurm").symlink_to("profiles/slurm")


def outdated_profiles() -> dict[Path, str]:
    """Returns each file that misses a fix, and its renewed text, which keeps the user's lines."""
    found = {}
    with wrap_os_errors("read", "profiles"):
        for path in Path("profiles").glob("*/config.yaml"):
            text = renewed = path.read_text(errors="replace")
            for pattern, new in (
                _FIXES_FOR_ALL | _FIXES_BY_PROFILE.get(path.parent.name, {})
            ).items():
                renewed = re.sub(f"(?m)^{pattern}", new, renewed)
            if renewed != text:
                found[path] = renewed
    return found


def refuse_outdated_profile(executor: str) -> None:
    """Raises if the executor comes from a profile written by an earlier sascsv.

    Such a profile names a stock executor, which has none of our protections.
    """
    path = Path("profiles", _REPLACED_EXECUTORS.get(executor, ""), "config.yaml")
    if executor in _REPLACED_EXECUTORS and path in outdated_profiles():
        raise SasCsvError(
            f"{path} is from an earlier sascsv, so no job was submitted. To renew it, keeping your "
            "own lines: sascsv check --renew-profiles"
        )


def renew_profiles() -> list[Path]:
    """Rewrites the outdated ones. The old text of each stays beside it."""
    renewed = outdated_profiles()
    for path, text in renewed.items():
        with wrap_os_errors("write", path):
            shutil.copyfile(path, f"{path}.old")
            path.write_text(text)
    return list(renewed)
