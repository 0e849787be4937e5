"""A function for DuckDB that makes numbers or dates of text, with the code that reads CSV files."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sascsv.columns import Column, ColumnType
from sascsv.errors import CellError, SasCsvError
from sascsv.formats.csv.infer_types import Evidence, decide, examine
from sascsv.formats.csv.parse_dates import DateOrder
from sascsv.formats.csv.parse_values import Spelling, to_stored
from sascsv.formats.source.to_arrow import ARROW_TYPES, type_numbers
from sascsv.formats.values.sas_numbers import as_arrow, as_numpy
from sascsv.options import Options
from sascsv.queries.engine.errors import marked
from sascsv.queries.tables.table import Member, MemberFiles


class TextParser:
    def __init__(self, member: Member, stored: MemberFiles, name: str, wanted: ColumnType) -> None:
        self._member, self._stored, self._column = member, stored, Column(name, wanted)

    def parse(self, cells: pa.ChunkedArray) -> pa.Array:
        try:
            numbers = self._numbers(cells.combine_chunks().cast(pa.string()))
            valid, _, typed, (_, unfit, _) = type_numbers(numbers, self._column, Counter())
            if unfit:
                raise self._refusal()
        except SasCsvError as error:
            raise ValueError(marked(str(error))) from None
        values = numbers.buffers()[1] if self._column.type == "number" else typed
        return pa.Array.from_buffers(ARROW_TYPES[self._column.type], len(cells), [valid, values])

    def _numbers(self, text: pa.Array) -> pa.Array:
        wanted, name = self._column.type, self._column.name
        with suppress(CellError):
            return to_stored(
                text, name, Spelling(wanted, ".", self._member.date_order, declared=True)
            )
        if wanted in ("date", "datetime"):
            with suppress(CellError):
                seconds = to_stored(
                    text, name, Spelling("datetime", ".", self._order, declared=True)
                )
                if wanted == "datetime":
                    return seconds
                with np.errstate(invalid="ignore"):
                    return as_arrow(np.floor(as_numpy(seconds) / 86_400))
        raise self._refusal()

    @cached_property
    def _order(self) -> DateOrder | None:
        """Whether the day comes first, by all the dataset's rows."""
        seen = Evidence()
        if not self._member.date_order:
            for path, _ in self._stored.files:
                with pq.ParquetFile(path) as file:
                    for batch in file.iter_batches(columns=[self._column.name]):
                        seen.add(examine(batch.column(0), frozenset(seen.readings)))
        place = f"{self._column.name} of {self._member.name}"
        return self._member.date_order or decide(place, seen, set(), ",", Options()).order

    def _refusal(self) -> SasCsvError:
        return SasCsvError(
            f"column {self._column.name} of {self._member.name} holds text that is not a "
            f"{self._column.type}. Make the column text in the table's settings."
        )
