"""Reads the column chunks of a file from our own Parquet writer, in the form the kernel takes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq
import zstandard

from sascsv.core.columns import ColumnType
from sascsv.core.errors import PlacedError, wrap_os_errors
from sascsv.formats.parquet.footer import WRITER
from sascsv.formats.parquet.thrift import read_i32
from sascsv.formats.sas7bdat.fields import TYPE_CODES
from sascsv.formats.source.to_arrow import ARROW_TYPES

if TYPE_CHECKING:
    from sascsv._kernel import StoredChunk

COLUMN_TYPES: dict[pa.DataType, ColumnType] = {arrow: own for own, arrow in ARROW_TYPES.items()}
# A page's header: its kind, its size, its compressed size, and a struct that starts with a count.
_I32 = rb"\x15([\x80-\xff]{0,4}[\x00-\x7f])"
_HEADER = re.compile(_I32 * 3 + rb"[\x2c\x4c]" + _I32 + rb"(?:\x15[\x00-\x7f])+\0\0")


class ChunkReader:
    """Reads one file, on any thread. Only `is_ours` and `schema` work for other writers' files."""

    def __init__(self, path: Path) -> None:
        self.path, self._footer = path, pq.read_metadata(path)
        self.is_ours = self._footer.created_by == WRITER
        self.group_rows = [
            self._footer.row_group(number).num_rows for number in range(self._footer.num_row_groups)
        ]
        self._places = {name: place for place, name in enumerate(self._footer.schema.names)}

    @cached_property
    def schema(self) -> pa.Schema:
        return self._footer.schema.to_arrow_schema()

    def type_of(self, name: str) -> ColumnType:
        return COLUMN_TYPES[self.schema.field(self._places[name]).type]

    def has_dictionaries(self, name: str) -> bool:
        """Tells whether a column's values all lie in dictionaries, and so are few.

        Our writer gives a column of a row group a whole dictionary or none. Others may mix.
        """
        chunks = (self._described(group, name) for group in range(len(self.group_rows)))
        return self.is_ours and all(
            chunk.has_dictionary_page or chunk.statistics.null_count == chunk.num_values
            for chunk in chunks
        )

    def dictionary(self, group: int, name: str) -> bytes:
        """Returns the values of a chunk's dictionary, in Parquet's PLAIN encoding."""
        described = self._described(group, name)
        start, stop = described.dictionary_page_offset, described.data_page_offset
        return b"".join(page for _, page in self._pages(start or stop, stop))

    def chunk(self, group: int, name: str) -> StoredChunk:
        described = self._described(group, name)
        first = described.data_page_offset
        stop = (described.dictionary_page_offset or first) + described.total_compressed_size
        pages = list(self._pages(first, stop))
        return TYPE_CODES[self.type_of(name)], self.dictionary(group, name), pages

    def damaged(self) -> PlacedError:
        return PlacedError(f"{self.path}: the file is damaged. Delete it, and run the study again.")

    def _described(self, group: int, name: str) -> pq.ColumnChunkMetaData:
        return self._footer.row_group(group).column(self._places[name])

    def _pages(self, start: int, stop: int) -> Iterator[tuple[int, bytes]]:
        """Yields each page's count of values, and its content."""
        with wrap_os_errors("read", self.path), self.path.open("rb") as file:
            file.seek(start)
            data = memoryview(file.read(stop - start))
        while data:
            if not (header := _HEADER.match(data)):
                raise self.damaged()
            _, _, size, count = map(read_i32, header.groups())
            compressed, data = data[header.end() :][:size], data[header.end() + size :]
            try:
                yield count, zstandard.decompress(compressed)
            except zstandard.ZstdError:
                raise self.damaged() from None
