"""Whether an output still matches its record."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path

from sascsv.checksum import Checksum, files_of, size_of
from sascsv.errors import SasCsvError
from sascsv.formats.records.record import Record, record_path

FileState = tuple[int, int, int, int]
_QUICK_TO_READ = 2**26
_RENAMES = 10**7  # nanoseconds by which an output may follow its record into place


def has_changed(output: Path, record: Record) -> bool:
    """Whether it differs from its record. It is read only if it was touched after its record."""
    if size_of(output) != record.checksum.size:
        return True
    if not is_newer_than_record(output):
        return False
    states = tuple(map(state_of, files_of(output)))
    return _checksum_while(output, states) != record.checksum


@lru_cache(2**16)
def _checksum_while(output: Path, states: tuple[FileState, ...]) -> Checksum:
    return Checksum.of_path(output)


def state_of(path: Path) -> FileState:
    """Any write to the file changes this, even one that is undone."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_newer_than_record(output: Path) -> bool:
    written = record_path(output).stat()
    for status in (file.stat() for file in files_of(output)):
        if status.st_mtime_ns > written.st_mtime_ns:
            return True
        # An edit can restore the first time, but not this one. A chmod moves it too, and must
        # not make anyone read terabytes.
        if status.st_size < _QUICK_TO_READ and status.st_ctime_ns > written.st_ctime_ns + _RENAMES:
            return True
    return False


def check_record(output: Path, record: Record, contents: bool) -> None:
    """Raises if the file's size, and optionally its contents, are not as its record says."""
    stated = record.checksum
    if size_of(output) != stated.size or (contents and Checksum.of_path(output) != stated):
        raise SasCsvError(
            f"the file no longer matches the checksum in its record, {record_path(output).name}. "
            "If you changed it on purpose, delete the record: types then come from the values."
        )
