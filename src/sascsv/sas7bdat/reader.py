"""Decodes any range of a file's pages, alone and on any thread."""

from __future__ import annotations

import os
import struct
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, get_args

from sascsv import _kernel
from sascsv.columns import Column
from sascsv.errors import CellError, SasCsvError, explaining
from sascsv.sas7bdat.fields import new_tallies, pack_fields, read_tallies
from sascsv.sas7bdat.header import FETCH_AGAIN, damaged
from sascsv.sas7bdat.metadata import Compression, read_metadata
from sascsv.sas7bdat.text import InvalidText

if TYPE_CHECKING:
    import pyarrow as pa

ALL_ROWS = 2**63
_MAX_GUESS = 2**26


class SasFile:
    """Reads from an open SAS7BDAT file. `path` is its name in messages."""

    def __init__(
        self, file: BinaryIO, path: Path, encoding: str | None = None, replace_invalid: bool = False
    ) -> None:
        self.file, self.path = file, path
        self._opened_as = self._size_and_time()
        self._buffers = threading.local()
        self.metadata = read_metadata(self.read, self._opened_as[0], encoding, replace_invalid)

    def read(self, offset: int, size: int) -> bytes:
        buffer = bytearray(size)
        self._read_into(memoryview(buffer), offset)
        return bytes(buffer)

    def read_pages(self, first: int, count: int) -> bytearray:
        """The pages, in a buffer that the calling thread's next read overwrites."""
        header = self.metadata.header
        size = count * header.page_size
        if len(getattr(self._buffers, "pages", b"")) < size + _kernel.SLACK:
            self._buffers.pages = bytearray(size + _kernel.SLACK)
        pages: bytearray = self._buffers.pages
        self._read_into(memoryview(pages)[:size], header.page_offset(first))
        return pages

    def check_unchanged(self) -> None:
        if self._size_and_time() != self._opened_as:
            raise SasCsvError("the file changed while it was read. Run again once it is complete.")

    def prove(self, live: int, deleted: int) -> None:
        """Compares the rows found on all pages with the header's counts."""
        expected = self.metadata
        if live != expected.rows:
            raise damaged(f"its pages hold {live:,} rows, and its header says {expected.rows:,}")
        # How a compressed file marks a deleted row is known only for the usual case.
        if deleted != expected.deleted_rows and expected.compression == "none":
            raise damaged(
                f"its pages mark {deleted:,} rows as deleted, "
                f"and its header says {expected.deleted_rows:,}"
            )

    def pages_of(self, part: int, parts: int) -> range:
        count = self.metadata.header.page_count
        return range(1 + count * (part - 1) // parts, 1 + count * part // parts)

    def pages_per_chunk(self, size: int) -> int:
        """As many pages as hold about `size` bytes, in the file or unpacked."""
        metadata, header = self.metadata, self.metadata.header
        unpacked = metadata.rows * max(metadata.row_size, 8 * len(metadata.columns))
        return max(1, size // max(header.page_size, unpacked // header.page_count))

    def _size_and_time(self) -> tuple[int, int]:
        status = os.fstat(self.file.fileno())
        return status.st_size, status.st_mtime_ns

    def _read_into(self, buffer: memoryview, offset: int) -> None:
        with explaining("read", self.path):
            while buffer:
                count = os.preadv(self.file.fileno(), [buffer], offset)
                if count == 0:
                    raise SasCsvError(f"the file is cut off at byte {offset:,}. {FETCH_AGAIN}")
                buffer, offset = buffer[count:], offset + count


class Decoder:
    """Some of a file's columns, in the form that the kernel takes."""

    def __init__(
        self, file: SasFile, positions: Sequence[int], columns: Sequence[Column], raw: bool
    ) -> None:
        metadata, header = file.metadata, file.metadata.header
        self.file, self.columns = file, columns
        self.fields = pack_fields(columns, (metadata.offsets[i] for i in positions), raw)
        # A zeroed block of compressed rows fails to unpack, so those need no survey.
        texts = [
            (column, offset)
            for column, offset in zip(metadata.columns, metadata.offsets, strict=True)
            if column.type == "text" and column.length and metadata.compression == "none"
        ]
        self.texts = pack_fields([c for c, _ in texts], [offset for _, offset in texts], raw)
        self.characters, self.keeps_ascii = metadata.codec.kernel_table()
        self.layout = struct.pack(
            "=10Q",
            header.word,
            header.byte_order == "big",
            header.page_size,
            header.page_count,
            header.page_mask,
            metadata.row_size,
            get_args(Compression).index(metadata.compression),
            metadata.pads_mix_page,
            *metadata.last_metadata,
        )


class Chunk:
    """Consecutive pages, and which of their live rows to decode. See _kernel.pyi."""

    def __init__(
        self, decoder: Decoder, pages: range, first_row: int = 0, stop_row: int = ALL_ROWS
    ) -> None:
        self._file, self._columns = decoder.file, decoder.columns
        self.layout, self.fields, self.texts = decoder.layout, decoder.fields, decoder.texts
        self.characters, self.keeps_ascii = decoder.characters, decoder.keeps_ascii
        self.first_page, self.page_count = pages.start, len(pages)
        self.first_row, self.stop_row = first_row, stop_row
        self.pages = bytearray()
        self.live = self.deleted = self.moved = 0
        self.pads_with_blanks: bool | None = None
        self._is_checked = True
        self.unusual: Counter[tuple[str, str]] = Counter()

    @property
    def rows(self) -> int:
        """How many rows were decoded."""
        return max(0, min(self.live, self.stop_row) - self.first_row)

    def count(self) -> None:
        """Counts the rows without unpacking them."""
        wanted, self.stop_row = self.stop_row, 0
        self.to_csv(b",", False, bytearray())
        self.stop_row = wanted

    def to_csv(self, delimiter: bytes, keep_letters: bool, out: bytearray) -> int:
        """Returns how many bytes of `out` it used."""
        tallies = new_tallies(self._columns)
        with self._loaded():
            counts, size = _kernel.pages_to_csv(self, delimiter, keep_letters, tallies, out)
        self._take(*counts)
        self.unusual += read_tallies(tallies, self._columns)
        return size

    def to_arrays(self) -> list[pa.Array]:
        import pyarrow as pa

        # Arrow's memory pool reuses pages, and a good guess at the size saves growing.
        metadata = self._file.metadata
        guess = int(1.1 * self.page_count * metadata.rows / metadata.header.page_count)
        sizes = [(min(c.length, 64), 4) if c.type == "text" else (8, 0) for c in self._columns]
        rows = min(guess, _MAX_GUESS // max(1, sum(map(sum, sizes))))
        buffers = tuple(
            pa.allocate_buffer(rows * size + 8, resizable=True) for pair in sizes for size in pair
        )
        with self._loaded():
            self._take(*_kernel.pages_to_columns(self, buffers))
        return [
            pa.Array.from_buffers(pa.string(), self.rows, [None, offsets, values])
            if column.type == "text"
            else pa.Array.from_buffers(pa.float64(), self.rows, [None, values])
            for column, values, offsets in zip(
                self._columns, buffers[::2], buffers[1::2], strict=True
            )
        ]

    def fetch_page(self, number: int) -> bytes:
        header = self._file.metadata.header
        return self._file.read(header.page_offset(number), header.page_size)

    def decode_cell(self, cell: bytes, position: int, row: int) -> bytes:
        column = self._columns[position]
        try:
            text, finding = self._file.metadata.codec.decode(cell, len(cell) == column.length)
        except InvalidText as error:
            raise CellError(row, column.name, f"the text {error}") from None
        if finding:
            self.unusual[finding, column.name] += 1
        return text.encode()

    def _take(
        self, live: int, deleted: int, moved: int, nul_rows: int, blank_ends: int, nul_ends: int
    ) -> None:
        self.live, self.deleted, self.moved = live, deleted, moved
        self.pads_with_blanks = blank_ends > nul_ends if blank_ends + nul_ends else None
        if nul_rows and self._is_checked and self._file_pads_with_blanks():
            last = self.first_page + self.page_count - 1
            raise damaged(
                f"{nul_rows:,} row(s) on pages {self.first_page} to {last} hold nothing but NUL "
                "bytes as their text, as after a disk fault"
            )

    def _file_pads_with_blanks(self) -> bool:
        """Some other programs pad with NUL bytes, and for them such a row is just blank."""
        if self.pads_with_blanks is not None:
            return self.pads_with_blanks
        metadata = self._file.metadata
        stop = min(metadata.last_metadata[0] + 2, metadata.header.page_count + 1)
        opening = Chunk(Decoder(self._file, [], [], raw=True), range(1, stop))
        opening._is_checked = False
        opening.to_csv(b",", False, bytearray())
        return bool(opening.pads_with_blanks)

    @contextmanager
    def _loaded(self) -> Iterator[None]:
        self.pages = self._file.read_pages(self.first_page, self.page_count)
        try:
            yield
        except _kernel.PageError as error:
            raise damaged(str(error)) from None
