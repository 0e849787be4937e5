"""The side file of a CSV output, which holds the letters of its special missing values.

Cells are counted row by row. Each byte either skips some cells, or skips a few and then gives a
cell its letter. docs/values.md has the encoding, and side_file.h writes it for each piece.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sascsv.core.checksum import Checksum, Json
from sascsv.core.staging import SIDE_FILE_START, side_file_path

FIRST_SKIP = 8 * 27  # lower bytes give a letter
_BLOCK_BYTES = 2**20


@dataclass(frozen=True)
class SideFile:
    name: str
    checksum: Checksum
    cells: int  # up to and including the last one that has a letter

    def to_json(self) -> Json:
        return {"name": self.name, **self.checksum.to_json(), "cells": self.cells}

    @classmethod
    def from_json(cls, stated: Json) -> SideFile:
        return cls(stated["name"], Checksum.from_json(stated), stated["cells"])


def cells_covered(byte: int) -> int:
    return byte % 8 + 1 if byte < FIRST_SKIP else 8 << (byte - FIRST_SKIP)


def blocks_of(output: Path) -> Iterator[bytes]:
    with side_file_path(output).open("rb") as file:
        file.seek(len(SIDE_FILE_START))
        yield from iter(partial(file.read, _BLOCK_BYTES), b"")


class SideFileWriter:
    """Joins the letters of consecutive rows. The bytes do not depend on how the rows were cut."""

    def __init__(self, output: Path) -> None:
        self._path, self._checksum = side_file_path(output), Checksum()
        self._waiting = bytearray()
        self._cells = self._last_missing_code = 0

    def add(self, data: bytes, spanned: int, cells: int) -> None:
        """Takes the letters of the next `cells` cells. The last letter is in cell `spanned`."""
        if data:
            first = next(place for place, byte in enumerate(data) if byte < FIRST_SKIP)
            gap = (
                self._cells
                - self._last_missing_code
                + sum(map(cells_covered, data[: first + 1]))
                - 1
            )
            skips = [FIRST_SKIP + bit for bit in range(gap.bit_length()) if gap >> 3 >> bit & 1]
            start = b"" if self._last_missing_code else SIDE_FILE_START
            self._write(start + bytes([*skips, data[first] // 8 * 8 + gap % 8]) + data[first + 1 :])
            self._last_missing_code = self._cells + spanned
        self._cells += cells

    def add_part(self, part: Path, stated: SideFile | None, cells: int) -> None:
        blocks = blocks_of(part) if stated else iter(())
        self.add(next(blocks, b""), stated.cells if stated else 0, cells)
        for block in blocks:
            self._write(block)

    def finish(self) -> SideFile | None:
        """Returns None if no cell had a letter. There is then no file."""
        if not self._last_missing_code:
            return None
        self._flush()
        return SideFile(self._path.name, self._checksum, self._last_missing_code)

    def _write(self, data: bytes) -> None:
        self._checksum += Checksum.of(data)
        self._waiting += data
        if len(self._waiting) >= _BLOCK_BYTES:
            self._flush()

    def _flush(self) -> None:
        with self._path.open("ab") as file:
            file.write(self._waiting)
        self._waiting.clear()
