"""A delimited file's cells as text. An untidy file is first copied to scratch as a tidy one."""

from __future__ import annotations

import csv
import io
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa

from sascsv.checksum import Checksum
from sascsv.errors import SasCsvError, explaining
from sascsv.formats.csv.blocks import END_MARK, Untidy, check_block, cut_blocks, parse_block
from sascsv.formats.csv.header import MAX_LINE, Header, filled, find_header, without_header
from sascsv.formats.location import Location
from sascsv.formats.values.text import text_buffers
from sascsv.options import Options
from sascsv.parallel import ordered_map
from sascsv.sas7bdat.text import checked_encoding
from sascsv.staging import scratch_folder

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 2**20
_USUAL_CELL_BYTES = 5
_MAX_BLOCK = 2**24
_MAX_THREADS = 6  # each holds a few blocks, so this bounds the memory


class Cells:
    def __init__(self, place: Location, encoding: str | None, threads: int) -> None:
        self._place, self.threads = place, min(threads, _MAX_THREADS)
        self._encoding = checked_encoding(encoding or "utf-8").removesuffix("-sig")
        self._tidied: Location | None = None
        self.is_packed, self._is_checked = bool(place.packing), False
        self.resources = ExitStack()
        self.header = Header(",", 1, [])
        self.empty_rows = self.short_lines = 0
        self.checksum: Checksum | None = None  # of the file, once it has been read as it is

    def find_header(self, options: Options, may_copy: bool = True) -> None:
        line = options.header_line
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
        if may_copy and (
            self.header.line > 1 or self.header.is_spaced or self._encoding != "utf-8"
        ):
            self.tidy()

    def batches(self, rows: int, keep_empty_rows: bool) -> Iterator[pa.RecordBatch]:
        """Roughly `rows` at a time. After `Untidy`, `tidy` either names the fault or mends it."""
        header, width = self.header, len(self.header.cells)

        def parse(item: tuple[int, bytes]) -> tuple[pa.RecordBatch, int]:
            number, block = item
            sums[number] = Checksum.of(block)
            block = block if number else block.removeprefix(BOM_UTF8)
            if not self._is_checked:
                if block.endswith(END_MARK.encode()):
                    raise Untidy
                check_block(block, header.delimiter)
            batch = parse_block(block, header.delimiter, width)
            batch = batch[1:] if header.line and not number else batch
            kept = batch if keep_empty_rows else _without_empty_rows(batch)
            return kept, len(batch) - len(kept)

        self.empty_rows, sums = 0, dict[int, Checksum]()
        size = min(_MAX_BLOCK, max(2**16, rows * width * _USUAL_CELL_BYTES))
        with (
            explaining("read", self._place.path),
            (self._tidied or self._place).open_stream() as file,
        ):
            blocks = enumerate(cut_blocks(file, size))
            with closing(ordered_map(parse, blocks, self.threads)) as parsed:
                for batch, dropped in parsed:
                    self.empty_rows += dropped
                    if len(batch):
                        yield batch
        self._is_checked = True
        if not self._tidied:
            self.checksum = sum((sums[number] for number in sorted(sums)), Checksum())

    def tidy(self) -> None:
        """Copies the table to scratch as UTF-8, with no title and with regular quotes."""
        copy = self.resources.enter_context(scratch_folder()) / "table.csv"
        with explaining("write", copy), copy.open("w", encoding="utf-8", newline="") as out:
            csv.writer(out, delimiter=self.header.delimiter).writerows(self._rows())
        self._tidied = Location(copy, copy, "csv")

    def _rows(self) -> Iterator[list[str]]:
        header, width = self.header, len(self.header.cells)
        line = first = max(1, header.line)
        with self._lines() as lines:
            reader = csv.reader(
                islice(lines, first - 1, None),
                delimiter=header.delimiter,
                skipinitialspace=header.is_spaced,
                strict=True,
            )
            try:
                for cells in reader:
                    # With no header to fall short of, that is how SAS's MISSOVER reads a line.
                    if not header.line and len(cells) < width and filled(cells):
                        self.short_lines += 1
                        cells += [""] * (width - len(cells))
                    if len(cells) != width and filled(cells[width:] or cells):
                        raise _wrong_width(line, len(cells), header)
                    yield cells[:width] if len(cells) >= width else []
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
        f"line {line} has {count} field(s), and {others} {len(header.cells)}. Mend that line, or "
        f"check --delimiter and --{'header-line' if header.line else 'names'}."
    )


def _bad_quote(place: str) -> SasCsvError:
    return SasCsvError(
        f"{place} has a quote that is not closed, or text after a closing quote. "
        "Inside quotes, a quote must be doubled."
    )
