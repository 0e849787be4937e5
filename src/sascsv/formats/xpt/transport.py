"""The frame around the rows that pyreadstat writes, which lets it write a batch at a time."""

from __future__ import annotations

from typing import BinaryIO

from sascsv.formats.xpt.members import RECORD

_ROWS_START = b"HEADER RECORD*******OBS"
_ROW_COUNT = slice(-32, -17)


def read_header(file: BinaryIO) -> bytes:
    """Everything before the first row."""
    header = bytearray()
    while not header[-RECORD:].startswith(_ROWS_START) and (record := file.read(RECORD)):
        header += record
    return bytes(header)


def with_row_count(header: bytes, rows: int) -> bytes:
    """Only version 8 has a place for it."""
    if not header[-RECORD:].startswith(_ROWS_START + b"V8"):
        return header
    return header[: _ROW_COUNT.start] + b"%15d" % rows + header[_ROW_COUNT.stop :]


def padding(size: int) -> bytes:
    return b" " * (-size % RECORD)
