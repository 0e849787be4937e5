"""A CSV file as a source."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import repeat
from pathlib import Path

import pyarrow as pa

from sascsv.core.checksum import Checksum
from sascsv.core.columns import Column, find_columns, unique_names
from sascsv.core.errors import SasCsvError
from sascsv.core.options import Declaration, Options
from sascsv.core.parallel import allowed_threads, ordered_map
from sascsv.core.unusual import Unusual
from sascsv.formats.csv.blocks import Untidy
from sascsv.formats.csv.cells import Cells
from sascsv.formats.csv.header import MAX_LINE, Header
from sascsv.formats.csv.infer_types import (
    AMOUNTS,
    Evidence,
    as_amounts,
    clear_marks,
    decide,
    examine,
)
from sascsv.formats.csv.parse_values import Spelling, to_stored
from sascsv.formats.csv.side_codes import restore_missing_codes, with_missing_codes
from sascsv.formats.location import Location, locate
from sascsv.formats.sas7bdat.display import DisplayFormat
from sascsv.formats.source.arrow import ArrowSource
from sascsv.formats.source.base import Source, declarations
from sascsv.records.changes import check_record
from sascsv.records.record import Record, read_record

_CELLS_PER_BATCH = _START_BYTES = 2**20
_ROWS_PAST_A_LOOK = 50_000
_MOMENTS = {"date", "datetime", "time"}


def open_source(place: Location, options: Options, start_only: bool = False) -> Source:
    record = read_record(path := place.path)
    if record is None:
        return _open_start(place, options) if start_only else _open_foreign(place, options)
    check_record(path, record, contents=False)
    source = open_ours(path, options, list(record.columns), record)
    source.label, source.total_rows, source.record = record.label, record.rows, record
    return source


def open_ours(
    path: Path, options: Options, columns: Sequence[Column], record: Record | None
) -> CsvSource:
    """Opens a file in our own CSV dialect, whose columns are known."""
    cells = Cells(locate(path), None, options.threads or allowed_threads())
    delimiter = "\t" if path.suffix.lower() == ".tsv" else ","
    has_header = not record or record.options.get("part", [1])[0] == 1
    cells.header = Header(delimiter, int(has_header), [column.name for column in columns])
    spellings = [Spelling(column.type, ours=True) for column in columns]
    source = CsvSource(path, options, columns, cells, spellings, keeps_empty_rows=True)
    source.resources.push(cells.resources)
    source.has_side_file = bool(record and record.side_file)
    return source


class CsvSource(ArrowSource):
    def __init__(
        self,
        path: Path,
        options: Options,
        columns: Sequence[Column],
        cells: Cells,
        spellings: Sequence[Spelling],
        keeps_empty_rows: bool,
    ) -> None:
        super().__init__(path, options, columns)
        self.cells, self._keeps_empty_rows = cells, keeps_empty_rows
        self.threads = cells.threads
        self._spellings = list(spellings)
        for position, column in zip(self.positions, self.stored_columns, strict=True):
            # A datetime that is declared a date must be counted in days.
            if {column.type, spellings[position].type} <= _MOMENTS:
                self._spellings[position] = replace(spellings[position], type=column.type)
        self.record: Record | None = None  # to check the contents against
        self.has_side_file = False

    def track_checksum(self) -> Callable[[], Checksum | None]:
        return lambda: self.cells.checksum

    def read_batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        if self.record:
            check_record(self.path, self.record, contents=True)
        if not self.cells.header.cells:
            yield pa.record_batch([pa.nulls(self.total_rows or 0)], ["_"]).select([])
            return
        try:
            batches = self.cells.batches(_batch_rows(self.cells, rows), self._keeps_empty_rows)
            yield from with_missing_codes(batches, self.path) if self.has_side_file else batches
        except Untidy:
            self.cells.tidy()
            raise SasCsvError("it has changed since it was written or opened.") from None

    def decode(self, batch: pa.RecordBatch, unusual: Unusual) -> list[pa.Array]:
        return [
            restore_missing_codes(
                to_stored(batch.column(position), column.name, self._spellings[position]),
                batch,
                position,
            )
            for position, column in zip(self.positions, self.stored_columns, strict=True)
        ]


def _open_start(place: Location, options: Options) -> Source:
    with place.open_stream() as stream:
        if len(stream.read(_START_BYTES + 1)) <= _START_BYTES:
            return _open_foreign(place, options)
    path, cells = place.path, Cells(place, options.encoding, threads=1)
    cells.find_header(options, may_copy=False)
    columns = [
        Column(name, "text") for name in _names([cell.strip() for cell in cells.header.cells])
    ]
    source = CsvSource(
        path, replace(options, declare={}), columns, cells, [Spelling("text")] * len(columns), False
    )
    source.types_are_certain = False
    return source


def _names(titles: list[str]) -> list[str]:
    return unique_names(title or f"column_{i}" for i, title in enumerate(titles, 1))


def _open_foreign(place: Location, options: Options) -> Source:
    path, cells = place.path, Cells(place, options.encoding, options.threads or allowed_threads())
    with cells.resources:
        cells.find_header(options)
        try:
            source = with_inferred_types(path, options, cells)
        except Untidy:
            cells.tidy()
            try:
                source = with_inferred_types(path, options, cells)
            except Untidy:
                raise SasCsvError(f"a row is longer than the limit, {MAX_LINE:,} bytes.") from None
        source.resources.push(cells.resources.pop_all())
    return source


def with_inferred_types(
    path: Path, options: Options, cells: Cells, is_exported: bool = True
) -> CsvSource:
    """Returns a source for the cells, with each column's type inferred from its values.

    Amounts such as $1,200 are recognised only if the file `is_exported` for people.
    """
    # A look at a compressed file's first rows must not unpack it all.
    stop = cells.is_compressed_file and options.rows and options.rows[1]
    most = stop + _ROWS_PAST_A_LOOK if stop else math.inf
    rows, evidence = _examine(cells, options.year_cutoff, most)
    if rows < most:
        cells.refuse_footer()
    if not is_exported:
        for seen in evidence:
            seen.readings -= set(AMOUNTS.values())
    titles = [title.strip() for title in cells.header.cells]
    # A spreadsheet leaves empty columns at the right. They have no name and no value.
    while len(titles) > 1 and not titles[-1] and not evidence[len(titles) - 1].longest:
        titles.pop()
    names = _names(titles)
    spellings = _spellings(names, evidence, cells.header.delimiter, options)
    columns = [
        Column(
            name,
            spelling.type,
            length=max(1, seen.longest) if spelling.type == "text" else 8,
            original_name=title if title != name else "",
        )
        for name, title, spelling, seen in zip(names, titles, spellings, evidence, strict=False)
    ]
    source = CsvSource(path, options, columns, cells, spellings, keeps_empty_rows=False)
    source.total_rows = rows if rows < most else None
    source.details = {"delimiter": cells.header.delimiter, "header_line": cells.header.line}
    source.unusual_file["empty_rows", ""] = cells.empty_rows
    source.unusual_file["lines_above_header", ""] = max(0, cells.header.line - 1)
    source.unusual_file["stray_rows", ""] = cells.stray_rows
    source.unusual_file["short_lines", ""] = cells.short_lines
    source.encoding = options.encoding or "utf-8"
    return source


def _batch_rows(cells: Cells, most: int = 2**15) -> int:
    return min(most, max(128, _CELLS_PER_BATCH // len(cells.header.cells)))


def _examine(cells: Cells, year_cutoff: int | None, most_rows: float) -> tuple[int, list[Evidence]]:
    evidence = [Evidence() for _ in cells.header.cells]

    def work(item: tuple[pa.RecordBatch, list[frozenset[str]]]) -> tuple[int, list[Evidence]]:
        batch, readings = item
        return len(batch), list(map(examine, batch.columns, readings, repeat(year_cutoff)))

    batches = cells.batches(_batch_rows(cells), keep_empty_rows=False)
    items = ((batch, [frozenset(seen.readings) for seen in evidence]) for batch in batches)
    rows = 0
    for count, found in ordered_map(work, items, cells.threads):
        rows += count
        for seen, more in zip(evidence, found, strict=True):
            seen.add(more)
        if rows >= most_rows:
            break
    return rows, evidence


def _spellings(
    names: list[str], evidence: list[Evidence], delimiter: str, options: Options
) -> list[Spelling]:
    declared, marks = declarations(names, options), clear_marks(evidence)
    wanted = set(find_columns(names, options.columns) or range(len(names)))
    spellings = []
    for position, (name, seen) in enumerate(zip(names, evidence, strict=False)):
        said = declared.get(position, Declaration())
        column_type = said.type
        if said.format and not column_type:
            shown = DisplayFormat.parse(said.format)
            # A date format on a column of day counts needs no parsing: that is a number.
            column_type = (
                "text" if shown.name.startswith("$") else "number" if shown.zero_pad else None
            )
        if position not in wanted or column_type == "text":
            spellings.append(Spelling("text"))
        elif column_type == "number":
            comma = seen.readings & {".", ","} == {","} or (delimiter != "," and marks == {","})
            mark = options.decimal or ("," if comma else ".")
            grouped = as_amounts(name, seen, marks, delimiter, options)
            spellings.append(replace(grouped or Spelling("number", mark), declared=True))
        else:
            guess = decide(name, seen, marks, delimiter, options)
            order = options.date_order or guess.order
            spellings.append(
                Spelling(
                    column_type,
                    order=order,
                    declared=True,
                    year_cutoff=options.year_cutoff,
                    partial=said.partial,
                )
                if column_type
                else guess
            )
    return spellings
