"""One conversion: read, prove, write under a private name, leave the record, publish."""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path

from sascsv.errors import PlacedError, about, explaining
from sascsv.formats.delimited import fill_delimited
from sascsv.formats.guard import Guard
from sascsv.formats.in_order import OrderedFile
from sascsv.formats.record import (
    Record,
    Written,
    columns_to_json,
    record_path,
    unusual_to_json,
    write_record,
)
from sascsv.formats.registry import (
    Writer,
    archive_of,
    extensions,
    open_source,
    split_extension,
    writer_for,
)
from sascsv.formats.source import Source
from sascsv.options import Options
from sascsv.staging import staged
from sascsv.version import VERSION

Progress = Callable[[float], None]
_QUICK_CELLS = 10**6


def convert_file(
    path: Path,
    target: Path,
    options: Options,
    progress: Progress | None = None,
    notes: Record | None = None,
    writer: Writer | None = None,
    guard: Guard | None = None,
) -> Record:
    """Converts by extension, and returns the record. `notes` are added to the record."""
    output_format(target)
    with open_source(path, options) as source:
        source.on_progress = progress or source.on_progress
        return save(source, target, notes, writer, guard)


def save(
    source: Source,
    target: Path,
    notes: Record | None = None,
    writer: Writer | None = None,
    guard: Guard | None = None,
) -> Record:
    """Without a `guard`, the only inputs are taken to be the source's own files."""
    extension = output_format(target)
    guard = guard or Guard(files_read(source.path, source.options))
    has_program = source.options.sas_program and extension.startswith(("csv", "tsv"))
    targets = [target, target.with_suffix(".sas")] if has_program else [target]
    # What counts is what is there at the end. But nobody should wait long for a refusal.
    cells = math.inf if source.total_rows is None else source.total_rows * len(source.columns)
    if cells > _QUICK_CELLS:
        guard.check_all(targets)
    with staged(target, is_small=cells <= _QUICK_CELLS) as path:
        record = write_unstaged(source, path, notes, writer)
        guard.check_all(targets)
    return record


def files_read(path: Path, options: Options) -> list[Path]:
    catalog = [Path(options.catalog)] if options.catalog else []
    return [archive_of(path) or path, record_path(path), *catalog]


def write_unstaged(
    source: Source, path: Path, notes: Record | None = None, writer: Writer | None = None
) -> Record:
    """An output and its record, for a caller that stages them itself."""
    extension = output_format(path)
    with about(source.path):
        written = (writer or writer_for(extension))(source, path)
        record = _record(source, path, extension, written) | (notes or {})
        if source.options.sas_program and extension.startswith(("csv", "tsv")):
            from sascsv.formats.sas_program import write_program

            write_program(source, path, extension)
    write_record(path, record)
    return record


def stream_csv(source: Source, descriptor: int, delimiter: str = ",") -> None:
    with explaining("write", "standard output"):
        fill_delimited(source, OrderedFile(descriptor, seekable=False), delimiter)


def output_format(target: Path) -> str:
    extension = split_extension(target.name, "writers")[1]
    if extension is None:
        raise PlacedError(
            f"{target}: the extension must name a format: {', '.join(extensions('writers'))}. "
            "For a folder of outputs, name the format with --to."
        )
    return extension


def describe(source: Source) -> Record:
    """What `info` shows."""
    return {
        "path": str(source.path),
        "rows": source.total_rows,
        "label": source.label,
        **source.details,
        "columns": columns_to_json(source.columns),
    }


def _record(source: Source, path: Path, extension: str, written: Written) -> Record:
    origin: Record = {"path": str(source.path), "rows": source.total_rows}
    if (file := archive_of(source.path) or source.path).is_file():
        origin |= {"bytes": file.stat().st_size, "mtime_ns": file.stat().st_mtime_ns}
    return {
        "version": VERSION,
        "format": extension,
        "rows": source.rows_read,
        **written.sizes(path),
        "label": source.label,
        "source": origin | source.details,
        "options": source.options.to_json(),
        "unusual": unusual_to_json(source.unusual + written.unusual),
        "columns": columns_to_json(written.columns or source.columns),
    }
