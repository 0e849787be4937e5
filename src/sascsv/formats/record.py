"""The record beside each output: what it holds, where it came from and what was unusual."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from functools import lru_cache
from pathlib import Path
from typing import Any

from isal.isal_zlib import crc32, crc32_combine

from sascsv.columns import Column
from sascsv.errors import SasCsvError
from sascsv.formats.source import Unusual

RECORD_VERSION = 1
_QUICK_TO_READ = 2**26
_RENAMES = 10**7  # nanoseconds by which an output may follow its record into place
Record = dict[str, Any]
FileState = tuple[int, int, int, int]

_ALWAYS_STATED = ("name", "type", "label", "format", "length")


@dataclass(frozen=True)
class Checksum:
    """CRC-32, because threads and shards can each sum their own bytes."""

    size: int = 0
    crc: int = 0

    @classmethod
    def of(cls, data: bytes | memoryview) -> Checksum:
        return cls(len(data), crc32(data))

    @classmethod
    def of_path(cls, path: Path) -> Checksum:
        total, buffer = cls(), memoryview(bytearray(2**20))
        for name in files_of(path):
            with name.open("rb", buffering=0) as file:
                while size := file.readinto(buffer):
                    total += cls.of(buffer[:size])
        return total

    @classmethod
    def stated_in(cls, record: Record) -> Checksum:
        return cls(record["bytes"], int(record["checksum"].removeprefix("crc32:"), 16))

    def __add__(self, later: Checksum) -> Checksum:
        return Checksum(self.size + later.size, crc32_combine(self.crc, later.crc, later.size))

    def to_json(self) -> Record:
        return {"bytes": self.size, "checksum": f"crc32:{self.crc:08x}"}


@dataclass(frozen=True)
class Written:
    """What a writer knows about its output beyond what the source does."""

    checksum: Checksum | None = None
    columns: Sequence[Column] | None = None
    unusual: Unusual = field(default_factory=Counter)
    unpacked_bytes: int | None = None

    def sizes(self, path: Path) -> Record:
        unpacked = {} if self.unpacked_bytes is None else {"unpacked_bytes": self.unpacked_bytes}
        return (self.checksum or Checksum.of_path(path)).to_json() | unpacked


def files_of(output: Path) -> list[Path]:
    """The output itself, or the files in it, by name, if it is a folder."""
    if output.is_dir():
        return sorted(path for path in output.iterdir() if not path.name.startswith("."))
    return [output]


def size_of(output: Path) -> int:
    return sum(path.stat().st_size for path in files_of(output))


def record_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.json")


def write_record(output: Path, record: Record) -> None:
    text = json.dumps({"record_version": RECORD_VERSION} | record, indent=1, ensure_ascii=False)
    # A file name that is not UTF-8 is written as JSON escapes.
    record_path(output).write_text(text + "\n", "utf-8", "backslashreplace")


def read_record(output: Path) -> Record | None:
    """The output's record, or None if there is none. A JSON file of another kind is none."""
    try:
        record = json.loads(record_path(output).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError:
        raise SasCsvError(
            f"its record {record_path(output).name} is not valid JSON. Mend it or delete it."
        ) from None
    if not isinstance(record, dict) or "record_version" not in record:
        return None
    if record["record_version"] != RECORD_VERSION:
        raise SasCsvError("its record comes from a newer sascsv. Upgrade sascsv.")
    return record


def is_study_record(record: Record | None) -> bool:
    """Whether a study wrote it, not a command. Those of version 0.1.0 have only a stamp."""
    source = (record or {}).get("source", {})
    is_from_query = source.get("path", "").startswith("query ") and "bytes" not in source
    return record is not None and ("made_from" in record or "stamp" in record or is_from_query)


def has_changed(output: Path, record: Record) -> bool:
    """Whether it differs from its record. It is read only if it was touched after its record."""
    if size_of(output) != record["bytes"]:
        return True
    if not is_newer_than_record(output):
        return False
    states = tuple(map(state_of, files_of(output)))
    return _checksum_while(output, states) != Checksum.stated_in(record)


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
    stated = Checksum.stated_in(record)
    if size_of(output) != stated.size or (contents and Checksum.of_path(output) != stated):
        raise SasCsvError(
            f"the file no longer matches the checksum in its record, {record_path(output).name}. "
            "If you changed it on purpose, delete the record: types then come from the values."
        )


def columns_to_json(columns: Iterable[Column]) -> list[Record]:
    return [
        {key: value for key, value in vars(column).items() if value or key in _ALWAYS_STATED}
        for column in columns
    ]


def columns_from_json(entries: Iterable[Record]) -> list[Column]:
    known = {spec.name for spec in fields(Column)}
    return [Column(**{key: entry[key] for key in known & entry.keys()}) for entry in entries]


def unusual_to_json(unusual: Unusual) -> Record:
    """{kind: count} for the whole file, and {kind: {column: count}} for columns."""
    result: Record = {}
    for (kind, column), count in sorted((+unusual).items()):
        if column:
            result.setdefault(kind, {})[column] = count
        else:
            result[kind] = count
    return result


def unusual_from_json(stated: Record) -> Unusual:
    return Counter(
        {
            (kind, column): count
            for kind, counts in stated.items()
            for column, count in (counts.items() if isinstance(counts, dict) else [("", counts)])
        }
    )
