"""Collects the metadata subheaders, reading only the pages that hold them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from enum import IntEnum

from sascsv.core.errors import SasCsvError, damaged
from sascsv.formats.sas7bdat.header import Header

MAX_COLUMNS = 1_000_000


class Kind(IntEnum):
    ROW_SIZE = 0xF7F7F7F7
    COLUMN_COUNT = 0xF6F6F6F6
    COUNTS = -1024
    FORMAT = -1026
    NAMES = -1
    HASH_TABLE = -2
    TEXT = -3
    ATTRIBUTES = -4


class PageType(IntEnum):
    META = 0
    DATA = 0x100
    MIX = 0x200
    AMENDMENT = 0x400
    INDEX = 0x8000


_KINDS = {*Kind, -5, -6, -7, -8}
_ROW_CODES = {2, 3, 4, 5, 6, 9, 13}


class Subheaders:
    """The subheaders at the start of a file, by kind. `read(offset, size)` reads the file."""

    def __init__(self, header: Header, read: Callable[[int, int], bytes]) -> None:
        self._header, self._read = header, read
        self._found: dict[int, list[bytes]] = defaultdict(list)
        self._entries: dict[int, list[bytes]] = defaultdict(list)
        self.last = (0, 0)  # page and slot
        self.amendment_pages: list[int] = []
        self._read_opening_run()

    def __getitem__(self, kind: Kind) -> list[bytes]:
        return self._found[kind]

    def per_column(self, kind: Kind) -> list[bytes]:
        """Returns one entry for each column: its name, its attributes or its format."""
        return self._entries[kind]

    @property
    def column_count(self) -> int:
        count = self._header.integer(self[Kind.COLUMN_COUNT][0], self._header.word)
        if count > MAX_COLUMNS:
            raise damaged(f"it claims {count:,} columns, and the limit is {MAX_COLUMNS:,}")
        return count

    def location(self, subheader: bytes, offset: int) -> tuple[int, int]:
        integer = self._header.integer
        return integer(subheader, offset), integer(subheader, offset + self._header.word, 2)

    def load_amendments(self, block_count: int) -> None:
        """Adds the text that a later rename or relabel put on pages near the file's end."""
        header, later = self._header, list[bytes]()
        number = 0
        if self[Kind.COUNTS]:
            text_entry = (64 if header.word == 4 else 120) + 5 * header.word
            number = self.location(self[Kind.COUNTS][0], text_entry + 3 * header.word)[0]
        if not self.last[0] < number <= header.page_count:
            number = header.page_count
        while number > self.last[0] and len(self[Kind.TEXT]) + len(later) < block_count:
            if self._page_type(number) == PageType.AMENDMENT:
                found = [(self._kind(body), body) for _, _, body in self._pointers(number)]
                if any(kind in (Kind.NAMES, Kind.ATTRIBUTES, Kind.ROW_SIZE) for kind, _ in found):
                    raise damaged(f"page {number} defines its rows or columns a second time")
                later[:0] = [body for kind, body in found if kind == Kind.TEXT]
                self.amendment_pages.insert(0, number)
            number -= 1
        self[Kind.TEXT].extend(later)

    def _read_opening_run(self) -> None:
        stated_last = (0, 0)
        for place, body in self._opening_pointers():
            kind = self._kind(body)
            if not self._found:
                if kind != Kind.ROW_SIZE:
                    break
                stated_last = self.location(body, 272 if self._header.word == 4 else 528)
            if self._is_complete() and (place > stated_last or kind not in _KINDS):
                break
            self._add(kind, body)
            self.last = place
            if self._is_complete() and place == stated_last:
                break
        if not self[Kind.ROW_SIZE]:
            raise SasCsvError(
                "its first page is unreadable: the file is encrypted or damaged. "
                "Ask for a fresh copy, saved without ENCRYPT=."
            )
        if not self._is_complete():
            raise damaged("its column names, types and formats do not add up")

    def _opening_pointers(self) -> Iterator[tuple[tuple[int, int], bytes]]:
        """Stops at the first sign of rows, so that a damaged file is not read to its end."""
        for number in range(1, self._header.page_count + 1):
            page_type = self._page_type(number)
            if page_type == PageType.INDEX:
                continue
            if page_type not in (PageType.META, PageType.MIX, PageType.AMENDMENT):
                return
            slot = 0
            for slot, code, body in self._pointers(number):
                if code in _ROW_CODES:
                    return
                if body:
                    yield (number, slot), body
            if slot == 0:
                return

    def _add(self, kind: int, body: bytes) -> None:
        word = self._header.word
        self._found[kind].append(body)
        if kind == Kind.FORMAT:
            self._entries[kind].append(body)
        elif kind in (Kind.NAMES, Kind.ATTRIBUTES):
            size = 8 if kind == Kind.NAMES else word + 8
            starts = range(word + 8, len(body) - word - 4 - size + 1, size)
            self._entries[kind] += [body[start : start + size] for start in starts]

    def _is_complete(self) -> bool:
        return Kind.COLUMN_COUNT in self._found and all(
            len(self._entries[kind]) == self.column_count
            for kind in (Kind.FORMAT, Kind.NAMES, Kind.ATTRIBUTES)
        )

    def _kind(self, body: bytes) -> int:
        # In 64-bit big-endian files, these two signatures may be followed by junk.
        if body[:4] in (b"\xf7" * 4, b"\xf6" * 4):
            return int.from_bytes(body[:4])
        return int.from_bytes(body[: self._header.word], self._header.byte_order, signed=True)

    def _page_type(self, number: int) -> int:
        start = self._read(self._header.page_offset(number), 40)
        page_type = self._header.integer(start, 4 * self._header.word, 2)
        return PageType.INDEX if page_type & PageType.INDEX else page_type & 0x0F00

    def _pointers(self, number: int) -> Iterator[tuple[int, int, bytes]]:
        """Yields each pointer's slot and code, and its bytes if they are stored uncompressed."""
        header, word = self._header, self._header.word
        page = self._read(header.page_offset(number), header.page_size)
        claimed = 0
        for slot in range(1, header.integer(page, 4 * word + 4, 2) + 1):
            at = 4 * word + 8 + (slot - 1) * 3 * word
            code = header.integer(page, at + 2 * word, 1)
            offset, length = header.integer(page, at), header.integer(page, at + word)
            if code != 0 or length == 0:
                yield slot, code, b""
                continue
            claimed += length
            if max(offset + length, claimed) > len(page):
                raise damaged(f"page {number} has a pointer that leads outside the page")
            yield slot, code, page[offset : offset + length]
