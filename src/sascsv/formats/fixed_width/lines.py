"""Finds where the lines of a text file start, so that any thread can read some of them."""

from __future__ import annotations

import codecs
import math
from collections.abc import Iterator

from sascsv.core.errors import SasCsvError
from sascsv.core.file_bytes import FileBytes
from sascsv.formats.fixed_width.layout import Layout
from sascsv.formats.programs.data_step import MAX_RECORD

_LOOK_AHEAD = 2**12


class Lines:
    def __init__(self, data: FileBytes, layout: Layout) -> None:
        self._data, self._length = data, layout.fixed_length
        opening = data.read(0, data.size_up_to(2 * layout.longest + _LOOK_AHEAD))
        if not opening:
            raise SasCsvError("it is empty. Copy it again.")
        if opening.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise SasCsvError("it is UTF-16, and a layout counts bytes. Use the file as delivered.")
        self.start = len(codecs.BOM_UTF8) * opening.startswith(codecs.BOM_UTF8)
        self.terminator = b"\r" if b"\r" in opening and b"\n" not in opening else b"\n"
        if layout.step.options.get("TERMSTR", "").upper() == "CRLF" and b"\r\n" in opening:
            self.terminator = b"\r\n"
        if self._length and not _has_lines(opening[self.start :], self._length):
            self.terminator = b""
        elif self.terminator not in opening and len(opening) >= 2 * layout.longest:
            raise SasCsvError(
                "it has no line ends. If its records have a fixed length, add RECFM=F to the "
                "program's INFILE statement."
            )
        for _ in range(layout.first_line - 1):
            if self.start == (following := self.first_from(self.start + 1)):
                break
            self.start = following

    def first_from(self, offset: int) -> int:
        """Returns the start of the first line at or after the offset, or the file's size."""
        if not self.terminator:
            return self._data.size_up_to(offset + (self.start - offset) % self._length)
        for size in (_LOOK_AHEAD, MAX_RECORD + 2):
            end = self._data.size_up_to(offset + size)
            start = max(0, offset - len(self.terminator))
            ahead = self._data.read(start, end - start) if offset <= end else b""
            if (found := ahead.find(self.terminator)) >= 0:
                return start + found + len(self.terminator)
            if end < offset + size:
                return end
        raise SasCsvError(f"a line is longer than the limit, {MAX_RECORD:,} bytes.")

    def part(self, number: int, count: int) -> tuple[int, float]:
        """Returns where a part starts and ends. The last one ends at infinity."""

        def border(parts: int) -> int:
            if not parts:
                return self.start
            size = self._data.size_up_to(math.inf) * parts // count
            return self.first_from(size) if size > self.start else self.start

        return border(number - 1), math.inf if number == count else border(number)

    def spans(self, start: int, stop: float, size: int) -> Iterator[range]:
        """Yields ranges of about `size` bytes that hold whole lines."""
        while start < (end := int(min(stop, self.first_from(start + size)))):
            yield range(start, end)
            start = end


def _has_lines(opening: bytes, length: int) -> bool:
    """Tells whether line ends follow records of a fixed length, which may also hold such bytes."""
    is_ended = opening[length : length + 1] in (b"\r", b"\n")
    return is_ended and max(map(len, opening[length:].splitlines())) <= length
