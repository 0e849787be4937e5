"""SAS7BDAT through the kernel."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from sascsv.core.checksum import Checksum
from sascsv.core.errors import FETCH_AGAIN, SasCsvError
from sascsv.core.file_bytes import FileBytes
from sascsv.core.options import Options
from sascsv.formats.location import Location
from sascsv.formats.sas.describe import describe
from sascsv.formats.sas7bdat.kernel_rows import ALL_ROWS, SPARE_THREADS, Decoder
from sascsv.formats.sas7bdat.metadata import Metadata, read_metadata
from sascsv.formats.sas7bdat.reader import Chunk, SasFile
from sascsv.formats.source.base import Piece, Source
from sascsv.formats.source.clock_formats import settle_clock_formats


def open_source(place: Location, options: Options, start_only: bool = False) -> Source:
    with ExitStack() as resources:
        data = resources.enter_context(place.open_bytes())
        source = source_of(SasFile(data, _metadata(place, data, options)), options)
        settle_clock_formats(source, may_read=not (start_only and place.compression))
        source.resources.push(resources.pop_all())
    return source


def source_of(file: SasFile, options: Options) -> Source:
    if options.reader == "pyreadstat":
        from sascsv.formats.sas.second_reader import SecondReader

        return SecondReader(file, options)
    return SasSource(file, options)


def _metadata(place: Location, data: FileBytes, options: Options) -> Metadata:
    text = options.encoding, options.invalid_text == "replace"
    if not place.compression:
        return read_metadata(data.read, data.size_up_to(math.inf), *text)
    # Some of it may lie at the file's end, and to pass through there needs no scratch.
    with place.open_stream() as stream:

        def read(offset: int, size: int) -> bytes:
            stream.seek(offset)
            if len(found := stream.read(size)) < size:
                raise SasCsvError(f"the compressed file is cut off. {FETCH_AGAIN}")
            return found

        return read_metadata(read, None, *text)


class SasSource(Source):
    has_parts, spare_threads = True, SPARE_THREADS

    def __init__(self, file: SasFile, options: Options) -> None:
        super().__init__(file.data.path, options, file.metadata.columns)
        describe(self, file.metadata)
        self.file, self._deleted = file, 0

    def pieces(self, size: int) -> Generator[tuple[Piece, float]]:
        file, options = self.file, self.options
        decoder = file.decoder(self.positions, self.stored_columns, options.raw)
        decoder = replace(decoder, sharer=self.sharer)
        pages, step = file.pages_of(*options.part or (1, 1)), file.pages_per_chunk(size)
        ranges = (pages[start : start + step] for start in range(0, len(pages), step))
        self._deleted = 0
        if options.rows:
            yield from self._chunks_of_rows(decoder, ranges, *options.rows)
        else:
            file.data.expect(file.metadata.header.file_size)
            for some in ranges:
                yield Chunk(file, decoder, some), (some.stop - pages.start) / len(pages)

    def _chunks_of_rows(
        self, decoder: Decoder, ranges: Iterator[range], start: int, stop: int | None
    ) -> Iterator[tuple[Piece, float]]:
        """Yields the chunks that hold rows `start` to `stop`, each with the progress so far.

        No page records its first row's number, so the rows before `start` must be counted.
        """
        stop = ALL_ROWS if stop is None else stop
        live = deleted = 0
        for some in ranges:
            # Rows to the very end get the full proof, so the last pages are not skipped.
            if live >= stop and stop < self.file.metadata.rows:
                return
            counted = Chunk(self.file, decoder, some)
            counted.count()
            if live + counted.live > start and live < stop:
                share = (live + counted.live) / max(1, min(stop, self.file.metadata.rows))
                yield (
                    Chunk(self.file, decoder, some, max(0, start - live), stop - live),
                    min(1, share),
                )
            live, deleted = live + counted.live, deleted + counted.deleted
        self.file.prove(live, deleted)

    def track_checksum(self) -> Callable[[], Checksum]:
        """Starts checksumming this part, and returns a function that gives the checksum.

        The parts' checksums combine into that of the whole file.
        """
        (part, parts), header = self.options.part or (1, 1), self.file.metadata.header
        pages, self.file.data.sums = self.file.pages_of(part, parts), {}
        start = header.page_offset(pages.start) if part > 1 else 0
        stop = header.page_offset(pages.stop) if part < parts else None
        return partial(self.file.data.checksum, start, stop)

    def finished(self, piece: Piece) -> None:
        assert isinstance(piece, Chunk)
        self._deleted += piece.deleted

    def prove(self) -> None:
        self.file.data.check(to_the_end=self.reaches_the_end)
        if not self.options.rows and (self.options.part or (1, 1)) == (1, 1):
            self.file.prove(self.rows_read, self._deleted)
