"""A function for DuckDB that makes numbers or dates of text, with the code that reads CSV files."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sascsv.core.columns import Column, ColumnType
from sascsv.core.errors import CellError, SasCsvError
from sascsv.core.options import Options, Partial
from sascsv.engine.errors import marked
from sascsv.engine.tables.table import Member, MemberFiles
from sascsv.formats.csv.infer_types import Evidence, decide, examine
from sascsv.formats.csv.parse_dates import PARTIAL, DateOrder
from sascsv.formats.csv.parse_values import Spelling, to_stored
from sascsv.formats.source.to_arrow import ARROW_TYPES, type_numbers
from sascsv.formats.values.sas_numbers import as_arrow, as_numpy


class TextParser:
    def __init__(
        self,
        member: Member,
        stored: MemberFiles,
        name: str,
        wanted: ColumnType,
        partial: Partial | None,
    ) -> None:
        self._member, self._stored, self._column = member, stored, Column(name, wanted)
        self._spelling = Spelling(wanted, ".", member.date_order, declared=True, partial=partial)

    def parse(self, cells: pa.ChunkedArray) -> pa.Array:
        try:
            try:
                numbers = self._numbers(cells.combine_chunks().cast(pa.string()))
            except CellError:
                raise self._refusal from None
            valid, _, typed, (_, unfit, _) = type_numbers(numbers, self._column, Counter())
            if unfit:
                raise self._refusal
        except SasCsvError as error:
            raise ValueError(marked(str(error))) from None
        values = numbers.buffers()[1] if self._column.type == "number" else typed
        return pa.Array.from_buffers(ARROW_TYPES[self._column.type], len(cells), [valid, values])

    def _numbers(self, text: pa.Array) -> pa.Array:
        wanted, name = self._column.type, self._column.name
        try:
            return to_stored(text, name, self._spelling)
        except CellError:
            if wanted not in ("date", "datetime"):
                raise
        seconds = to_stored(text, name, replace(self._spelling, type="datetime", order=self._order))
        with np.errstate(invalid="ignore"):
            return (
                seconds if wanted == "datetime" else as_arrow(np.floor(as_numpy(seconds) / 86_400))
            )

    def _batches(self) -> Iterator[pa.Array]:
        for path, _ in self._stored.files:
            with pq.ParquetFile(path) as file:
                for batch in file.iter_batches(columns=[self._column.name]):
                    yield from batch.columns

    @cached_property
    def _order(self) -> DateOrder | None:
        """Returns whether the day or the month comes first, judging by all the dataset's rows."""
        seen = Evidence()
        for text in () if self._member.date_order else self._batches():
            seen.add(examine(text, frozenset(seen.readings)))
        place = f"{self._column.name} of {self._member.name}"
        return self._member.date_order or decide(place, seen, set(), ",", Options()).order

    @cached_property
    def _refusal(self) -> SasCsvError:
        """Reads the column again, to find the first such row and to count the partial dates."""
        name, wanted = self._column.name, self._column.type
        first, rows, partial = "", 0, 0
        for text in self._batches():
            try:
                self._numbers(text)
            except CellError as error:
                first = first or f", first in row {rows + error.row + 1:,}"
                partial += pc.match_substring_regex(text, f"^(?:{PARTIAL.pattern})$").true_count
            rows += len(text)
        remedy = "Make the column text in the table's settings."
        if partial and wanted in ("date", "datetime") and not self._spelling.partial:
            remedy = (
                f"In {partial:,} row(s) it is only a year or a month. To take that period's first "
                "day, or its last, give its table\n"
                f"  columns: {{{name}: {{type: {wanted}, partial: first}}}}"
            )
        return SasCsvError(
            f"column {name} of {self._member.name} holds text that is not a {wanted}{first}. "
            f"{remedy}"
        )
