"""A pairwise-complete correlation matrix."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import Field

from sascsv.columns import Column
from sascsv.errors import SasCsvError
from sascsv.queries.disclosure.mining import Correlations, person_as_number
from sascsv.queries.engine.context import Context
from sascsv.queries.engine.database import quoted
from sascsv.queries.mining.base import MiningQuery, number, refuse_infinite, result_of
from sascsv.queries.mining.batches import Array, batches
from sascsv.queries.mining.correlate.pearson import Moments
from sascsv.queries.tables.relation import Relation, Result
from sascsv.queries.tables.used_columns import ALL
from sascsv.settings import Names

MAX_COLUMNS = 500


class Correlate(MiningQuery):
    columns: Names = Field(default_factory=list)
    """The columns of numbers to correlate; by default all but the study's `person`."""

    def columns_used(self, table: str) -> list[str]:
        return super().columns_used(table) if self.columns else [ALL]

    def build(self, context: Context) -> Result:
        source = self.source(context)
        person = self.person_in(context, source)
        columns = source.find_numbers(self.columns) or [
            c for c in source.columns if c.type == "number" and quoted(c.name) != person
        ]
        if not 2 <= len(columns) <= MAX_COLUMNS:
            raise SasCsvError(
                f"correlate takes 2 to {MAX_COLUMNS} columns of numbers, and has {len(columns)}. "
                "Name them in `columns`."
            )
        count = "rows_at_least" if self.threshold else "rows"
        schema = pa.schema(
            {"column": pa.string(), "other": pa.string(), "r": pa.float64(), count: pa.int64()}
        )
        if context.checking:
            return result_of(context, [], schema)

        from sascsv.queries.mining.correlate.figure import draw_matrix

        names = [column.name for column in columns]
        r, rows = self._correlations(context, source, columns)
        draw_matrix(context.beside(".svg"), names, r)
        cells = (
            {"column": names[i], "other": names[j], "r": r[i, j], count: _count(rows[i, j])}
            for i, j in np.ndindex(r.shape)
        )
        return result_of(context, cells, schema)

    def _correlations(
        self, context: Context, source: Relation, columns: list[Column]
    ) -> tuple[Array, Array]:
        refuse_infinite(context, source, columns)
        values, size = [number(column) for column in columns], len(columns)
        rule = self.rule(context, source)
        moments, disclosure = Moments(size), Correlations(rule, size)
        for batch in batches(context, source, values + person_as_number(rule)):
            moments.add(batch[:size])
            disclosure.add(batch[:size], batch[-1])
        r, rows = moments.correlations(), moments.rows

        for i, j in np.argwhere(np.triu(moments.imprecise(), 1)):
            pair, both = Moments(2), f"{values[i]} IS NOT NULL AND {values[j]} IS NOT NULL"
            for batch in batches(context, source, [values[i], values[j]], both):
                pair.add(batch)
            r[i, j] = r[j, i] = pair.correlations()[0, 1]

        disclosure.hide(context, source.view, values, r, rows)
        return r, rows


def _count(rows: Any) -> int | None:
    return None if np.isnan(rows) else int(rows)


KIND = Correlate
