"""Transport files, written from SAS's description of the layout with plain loops."""

import struct
from fractions import Fraction


def ibm(value):
    """Eight bytes. None and ".A" are missing values."""
    if value is None or isinstance(value, str):
        return (value or ".")[-1].encode() + bytes(7)
    if value == 0:
        return bytes(8)
    fraction, exponent = abs(Fraction(value)), 64
    while fraction >= 1:
        fraction, exponent = fraction / 16, exponent + 1
    while fraction < Fraction(1, 16):
        fraction, exponent = fraction * 16, exponent - 1
    return bytes([exponent | 128 * (value < 0)]) + int(fraction * 2**56).to_bytes(7, "big")


def _header(tag, digits="0" * 30):
    return f"HEADER RECORD*******{tag:8}HEADER RECORD!!!!!!!{digits:32}".encode()


def _padded(data, fill=b" "):
    return data + fill * (-len(data) % 80)


def member(name, columns, rows, version=5, labels=None, formats=None, fill=b" ", size=140):
    """`columns` maps each name to its length, which is negative for text. Cells may be bytes."""
    v8, labels, formats = version == 8, labels or {}, formats or {}
    out = _header("MEMBV8" if v8 else "MEMBER", f"{160:020}{size:010}")
    out += _header("DSCPTV8" if v8 else "DSCRPTR") + f"SAS     {name}".encode().ljust(160)
    out += _header("NAMSTV8" if v8 else "NAMESTR", f"{len(columns):010}{0:020}")
    described, long = b"", []
    for number, (column, length) in enumerate(columns.items(), 1):
        label, shown = labels.get(column, b""), formats.get(column, "").encode()
        entry = struct.pack(">4H", 1 + (length < 0), 0, abs(length), number)
        entry += column.encode()[:8].ljust(8) + label[:40].ljust(40) + shown[:8].ljust(8)
        entry += bytes(8) + b" " * 8 + bytes(8) + column.encode().ljust(32) * v8
        described += entry.ljust(size, b"\0")
        if len(label) > 40 or len(shown) > 8:
            lengths = struct.pack(">5H", number, len(column), len(label), len(shown), 0)
            long.append(lengths + column.encode() + label + shown)
    out += _padded(described)
    if long:
        out += _header("LABELV9", str(len(long))) + _padded(b"".join(long))
    out += _header("OBSV8", f"{len(rows):15}") if v8 else _header("OBS")

    def cell(value, length):
        if not isinstance(value, bytes):
            value = value.encode() if length < 0 else ibm(value)
        return value[: abs(length)].ljust(abs(length), b" " if length < 0 else b"\0")

    return out + _padded(b"".join(b"".join(map(cell, r, columns.values())) for r in rows), fill)


def library(*members):
    tag = "LIBV8" if b"MEMBV8" in members[0][:80] else "LIBRARY"
    return _header(tag) + b"SAS     SAS     SASLIB  9.4".ljust(160) + b"".join(members)
