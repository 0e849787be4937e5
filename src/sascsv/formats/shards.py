"""Joins the parts of one dataset into its output, and proves that no row is lost or doubled."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sascsv.core.checksum import Checksum
from sascsv.core.errors import SasCsvError, damaged, error_context, wrap_os_errors
from sascsv.core.staging import staged
from sascsv.core.unusual import Unusual
from sascsv.formats.registry import joiner_for
from sascsv.records.changes import has_changed
from sascsv.records.guard import Guard
from sascsv.records.record import Record, read_record, write_record
from sascsv.records.side_file import SideFileWriter

# Every part reports these for the whole file.
_FILE_WIDE: tuple[str, ...] = (
    "deleted_rows",
    "bytes_after_last_page",
    "names_with",
    "labels_with",
    "format_not",
)
_FILE_WIDE += ("inactive_code", "assumed_informats")


def join_parts(parts: Sequence[Path], target: Path, guard: Guard) -> Record:
    records = [_checked_record(part, number, len(parts)) for number, part in enumerate(parts, 1)]
    joined = _joined_record(records)
    guard.check(target)
    with staged(target) as path:
        written = joiner_for(joined.format)(parts, records, path)
        checksum = written.checksum or Checksum.of_path(path)
        joined = replace(joined, checksum=checksum, unpacked_bytes=written.unpacked_bytes)
        side = SideFileWriter(path)
        for part, record in zip(parts, records, strict=True):
            side.add_part(part, record.side_file, record.rows * len(record.columns))
        write_record(path, joined := replace(joined, side_file=side.finish()))
    return joined


def _checked_record(part: Path, number: int, count: int) -> Record:
    with error_context(part), wrap_os_errors("read", part):
        record = read_record(part)
        if record is None or record.options.get("part") != [number, count]:
            raise SasCsvError(f"this is not part {number}/{count}. Run again to redo it.")
        if has_changed(part, record):
            raise SasCsvError("this part has changed since it was written. Run again to redo it.")
    return record


def _joined_record(records: Sequence[Record]) -> Record:
    first, rows = records[0], sum(record.rows for record in records)
    with error_context(first.source["path"]):
        origins = [(r.source.get("mtime_ns"), r.made_from) for r in records]
        if any(origin != origins[0] for origin in origins):
            raise SasCsvError("the file changed between its parts. Run again.")
        if (stated := first.source["rows"]) not in (rows, None):  # text states no count
            raise damaged(f"its parts hold {rows:,} rows, and its header says {stated:,}")
    unusual: Unusual = Counter()
    for record in records:
        for (kind, column), count in record.unusual.items():
            if record is first or not kind.startswith(_FILE_WIDE):
                unusual[kind, column] += count
    options = {key: value for key, value in first.options.items() if key != "part"}
    sums = list(filter(None, (record.source_checksum for record in records)))
    if sums and sums[0].size < first.source["bytes"]:  # each is of its own pages
        first = replace(first, source_checksum=sum(sums, Checksum()))
    return replace(first, rows=rows, options=options, unusual=unusual, parts=len(records))
