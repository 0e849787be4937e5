"""The frame of a SAS transport (XPT) file: header records of 80 bytes, then fixed-width rows.

pyreadstat reads and writes the values. Knowing the frame lets it do so a batch at a time, and
keeps the letters of special missings, which it drops.
"""

from __future__ import annotations

from typing import BinaryIO

from sascsv.errors import SasCsvError
from sascsv.sas7bdat.header import FETCH_AGAIN

RECORD = 80
MEMBER_START = b"HEADER RECORD*******MEMB"
_LIBRARY_START = b"HEADER RECORD*******LIB"
_ROWS_START = b"HEADER RECORD*******OBS"
_MAX_HEADER = 2**26
_ROW_COUNT = slice(-32, -17)


def read_header(file: BinaryIO) -> bytes:
    """Everything before the first row."""
    header = bytearray(file.read(RECORD))
    if not header.startswith(_LIBRARY_START):
        raise SasCsvError("this is not an XPT file. If it is a CPORT file, only SAS can open it.")
    while len(record := file.read(RECORD)) == RECORD and len(header) < _MAX_HEADER:
        header += record
        if record.startswith(_ROWS_START):
            return bytes(header)
    raise SasCsvError(f"the file is cut off or damaged before its first row. {FETCH_AGAIN}")


def stated_rows(header: bytes) -> int | None:
    """Only version 8 states a row count, and not every writer fills it in."""
    digits = header[_ROW_COUNT].strip()
    return int(digits) or None if _is_version_8(header) and digits.isdigit() else None


def with_row_count(header: bytes, rows: int) -> bytes:
    if not _is_version_8(header):
        return header
    return header[: _ROW_COUNT.start] + b"%15d" % rows + header[_ROW_COUNT.stop :]


def padding(size: int) -> bytes:
    return b" " * (-size % RECORD)


def _is_version_8(header: bytes) -> bool:
    return header[-RECORD:].startswith(_ROWS_START + b"V8")
