"""A pairwise-complete correlation matrix."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import Field

from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError
from sascsv.core.settings import Names
from sascsv.disclosure.mining import correlations
from sascsv.engine.database import quoted
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import Relation, Result
from sascsv.engine.tables.used_columns import ALL
from sascsv.kinds.mining.base import MiningQuery, number, refuse_infinite, result_of
from sascsv.kinds.mining.batches import Array, batches
from sascsv.kinds.mining.correlate.pearson import Moments

MAX_COLUMNS, MAX_PROTECTED_COLUMNS = 500, 50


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
        most = MAX_PROTECTED_COLUMNS if self.threshold else MAX_COLUMNS
        if not 2 <= len(columns) <= most:
            raise SasCsvError(
                f"correlate takes 2 to {most} columns of numbers"
                f"{' under suppress_below' * bool(self.threshold)}, and has {len(columns)}. "
                "Name them in `columns`."
            )
        schema = pa.schema(
            {"column": pa.string(), "other": pa.string(), "r": pa.float64(), "rows": pa.int64()}
        )
        if context.checking:
            return result_of(context, [], schema)

        from sascsv.kinds.mining.correlate.figure import draw_matrix

        names = [column.name for column in columns]
        r, rows = self._correlations(context, source, columns)
        draw_matrix(context.files.beside(".svg"), names, r)
        cells = (
            {"column": names[i], "other": names[j], "r": r[i, j], "rows": _count(rows[i, j])}
            for i, j in np.ndindex(r.shape)
        )
        return result_of(context, cells, schema)

    def _correlations(
        self, context: Context, source: Relation, columns: list[Column]
    ) -> tuple[Array, Array]:
        refuse_infinite(context, source, columns)
        values = [number(column) for column in columns]
        if self.threshold:
            return correlations(context, source.view, self.person_in(context, source), values)
        moments = Moments(len(values))
        for batch in batches(context, source, values):
            moments.add(batch)
        r, rows = moments.correlations(), moments.rows

        for i, j in np.argwhere(np.triu(moments.imprecise(), 1)):
            pair, both = Moments(2), f"{values[i]} IS NOT NULL AND {values[j]} IS NOT NULL"
            for batch in batches(context, source, [values[i], values[j]], both):
                pair.add(batch)
            r[i, j] = r[j, i] = pair.correlations()[0, 1]
        return r, rows


def _count(rows: Any) -> int | None:
    return None if np.isnan(rows) else int(rows)


KIND = Correlate
