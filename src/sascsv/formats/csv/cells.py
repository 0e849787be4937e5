"""A delimited file's cells as text. An untidy file is first copied to scratch as a tidy one."""

from __future__ import annotations

import csv
import io
import re
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa

from sascsv.core.checksum import Checksum
from sascsv.core.columns import ColumnFinder
from sascsv.core.errors import SasCsvError, damaged, wrap_os_errors
from sascsv.core.options import Options, by_position
from sascsv.core.parallel import ordered_map
from sascsv.core.staging import scratch_folder
from sascsv.formats.csv.blocks import END_MARK, ZEROED, Untidy, check_block, cut_blocks, parse_block
from sascsv.formats.csv.header import (
    MAX_LINE,
    Header,
    filled,
    find_header,
    rows_from,
    without_header,
)
from sascsv.formats.csv.stray_rows import (
    doubt_about_footer,
    footer_length,
    refuse_rows_below_header,
)
from sascsv.formats.location import Location
from sascsv.formats.sas7bdat.text import checked_encoding
from sascsv.formats.values.text import text_buffers

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 2**20
_USUAL_CELL_BYTES, _LAST_ROWS = 5, 50
_MAX_BLOCK = 2**24
_MAX_THREADS = 6  # each holds a few blocks, so this bounds the memory


