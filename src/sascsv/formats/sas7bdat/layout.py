"""The metadata pages of a new file: 64-bit, little-endian, UTF-8 and uncompressed.

Offsets and constants are those found in files that SAS 9.4 wrote on Linux.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import count
from operator import xor

from sascsv.core.columns import PORTABLE_NAME, Column
from sascsv.formats.sas7bdat.display import DisplayFormat
from sascsv.formats.sas7bdat.subheaders import Kind

PAGE_HEADER = 40
POINTER = 24
PAGE_MASK = 0xF4A4FFF6
ROW_SIZE_BYTES = 808

_MAX_FRAME_BODY = 32_740 - 28
_FRAMED = (Kind.ATTRIBUTES, Kind.TEXT, Kind.NAMES, Kind.HASH_TABLE)

Subheader = tuple[Kind, bytearray]


@dataclass
class MetadataPage:
    size: int
    subheaders: list[Subheader] = field(default_factory=list)
    used: int = 0

    @property
    def pointers(self) -> int:
        return len(self.subheaders) + 1  # and the one that ends the table

    @property
    def space(self) -> int:
        return self.size - self.used - PAGE_HEADER - POINTER * self.pointers

    def to_bytes(self) -> bytearray:
        """Returns the page's bytes, with all but the page header filled in."""
        page, end = bytearray(self.size), self.size
        for slot, (kind, body) in enumerate(self.subheaders):
            page[end - len(body) : end] = body
            end -= len(body)
            pointer = (end, len(body), 0, kind in _FRAMED)
            struct.pack_into("<QQBB", page, PAGE_HEADER + POINTER * slot, *pointer)
        struct.pack_into("<QQB", page, PAGE_HEADER + POINTER * len(self.subheaders), end, 0, 1)
        return page


class Layout:
    def __init__(self, columns: Sequence[Column], label: str) -> None:
        self.offsets, self.row_size = _place_columns(columns)
        self._columns = columns
        self._text = _TextBlocks()
        self._label = self._text.add(label)
        self._sizes, self._counts = bytearray(ROW_SIZE_BYTES), bytearray(600)
        subheaders = self._subheaders()

        self.page_size = max(65_536, math.ceil((self.row_size + 41) / 1024) * 1024)
        while not self.capacity((pages := _paginate(subheaders, self.page_size))[-1].space):
            self.page_size += 1024
        self.pages = pages
        self.mix_rows = self.capacity(pages[-1].space)
        self.rows_per_page = self.capacity(self.page_size - PAGE_HEADER)
        self._fill_in_summaries()

    def capacity(self, space: int) -> int:
        """Returns how many rows fit in `space`. Each also takes one bit, its deleted flag."""
        return 8 * space // (8 * self.row_size + 1)

    def set_row_count(self, rows: int) -> None:
        mix_page, pointers = len(self.pages), self.pages[-1].pointers
        first, last = (mix_page, pointers + 1), (mix_page, pointers + rows)
        if rows == 0:
            first = last = (0, 3)
        elif rows > self.mix_rows:
            page, slot = divmod(rows - self.mix_rows - 1, self.rows_per_page)
            last = (mix_page + 1 + page, slot + 1)
        struct.pack_into("<4Q", self._sizes, 544, *first, *last)
        for offset in (48, 776):
            struct.pack_into("<Q", self._sizes, offset, rows)

    def _subheaders(self) -> list[Subheader]:
        names, attributes, formats = [], [], []
        for column, offset in zip(self._columns, self.offsets, strict=True):
            shown, read = DisplayFormat.parse(column.format), DisplayFormat.parse(column.informat)
            name, label, read_name, shown_name = map(
                self._text.add, (column.name, column.label, read.name, shown.name)
            )
            names.append(name + bytes(2))
            portable = PORTABLE_NAME.fullmatch(column.name)
            flags = 0x0C00 if not portable else 0x0800 if len(column.name) > 8 else 0x0400
            storage = 2 if column.type == "text" else 1
            attributes.append(struct.pack("<QIHBx", offset, column.length, flags, storage))
            looks = struct.pack("<q16x4H8x", Kind.FORMAT, *shown[1:], *read[1:])
            formats.append(bytearray(looks + read_name + shown_name + label + bytes(6)))
        column_count = bytearray(struct.pack("<QQ8x", Kind.COLUMN_COUNT, len(self._columns)))
        return [
            (Kind.ROW_SIZE, self._sizes),
            (Kind.COLUMN_COUNT, column_count),
            (Kind.COUNTS, self._counts),
            *(frame for block in self._text.blocks for frame in _frames(Kind.TEXT, block)),
            *_frames(Kind.NAMES, b"".join(names)),
            *_frames(Kind.ATTRIBUTES, b"".join(attributes), 1535 * 16),
            *_hash_table([column.name for column in self._columns]),
            *((Kind.FORMAT, body) for body in formats),
        ]

    def _fill_in_summaries(self) -> None:
        places: dict[int, list[tuple[int, int]]] = {}
        lengths: dict[int, list[int]] = {}
        for number, page in enumerate(self.pages, 1):
            for slot, (kind, body) in enumerate(page.subheaders, 1):
                places.setdefault(kind, []).append((number, slot))
                lengths.setdefault(kind, []).append(len(body))

        framed = [max(lengths[kind]) - 20 for kind in _FRAMED if kind in lengths]
        struct.pack_into(
            "<q3Q80xQ", self._counts, 0, Kind.COUNTS, max(framed), len(framed), 7, 1804
        )
        for index, signature in enumerate((*_FRAMED, -5, -6, -7)):
            where = places.get(signature, [(0, 0)])
            struct.pack_into(
                "<q4Q", self._counts, 120 + 40 * index, signature, *where[0], *where[-1]
            )

        formats = places[Kind.FORMAT]
        formats_on = [sum(page == formats[0][0] + i for page, _ in formats) for i in (0, 1)]
        names = [len(column.name.encode()) for column in self._columns]
        longest_label = max(len(column.label.encode()) for column in self._columns)
        hash_bytes = sum(length - 28 for length in lengths.get(Kind.HASH_TABLE, []))
        subheader_count = sum(map(len, places.values()))
        fields: list[tuple[int, str, tuple[int | bytes, ...]]] = [
            (0, "3Q8x2Q", (Kind.ROW_SIZE, 240, subheader_count + 3, 0x223011, self.row_size)),
            (72, "5Q8xQ", (*formats_on, hash_bytes, sum(names), self.page_size, self.mix_rows)),
            (128, "16s", (b"\xff" * 16,)),
            (440, "I", (PAGE_MASK ^ 1,)),
            (512, "4Q", (1, 2, *formats[-1])),
            (576, "2Q", formats[0]),
            (672, "3H6s3H6x6H", (0, 8, 4, self._label, 0, 20, 8, 0, 12, 8, 0, 28, 8)),
            (744, "5H", (4, 1, len(self._text.blocks), max(names), longest_label)),
            (766, "H", (self.rows_per_page,)),
            (795, "B", (1,)),
        ]
        for offset, layout, values in fields:
            struct.pack_into(f"<{layout}", self._sizes, offset, *values)


