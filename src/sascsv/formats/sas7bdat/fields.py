"""Columns as the kernel sees them: struct Field and struct Tally."""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import get_args

from sascsv.core.columns import Column, ColumnType
from sascsv.formats.sas7bdat.display import zero_pad

TYPE_CODES = {name: code for code, name in enumerate(get_args(ColumnType))}
TALLY_NAMES = ("special_missing", "kept_as_number", "rounded_to_microsecond")


def pack_fields(columns: Sequence[Column], offsets: Iterable[int], raw: bool) -> bytes:
    def width(column: Column) -> int:
        return 0 if raw or column.type != "number" else zero_pad(column)

    return b"".join(
        struct.pack("=4I", TYPE_CODES[column.type], offset, column.length, width(column))
        for column, offset in zip(columns, offsets, strict=False)
    )


def new_tallies(columns: Sequence[Column]) -> bytearray:
    return bytearray(8 * len(TALLY_NAMES) * len(columns))


def read_tallies(tallies: bytearray, columns: Sequence[Column]) -> Counter[tuple[str, str]]:
    found: Counter[tuple[str, str]] = Counter()
    if tallies != bytes(len(tallies)):
        for index, count in enumerate(memoryview(tallies).cast("Q")):
            if count:
                column, kind = divmod(index, len(TALLY_NAMES))
                found[TALLY_NAMES[kind], columns[column].name] += count
    return found
