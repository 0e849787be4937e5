"""A .sas7bcat file. SAS publishes no layout, so this follows real files.

A tree of pages lists the entries. Each entry is a chain of blocks, which hold records: a header,
the ranges, and then the labels. Unused bytes hold old memory, so only named fields are read.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from typing import Literal

from sascsv.core.errors import FETCH_AGAIN, SasCsvError, damaged
from sascsv.core.value_labels import DEFAULT_FUZZ, Key, Range
from sascsv.formats.catalogs.definition import Definition, Nested, Unusable
from sascsv.formats.sas7bdat.text import Codec, InvalidText

MAX_BYTES = 2**30
_HEADER, _RANGE, _LABEL = 3, 4, 5
_PREFIXES = {b"FORMAT": "", b"FORMATC": "$"}
_NUMERIC, _PICTURE, _CHARACTER = 1, 3, 11
_KNOWN_BITS = 0x02 | 0x04 | 0x08 | 0x10 | 0x200  # long labels and keys, nesting, NOTSORTED, Viya
_LOW, _HIGH, _START_EXCLUDED, _END_EXCLUDED = 1, 2, 4, 8
_MISSINGS = {0: "._", 1: ".", ord("-"): "._", ord("_"): "._", ord("."): "."} | {
    code: f".{chr(ord('A') + n)}" for n in range(26) for code in (2 + n, ord("A") + n)
}


def is_catalog(start: bytes) -> bool:
    return start[156:163] == b"CATALOG"


class SasCatalog:
    """The formats in a SAS7BCAT file.

    A format is read only when it is asked for, so an unreadable one affects no other.
    """

    def __init__(self, data: bytes, codec: Codec) -> None:
        self._data, self._codec = data, codec
        if len(data) < 256:
            raise SasCsvError(f"the file is cut off inside its header. {FETCH_AGAIN}")
        self._word, self._shift = 8 if data[32] == 0x33 else 4, 4 * (data[35] == 0x33)
        self._order: Literal["little", "big"] = "little" if data[37] else "big"
        self._layout = 2 if self._word == 8 else self._shift // 4
        self._start, self._page_size = (self._int(data, at + self._shift, 4) for at in (196, 200))
        self._pages = self._int(data, 204 + self._shift)
        if self._page_size < 512 or self._pages == 0:
            raise damaged("its header gives impossible sizes")
        if len(data) < self._start + self._pages * self._page_size:
            raise SasCsvError(f"the file is cut off. {FETCH_AGAIN}")
        self.entries = dict(self._directory())

    def definition(self, name: str) -> Definition | None:
        if name not in self.entries:
            return None
        header, ranges, labels = self._records(*self.entries[name])
        kind = self._int(header, self._at(26, 30, 30), 2)
        if kind == _PICTURE:
            raise Unusable("a picture")
        if kind != (_CHARACTER if name.startswith("$") else _NUMERIC) or (
            self._int(header, self._at(94, 110, 134), 2) & ~_KNOWN_BITS
        ):
            raise Unusable("of an unknown kind")
        counts = (self._int(header, self._at(38, 42, 46) + n * self._word) for n in (0, 1))
        if tuple(counts) != (len(ranges), len(labels)):
            raise damaged(f"the format {name} lacks some of its ranges or labels")
        texts = list(map(self._label, labels))
        places = list(map(self._label_place, ranges))
        other = self._int(header, self._at(62, 70, 78))
        if other > len(texts) or any(place >= len(texts) for place in places):
            raise damaged(f"the format {name} refers to a label that is not there")
        fuzz = self._int(header, self._at(46, 54, 62), 8).to_bytes(8, "big")
        [fuzz_size] = [DEFAULT_FUZZ] if kind == _CHARACTER else struct.unpack(">d", fuzz)
        if not 0 <= fuzz_size < math.inf:
            raise damaged(f"the format {name} has an impossible fuzz")
        return Definition(
            [self._range(record, kind == _CHARACTER) for record in ranges],
            [texts[place] for place in places],
            texts[other - 1] if other else None,
            fuzz_size,
        )

    def _directory(self) -> Iterator[tuple[str, tuple[int, int]]]:
        """Yields each format's name, and the page and offset of its descriptor."""
        word, waiting, seen, count_all = self._word, [1], set(), 0
        while waiting:
            if (number := waiting.pop()) in seen:
                raise damaged("its directory runs in a circle")
            seen.add(number)
            page = self._page(number)
            count, level = (self._int(page, 4 * word + at, 2) for at in (4, 8))
            end = len(page)
            for index in range(count):
                if level:
                    waiting.append(self._int(page, end - word))
                    end = self._int(page, 5 * word + 8 + 2 * index, 2)
                    continue
                end -= 48 + word
                place = self._int(page, end + 40), self._int(page, end + 40 + word, 2)
                kind, name = page[end : end + 8].rstrip(), page[end + 8 : end + 40].strip(b" \0")
                count_all += kind != b"SYSRESR"
                if kind in _PREFIXES:
                    yield _PREFIXES[kind] + name.decode("latin_1").upper(), place
        if count_all != self._int(self._page(2), self._at(332, 332, 392)):
            raise damaged("its directory does not list all of its entries")

    def _records(self, number: int, offset: int) -> tuple[bytes, list[bytes], list[bytes]]:
        word, page = self._word, self._page(number)
        if page[offset : offset + 4] != b"XLSR":
            raise damaged("its directory leads to no entry")
        count = self._int(page, offset + self._at(32, 36, 48))
        data = self._chain(self._int(page, offset + word), self._int(page, offset + 2 * word, 2))
        records: dict[int, list[bytes]] = {_HEADER: [], _RANGE: [], _LABEL: []}
        at = 0
        for _ in range(count):
            kind, end = self._int(data, at, 2), at + 6 + self._int(data, at + 2, 2)
            if end > len(data):
                raise damaged("a format's records are cut off")
            if kind not in records:
                raise Unusable("of an unknown kind")
            records[kind].append(data[at:end])
            at = end
        if len(records[_HEADER]) != 1:
            raise damaged("a format has no header")
        return records[_HEADER][0], records[_RANGE], records[_LABEL]

    def _chain(self, number: int, offset: int) -> bytes:
        word, data, seen = self._word, bytearray(), set()
        while number:
            page = self._page(number)
            own = self._int(page, offset + 2 * word), self._int(page, offset + 3 * word, 2)
            if own != (number, offset) or own in seen or len(data) > len(self._data):
                raise damaged("a format's blocks are out of order")
            seen.add(own)
            data += self._bytes(page, offset + 4 * word, self._int(page, offset + word + 2, 2))
            number, offset = self._int(page, offset), self._int(page, offset + word, 2)
        return bytes(data)

    def _range(self, record: bytes, is_text: bool) -> Range:
        kind, bits = self._bytes(record, 6, 2)
        at = 14 + 2 * self._shift
        if bits > 15 or kind not in ((3, 10, 11) if is_text else (1,)):
            raise Unusable("a range of an unknown kind")
        size = self._int(record, 8, 2) if kind == 3 else 16 if is_text else 8
        start = self._bytes(record, at + (kind == 3), size)
        end = self._bytes(record, at + size, size) if kind in (1, 11) else start
        key = self._text if is_text else _number
        return Range(
            None if bits & _LOW else key(start),
            None if bits & _HIGH else key(end),
            "",
            bool(bits & _START_EXCLUDED),
            bool(bits & _END_EXCLUDED),
        )

    def _label_place(self, record: bytes) -> int:
        # Whether it is 4 or 8 bytes wide shows only in a big-endian file, and none has been seen.
        halves = (self._int(record, 10 + self._shift + at, 4) for at in range(0, self._word, 4))
        return next(filter(None, halves), 0)

    def _label(self, record: bytes) -> str | Nested:
        kind = self._int(record, 6, 1)
        if kind == 9:
            return Nested(record[-32:].split(b"\0")[0].strip().decode("latin_1").upper())
        if kind != 6:
            raise Unusable("a picture" if kind == 12 else "a label of an unknown kind")
        return self._text(self._bytes(record, 10, self._int(record, 8, 2)))

    def _text(self, raw: bytes) -> str:
        try:
            return self._codec.decode(raw.rstrip(b" \0"), may_be_cut=False)[0]
        except InvalidText:
            raise SasCsvError(
                f"a value label is not valid {self._codec.name}. Name the catalog's encoding, as "
                "in --catalog-encoding cp1252 (in a config: catalog_encoding)."
            ) from None

    def _page(self, number: int) -> bytes:
        if not 1 <= number <= self._pages:
            raise damaged("it refers to a page that is not there")
        at = self._start + (number - 1) * self._page_size
        return self._data[at : at + min(self._page_size, 2**16)]  # offsets have 16 bits

    def _at(self, *offsets: int) -> int:
        """Picks this file's offset from those for 32-bit Windows, 64-bit Windows and Linux."""
        return offsets[self._layout]

    def _int(self, data: bytes, at: int, size: int = 0) -> int:
        return int.from_bytes(self._bytes(data, at, size or self._word), self._order)

    def _bytes(self, data: bytes, at: int, size: int) -> bytes:
        if at < 0 or at + size > len(data):
            raise damaged("a field lies outside its page or record")
        return data[at : at + size]


def _number(raw: bytes) -> Key:
    """Decodes a number that is stored so that its bytes sort as the numbers do."""
    bits = int.from_bytes(raw, "big")
    bits = bits ^ 2**63 if bits >> 63 else bits ^ (2**64 - 1)
    value: float = struct.unpack(">d", bits.to_bytes(8, "big"))[0]
    if math.isfinite(value):
        return value + 0.0
    if raw[:2] != b"\0\0" or raw[2] not in _MISSINGS:
        raise Unusable("an unknown missing value")
    return _MISSINGS[raw[2]]
