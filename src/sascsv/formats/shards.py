"""Joins the parts of one dataset into its output, and proves that no row is lost or doubled."""

from __future__ import annotations

import os
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from sascsv.errors import SasCsvError, about, explaining
from sascsv.formats.guard import Guard
from sascsv.formats.in_order import OrderedFile
from sascsv.formats.record import (
    Checksum,
    Record,
    Written,
    has_changed,
    read_record,
    unusual_from_json,
    unusual_to_json,
    write_record,
)
from sascsv.formats.source import Unusual
from sascsv.formats.writers import csv_gz, csv_zst
from sascsv.sas7bdat.header import damaged
from sascsv.staging import staged

# Every part reports these for the whole file.
_FILE_WIDE = ("deleted_rows", "bytes_after_last_page", "names_with", "labels_with")


def join_parts(parts: Sequence[Path], target: Path, guard: Guard) -> Record:
    records = [_checked_record(part, number, len(parts)) for number, part in enumerate(parts, 1)]
    joined = _joined_record(records)
    join = {"parquet": _link, "csv.gz": csv_gz.join, "csv.zst": csv_zst.join}
    guard.check(target)
    with staged(target) as path:
        joined |= join.get(joined["format"], _lay_end_to_end)(parts, records, path).sizes(path)
        write_record(path, joined)
    return joined


def _link(parts: Sequence[Path], records: Sequence[Record], folder: Path) -> Written:
    """Parquet parts become a folder, with no copy."""
    folder.mkdir()
    for number, part in enumerate(parts, 1):
        _link_or_copy(part, folder / f"part-{number:05}.parquet")
    return Written(sum(map(Checksum.stated_in, records), Checksum()))


def _lay_end_to_end(parts: Sequence[Path], records: Sequence[Record], path: Path) -> Written:
    with OrderedFile.create(path) as file:
        for part, record in zip(parts, records, strict=True):
            with part.open("rb") as stream:
                file.append_from(stream, record["bytes"])
    return Written(file.checksum)


def _checked_record(part: Path, number: int, count: int) -> Record:
    with about(part), explaining("read", part):
        record = read_record(part)
        if record is None or record["options"].get("part") != [number, count]:
            raise SasCsvError(f"this is not part {number}/{count}. Run again to redo it.")
        if has_changed(part, record):
            raise SasCsvError("this part has changed since it was written. Run again to redo it.")
    return record


def _joined_record(records: Sequence[Record]) -> Record:
    first, rows = records[0], sum(record["rows"] for record in records)
    with about(first["source"]["path"]):
        origins = [(r["source"].get("mtime_ns"), r.get("made_from")) for r in records]
        if any(origin != origins[0] for origin in origins):
            raise SasCsvError("the file changed between its parts. Run again.")
        if rows != (stated := first["source"]["rows"]):
            raise damaged(f"its parts hold {rows:,} rows, and its header says {stated:,}")
    unusual: Unusual = Counter()
    for record in records:
        for (kind, column), count in unusual_from_json(record["unusual"]).items():
            if record is first or not kind.startswith(_FILE_WIDE):
                unusual[kind, column] += count
    return first | {
        "rows": rows,
        "options": {key: value for key, value in first["options"].items() if key != "part"},
        "unusual": unusual_to_json(unusual),
        "parts": len(records),
    }


def _link_or_copy(part: Path, name: Path) -> None:
    try:
        os.link(part, name)
    except OSError:  # not every file system has hard links
        shutil.copyfile(part, name)
