"""A row group's bytes. Field numbers and constants are those of parquet.thrift.

Each column of numbers is followed by a chunk of its special missings, even if that is all null.
So when the first one shows up late in a file, only the footer has to change.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import zstandard

from sascsv.core.columns import Column
from sascsv.formats.parquet.thrift import Value, i32, struct, varint

if TYPE_CHECKING:
    from sascsv._kernel import Pages

PLAIN, RLE, RLE_DICTIONARY = i32(0), i32(3), i32(8)
_DATA_PAGE, _DICTIONARY_PAGE = i32(0), i32(2)
_LONGEST_STATISTIC = 64


class Chunk(NamedTuple):
    """The footer's metadata for one column in one row group."""

    size: int
    unpacked_size: int
    dictionary_size: int
    nulls: int
    extremes: tuple[bytes, bytes] | None


Encoded = tuple[bytes, Chunk]


@dataclass(frozen=True)
class RowGroup:
    rows: int
    chunks: list[tuple[Chunk, Chunk | None]]  # for each column: its values, and its letters


def lay_out(
    rows: int, columns: Sequence[Column], encoded: Iterable[tuple[Encoded, Encoded | None]]
) -> tuple[bytes, RowGroup]:
    parts, chunks = [], list[tuple[Chunk, Chunk | None]]()
    for column, ((data, chunk), missing_codes) in zip(columns, encoded, strict=True):
        if column.type == "text":
            parts.append(data)
            chunks.append((chunk, None))
        else:
            missing_codes = missing_codes or all_null(rows)
            parts += [data, missing_codes[0]]
            chunks.append((chunk, missing_codes[1]))
    return b"".join(parts), RowGroup(rows, chunks)


class Compressors:
    """The zstd compressors of one thread."""

    def __init__(self, is_quick: bool = False) -> None:
        # Ids of more than 8 bits straddle bytes, so only their runs would pack.
        self.wide_ids = zstandard.ZstdCompressor(level=-20 if is_quick else -1)
        self.words = self.wide_ids if is_quick else zstandard.ZstdCompressor(level=1)
        # Numbers gain nothing from a search far back.
        near = zstandard.ZstdCompressionParameters.from_level(1, hash_log=10)
        self.numbers = (
            self.wide_ids if is_quick else zstandard.ZstdCompressor(compression_params=near)
        )


def encode(pages: Pages, compressors: Compressors, is_text: bool = False) -> Encoded:
    entries, dictionary, data_pages, nulls, least, most = pages
    parts, saved = [], 0

    def add(
        kind: Value, page: bytes, how: zstandard.ZstdCompressor, field: int, own: dict[int, Value]
    ) -> None:
        nonlocal saved
        compressed = how.compress(page)
        _, header = struct(
            {1: kind, 2: i32(len(page)), 3: i32(len(compressed)), field: struct(own)}
        )
        parts.extend([header, compressed])
        saved += len(page) - len(compressed)

    if entries:
        add(_DICTIONARY_PAGE, dictionary, compressors.words, 7, {1: i32(entries), 2: PLAIN})
    dictionary_size, encoding = sum(map(len, parts)), RLE_DICTIONARY if entries else PLAIN
    usual = compressors.words if is_text and not entries else compressors.numbers
    for rows, page in data_pages:
        add(
            _DATA_PAGE,
            page,
            compressors.wide_ids if entries > 256 else usual,
            5,
            {1: i32(rows), 2: encoding, 3: RLE, 4: RLE},
        )
    whole = b"".join(parts)
    extremes = (least, most) if 0 < max(len(least), len(most)) <= _LONGEST_STATISTIC else None
    return whole, Chunk(len(whole), len(whole) + saved, dictionary_size, nulls, extremes)


@lru_cache(64)
def all_null(rows: int) -> Encoded:
    levels = varint(rows << 1) + b"\0"  # one run of zeros
    page = len(levels).to_bytes(4, "little") + levels
    return encode((0, b"", [(rows, page)], rows, b"", b""), Compressors())