class _TextBlocks:
    def __init__(self) -> None:
        self.blocks = [bytearray(b"\0\0\0\x14" + b" " * 16 + b"DATASTEP")]

    def add(self, text: str) -> bytes:
        """Returns the reference to it."""
        data = text.encode()
        if not data:
            return bytes(6)
        padded = data + bytes(-len(data) % 4)
        if len(self.blocks[-1]) + len(padded) > _MAX_FRAME_BODY:
            self.blocks.append(bytearray())
        reference = struct.pack("<3H", len(self.blocks) - 1, 8 + len(self.blocks[-1]), len(data))
        self.blocks[-1] += padded
        return reference


def _place_columns(columns: Sequence[Column]) -> tuple[list[int], int]:
    """Returns each column's offset in a row, and the row's size.

    Full-length numbers come first, so that each starts at a multiple of 8. Short numbers
    and text follow.
    """
    offsets, end = [0] * len(columns), 0
    rank = [2 if column.type == "text" else column.length < 8 for column in columns]
    for position in sorted(range(len(columns)), key=rank.__getitem__):
        offsets[position] = end
        end += columns[position].length
    return offsets, end + (-end % 8 if min(rank) < 2 else 0)


def _frames(kind: Kind, body: bytes | bytearray, most: int = _MAX_FRAME_BODY) -> list[Subheader]:
    pieces = (body[start : start + most] for start in range(0, len(body), most))
    return [
        (kind, bytearray(struct.pack("<qH6x", kind, len(piece) + 8) + piece + bytes(12)))
        for piece in pieces
    ]


def _hash_table(names: Sequence[str]) -> list[Subheader]:
    """Returns the subheaders of the hash table of column names.

    SAS finds a column by double hashing. A negative entry means that the search continues.
    """
    # How SAS hashes other letters is unknown. It can do without a table, but not with a wrong one.
    if len(names) == 1 or not all(map(str.isascii, names)):
        return []
    size = next(n for n in count(13 * len(names) // 10) if _is_prime(n))
    buckets = [0] * size
    for number, name in enumerate(names, 1):
        key = name.encode().upper()
        digest = reduce(
            xor, (int.from_bytes(key[i : i + 4], "little") for i in range(0, len(key), 4))
        )
        bucket, step = digest % size, digest // size % size or 1
        while buckets[bucket]:
            buckets[bucket] = -abs(buckets[bucket])
            bucket = (bucket + step) % size
        buckets[bucket] = number
    body = struct.pack(f"<Q4H6x{size}h", 22 + 2 * size, len(names), size, 1, len(names), *buckets)
    frames = _frames(Kind.HASH_TABLE, body)
    frames[0][1][10:12] = b"\xc8\x7f"
    return frames


def _is_prime(number: int) -> bool:
    return all(number % divisor for divisor in range(2, math.isqrt(number) + 1))


def _paginate(subheaders: Sequence[Subheader], page_size: int) -> list[MetadataPage]:
    pages = [MetadataPage(page_size)]
    for kind, body in subheaders:
        if POINTER + len(body) > pages[-1].space:
            pages.append(MetadataPage(page_size))
        pages[-1].subheaders.append((kind, body))
        pages[-1].used += len(body)
    return pages
