"""Streams rows into a new SAS7BDAT file. The row count is filled in at the end."""

from __future__ import annotations

import struct
from typing import BinaryIO

from sascsv.core.signatures import MAGIC
from sascsv.formats.sas7bdat.header import no_password
from sascsv.formats.sas7bdat.layout import PAGE_HEADER, PAGE_MASK, POINTER, Layout
from sascsv.formats.sas7bdat.subheaders import PageType

_SECONDS_1960_TO_1970 = 3653 * 86_400
# Word size, byte order, platform and encoding, as 64-bit Linux SAS states them for UTF-8.
_PLATFORM = bytes.fromhex(
    "3322003333010231 0100000000000014 00000301181f1011 3322003333010231 0133012333001414 00200301"
)


class SasWriter:
    def __init__(self, file: BinaryIO, layout: Layout) -> None:
        self._file, self._layout = file, layout
        self._rows = 0
        self._page_count = len(layout.pages)
        self._mix_rows = bytearray()
        self._waiting = bytearray()
        file.seek((1 + self._page_count) * layout.page_size)

    def add(self, rows: memoryview) -> None:
        layout = self._layout
        self._rows += len(rows) // layout.row_size
        room = layout.mix_rows * layout.row_size - len(self._mix_rows)
        self._mix_rows += rows[:room]
        rows, full = rows[room:], layout.rows_per_page * layout.row_size
        while len(self._waiting) + len(rows) >= full:
            room = full - len(self._waiting)
            self._write_data_page(self._waiting, rows[:room])
            self._waiting.clear()
            rows = rows[room:]
        self._waiting += rows

    def finish(self, name: str, unix_time: float) -> None:
        layout = self._layout
        if self._waiting:
            self._write_data_page(self._waiting)
        layout.set_row_count(self._rows)
        self._file.seek(0)
        self._file.write(self._header(name, unix_time + _SECONDS_1960_TO_1970))
        for number, page in enumerate(layout.pages, 1):
            data, page_type, rows, free = page.to_bytes(), PageType.META, 0, page.space
            if number == len(layout.pages):
                start = PAGE_HEADER + POINTER * page.pointers
                data[start : start + len(self._mix_rows)] = self._mix_rows
                page_type, rows = PageType.MIX, len(self._mix_rows) // layout.row_size
                free -= len(self._mix_rows) + (layout.mix_rows + 7) // 8
            data[:PAGE_HEADER] = _page_header(number, free, page_type, rows, page.pointers)
            self._file.write(data)

    def _write_data_page(self, *rows: bytearray | memoryview) -> None:
        layout, size = self._layout, sum(map(len, rows))
        self._page_count += 1
        rest = layout.page_size - PAGE_HEADER - size
        free = rest - (layout.rows_per_page + 7) // 8
        header = _page_header(self._page_count, free, PageType.DATA, size // layout.row_size, 0)
        self._file.writelines([header, *rows, bytes(rest)])

    def _header(self, name: str, created: float) -> bytearray:
        size = self._layout.page_size
        salt = struct.pack("<d", created)[:4]
        fields: list[tuple[int, str, tuple[bytes | float, ...]]] = [
            (0, "32s44s", (MAGIC, _PLATFORM)),
            (84, "8s64s8s", (b"SAS FILE", name.upper().encode().ljust(64), b"DATA    ")),
            (168, "2d16x2IQ", (created, created, size, size, self._page_count)),
            (224, "8s16s16s16x16s", (b"9.0401M2", b"Linux", b"4.18.0", b"x86_64")),
            (296, "4s12s16xI4xd", (salt, no_password(salt) * 3, PAGE_MASK, created)),
        ]
        header = bytearray(size)
        for offset, layout, values in fields:
            struct.pack_into(f"<{layout}", header, offset, *values)
        return header


def _page_header(number: int, free: int, page_type: PageType, rows: int, pointers: int) -> bytes:
    return struct.pack("<I20xQ3H2x", PAGE_MASK ^ number, free, page_type, rows + pointers, pointers)
