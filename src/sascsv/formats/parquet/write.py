"""Parquet. On each thread the kernel fills a row group, and Zstandard packs its pages."""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from sascsv import _kernel
from sascsv.core.errors import CellError
from sascsv.formats.parquet.footer import MAGIC, footer
from sascsv.formats.parquet.row_groups import Compressors, Encoded, RowGroup, encode, lay_out
from sascsv.formats.sas7bdat.fields import TYPE_CODES
from sascsv.formats.source.base import PIECE_BYTES, Piece, Source
from sascsv.formats.source.ordered_file import OrderedFile
from sascsv.formats.source.shape import Shape
from sascsv.records.record import Record, Written

_GROUP_BYTES, _MOST_GROUP_BYTES, _GROUP_ROWS = 2**26, 2**28, 2**14
_LEAST_GROUP_BYTES, _FEWEST_GROUPS = 2**23, 8
_MOST_ROWS = 2**19  # readers share out their work by row groups


def write(
    source: Source, path: Path, least: Shape | None = None, is_quick: bool = False
) -> Written:
    """Writes a source as Parquet, in the shape `least` widened to what its values need.

    By default, a part uses the shape that the whole dataset needs. With `is_quick`, the
    file is about a quarter larger, and takes less time to write and to read.
    """
    if least is None and source.options.part:
        from sascsv.formats.source.to_arrow import survey

        least = survey(source)
    shape = least or Shape()
    # A date that turns out to be none changes the type of all before it. Then it starts again.
    while not (written := _write(source, path, shape, is_quick)):
        shape |= _needed(source)
    return written


def join(parts: Sequence[Path], records: Sequence[Record], folder: Path) -> Written:
    from sascsv.formats.parquet.join import join_as_folder

    return join_as_folder(parts, records, folder)


def row_group_bytes(columns: int, total: float = math.inf) -> int:
    """Returns the target size of a row group for a table with this many columns.

    The footer has an entry for each column of each group, so a wide table needs large
    groups. A table of few bytes in `total` gets smaller ones, so that threads can share them.
    """
    usual = int(min(_GROUP_BYTES, max(_LEAST_GROUP_BYTES, total / _FEWEST_GROUPS)))
    return min(max(usual, 8 * columns * _GROUP_ROWS), _MOST_GROUP_BYTES)


def has_large_row_groups(source: Source) -> bool:
    return row_group_bytes(source.columns_in_file) > _GROUP_BYTES


def _needed(source: Source) -> Shape:
    return Shape.needed_for(source.unusual, source.options.special_missing != "blank")


def _write(source: Source, path: Path, shape: Shape, is_quick: bool) -> Written | None:
    """Writes the file in this shape, or returns None if more columns must be kept as numbers."""

    def fits() -> bool:
        return _needed(source).kept_as_numbers <= shape.kept_as_numbers

    # By the file's width, so that any choice of its columns gets the same groups of rows.
    total = (source.total_rows or math.inf) * source.row_bytes_in_file
    size = min(
        row_group_bytes(source.columns_in_file, total), _MOST_ROWS * source.row_bytes_in_file
    )
    if size > _GROUP_BYTES:
        source.threads = min(source.threads, _MOST_GROUP_BYTES // size)
    shape.fields(source.columns)
    with OrderedFile.create(path) as file:
        file.append(MAGIC)
        encoder, groups = _Encoder(source, shape, is_quick), list[RowGroup]()
        placed = source.map_runs(
            lambda number, run: file.place(number, partial(encoder.row_group, run)),
            min(size, PIECE_BYTES),
            max(1, size // PIECE_BYTES),
        )
        with closing(placed):
            for _, group in placed:
                if not groups and not fits():
                    return None
                groups += [group] if group else []
        if not fits():
            return None
        file.append(footer(groups, source.columns, shape | _needed(source), source.label))
    return Written(file.checksum)


class _Encoder(threading.local):
    """An encoder of row groups. Each thread reuses its memory from one group to the next."""

    def __init__(self, source: Source, shape: Shape, is_quick: bool) -> None:
        self._source, self._compressors = source, Compressors(is_quick)
        self._group = _kernel.new_row_group(
            bytes(TYPE_CODES[column.type] for column in source.columns),
            bytes(column.name in shape.kept_as_numbers for column in source.columns),
            source.options.special_missing != "blank",
        )

    def row_group(self, run: list[Piece]) -> tuple[bytes, RowGroup | None]:
        columns, rows = self._source.columns, 0
        for piece in run:
            try:
                self._source.add_to_row_group(piece, self._group)
            except CellError as error:
                error.row += rows
                raise
            rows += piece.rows
        if not (rows and columns):
            return b"", None
        return lay_out(rows, columns, (self._take(n) for n in range(len(columns))))

    def _take(self, column: int) -> tuple[Encoded, Encoded | None]:
        values, missing_codes = _kernel.take_pages(self._group, column)
        is_text = self._source.columns[column].type == "text"
        pack = partial(encode, compressors=self._compressors, is_text=is_text)
        return pack(values), pack(missing_codes) if missing_codes else None
