"""The guard on every write: only a file that is provably ours, and is not read, is replaced."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal

from sascsv.core.errors import SasCsvError, error_context, wrap_os_errors
from sascsv.core.signatures import MAGIC
from sascsv.core.staging import is_side_file, side_file_path
from sascsv.records.changes import has_changed
from sascsv.records.record import is_from_a_study, read_record, record_path

# "changed" is an output of ours that no longer matches its record.
Ownership = Literal["absent", "ours", "changed", "foreign"]

SIGNATURE = "Written by sascsv."  # at the start of a file that has no record
_LITTER = (".snakemake_timestamp", ".DS_Store", "Thumbs.db")
_REMEDY = "Move or delete it first, or choose another name."


class Guard:
    """A check against overwriting files that must be kept.

    `reads` are the files that must stay as they are. With `redoes_changed`, as in a study,
    an output that has changed may be made again.
    """

    def __init__(self, reads: Iterable[Path], redoes_changed: bool = False) -> None:
        self._redoes_changed = redoes_changed
        self._reads: set[tuple[int, int]] = set()
        files = {Path(os.path.realpath(read)) for read in reads if os.path.exists(read)}
        # To replace a folder is to lose what is in it.
        folders = {file.parent for file in files}
        for path in (*files, *folders, *{above for f in folders for above in f.parents}):
            if identity := _identity(path):
                self._reads.add(identity)

    def reads(self, path: Path) -> bool:
        return bool(self._reads & {_identity(path), _identity(record_path(path))})

    def check_all(self, targets: Iterable[Path]) -> None:
        for target in targets:
            self.check(target)

    def check(self, target: Path, ownership: Ownership | None = None) -> None:
        """Raises if `target` must not be overwritten.

        `ownership` is given for a file that has no record of its own, and so is judged by
        another file's record.
        """
        with error_context(target), wrap_os_errors("write", target):
            if self.reads(target):
                raise SasCsvError(
                    "the output is the input, or another file that is read. Choose another name."
                )
            if not (ownership or self._redoes_changed) and is_from_a_study(target):
                raise SasCsvError(f"a study made this file, so it is not replaced. {_REMEDY}")
            ownership = ownership or ownership_of(target)
            if ownership == "foreign":
                raise SasCsvError(f"{_what_is(target)}, so it is not replaced. {_REMEDY}")
            if ownership == "changed" and (not self._redoes_changed or _is_sas_file(target)):
                raise SasCsvError(
                    f"it no longer matches its record, so it is not replaced. {_REMEDY}"
                )


def ownership_of(output: Path) -> Ownership:
    if output.suffix == ".sas" and output.is_file():
        return "ours" if start_of(output, 30).startswith(f"/* {SIGNATURE}".encode()) else "foreign"
    record = read_record(output)
    if (record is None and record_path(output).exists()) or _takes_side_files_name(output):
        return "foreign"
    if not output.exists():
        return "absent"
    if output.is_dir():
        if record is None or not all(
            file.match("part-[0-9]*.parquet") for file in contents(output)
        ):
            return "foreign"
    elif not output.is_file():
        return "foreign"
    elif record is None:
        # An empty file, as mktemp makes one, holds nothing that could be lost.
        return "foreign" if output.stat().st_size else "absent"
    return "changed" if has_changed(output, replace(record, side_file=None)) else "ours"


def contents(folder: Path) -> list[Path]:
    return [file for file in folder.iterdir() if file.name not in _LITTER]


def start_of(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def _takes_side_files_name(output: Path) -> bool:
    return os.path.lexists(side := side_file_path(output)) and not is_side_file(side)


def _what_is(target: Path) -> str:
    if _takes_side_files_name(target):
        return f"sascsv did not write {side_file_path(target).name}, where its side file belongs"
    if not target.exists():
        return f"sascsv did not write {record_path(target).name}, where its record belongs"
    if not target.is_file():
        return "its name is taken by a folder or device that is not sascsv's alone"
    if _is_sas_file(target):
        return "this SAS file may be an original"
    return "no record shows that sascsv wrote this file here"


def _is_sas_file(path: Path) -> bool:
    start = start_of(path, len(MAGIC)) if path.is_file() else b""
    return start.endswith(MAGIC[-4:]) or start.startswith(b"HEADER RECORD*")


def _identity(path: Path) -> tuple[int, int] | None:
    """Returns a file's device and inode, which are the same under any name, link or case."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
