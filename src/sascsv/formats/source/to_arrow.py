"""Stored values as Arrow's own types, the form that Parquet, Polars and DuckDB see."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from sascsv import _kernel
from sascsv.columns import Column
from sascsv.errors import SasCsvError
from sascsv.formats.records.checksum import Json
from sascsv.formats.source.base import Piece, Source
from sascsv.formats.values.sas_numbers import as_numpy
from sascsv.formats.values.text import text_buffers
from sascsv.formats.values.unusual import Unusual
from sascsv.sas7bdat.fields import TALLY_NAMES, TYPE_CODES

LETTER_SUFFIX = "__missing"
ARROW_TYPES = {
    "number": pa.float64(),
    "date": pa.date32(),
    "datetime": pa.timestamp("us"),
    "time": pa.time64("us"),
    "text": pa.string(),
}


class ShapeTooNarrow(Exception):
    """A value needs a shape other than the one that was assumed."""


@dataclass(frozen=True)
class Shape:
    """The part of a schema that depends on the values, not on the metadata."""

    with_letters: frozenset[str] = frozenset()
    kept_as_numbers: frozenset[str] = frozenset()

    @classmethod
    def needed_for(cls, unusual: Unusual) -> Shape:
        def having(wanted: str) -> frozenset[str]:
            return frozenset(name for kind, name in +unusual if kind == wanted)

        return cls(having("special_missing"), having("kept_as_number"))

    @classmethod
    def from_json(cls, stated: Json) -> Shape:
        return cls(frozenset(stated["with_letters"]), frozenset(stated["kept_as_numbers"]))

    def to_json(self) -> Json:
        return {key: sorted(names) for key, names in vars(self).items()}

    def schema(self, columns: Sequence[Column]) -> pa.Schema:
        fields = []
        for column in columns:
            as_number = column.name in self.kept_as_numbers
            fields.append((column.name, ARROW_TYPES["number" if as_number else column.type]))
            if column.name in self.with_letters:
                fields.append((column.name + LETTER_SUFFIX, pa.string()))
        seen: set[str] = set()
        for name, _ in fields:
            if name in seen:
                raise SasCsvError(f"two columns would be named {name!r}. Leave one out.")
            seen.add(name)
        return pa.schema(fields)


def survey(source: Source, limit: int | None = None) -> Shape:
    """The shape that all parts of the source need, or that its first `limit` bytes do."""
    size = 2**23
    whole = source.narrowed([i for i, c in enumerate(source.columns) if c.type != "text"])
    whole.options = replace(source.options, part=None)
    whole.unusual = Counter()

    def look(_: int, piece: Piece) -> None:
        for array, column in zip(whole.arrays(piece), whole.columns, strict=True):
            type_numbers(array, column, piece.unusual)

    if whole.columns:
        for number, _ in enumerate(whole.map(look, size), 1):
            if limit and number * size >= limit:
                break
    shape = Shape.needed_for(whole.unusual)
    blank = source.options.special_missing == "blank"
    return replace(shape, with_letters=frozenset()) if blank else shape


def typed_arrays(source: Source, piece: Piece, shape: Shape) -> list[pa.Array]:
    """One array for each field of `shape.schema`."""
    result = []
    for array, column in zip(source.arrays(piece), source.columns, strict=True):
        rows, name = len(array), column.name
        if column.type == "text":
            values, offsets = text_buffers(array)
            result.append(_text_with_nulls(values, offsets))
            continue
        valid, letters, typed, (special, unfit, _) = type_numbers(array, column, piece.unusual)
        if (special and name not in shape.with_letters) or (
            unfit and name not in shape.kept_as_numbers
        ):
            raise ShapeTooNarrow(name)
        arrow_type = ARROW_TYPES["number" if name in shape.kept_as_numbers else column.type]
        values = pa.py_buffer(as_numpy(array)) if arrow_type == pa.float64() else typed
        result.append(pa.Array.from_buffers(arrow_type, rows, [valid, values]))
        if name in shape.with_letters:
            codes = np.frombuffer(letters, np.uint8)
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
    valid, letters, typed = map(pa.allocate_buffer, sizes)
    tally = _kernel.numbers_to_arrow(
        as_numpy(array).data, TYPE_CODES[column.type], valid, letters, typed
    )
    unusual.update(
        {(kind, column.name): n for kind, n in zip(TALLY_NAMES, tally, strict=True) if n}
    )
    return valid, letters, typed, tally
