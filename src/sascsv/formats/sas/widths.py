"""Fitting values into fixed-width SAS columns. Columns grow as needed, and nothing is cut."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pyarrow as pa

from sascsv.core.columns import Column
from sascsv.core.errors import CellError
from sascsv.formats.sas7bdat.limits import MAX_TEXT
from sascsv.formats.source.base import Piece, Source
from sascsv.formats.values.sas_numbers import Flags, as_numpy
from sascsv.formats.values.text import text_buffers

Result = TypeVar("Result")

_PIECE_BYTES = 2**23


class _TooNarrow(Exception):
    pass


def with_fitting_lengths(
    source: Source, columns: Sequence[Column], write: Callable[[list[Column]], Result]
) -> Result:
    """Calls `write` with the stated lengths. If a value outgrows one, measures and calls again."""
    if all(column.length or column.type != "text" for column in columns):
        with suppress(_TooNarrow):
            return write([_widened(column, 0) for column in columns])
    return write(measured(source, columns))


def measured(source: Source, columns: Sequence[Column]) -> list[Column]:
    """Returns the columns, each at least as long as its longest value."""
    needed = np.zeros(len(columns), np.int64)
    for lengths in source.map(lambda _, p: _lengths(source, source.arrays(p)), _PIECE_BYTES):
        needed = np.maximum(needed, lengths)
    return list(map(_widened, columns, needed.tolist()))


def fitting_batches(
    source: Source,
    columns: Sequence[Column],
    size: int,
    check: Callable[[list[pa.Array]], None] = lambda arrays: None,
) -> Iterator[list[pa.Array]]:
    """Batches of at most about `size` bytes once padded. For use inside `with_fitting_lengths`."""

    def work(_: int, piece: Piece) -> list[pa.Array]:
        arrays = source.arrays(piece)
        if any(n > c.length for n, c in zip(_lengths(source, arrays), columns, strict=True)):
            raise _TooNarrow
        check(arrays)
        return arrays

    rows = max(1, size // sum(column.length for column in columns))
    for arrays in source.map(work, min(size, _PIECE_BYTES)):
        for start in range(0, len(arrays[0]), rows):
            yield [array[start : start + rows] for array in arrays]


def refuse(wrong: Flags, column: Column, cause: str) -> None:
    if wrong.any():
        raise CellError(int(wrong.argmax()), column.name, cause)


def _widened(column: Column, needed: int) -> Column:
    if column.type == "text":
        return replace(column, length=max(1, needed, min(column.length, MAX_TEXT)))
    return replace(column, length=column.length if max(3, needed) <= column.length <= 8 else 8)


def _lengths(source: Source, arrays: Sequence[pa.Array]) -> list[int]:
    needed = []
    for array, column in zip(arrays, source.columns, strict=True):
        if column.type == "text":
            lengths = np.diff(text_buffers(array)[1])
            cause = f"the text is longer than SAS's {MAX_TEXT:,} bytes. Leave the column out."
            refuse(lengths > MAX_TEXT, column, cause)
            needed.append(int(lengths.max(initial=0)))
        else:
            numbers = as_numpy(array)
            refuse(np.isinf(numbers), column, "SAS cannot store infinity. Make it missing.")
            used_bits = int(np.bitwise_or.reduce(numbers.view(np.uint64)))
            needed.append(len(used_bits.to_bytes(8).rstrip(b"\0")))
    return needed
