"""Stored values as Arrow's own types, the form that Parquet, Polars and DuckDB see."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from sascsv import _kernel
from sascsv.core.columns import Column, ColumnType
from sascsv.core.unusual import Unusual
from sascsv.formats.sas7bdat.fields import TALLY_NAMES, TYPE_CODES
from sascsv.formats.sas7bdat.kernel_rows import KernelRows
from sascsv.formats.source.base import Piece, Source
from sascsv.formats.source.shape import Shape
from sascsv.formats.values.sas_numbers import as_numpy
from sascsv.formats.values.text import text_buffers

ARROW_TYPES: dict[ColumnType, pa.DataType] = {
    "number": pa.float64(),
    "date": pa.date32(),
    "datetime": pa.timestamp("us"),
    "time": pa.time64("us"),
    "text": pa.string(),
}


class ShapeTooNarrow(Exception):
    """A signal that a value needs a shape other than the one that was assumed."""


def arrow_schema(columns: Sequence[Column], shape: Shape) -> pa.Schema:
    return pa.schema((name, ARROW_TYPES[kind]) for name, kind in shape.fields(columns).items())


def survey(source: Source, limit: int | None = None) -> Shape:
    """Returns the shape that all parts of the source need, or that its first `limit` bytes do."""
    size = 2**22
    whole = source.narrowed([i for i, c in enumerate(source.columns) if c.type != "text"])
    whole.options = replace(source.options, part=None)
    whole.unusual = Counter()

    def look(_: int, piece: Piece) -> None:
        if isinstance(piece, KernelRows) and not whole.changes_values:
            piece.tally()
            return
        for array, column in zip(whole.arrays(piece), whole.columns, strict=True):
            type_numbers(array, column, piece.unusual)

    if whole.columns:
        for number, _ in enumerate(whole.map(look, size), 1):
            if limit and number * size >= limit:
                break
    return Shape.needed_for(whole.unusual, source.options.special_missing != "blank")


def typed_arrays(source: Source, piece: Piece, shape: Shape) -> list[pa.Array]:
    """Returns a piece's values, as one array for each field of `arrow_schema`."""
    result = []
    for array, column in zip(source.arrays(piece), source.columns, strict=True):
        rows, name = len(array), column.name
        if column.type == "text":
            values, offsets = text_buffers(array)
            result.append(_text_with_nulls(values, offsets))
            continue
        valid, missing_codes, typed, (special, unfit, _) = type_numbers(
            array, column, piece.unusual
        )
        if (special and name not in shape.with_missing_codes) or (
            unfit and name not in shape.kept_as_numbers
        ):
            raise ShapeTooNarrow(name)
        arrow_type = ARROW_TYPES["number" if name in shape.kept_as_numbers else column.type]
        values = pa.py_buffer(as_numpy(array)) if arrow_type == pa.float64() else typed
        result.append(pa.Array.from_buffers(arrow_type, rows, [valid, values]))
        if name in shape.with_missing_codes:
            codes = np.frombuffer(missing_codes, np.uint8)
            ends = np.concatenate([[0], np.cumsum(codes != 0)]).astype(np.int32)
            result.append(_text_with_nulls(codes[codes != 0], ends))
    return result


def _text_with_nulls(values: pa.Buffer, offsets: pa.Buffer) -> pa.Array:
    valid = np.packbits(offsets[1:] != offsets[:-1], bitorder="little")
    buffers = [pa.py_buffer(buffer) for buffer in (valid, offsets, values)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def type_numbers(
    array: pa.Array, column: Column, unusual: Unusual
) -> tuple[pa.Buffer, pa.Buffer, pa.Buffer, tuple[int, int, int]]:
    rows = len(array)
    sizes = ((rows + 7) // 8, rows, 0 if column.type == "number" else 8 * rows)
    valid, missing_codes, typed = map(pa.allocate_buffer, sizes)
    tally = _kernel.numbers_to_arrow(
        as_numpy(array).data, TYPE_CODES[column.type], valid, missing_codes, typed
    )
    for kind, count in zip(TALLY_NAMES, tally, strict=True) if any(tally) else ():
        unusual[kind, column.name] += count
    return valid, missing_codes, typed, tally
