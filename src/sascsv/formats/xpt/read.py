"""SAS transport files, versions 5 and 8, through the kernel."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Generator
from contextlib import ExitStack
from dataclasses import replace
from itertools import accumulate

from sascsv.core.checksum import Checksum
from sascsv.core.errors import SasCsvError, nearest, some_of
from sascsv.core.file_bytes import FileBytes
from sascsv.core.options import Options
from sascsv.formats.location import Location
from sascsv.formats.sas7bdat.fields import pack_fields
from sascsv.formats.sas7bdat.kernel_rows import SPARE_THREADS, Decoder, KernelRows
from sascsv.formats.source.base import Piece, Source
from sascsv.formats.source.clock_formats import settle_clock_formats
from sascsv.formats.xpt.dataset import XptDataset
from sascsv.formats.xpt.members import Member, members_of
from sascsv.records.changes import has_changed
from sascsv.records.record import read_record

_OPENING_ROWS = 64
_SECTOR = bytes(512)  # the least that a disk error zeroes
_TRANSPORT = 3  # of the kernel's Compression


def open_source(place: Location, options: Options, start_only: bool = False) -> Source:
    with ExitStack() as resources:
        data = resources.enter_context(place.open_bytes())
        stop = 0 if start_only else options.rows and options.rows[1]
        member, record = _find_member(data, place.member, stop), read_record(place.path)
        is_ours = record and record.format == "xpt" and not has_changed(place.path, record)
        dataset = XptDataset(data, member, options, record.rows if record and is_ours else None)
        if options.reader == "pyreadstat":
            from sascsv.formats.xpt.second_reader import SecondReader

            source: Source = SecondReader(dataset, options)
        else:
            source = XptSource(dataset, options)
        settle_clock_formats(source, may_read=not start_only)
        source.resources.push(resources.pop_all())
    return source


def _find_member(data: FileBytes, name: str, stop: int | None) -> Member:
    """Returns the named member, or the only member if `name` is empty.

    Only a search through the rows shows where the next member starts.
    """
    if not name:
        first, *others = members_of(data, math.inf if stop is None else stop)
        if others:
            names = [member.name for member in (first, *others)]
            raise SasCsvError(
                f"the file holds several datasets: {some_of(names)}. Convert it into a folder with "
                f"--to, or name one, as in --member {names[0]}."
            )
        return first
    names = []
    for member in members_of(data):
        if member.name.casefold() == name.casefold():
            return member
        names.append(member.name)
    raise SasCsvError(f"the file has no member {name!r}.{nearest(name, names)}")


class XptSource(Source):
    spare_threads = SPARE_THREADS

    def __init__(self, dataset: XptDataset, options: Options) -> None:
        super().__init__(dataset.data.path, options, dataset.columns)
        dataset.describe(self)
        self._dataset = dataset

    def pieces(self, size: int) -> Generator[tuple[Piece, float]]:
        dataset, width = self._dataset, self._dataset.member.row_size
        offsets = list(accumulate((column.length for column in dataset.columns), initial=0))
        fields = pack_fields(
            self.stored_columns, (offsets[i] for i in self.positions), self.options.raw
        )
        layout = struct.pack("=10Q", 8, False, width, 0, 0, width, _TRANSPORT, 0, 0, 0)
        texts = {n: column for n, column in enumerate(dataset.columns) if column.type == "text"}
        surveyed = pack_fields(list(texts.values()), (offsets[n] for n in texts), raw=True)
        decoder = Decoder(
            self.stored_columns, dataset.codec, layout, fields, surveyed, sharer=self.sharer
        )
        rows = range(dataset.rows)[slice(*self.options.rows or (None,))]
        step = max(1, size // max(1, width, 8 * self.columns_in_file))
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            yield _Rows(dataset, decoder, some), (start + len(some)) / len(rows)

    def track_checksum(self) -> Callable[[], Checksum]:
        self._dataset.data.sums = {}
        return self._dataset.data.checksum

    def prove(self) -> None:
        self._dataset.data.check(to_the_end=self.reaches_the_end)
        super().prove()


class _Rows(KernelRows):
    def __init__(self, dataset: XptDataset, decoder: Decoder, rows: range) -> None:
        super().__init__(decoder, rows)
        self._dataset = dataset

    def opening(self) -> _Rows:
        decoder = replace(self._decoder, columns=(), fields=b"", sharer=None)
        return _Rows(self._dataset, decoder, range(min(self._dataset.rows, _OPENING_ROWS)))

    def looks_zeroed(self) -> bool:
        return _SECTOR in self._dataset.data.read(
            *self._dataset.span(self.first_page, self.page_count)
        )

    def place(self) -> str:
        return f"among rows {self.first_page + 1:,} to {self.first_page + self.page_count:,}"

    def read_pages(self) -> bytearray:
        return self._dataset.data.read_for_kernel(
            *self._dataset.span(self.first_page, self.page_count), self._decoder.sharer
        )
