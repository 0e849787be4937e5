"""Decodes any range of a file's pages, alone and on any thread."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import get_args

from sascsv import _kernel
from sascsv.core.columns import Column
from sascsv.core.errors import damaged
from sascsv.core.file_bytes import FileBytes
from sascsv.formats.sas7bdat.fields import pack_fields
from sascsv.formats.sas7bdat.kernel_rows import ALL_ROWS, Decoder, KernelRows
from sascsv.formats.sas7bdat.metadata import Compression, Metadata


class SasFile:
    def __init__(self, data: FileBytes, metadata: Metadata) -> None:
        self.data, self.metadata = data, metadata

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
        """Returns how many pages hold about `size` bytes, in the file or uncompressed."""
        metadata, header = self.metadata, self.metadata.header
        unpacked = metadata.rows * max(metadata.row_size, 8 * len(metadata.columns))
        return max(1, size // max(header.page_size, unpacked // header.page_count))

    def decoder(self, positions: Sequence[int], columns: Sequence[Column], raw: bool) -> Decoder:
        metadata, header = self.metadata, self.metadata.header
        # A zeroed block of compressed rows fails to unpack, so those need no survey.
        texts = [
            (column, offset)
            for column, offset in zip(metadata.columns, metadata.offsets, strict=True)
            if column.type == "text" and column.length and metadata.compression == "none"
        ]
        layout = struct.pack(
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
        return Decoder(
            columns,
            metadata.codec,
            layout,
            pack_fields(columns, (metadata.offsets[i] for i in positions), raw),
            pack_fields([c for c, _ in texts], [offset for _, offset in texts], raw),
            metadata.rows / header.page_count,
        )


class Chunk(KernelRows):
    def __init__(
        self,
        file: SasFile,
        decoder: Decoder,
        pages: range,
        first_row: int = 0,
        stop_row: int = ALL_ROWS,
    ) -> None:
        super().__init__(decoder, pages, first_row, stop_row)
        self._file, self._header = file, file.metadata.header
        self.deleted = self.moved = 0

    def count(self) -> None:
        """Counts the rows without decompressing them."""
        wanted, self.stop_row = self.stop_row, 0
        self.to_csv(b",", False, bytearray())
        self.stop_row = wanted

    def read_pages(self) -> bytearray:
        offset = self._header.page_offset(self.first_page)
        size = self.page_count * self._header.page_size
        return self._file.data.read_for_kernel(offset, size, self._decoder.sharer)

    def fetch_page(self, number: int) -> bytes:
        return self._file.data.read(self._header.page_offset(number), self._header.page_size)

    def take(self, counts: _kernel.Counts) -> None:
        _, self.deleted, self.moved, *_ = counts
        super().take(counts)

    def opening(self) -> Chunk:
        metadata = self._file.metadata
        stop = min(metadata.last_metadata[0] + 2, metadata.header.page_count + 1)
        return Chunk(self._file, self._file.decoder([], [], raw=True), range(1, stop))
