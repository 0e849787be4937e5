"""A dataset's columns, row counts and layout, from its subheaders alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from sascsv.core.columns import PORTABLE_NAME, Column
from sascsv.core.errors import SasCsvError, damaged
from sascsv.formats.sas7bdat.display import DisplayFormat
from sascsv.formats.sas7bdat.header import HEADER_BYTES, MAX_PAGE_SIZE, Header, parse_header
from sascsv.formats.sas7bdat.subheaders import Kind, Subheaders
from sascsv.formats.sas7bdat.text import Codec, InvalidText

Compression = Literal["none", "rle", "rdc"]

_COMPRESSIONS: dict[bytes, Compression] = {b"": "none", b"SASYZCRL": "rle", b"SASYZCR2": "rdc"}
# SAS allows 256 bytes. Without a limit, every column could claim the same 64 KiB of text.
_MAX_TEXT = 4096


@dataclass(frozen=True)
class Metadata:
    header: Header
    codec: Codec
    name: str
    label: str
    columns: list[Column]
    offsets: list[int]
    row_size: int
    rows: int  # live ones
    deleted_rows: int
    compression: Compression
    pads_mix_page: bool
    last_metadata: tuple[int, int]
    amendment_pages: list[int]
    unusual: Counter[tuple[str, str]]


def read_metadata(
    read: Callable[[int, int], bytes],
    file_size: int | None,
    encoding: str | None = None,
    replace_invalid: bool = False,
) -> Metadata:
    """Reads a SAS7BDAT file's metadata through `read(offset, size)`.

    `file_size` is None while the file is still compressed.
    """
    start = read(0, HEADER_BYTES if file_size is None else min(HEADER_BYTES, file_size))
    header = parse_header(start, file_size)
    subheaders = Subheaders(header, read)
    sizes = subheaders[Kind.ROW_SIZE][0]
    if len(sizes) < (420 if header.word == 4 else 700):
        raise damaged("its row size record is too short")
    codec = Codec.for_file(header.encoding_code, encoding, replace_invalid)
    strings = _Strings(header, subheaders, codec)

    row_size = header.integer(sizes, 5 * header.word)
    if row_size > MAX_PAGE_SIZE:
        raise damaged(f"it claims rows of {row_size:,} bytes, and the limit is {MAX_PAGE_SIZE:,}")
    placed = [_column(header, subheaders, strings, i) for i in range(subheaders.column_count)]
    _check_tiling(placed, row_size)
    stored_rows, deleted_rows = _row_counts(header, sizes)
    if file_size and (trailing := file_size - header.file_size):
        strings.unusual["bytes_after_last_page", ""] = trailing
    if deleted_rows:
        strings.unusual["deleted_rows", ""] = deleted_rows
    return Metadata(
        header=header,
        codec=codec,
        name=codec.decode_leniently(header.name),
        label=strings.note(sizes, len(sizes) - 130, "(dataset)") if subheaders[Kind.TEXT] else "",
        columns=[column for _, column in placed],
        offsets=[offset for offset, _ in placed],
        row_size=row_size,
        rows=stored_rows - deleted_rows,
        deleted_rows=deleted_rows,
        compression=_compression(strings, subheaders, sizes),
        pads_mix_page=sizes[-13] == 5,
        last_metadata=subheaders.last,
        amendment_pages=subheaders.amendment_pages,
        unusual=strings.unusual,
    )


class _Strings:
    """Resolves the references by which subheaders point into the text blocks."""

    def __init__(self, header: Header, subheaders: Subheaders, codec: Codec) -> None:
        self._header, self._subheaders, self._codec = header, subheaders, codec
        self._amended = False
        self.unusual: Counter[tuple[str, str]] = Counter()

    def raw(self, holder: bytes, at: int) -> bytes:
        header, blocks = self._header, self._subheaders[Kind.TEXT]
        block, offset, length = header.shorts(holder, at, 3)
        if length == 0:
            return b""
        if block >= len(blocks) and not self._amended:
            sizes = self._subheaders[Kind.ROW_SIZE][0]
            stated = header.integer(sizes, len(sizes) - 60, 2)
            self._subheaders.load_amendments(max(stated, block + 1))
            self._amended = True
        start = header.word + offset
        if block >= len(blocks) or start + length > len(blocks[block]) or length > _MAX_TEXT:
            raise damaged("a name or label lies outside its text")
        return blocks[block][start : start + length].rstrip(b" \0")

    def name(self, holder: bytes, position: int) -> str:
        try:
            name, finding = self._codec.decode(self.raw(holder, 0), may_be_cut=True)
        except InvalidText as error:
            raise SasCsvError(f"the name of column {position + 1} {error}") from None
        if finding:
            self.unusual["names_with_replaced_text", name] += 1
        return name

    def note(self, holder: bytes, at: int, column: str) -> str:
        """Decodes a label or format. An invalid byte is counted, and does not stop the read."""
        if not (stored := self.raw(holder, at)):
            return ""
        text = self._codec.decode_leniently(stored)
        if "\ufffd" in text:
            self.unusual["labels_with_replaced_text", column] += 1
        return text


def _column(
    header: Header, subheaders: Subheaders, strings: _Strings, position: int
) -> tuple[int, Column]:
    word = header.word
    name = strings.name(subheaders.per_column(Kind.NAMES)[position], position)
    attributes = subheaders.per_column(Kind.ATTRIBUTES)[position]
    looks = subheaders.per_column(Kind.FORMAT)[position]
    length, storage = header.integer(attributes, word, 4), attributes[word + 6]
    # SAS on mainframes stores numbers in as few as 2 bytes.
    if storage not in (1, 2) or (storage == 1 and not 2 <= length <= 8):
        raise damaged(f"column {position + 1} has an impossible type or length")

    def display(name_at: int, sizes_at: int) -> DisplayFormat:
        width, decimals = header.shorts(looks, 3 * word + sizes_at, 2)
        return DisplayFormat.stored(strings.note(looks, 3 * word + name_at, name), width, decimals)

    shown = display(22, 0)
    return header.integer(attributes, 0), Column(
        name=name,
        type="text" if storage == 2 else shown.type,
        label=strings.note(looks, 3 * word + 28, name),
        format=str(shown),
        length=length,
        informat=str(display(16, 4)),
        named_in_sas=not PORTABLE_NAME.fullmatch(name),
    )


def _check_tiling(placed: list[tuple[int, Column]], row_size: int) -> None:
    end = 0
    for offset, length in sorted((offset, column.length) for offset, column in placed):
        if offset < end or offset + length > row_size:
            raise damaged("its columns overlap, or do not fit in its rows")
        end = offset + length


def _row_counts(header: Header, sizes: bytes) -> tuple[int, int]:
    stored, deleted = (header.integer(sizes, i * header.word) for i in (6, 7))
    # The 32-bit layout has a second pair of fields for counts that outgrow the first.
    if header.word == 4 and (long_count := header.integer(sizes, len(sizes) - 32, 8)) >= 2**31:
        stored, deleted = long_count, header.integer(sizes, len(sizes) - 24, 8)
    if deleted > stored:
        raise damaged("it claims more deleted rows than rows")
    return stored, deleted


def _compression(strings: _Strings, subheaders: Subheaders, sizes: bytes) -> Compression:
    if not subheaders[Kind.TEXT]:
        return "none"
    method = strings.raw(sizes, len(sizes) - 118)
    if method not in _COMPRESSIONS:
        raise SasCsvError(
            f"its rows are compressed with {method.decode('latin_1')!r}, which only SAS can read. "
            "Ask for a copy saved with COMPRESS=NO, CHAR or BINARY."
        )
    # Old versions of ReadStat write the method's name where SAS does, but no reference to it.
    opening = subheaders[Kind.TEXT][0][:28]
    return _COMPRESSIONS[b"SASYZCRL" if not method and b"SASYZCRL" in opening else method]
