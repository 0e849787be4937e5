"""Fixed-width rows on their way through the kernel, from SAS7BDAT pages or a transport file."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sascsv import _kernel
from sascsv.core.columns import Column
from sascsv.core.errors import CellError, damaged
from sascsv.formats.sas7bdat.fields import new_tallies, read_tallies
from sascsv.formats.sas7bdat.text import Codec, InvalidText

if TYPE_CHECKING:
    import pyarrow as pa

    from sascsv.core.shared_reads import Sharer

ALL_ROWS = 2**63
SPARE_THREADS = 3
_MAX_GUESS = 2**26


@dataclass(frozen=True)
class Decoder:
    """Some of a file's columns, in the form that the kernel takes. See _kernel.pyi."""

    columns: Sequence[Column]
    codec: Codec
    layout: bytes
    fields: bytes
    texts: bytes = b""
    rows_per_page: float = 1
    sharer: Sharer | None = None


class KernelRows(ABC):
    """A run of consecutive pages, and the range of their non-deleted rows to decode."""

    def __init__(
        self, decoder: Decoder, pages: range, first_row: int = 0, stop_row: int = ALL_ROWS
    ) -> None:
        self._decoder, self._columns = decoder, decoder.columns
        self.layout, self.fields, self.texts = decoder.layout, decoder.fields, decoder.texts
        self.characters, self.keeps_ascii = decoder.codec.kernel_table()
        self.first_page, self.page_count = pages.start, len(pages)
        self.first_row, self.stop_row = first_row, stop_row
        self.pages = bytearray()
        self.live, self.missing_codes = 0, (b"", 0)
        self.pads_with_blanks: bool | None = None
        self._is_checked = True
        self.unusual: Counter[tuple[str, str]] = Counter()

    @abstractmethod
    def read_pages(self) -> bytearray: ...

    @abstractmethod
    def opening(self) -> KernelRows:
        """Returns the file's first rows, with no column to decode."""

    def take(self, counts: _kernel.Counts) -> None:
        self.live, _, _, nul_rows, blank_ends, nul_ends = counts
        self.pads_with_blanks = blank_ends > nul_ends if blank_ends + nul_ends else None
        if nul_rows and self._is_checked and self._file_pads_with_blanks():
            raise damaged(
                f"{nul_rows:,} row(s) {self.place()} hold nothing but NUL bytes as their text, as "
                "after a disk error"
            )

    def place(self) -> str:
        return f"on pages {self.first_page} to {self.first_page + self.page_count - 1}"

    def _file_pads_with_blanks(self) -> bool:
        """Tells whether the file pads text with blanks.

        Some other programs pad with NUL bytes, and in their files a row of NULs is just blank.
        """
        if self.pads_with_blanks is not None:
            return self.pads_with_blanks
        opening = self.opening()
        opening._is_checked = False
        opening.to_csv(b",", False, bytearray())
        return self.looks_zeroed() if opening.pads_with_blanks is None else opening.pads_with_blanks

    def looks_zeroed(self) -> bool:
        """Decides where every text fills its column, so that the file's padding is unknown."""
        return False

    def fetch_page(self, number: int) -> bytes:
        """Reads another page. Only SAS7BDAT needs this, as its rows can lie on another page."""
        raise NotImplementedError

    @property
    def rows(self) -> int:
        """Returns the number of rows that were decoded."""
        return max(0, min(self.live, self.stop_row) - self.first_row)

    def to_csv(self, delimiter: bytes, keep_missing_codes: bool, out: bytearray) -> int:
        """Returns how many bytes of `out` it used."""
        tallies = new_tallies(self._columns)
        with self._loaded():
            counts, size, self.missing_codes = _kernel.pages_to_csv(
                self, delimiter, keep_missing_codes, tallies, out
            )
        self.take(counts)
        self.unusual += read_tallies(tallies, self._columns)
        return size

    def to_row_group(self, group: _kernel.RowGroup) -> None:
        tallies = new_tallies(self._columns)
        with self._loaded():
            self.take(_kernel.pages_to_row_group(self, group, tallies))
        self.unusual += read_tallies(tallies, self._columns)

    def tally(self) -> None:
        """Counts its unusual numbers, and keeps no value."""
        tallies = new_tallies(self._columns)
        with self._loaded():
            self.take(_kernel.pages_to_tallies(self, tallies))
        self.unusual += read_tallies(tallies, self._columns)

    def to_arrays(self) -> list[pa.Array]:
        import pyarrow as pa

        # Arrow's memory pool reuses pages, and a good guess at the size saves growing.
        guess = int(1.1 * self.page_count * self._decoder.rows_per_page)
        sizes = [(min(c.length, 64), 4) if c.type == "text" else (8, 0) for c in self._columns]
        rows = min(guess, _MAX_GUESS // max(1, sum(map(sum, sizes))))
        buffers = tuple(
            pa.allocate_buffer(rows * size + 8, resizable=True) for pair in sizes for size in pair
        )
        with self._loaded():
            self.take(_kernel.pages_to_columns(self, buffers))
        return [
            pa.Array.from_buffers(pa.string(), self.rows, [None, offsets, values])
            if column.type == "text"
            else pa.Array.from_buffers(pa.float64(), self.rows, [None, values])
            for column, values, offsets in zip(
                self._columns, buffers[::2], buffers[1::2], strict=True
            )
        ]

    def decode_cell(self, cell: bytes, position: int, row: int) -> bytes:
        column = self._columns[position]
        try:
            text, finding = self._decoder.codec.decode(cell, len(cell) == column.length)
        except InvalidText as error:
            raise CellError(row, column.name, f"the text {error}") from None
        if finding:
            self.unusual[finding, column.name] += 1
        return text.encode()

    @contextmanager
    def _loaded(self) -> Iterator[None]:
        self.pages = self.read_pages()
        try:
            yield
        except _kernel.PageError as error:
            raise damaged(str(error)) from None
        finally:
            self.pages = bytearray()  # a shared buffer must not live as long as the piece
