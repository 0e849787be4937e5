"""One conversion: read, prove, write under a private name, leave the record, publish."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from sascsv.core.checksum import Checksum, Json
from sascsv.core.errors import PlacedError, error_context, wrap_os_errors
from sascsv.core.options import Options
from sascsv.core.staging import staged
from sascsv.formats.csv.write import fill_delimited
from sascsv.formats.location import content_checksum, file_of
from sascsv.formats.opening import open_source
from sascsv.formats.registry import (
    FORMATS,
    WRITTEN,
    Writer,
    writer_for,
    written_format,
)
from sascsv.formats.source.base import Source
from sascsv.formats.source.ordered_file import OrderedFile
from sascsv.records.guard import Guard
from sascsv.records.recipe import Recipe
from sascsv.records.record import (
    REVISION,
    Record,
    Written,
    columns_to_json,
    record_path,
    write_record,
)
from sascsv.records.side_file import SideFileWriter
from sascsv.version import VERSION

Progress = Callable[[float], None]
_QUICK_CELLS = 10**6


def convert_file(
    path: Path,
    target: Path,
    options: Options,
    progress: Progress | None = None,
    made_from: Recipe | None = None,
    writer: Writer | None = None,
    guard: Guard | None = None,
) -> Record:
    """Converts by extension, and returns the record."""
    output_format(target)
    with open_source(path, options) as source:
        source.on_progress = progress or source.on_progress
        return save(source, target, made_from, writer, guard)


def save(
    source: Source,
    target: Path,
    made_from: Recipe | None = None,
    writer: Writer | None = None,
    guard: Guard | None = None,
) -> Record:
    """Writes a source to `target` through a staged file, and returns its record.

    Without a `guard`, the only inputs are taken to be the source's own files.
    """
    extension = output_format(target)
    guard = guard or Guard(files_read(source.path, source.options))
    has_program = source.options.sas_program and FORMATS[extension].is_delimited
    targets = [target, target.with_suffix(".sas")] if has_program else [target]
    # What counts is what is there at the end. But nobody should wait long for a refusal.
    cells = math.inf if source.total_rows is None else source.total_rows * len(source.columns)
    if cells > _QUICK_CELLS:
        guard.check_all(targets)
    with staged(target, is_small=cells <= _QUICK_CELLS) as path:
        record = write_unstaged(source, path, made_from, writer)
        guard.check_all(targets)
    return record


def files_read(path: Path, options: Options) -> list[Path]:
    return [file_of(path), record_path(path), *map(file_of, options.files.values())]


def write_unstaged(
    source: Source, path: Path, made_from: Recipe | None = None, writer: Writer | None = None
) -> Record:
    """Writes an output and its record, for a caller that stages them itself."""
    extension = output_format(path)
    # It is for a study's manifest. A few rows are not worth a read of the whole.
    summed = source.track_checksum() if made_from and not source.options.rows else None
    side, width = SideFileWriter(path), len(source.columns)
    if FORMATS[extension].is_delimited and source.options.missing_codes_in_csv == "aside":
        source.on_piece = lambda piece: side.add(*piece.missing_codes, piece.rows * width)
    with error_context(source.path):
        written = (writer or writer_for(extension))(source, path)
        record = _record(source, path, extension, written)
        record = replace(record, made_from=made_from, side_file=side.finish())
        if summed:
            record = replace(record, source_checksum=summed() or content_checksum(source.path))
        if source.options.sas_program and FORMATS[extension].is_delimited:
            from sascsv.formats.csv.sas_loader import write_program

            write_program(source, path, extension)
    write_record(path, record)
    return record


def stream_csv(source: Source, descriptor: int, delimiter: str = ",") -> None:
    with wrap_os_errors("write", "standard output"):
        fill_delimited(source, OrderedFile(descriptor, seekable=False), delimiter)


def output_format(target: Path) -> str:
    extension = written_format(target.name)
    if extension is None:
        raise PlacedError(
            f"{target}: the extension must name a format: {', '.join(WRITTEN)}. "
            "For a folder of outputs, name the format with --to."
        )
    return extension


def describe(source: Source) -> Json:
    """Returns the description of a source that `info` shows."""
    return {
        "path": str(source.path),
        "rows": source.total_rows,
        "label": source.label,
        **source.details,
        "columns": columns_to_json(source.columns),
    }


def _record(source: Source, path: Path, extension: str, written: Written) -> Record:
    origin: Json = {"path": str(source.path), "rows": source.total_rows}
    if (file := file_of(source.path)).is_file():
        origin |= {"bytes": file.stat().st_size, "mtime_ns": file.stat().st_mtime_ns}
    return Record(
        written.checksum or Checksum.of_path(path),
        version=VERSION,
        revision=REVISION,
        format=extension,
        rows=source.rows_read,
        unpacked_bytes=written.unpacked_bytes,
        label=source.label,
        source=origin | source.details,
        options=source.options.to_json(),
        unusual=source.unusual + written.unusual,
        columns=written.columns or source.columns,
    )
