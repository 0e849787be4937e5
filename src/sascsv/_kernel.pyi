"""The C++ loops in src/kernel. Each releases the GIL while it runs."""

from collections.abc import Sequence
from typing import Protocol

from typing_extensions import Buffer

SLACK: int

# Rows that are live, deleted and moved; then PaddingSurvey's nul_rows, blank_ends and nul_ends.
Counts = tuple[int, int, int, int, int, int]

# The letters that are left out of the cells, as a side file has them, and the cells that they span.
MissingCodes = tuple[bytes, int]

class PageError(Exception): ...

class _Chunk(Protocol):
    layout: bytes  # struct Layout
    fields: bytes  # a struct Field per column
    texts: bytes  # a struct Field per text column whose padding is to be surveyed
    characters: bytes  # TextDecoder::table, or empty for UTF-8
    keeps_ascii: bool
    pages: bytearray  # with SLACK spare bytes at the end
    first_page: int
    page_count: int
    first_row: int  # live rows outside first_row:stop_row are only counted
    stop_row: int
    # For lines of text it also has `line_rules`, `informats`, `keys`, `findings` and `refuse`.
    def fetch_page(self, number: int, /) -> Buffer: ...
    def decode_cell(self, cell: bytes, column: int, row: int, /) -> bytes: ...

def pages_to_csv(
    chunk: _Chunk, delimiter: bytes, keep_missing_codes: bool, tallies: Buffer, out: bytearray, /
) -> tuple[Counts, int, MissingCodes]:
    """Returns the counts, the bytes of `out` used and the letters not kept. Adds to `tallies`."""

def pages_to_columns(chunk: _Chunk, out: tuple[Buffer, ...], /) -> Counts:
    """Fills two resizable buffers per column, values and offsets."""

def pages_to_tallies(chunk: _Chunk, tallies: Buffer, /) -> Counts: ...
def arrow_to_csv(
    fields: bytes,
    buffers: Sequence[Buffer],
    rows: int,
    delimiter: bytes,
    keep_missing_codes: bool,
    tallies: Buffer,
    out: bytearray,
    /,
) -> tuple[int, MissingCodes]:
    """Takes values and offsets, two buffers per column. Returns the bytes of `out` used."""

def arrow_to_transport(
    fields: bytes, buffers: Sequence[Buffer], rows: int, row_size: int, out: Buffer, /
) -> None: ...

class RowGroup:
    """Opaque, and for one thread at a time."""

# The dictionary's entries and its page; each data page, after its rows; the nulls; and the least
# and greatest value.
Pages = tuple[int, bytes, list[tuple[int, bytes]], int, bytes, bytes]

def new_row_group(types: bytes, as_numbers: bytes, keep_missing_codes: bool, /) -> RowGroup:
    """Takes a byte for each column: its type, and whether a date or time is written as stored."""

def pages_to_row_group(chunk: _Chunk, group: RowGroup, tallies: Buffer, /) -> Counts: ...
def arrow_to_row_group(
    buffers: Sequence[Buffer], rows: int, group: RowGroup, tallies: Buffer, /
) -> None: ...
def take_pages(group: RowGroup, column: int, /) -> tuple[Pages, Pages | None]:
    """Empties a column. Returns its values, and its special missings if it has any."""

class ValueSet:
    """Opaque. Any number of threads may look values up, while none adds any."""

# A column of a row group, as `take_pages` gave it: its type, its dictionary, and each data page
# after its rows.
StoredChunk = tuple[int, bytes, list[tuple[int, bytes]]]

def new_value_set(type: int, /) -> ValueSet: ...
def add_values(values: ValueSet, plain: Buffer, /) -> None:
    """Adds values that are in Parquet's PLAIN encoding."""

def values_of(values: ValueSet, /) -> tuple[bytes, bytes]:
    """Returns them as Arrow's data and offsets."""

def mark_rows(chunk: StoredChunk, wanted: ValueSet, mask: Buffer, /) -> None:
    """Sets the mask's byte to 1 for each row that has a wanted value."""

def copy_rows(chunk: StoredChunk, total_rows: int, rows: Buffer, /) -> Pages:
    """Returns the pages of just these rows, which are given as 32-bit numbers."""

def numbers_to_arrow(
    stored: Buffer, type: int, valid: Buffer, missing_codes: Buffer, typed: Buffer, /
) -> tuple[int, int, int]:
    """Returns a struct Tally."""

def parse_numbers(
    values: Buffer, offsets: Buffer, decimal_mark: bytes, lossless: bool, out: Buffer, /
) -> tuple[int, int, int, int]:
    """Returns the rows before the first that is no number, then NumberParser's findings."""
