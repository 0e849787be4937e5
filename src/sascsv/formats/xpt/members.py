"""The datasets in a transport file: their columns, and where their rows lie."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace

from sascsv.core.errors import FETCH_AGAIN, SasCsvError, damaged
from sascsv.core.file_bytes import FileBytes

RECORD = 80
LIBRARY_BYTES = 3 * RECORD
MAX_COLUMNS, MAX_ROW_BYTES, MAX_MEMBERS = 1_000_000, 2**26, 10_000
_HEADER = re.compile(rb"HEADER RECORD\*{7}(.{8})HEADER RECORD!{7}(.{32})", re.DOTALL)
_MEMBER_START = b"HEADER RECORD*******MEMB"
_DESCRIPTOR = struct.Struct(">H2xH2x8s40s8sHH4x8sHH4x32s")
_SCAN_BYTES = RECORD * 2**14


@dataclass(frozen=True)
class Variable:
    """A column, with its text still undecoded. A format is its name, width and decimals."""

    name: bytes
    is_text: bool
    length: int
    label: bytes
    format: tuple[bytes, int, int]
    informat: tuple[bytes, int, int]


@dataclass(frozen=True)
class Member:
    name: str
    label: bytes
    version: int
    variables: list[Variable]
    stated_rows: int | None  # only version 8 has a count, and not every writer fills it in
    start: int
    rows_start: int
    end: int  # of its rows and their padding, or of what was looked at
    is_end_known: bool

    @property
    def row_size(self) -> int:
        return sum(variable.length for variable in self.variables)


def padded(data: bytes) -> bytes:
    """Fills the last record with blanks."""
    return data + b" " * (-len(data) % RECORD)


def members_of(data: FileBytes, rows_wanted: float = math.inf) -> Iterator[Member]:
    """Yields the members of an XPT file.

    The search for a member's end stops a little past `rows_wanted`. If the end is not found
    by then, that member is the last one yielded.
    """
    reader = _Reader(data)
    if data.read(0, data.size_up_to(14)) == b"**COMPRESSED**":
        raise SasCsvError("this is a CPORT file, which only SAS can open. Ask for SAS7BDAT or XPT.")
    if data.read(0, data.size_up_to(23)) != b"HEADER RECORD*******LIB":
        raise SasCsvError("this is not an XPT file, or its start is damaged.")
    reader.at = LIBRARY_BYTES
    names = set[str]()
    for number in range(1, MAX_MEMBERS + 1):
        member = reader.member()
        # The name becomes part of a path, and must tell this member from the others.
        name = re.sub(r"[/\x00]|^\.+$", "_", member.name)
        member = replace(member, name=f"{name}_{number}" if name.casefold() in names else name)
        names |= {member.name.casefold(), ""}
        limit = member.rows_start + rows_wanted * max(1, member.row_size) + 4 * _SCAN_BYTES
        reader.at, is_known = _end_of_rows(data, member, limit)
        yield replace(member, end=reader.at, is_end_known=is_known)
        if not is_known or data.size_up_to(reader.at + 1) == reader.at:
            return
    raise SasCsvError(f"it holds more than the limit, {MAX_MEMBERS:,} datasets.")


def count_rows(data: FileBytes, member: Member, may_doubt: bool = True) -> int:
    """Returns the number of rows in a member.

    Up to 79 bytes of padding follow the rows, and only a stated count distinguishes them
    from rows with certainty.
    """
    size, width = member.end - member.rows_start, member.row_size
    tail = data.read(member.end - min(size, RECORD - 1), min(size, RECORD - 1))
    padding = tail[-1:] if tail[-1:] in (b" ", b"\0") else b""
    content = size - (len(tail) - len(tail.rstrip(padding)))
    least = -(-content // width) if width else 0
    rows = member.stated_rows or least
    if size % RECORD or not content <= rows * width <= size:
        raise SasCsvError(f"the file is cut off, or its rows are damaged. {FETCH_AGAIN}")
    is_all_numbers = not any(variable.is_text for variable in member.variables)
    if padding == b"\0" and is_all_numbers and not member.stated_rows and size // width > least:
        if not may_doubt:
            return size // width
        raise SasCsvError(
            f"it ends in NUL bytes, which may be padding or {size // width - least} row(s) of "
            f"zeros. Say which with --rows 0:{least} or --rows 0:{size // width} (in a config: "
            f"rows: [0, {least}])."
        )
    return rows


def _end_of_rows(data: FileBytes, member: Member, limit: float) -> tuple[int, bool]:
    at = member.rows_start
    if member.stated_rows and limit == math.inf:
        at += -(-member.stated_rows * member.row_size // RECORD) * RECORD
        at = max(member.rows_start, data.size_up_to(at) // RECORD * RECORD)
    while at < limit:
        size = data.size_up_to(at + _SCAN_BYTES) - at
        block = data.read_for_kernel(at, size)
        # Only a record's first bytes count, so few need a closer look.
        firsts = zip(range(0, size, RECORD), block[13:size:RECORD], strict=False)
        if b"*" in block[13:size:RECORD]:
            for place in (place for place, byte in firsts if byte == ord("*")):
                if block.startswith(_MEMBER_START, place) and _HEADER.match(block, place, size):
                    return at + place, True
        at += size
        if size < _SCAN_BYTES:
            return at, True
    return at, False


class _Reader:
    def __init__(self, data: FileBytes) -> None:
        self._data, self.at = data, 0

    def member(self) -> Member:
        start = self.at
        tag, digits = self._header(b"MEMB")
        version, size = 8 if tag == b"MEMBV8" else 5, _number(digits[26:30])
        self._header(b"DSC")
        description = self._take(2 * RECORD)
        count = _number(self._header(b"NAM")[1][:10])
        if size not in (136, 140):
            raise damaged("its columns' descriptions have an unknown size")
        if count > MAX_COLUMNS:
            raise damaged(f"it claims {count:,} columns, and the limit is {MAX_COLUMNS:,}")
        described = self._take(count * size)
        variables = [_variable(described, at, version) for at in range(0, count * size, size)]
        self.at += -self.at % RECORD
        tag, digits = self._header(b"")
        if tag.startswith(b"LABELV"):
            self._add_long_texts(variables, _number(digits), 5 if tag == b"LABELV9" else 3)
            tag, digits = self._header(b"")
        if not tag.startswith(b"OBS"):
            raise damaged("its rows do not follow its columns")
        name = description[8 : 40 if version == 8 else 16].strip(b" \0").decode("latin_1")
        rows = digits[:15].strip()
        stated = int(rows) if version == 8 and rows.isdigit() else 0
        label = description[112:152].rstrip(b" \0")
        member = Member(name, label, version, variables, stated or None, start, self.at, 0, False)
        if member.row_size > MAX_ROW_BYTES:
            raise damaged(f"its rows are longer than the limit, {MAX_ROW_BYTES:,} bytes")
        return member

    def _add_long_texts(self, variables: list[Variable], count: int, numbers: int) -> None:
        if count > len(variables):
            raise damaged("it has more long labels than columns")
        for _ in range(count):
            number, *lengths = struct.unpack(f">{numbers}H", self._take(2 * numbers))
            name, label, *formats = map(self._take, lengths)
            if not 1 <= number <= len(variables):
                raise damaged("a long label belongs to no column")
            old = variables[number - 1]
            shown, read = (formats or [b"", b""])[:2]
            variables[number - 1] = replace(
                old,
                name=name.rstrip(b" \0") or old.name,
                label=label.rstrip(b" \0") or old.label,
                format=(shown, *old.format[1:]) if shown.strip() else old.format,
                informat=(read, *old.informat[1:]) if read.strip() else old.informat,
            )
        self.at += -self.at % RECORD

    def _header(self, tag: bytes) -> tuple[bytes, bytes]:
        found = _HEADER.fullmatch(self._take(RECORD))
        if not found or not found[1].startswith(tag):
            raise damaged(f"there is no header record at byte {self.at - RECORD:,}")
        return found[1].rstrip(), found[2]

    def _take(self, size: int) -> bytes:
        self.at += size
        if self._data.size_up_to(self.at) < self.at:
            raise SasCsvError(f"the file is cut off before its first row. {FETCH_AGAIN}")
        return self._data.read(self.at - size, size)


def _variable(described: bytes, at: int, version: int) -> Variable:
    """Parses a column's descriptor.

    Its stated offset in the row is often wrong, so the lengths are added up instead.
    """
    kind, length, name, label, *formats, long_name = _DESCRIPTOR.unpack_from(described, at)
    if kind not in (1, 2) or not (length >= 1 if kind == 2 else 2 <= length <= 8):
        raise damaged("a column has an impossible type or length")
    name = (long_name.strip(b" \0") if version == 8 else b"") or name.rstrip(b" \0")
    shown, read = ((f[0].strip(b" \0"), f[1], f[2]) for f in (formats[:3], formats[3:]))
    return Variable(name, kind == 2, length, label.rstrip(b" \0"), shown, read)


def _number(digits: bytes) -> int:
    if not (found := re.match(rb" *(\d{1,10})", digits)):
        raise damaged("a header record lacks its count")
    return int(found[1])
