"""SAS7BDAT through pyreadstat, as a second opinion.

pyreadstat returns all that it reads at once, and skips rows only by reading them. So a large
file is shown to it as a series of small ones: the metadata pages, and a window of other pages.
"""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyreadstat

from sascsv.core.errors import SasCsvError
from sascsv.core.options import Options
from sascsv.core.unusual import Unusual
from sascsv.formats.sas import readstat
from sascsv.formats.sas.describe import describe
from sascsv.formats.sas7bdat.reader import Chunk, SasFile
from sascsv.formats.source.arrow import ArrowSource


class _WithKnownRelease(io.RawIOBase):
    """A view of a SAS file in which the header names a release that pyreadstat knows.

    The release is chosen to tell pyreadstat how rows are aligned. pyreadstat refuses
    9.0401B0 for its spelling, and guesses from the release what the metadata states.
    """

    def __init__(self, file: SasFile) -> None:
        header = file.metadata.header
        self._data, self._size, self._at = file.data, header.file_size, 0
        known = b"9.0401M0" if file.metadata.pads_mix_page else b"9.0000M0"
        self._start = file.data.read(0, header.release_offset) + known

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def read(self, size: int = -1) -> bytes:
        at, left = self._at, max(0, self._size - self._at)
        found = self._data.read(at, left if size < 0 else min(size, left))
        self._at += len(found)
        start = self._start[at : self._at]
        return start + found[len(start) :]


class SecondReader(ArrowSource):
    has_parts = True

    def __init__(self, file: SasFile, options: Options) -> None:
        super().__init__(file.data.path, options, file.metadata.columns)
        describe(self, file.metadata)
        self._file = file
        self._counter = file.decoder([], [], raw=True)

    def read_batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        file = self._file
        pages = file.pages_of(*self.options.part or (1, 1))
        step = file.pages_per_chunk(8 * readstat.CELLS_PER_CALL)
        if len(pages) == file.metadata.header.page_count <= step:
            yield self._read(_WithKnownRelease(file))
            return
        opening = self._count(range(1, file.metadata.last_metadata[0] + 1))
        before = sum(
            self._count(range(start, min(start + step, pages.start))).live
            for start in range(1, pages.start, step)
        )
        for start in range(0, len(pages), step):
            window = self._count(pages[start : start + step])
            if window.live and (window.moved or opening.moved):
                # A moved row lies outside its window, so only the whole file will do.
                yield self._read(_WithKnownRelease(file), row_offset=before, row_limit=window.live)
            elif window.live:
                yield self._read_window(opening, window, before)
            before += window.live

    def decode(self, batch: pa.RecordBatch, unusual: Unusual) -> list[pa.Array]:
        return readstat.decode_batch(batch, self.stored_columns, self._file.metadata.codec, unusual)

    def prove(self) -> None:
        self._file.data.check(to_the_end=self.reaches_the_end)
        if not self.options.rows and not self.options.part:
            # pyreadstat checks neither page numbers nor rows past the header's count.
            count, step = self._file.metadata.header.page_count, self._file.pages_per_chunk(2**22)
            ranges = (range(at, min(at + step, count + 1)) for at in range(1, count + 1, step))
            totals = [(chunk.live, chunk.deleted) for chunk in map(self._count, ranges)]
            self._file.prove(*map(sum, zip(*totals, strict=True)))
        super().prove()

    def _count(self, pages: range) -> Chunk:
        chunk = Chunk(self._file, self._counter, pages)
        chunk.count()
        return chunk

    def _read_window(self, opening: Chunk, window: Chunk, before: int) -> pa.RecordBatch:
        metadata, header = self._file.metadata, self._file.metadata.header
        stop = window.first_page + window.page_count
        later = range(max(window.first_page, opening.page_count + 1), stop)
        numbers = sorted({*range(1, opening.page_count + 1), *later, *metadata.amendment_pages})
        small = bytearray(_WithKnownRelease(self._file).read(header.size))
        small += b"".join(map(window.fetch_page, numbers))

        rest = self._count(later)
        live, deleted = opening.live + rest.live, opening.deleted + rest.deleted
        sizes = header.size + header.integer(small, header.size + 4 * header.word + 8)
        for offset, value in (
            (header.page_count_offset, len(numbers)),
            (sizes + 6 * header.word, live + deleted),
            (sizes + 7 * header.word, deleted),
        ):
            small[offset : offset + header.word] = value.to_bytes(header.word, header.byte_order)
        batch = self._read(io.BytesIO(small))
        if len(batch) != live:
            raise SasCsvError(
                f"the readers disagree on the rows of pages {window.first_page} to {stop - 1}: "
                f"pyreadstat finds {len(batch):,}, and the native reader {live:,}."
            )
        return batch.slice(min(before, opening.live), window.live)

    def _read(self, file: io.IOBase, **settings: Any) -> pa.RecordBatch:
        data, _ = readstat.read(
            self.path,
            pyreadstat.read_sas7bdat,
            file,
            user_missing=True,
            disable_datetime_conversion=True,
            **readstat.RAW,
            **settings,
        )
        values = list(data.values())
        arrays = [
            readstat.to_stored(values[position], column)
            for position, column in zip(self.positions, self.stored_columns, strict=True)
        ]
        return pa.RecordBatch.from_arrays(arrays, [column.name for column in self.stored_columns])
