"""Whether an output still matches its record."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path

from sascsv.core.checksum import Checksum, files_of, size_of
from sascsv.core.errors import SasCsvError
from sascsv.core.staging import side_file_path
from sascsv.records.record import Record, record_path

FileState = tuple[int, int, int, int]
_QUICK_TO_READ = 2**26
_RENAMES = 10**7  # nanoseconds by which an output may follow its record into place


def has_changed(output: Path, record: Record) -> bool:
    """Tells whether an output differs from its record.

    The output is read only if it was modified after its record.
    """
    for file, checksum in _checksums(output, record).items():
        if not file.exists() or size_of(file) != checksum.size:
            return True
        states = tuple(map(state_of, files_of(file))) if is_newer_than_record(output) else ()
        if states and _cached_checksum(file, states) != checksum:
            return True
    return False


def _checksums(output: Path, record: Record) -> dict[Path, Checksum]:
    side = {side_file_path(output): record.side_file.checksum} if record.side_file else {}
    return {output: record.checksum} | side


@lru_cache(2**16)
def _cached_checksum(output: Path, states: tuple[FileState, ...]) -> Checksum:
    return Checksum.of_path(output)


def state_of(path: Path) -> FileState:
    """Returns a file's inode, size and times, which any write changes, even if it is undone."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_newer_than_record(output: Path) -> bool:
    written = record_path(output).stat()
    files = [*files_of(output), *filter(Path.exists, [side_file_path(output)])]
    for status in (file.stat() for file in files):
        if status.st_mtime_ns > written.st_mtime_ns:
            return True
        # An edit can restore the first time, but not this one. A chmod moves it too, and must
        # not make anyone read terabytes.
        if status.st_size < _QUICK_TO_READ and status.st_ctime_ns > written.st_ctime_ns + _RENAMES:
            return True
    return False


def check_record(output: Path, record: Record, contents: bool) -> None:
    """Raises if the file's size, and optionally its contents, are not as its record says."""
    for file, stated in _checksums(output, record).items():
        if file != output and not file.exists():
            raise SasCsvError(
                f"{file.name}, which holds the letters of its special missing values, is not "
                f"beside it. Put it back, or delete {record_path(output).name} to go on without."
            )
        if size_of(file) != stated.size or (contents and Checksum.of_path(file) != stated):
            raise SasCsvError(
                f"{'the file' if file == output else file.name} no longer matches the checksum in "
                f"its record, {record_path(output).name}. If you changed it on purpose, delete the "
                "record: types then come from the values."
            )
