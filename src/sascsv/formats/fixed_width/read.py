"""Fixed-width text through the kernel."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, NoReturn

from sascsv import _kernel
from sascsv.core.checksum import Checksum
from sascsv.core.columns import Column
from sascsv.core.errors import CellError
from sascsv.core.file_bytes import FileBytes
from sascsv.core.options import Options
from sascsv.formats.fixed_width.layout import Layout
from sascsv.formats.fixed_width.lines import Lines
from sascsv.formats.location import Location
from sascsv.formats.programs.recodes import variables_in
from sascsv.formats.sas7bdat.fields import pack_fields
from sascsv.formats.sas7bdat.kernel_rows import ALL_ROWS, SPARE_THREADS, Decoder, KernelRows
from sascsv.formats.sas7bdat.text import Codec
from sascsv.formats.source.base import Piece, Source

if TYPE_CHECKING:
    import pyarrow as pa

_LINES = 4  # of the kernel's Compression
_LINE_COUNTS = ("empty_rows", "padded_lines", "long_lines")
_FIELD_COUNTS = ("invalid_numbers", "rounded_integers")
_CAUSES = [  # in the order of the kernel's Defect
    "the line ends before this field does, so the file may be cut off or have another layout. If "
    "its lines just lack their last blanks, give --short-lines pad (in a config: short_lines).",
    "the line is too long and holds characters of several bytes, so its fields have "
    "moved. The file may have been saved in another encoding. Use it as it was delivered.",
    "the line is too long, and holds NUL bytes or other line ends, so it is damaged.",
    "the field is not valid for its informat, so the program may be that of another file. To make "
    "such values missing, as SAS does, give --invalid-numbers missing (in a config: "
    "invalid_numbers).",
    "the year has two digits. Give the first of the 100 years that they stand for, as in "
    "--year-cutoff 1926 (in a config: year_cutoff).",
]


def open_source(place: Location, options: Options, start_only: bool = False) -> Source:
    layout = Layout(place.entry_path, options)
    with ExitStack() as resources:
        source = TextSource(resources.enter_context(place.open_bytes()), layout, options)
        source.is_compressed = bool(place.compression)
        source.resources.push(resources.pop_all())
    return source


class TextSource(Source):
    has_parts, spare_threads, is_compressed = True, SPARE_THREADS, False

    def __init__(self, data: FileBytes, layout: Layout, options: Options) -> None:
        super().__init__(data.path, options, layout.written)
        self.data, self.layout, self.lines = data, layout, Lines(data, layout)
        self.codec = Codec.assumed_utf_8(layout.encoding, options.invalid_text == "replace")
        self.label, self.encoding = layout.step.label, self.codec.python_name
        self.own_formats = layout.program.definition if layout.program.has_formats else None
        self.details = {
            "name": layout.step.name,
            "proof": "each line was checked against the layout; the file states no row count",
            "encoding": self.codec.name,
            "encoding_assumed": self.codec.assumed,
            "record_length": layout.needed,
        }
        self.unusual_file["inactive_code", ""] = layout.program.has_inactive_code
        assumed = (informat for informat in layout.informats if informat.is_assumed)
        self.unusual_file["assumed_informats", ""] = sum(1 for _ in assumed)
        for column in (column for column in self.columns if "\ufffd" in column.label):
            self.unusual_file["labels_with_replaced_text", column.name] = 1
        self._recoded = {name for each in layout.recodes for name in variables_in(each)}

    @property
    def changes_values(self) -> bool:
        return super().changes_values or self._has_recodes

    @property
    def _has_recodes(self) -> bool:
        return any(column.name in self._recoded for column in self.stored_columns)

    def pieces(self, size: int) -> Generator[tuple[Piece, float]]:
        plan, layout = self._plan(), self.layout
        start, stop = self.lines.part(*self.options.part or (1, 1))
        first_row, stop_row = self.options.rows or (0, None)
        stop_row, seen = ALL_ROWS if stop_row is None else stop_row, 0
        # A row in memory may be several times as wide as its line.
        size = max(1, size * layout.needed // max(layout.needed, self.row_bytes_in_file))
        end = min(stop, 0 if self.is_compressed else self.data.size_up_to(math.inf))
        for span in self.lines.spans(start, stop, size):
            piece = _Rows(self, plan, span, max(0, first_row - seen), stop_row - seen)
            if self.options.rows:
                seen += piece.count()
            if seen > first_row or not self.options.rows:
                yield piece, (span.stop - start) / ((end or span.stop + 2**30) - start)
            if seen >= stop_row:
                return

    def track_checksum(self) -> Callable[[], Checksum]:
        number, count = self.options.part or (1, 1)
        (start, stop), self.data.sums = self.lines.part(number, count), {}
        return partial(
            self.data.checksum, start * (number > 1), int(stop) if number < count else None
        )

    def prove(self) -> None:
        self.data.check(to_the_end=self.reaches_the_end)

    def _plan(self) -> _Plan:
        """Decodes the wanted columns, and after them any that a recode needs."""
        more = [
            position
            for position, column in enumerate(self.layout.columns if self._has_recodes else ())
            if column.name in self._recoded and position not in self.positions
        ]
        columns = [*self.stored_columns, *(self.layout.columns[position] for position in more)]
        columns = [c if c.type == "text" else replace(c, length=8) for c in columns]
        *offsets, row_size = accumulate((column.length for column in columns), initial=0)
        decoder = Decoder(
            columns,
            self.codec,
            struct.pack("=10Q", 8, False, 1, 0, 0, row_size, _LINES, 0, 0, 0),
            pack_fields(columns, offsets, self.options.raw),
            sharer=self.sharer,
            rows_per_page=1 / self.layout.needed,
        )
        rules = self.layout.line_rules(self.lines.terminator)
        informats = self.layout.packed_informats([*self.positions, *more])
        return _Plan(decoder, rules, *informats, self.stored_columns if self._has_recodes else None)


@dataclass(frozen=True)
class _Plan:
    decoder: Decoder
    line_rules: bytes
    informats: bytes
    keys: bytes
    recoded: Sequence[Column] | None  # the wanted columns, if the recodes must be applied


class _Rows(KernelRows):
    """Some lines. To the kernel, each of their bytes is a page."""

    def __init__(self, source: TextSource, plan: _Plan, span: range, first: int, stop: int) -> None:
        super().__init__(plan.decoder, span, first, stop)
        self._source, self._plan = source, plan
        self.line_rules, self.informats, self.keys = plan.line_rules, plan.informats, plan.keys
        self.findings = bytearray(8 * (len(_LINE_COUNTS) + len(_FIELD_COUNTS) * len(self._columns)))

    def count(self) -> int:
        span = range(self.first_page, self.first_page + self.page_count)
        (counted := _Rows(self._source, self._plan, span, 0, 0)).tally()
        return counted.live

    def opening(self) -> KernelRows:
        return self

    def read_pages(self) -> bytearray:
        data = self._source.data
        return data.read_for_kernel(self.first_page, self.page_count, self._decoder.sharer)

    def take(self, counts: _kernel.Counts) -> None:
        super().take(counts)
        if any(self.findings):
            kinds = [(kind, "") for kind in _LINE_COUNTS]
            kinds += ((kind, column.name) for column in self._columns for kind in _FIELD_COUNTS)
            found = zip(kinds, memoryview(self.findings).cast("Q"), strict=True)
            self.unusual.update({kind: count for kind, count in found if count})
            self.findings = bytearray(len(self.findings))

    def to_arrays(self) -> list[pa.Array]:
        arrays = super().to_arrays()
        if self._plan.recoded is None:
            return arrays
        import numpy as np

        from sascsv.formats.fixed_width.recode import recode

        by_name = dict(zip((column.name for column in self._columns), arrays, strict=True))
        recode(by_name, self._source.layout.recodes, np.ones(self.rows, np.bool_))
        return [by_name[column.name] for column in self._plan.recoded]

    def refuse(self, defect: int, row: int, place: int) -> NoReturn:
        layout = self._source.layout
        if defect > 2:
            raise CellError(row, self._columns[place].name, _CAUSES[defect])
        raise CellError(row, layout.column_cut_at(min(place, layout.needed - 1)), _CAUSES[defect])
