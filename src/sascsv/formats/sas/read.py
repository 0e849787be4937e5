"""SAS7BDAT through the kernel."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import BinaryIO

from sascsv.formats.sas.describe import describe
from sascsv.formats.source.base import Piece, Source
from sascsv.formats.source.clock_formats import settle_clock_formats
from sascsv.options import Options
from sascsv.sas7bdat.metadata import Metadata
from sascsv.sas7bdat.reader import ALL_ROWS, Chunk, Decoder, SasFile


def open_source(path: Path, options: Options, start_only: bool = False) -> Source:
    with ExitStack() as resources:
        source = source_of(resources.enter_context(path.open("rb", buffering=0)), path, options)
        settle_clock_formats(source, may_read=True)
        source.resources.push(resources.pop_all())
    return source


def source_of(stream: BinaryIO, path: Path, options: Options) -> Source:
    file = open_file(stream, path, options)
    if options.reader == "pyreadstat":
        from sascsv.formats.sas.second_reader import SecondReader

        return SecondReader(file, options)
    return SasSource(path, options, file.metadata, lambda: file)


def open_file(stream: BinaryIO, path: Path, options: Options) -> SasFile:
    return SasFile(stream, path, options.encoding, options.invalid_text == "replace")


class SasSource(Source):
    has_parts = True

    def __init__(
        self, path: Path, options: Options, metadata: Metadata, get_file: Callable[[], SasFile]
    ) -> None:
        super().__init__(path, options, metadata.columns)
        describe(self, metadata)
        self._get_file = cache(get_file)
        self._deleted = 0

    @property
    def file(self) -> SasFile:
        """A packed file is unpacked only once its rows are needed."""
        return self._get_file()

    def pieces(self, size: int) -> Generator[tuple[Piece, float]]:
        file, options = self.file, self.options
        decoder = Decoder(file, self.positions, self.stored_columns, options.raw)
        pages, step = file.pages_of(*options.part or (1, 1)), file.pages_per_chunk(size)
        ranges = (pages[start : start + step] for start in range(0, len(pages), step))
        self._deleted = 0
        if options.rows:
            yield from self._chunks_of_rows(decoder, ranges, *options.rows)
        else:
            for some in ranges:
                yield Chunk(decoder, some), (some.stop - pages.start) / len(pages)

    def _chunks_of_rows(
        self, decoder: Decoder, ranges: Iterator[range], start: int, stop: int | None
    ) -> Iterator[tuple[Piece, float]]:
        """No page knows its first row's number, so the pages before `start` are counted."""
        stop = ALL_ROWS if stop is None else stop
        live = deleted = 0
        for some in ranges:
            # Rows to the very end get the full proof, so the last pages are not skipped.
            if live >= stop and stop < self.file.metadata.rows:
                return
            counted = Chunk(decoder, some)
            counted.count()
            if live + counted.live > start and live < stop:
                share = (live + counted.live) / max(1, min(stop, self.file.metadata.rows))
                yield Chunk(decoder, some, max(0, start - live), stop - live), min(1, share)
            live, deleted = live + counted.live, deleted + counted.deleted
        self.file.prove(live, deleted)

    def finished(self, piece: Piece) -> None:
        assert isinstance(piece, Chunk)
        self._deleted += piece.deleted

    def prove(self) -> None:
        self.file.check_unchanged()
        if not self.options.rows and (self.options.part or (1, 1)) == (1, 1):
            self.file.prove(self.rows_read, self._deleted)
