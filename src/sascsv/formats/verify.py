"""Compares an output with its source, cell by cell. SAS7BDAT is read by pyreadstat."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sascsv.core.columns import Column
from sascsv.core.errors import PlacedError, error_context, wrap_os_errors
from sascsv.core.options import Options
from sascsv.core.staging import side_file_path
from sascsv.formats.convert import Progress, output_format
from sascsv.formats.csv.read import open_ours
from sascsv.formats.opening import open_source
from sascsv.formats.registry import FORMATS
from sascsv.formats.source.base import Source
from sascsv.formats.values.sas_numbers import Flags, as_numpy, flags, missing_codes_of
from sascsv.records.changes import check_record
from sascsv.records.record import Record, read_record

_PLACES_SHOWN = 10
_WHO_IS_RIGHT = (
    "Either the output has changed, or the two readers disagree. pyreadstat is known to misread "
    "._ in files from Windows, and the first page of a few files that SAS did not write."
)


def verify_file(
    path: Path, output: Path, options: Options, progress: Progress | None = None
) -> tuple[int, int]:
    """Returns the rows and columns compared. Options default to those in the output's record."""
    with error_context(output), wrap_os_errors("read", output):
        output.stat()
        record = read_record(output)
    recorded = Options.from_json((record.options if record else {}) | options.to_json())
    options = replace(recorded, threads=options.threads)
    with (
        open_source(path, replace(options, reader="pyreadstat")) as source,
        _open_output(source, output, record) as written,
    ):
        source.on_progress = progress or source.on_progress
        _compare_names(source, written, record)
        if not source.columns:
            return source.total_rows or 0, 0
        _compare_cells(source, written)
        if record:
            with error_context(output), wrap_os_errors("read", output):
                check_record(output, record, contents=True)
        return source.rows_read, len(source.columns)


def _open_output(source: Source, output: Path, record: Record | None) -> Source:
    options = Options(reader="pyreadstat", threads=source.options.threads)
    if not FORMATS[output_format(output)].is_delimited:
        return open_source(output, options)
    # The checksum is not consulted: a changed file should be reported by row and column.
    if record and record.side_file and not side_file_path(output).exists():
        with error_context(output):
            check_record(output, record, contents=False)
    written = open_ours(output, options, source.columns, record)
    if written.cells.header.line and source.columns:
        with error_context(output), wrap_os_errors("read", output):
            written.cells.find_header(
                Options(delimiter=written.cells.header.delimiter, header_line=1, data_line=2)
            )
        written.columns = [Column(name, "text") for name in written.cells.header.cells]
    return written


def _compare_names(source: Source, written: Source, record: Record | None) -> None:
    renamed = {c.name: c.original_name for c in record.columns} if record else {}
    if len(written.columns) != len(source.columns):
        raise PlacedError(
            f"{written.path}: it has {len(written.columns)} columns, "
            f"and {source.path} has {len(source.columns)}."
        )
    for number, (column, other) in enumerate(zip(source.columns, written.columns, strict=True), 1):
        if column.name not in (other.name, renamed.get(other.name)):
            raise PlacedError(f"{written.path}: column {number} is not named {column.name}.")


def _compare_cells(source: Source, written: Source) -> None:
    places: list[tuple[int, str]] = []
    differences = row = 0
    for expected, found in _side_by_side(source.batches(), written.batches()):
        for left, right, column in zip(expected, found, source.columns, strict=True):
            wrong = np.flatnonzero(_differs(left, right, column, written))
            differences += len(wrong)
            places += [(row + int(i) + 1, column.name) for i in wrong[:_PLACES_SHOWN]]
        places = sorted(places, key=lambda place: place[0])[:_PLACES_SHOWN]
        row += len(expected[0])
    errors = []
    if source.rows_read != written.rows_read:
        errors.append(f"it has {written.rows_read:,} rows, and the source has {source.rows_read:,}")
    if differences:
        listed = "; ".join(f"row {row}, column {name}" for row, name in places)
        errors.append(f"{differences:,} cell(s) differ from {source.path}, first at {listed}")
    if errors:
        raise PlacedError(f"{written.path}: {'; '.join(errors)}. {_WHO_IS_RIGHT}")


def _side_by_side(
    *streams: Iterator[list[pa.Array]],
) -> Iterator[tuple[list[pa.Array], ...]]:
    """Yields slices of equal length from each stream. Every stream is read to its end."""
    held = [next(stream, None) for stream in streams]
    while len(batches := [arrays for arrays in held if arrays is not None]) == len(streams):
        rows = min(len(arrays[0]) for arrays in batches)
        yield tuple([array[:rows] for array in arrays] for arrays in batches)
        held = [
            [array[rows:] for array in arrays] if len(arrays[0]) > rows else next(stream, None)
            for arrays, stream in zip(batches, streams, strict=True)
        ]
    for stream in streams:
        for _ in stream:
            pass


def _differs(left: pa.Array, right: pa.Array, column: Column, written: Source) -> Flags:
    if left.type != right.type:
        return np.ones(len(left), np.bool_)
    if column.type == "text":
        if written.path.suffix.lower() in (".sas7bdat", ".xpt"):
            left = pc.utf8_rtrim(left, " \0")  # padding, to SAS
        return flags(pc.not_equal(left, right))
    a, b = as_numpy(left), as_numpy(right)
    same = (a == b) | (np.isnan(a) & np.isnan(b) & (missing_codes_of(a) == missing_codes_of(b)))
    if column.type in ("datetime", "time"):
        with np.errstate(invalid="ignore"):
            same |= np.abs(a - b) < 0.99e-6  # rounded to the microsecond
    differs: Flags = ~same
    return differs