class Cells:
    def __init__(self, place: Location, encoding: str | None, threads: int) -> None:
        self._place, self.threads = place, min(threads, _MAX_THREADS)
        self._encoding = checked_encoding(encoding or "utf-8").removesuffix("-sig")
        self._tidied: Location | None = None
        self.is_compressed_file, self._is_checked = bool(place.compression), False
        self.resources = ExitStack()
        self.header = Header(",", 1, [])
        self.empty_rows = self.short_lines = self.stray_rows = 0
        self._options: Options | None = None  # if it is another program's file
        self._last_batches: deque[pa.RecordBatch] = deque(maxlen=2)
        self.checksum: Checksum | None = None  # of the file, once it has been read as it is

    def find_header(self, options: Options, may_copy: bool = True) -> None:
        line, self._options = options.header_line, options
        skipped = (line or 1) - 1
        with self._lines() as all_lines:
            lines, size = ["" for _ in islice(all_lines, skipped)], 0
            for count, text in enumerate(islice(all_lines, _SAMPLE_LINES)):
                lines.append(text)
                size += len(text)
                if size > _SAMPLE_CHARACTERS and count > 10:
                    break
        try:
            if options.no_header or options.names:
                self.header = without_header(lines, options.delimiter, options.names)
            else:
                self.header = find_header(lines, options.delimiter, line)
        except csv.Error:
            raise _bad_quote("one of the first lines") from None
        first = self.header.line + 1
        if self.header.line and not options.data_line:
            declared = by_position(options.declare, ColumnFinder(self.header.cells).matching)
            as_text = [place for place, said in declared.items() if said.type == "text"]
            refuse_rows_below_header(rows_from(lines, first, self.header.delimiter), as_text)
        has_stray_rows = (options.data_line or 0) > first or options.footer_lines
        is_untidy = self.header.line > 1 or self.header.is_spaced or self._encoding != "utf-8"
        if may_copy and (is_untidy or has_stray_rows):
            self.tidy()

    def refuse_footer(self) -> None:
        """Asks about totals or notes at the end. Call it once all rows have been read."""
        ends = (batch[-_LAST_ROWS:].to_pylist() for batch in self._last_batches)
        rows = [[cell or "" for cell in row.values()] for end in ends for row in end]
        if self._options and self._options.footer_lines is None and (count := footer_length(rows)):
            last = deque((line for line, cells in self._records() if filled(cells)), count)
            raise doubt_about_footer(last[0], count)

    def batches(self, rows: int, keep_empty_rows: bool) -> Iterator[pa.RecordBatch]:
        """Yields batches of roughly `rows` rows.

        If it raises `Untidy`, calling `tidy` either reports the error or fixes it.
        """
        header, width = self.header, len(self.header.cells)

        def parse(item: tuple[int, bytes]) -> tuple[pa.RecordBatch, int]:
            number, block = item
            sums[number] = Checksum.of(block)
            block = block if number else block.removeprefix(BOM_UTF8)
            if not self._is_checked:
                is_zeroed = (
                    self._options and b"\0" in block and (ZEROED.encode() in block or not block[-1])
                )
                if block.endswith(END_MARK.encode()) or is_zeroed:
                    raise Untidy
                check_block(block, header.delimiter)
            batch = parse_block(block, header.delimiter, width)
            batch = batch[1:] if header.line and not number else batch
            kept = batch if keep_empty_rows else _without_empty_rows(batch)
            return kept, len(batch) - len(kept)

        self.empty_rows, sums = 0, dict[int, Checksum]()
        self._last_batches.clear()
        size = min(_MAX_BLOCK, max(2**16, rows * width * _USUAL_CELL_BYTES))
        with (
            wrap_os_errors("read", self._place.path),
            (self._tidied or self._place).open_stream() as file,
        ):
            blocks = enumerate(cut_blocks(file, size))
            with closing(ordered_map(parse, blocks, self.threads)) as parsed:
                for batch, dropped in parsed:
                    self.empty_rows += dropped
                    if len(batch):
                        self._last_batches.append(batch)
                        yield batch
        self._is_checked = True
        if not self._tidied:
            self.checksum = sum((sums[number] for number in sorted(sums)), Checksum())

    def tidy(self) -> None:
        """Copies the table to scratch as UTF-8, with no title and with regular quotes."""
        copy = self.resources.enter_context(scratch_folder()) / "table.csv"
        with wrap_os_errors("write", copy), copy.open("w", encoding="utf-8", newline="") as out:
            csv.writer(out, delimiter=self.header.delimiter).writerows(self._rows())
        self._tidied = Location(copy, copy, "csv")

    def _rows(self) -> Iterator[list[str]]:
        header, width = self.header, len(self.header.cells)
        for line, cells in self._without_stray_rows():
            # With no header to fall short of, that is how SAS's MISSOVER reads a line.
            if not header.line and len(cells) < width and filled(cells):
                self.short_lines += 1
                cells += [""] * (width - len(cells))
            if len(cells) != width and filled(cells[width:] or cells):
                raise _wrong_width(line, len(cells), header)
            yield cells[:width] if len(cells) >= width else []

    def _without_stray_rows(self) -> Iterator[tuple[int, list[str]]]:
        options, held, waiting = self._options or Options(), deque[tuple[int, list[str]]](), 0
        self.stray_rows = 0
        for line, cells in self._records():
            if self.header.line < line < (options.data_line or 0):
                self.stray_rows += bool(filled(cells))
                continue
            held.append((line, cells))
            waiting += bool(filled(cells))
            while held and (
                waiting > (options.footer_lines or 0) or held[0][0] == self.header.line
            ):
                waiting -= bool(filled(held[0][1]))
                yield held.popleft()
        self.stray_rows += waiting
        yield from held if not waiting else ()

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Yields the line and the cells of each row, from the header on."""
        header, ends = self.header, re.escape(self.header.delimiter)
        line = first = max(1, header.line)
        padded = re.compile(rf'((?:^|(?<={ends}))"(?:[^"]|"")*")(?: +(?=[{ends}\r\n]|$))?')

        def without_padding(lines: Iterable[str]) -> Iterator[str]:
            """Drops the blanks between a closing quote and the end of its field."""
            for number, text in enumerate(lines, first):
                opened = '"' * (number > line)  # the row began on an earlier line, inside quotes
                yield padded.sub(r"\1", opened + text)[len(opened) :] if '" ' in text else text

        with self._lines() as lines:
            reader = csv.reader(
                without_padding(islice(lines, first - 1, None)),
                delimiter=header.delimiter,
                skipinitialspace=header.is_spaced,
                strict=True,
            )
            try:
                for cells in reader:
                    yield line, cells
                    line = first + reader.line_num
            except csv.Error:
                raise _bad_quote(f"line {line}") from None

    @contextmanager
    def _lines(self) -> Iterator[Iterator[str]]:
        encoding = "utf-8-sig" if self._encoding == "utf-8" else self._encoding
        with (
            self._place.open_stream() as file,
            io.TextIOWrapper(file, encoding, "surrogateescape", newline="") as text,
        ):
            yield self._checked(text)

    def _checked(self, text: IO[str]) -> Iterator[str]:
        number = 1
        try:
            while line := text.readline(MAX_LINE):
                if len(line.encode()) >= MAX_LINE:
                    raise SasCsvError(
                        f"line {number} is longer than the limit, {MAX_LINE:,} bytes."
                    )
                if self._options and (ZEROED in line or (number > 1 and line[-1] == "\0")):
                    raise damaged(f"line {number} holds a run of NUL bytes, as after a disk error")
                if number == 1 and "\0" in line:
                    raise UnicodeError
                if line := line.removesuffix(END_MARK):
                    yield line
                number += 1
        except UnicodeError:
            raise SasCsvError(
                f"line {number} is not valid {self._encoding}. Name the file's encoding with "
                "--encoding, such as cp1252 or utf-16 (in a config: encoding)."
            ) from None


def _without_empty_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    if batch.num_columns == 1:
        return batch.drop_null()
    keep = np.zeros(len(batch), np.bool_)
    for array in batch.columns:
        keep |= np.diff(text_buffers(array)[1]) > 0
        if keep.all():
            return batch
    return batch.filter(keep)


def _wrong_width(line: int, count: int, header: Header) -> SasCsvError:
    others = f"the header on line {header.line} has" if header.line else "the first lines have"
    return SasCsvError(
        f"line {line} has {count} field(s), and {others} {len(header.cells)}. Fix that line, or "
        f"check --delimiter and --{'header-line' if header.line else 'names'}."
    )


def _bad_quote(place: str) -> SasCsvError:
    return SasCsvError(
        f"{place} has a quote that is not closed, or text after a closing quote. "
        "Inside quotes, a quote must be doubled."
    )
