"""Writes the one CSV dialect, plain or compressed."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from sascsv.formats.source.base import PIECE_BYTES, Piece, Source
from sascsv.formats.source.ordered_file import OrderedFile
from sascsv.records.record import Record, Written


def write(source: Source, path: Path) -> Written:
    with OrderedFile.create(path) as file:
        fill_delimited(source, file, "\t" if path.suffix.lower() == ".tsv" else ",")
    return Written(file.checksum)


def join(parts: Sequence[Path], records: Sequence[Record], path: Path) -> Written:
    with OrderedFile.create(path) as file:
        for part, record in zip(parts, records, strict=True):
            with part.open("rb") as stream:
                file.append_from(stream, record.checksum.size)
    return Written(file.checksum)


def fill_delimited(source: Source, file: OrderedFile, delimiter: str = ",") -> None:
    lines_of = line_maker(source, delimiter)
    file.append(opening_of(source, delimiter))
    for _ in file.fill(source, lambda piece: (lines_of(piece), None), PIECE_BYTES):
        pass


def line_maker(source: Source, delimiter: str = ",") -> Callable[[Piece], memoryview]:
    """Returns a function that formats a piece as CSV lines.

    The lines are in a buffer that the same thread's next call reuses.
    """
    buffers = threading.local()

    def lines_of(piece: Piece) -> memoryview:
        lines: bytearray = vars(buffers).setdefault("lines", bytearray())
        size = source.csv(piece, delimiter.encode(), lines)
        return memoryview(lines)[:size]

    return lines_of


def opening_of(source: Source, delimiter: str = ",") -> bytes:
    """Returns the header line, or no bytes for any part but the first."""
    is_first = (source.options.part or (1, 1))[0] == 1
    return header_line([column.name for column in source.columns], delimiter) if is_first else b""


def header_line(names: list[str], delimiter: str) -> bytes:
    def quoted(name: str) -> str:
        needs_quotes = any(character in name for character in delimiter + '"\r\n')
        return '"' + name.replace('"', '""') + '"' if needs_quotes else name

    return ((delimiter.join(map(quoted, names)) or '""') + "\n").encode() if names else b""
