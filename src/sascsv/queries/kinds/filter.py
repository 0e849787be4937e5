"""Rows that meet a condition."""

from __future__ import annotations

from typing import ClassVar

from sascsv.queries.engine.context import Context
from sascsv.queries.model import Query
from sascsv.queries.tables.relation import ROW, Result


class Filter(Query):
    per_dataset: ClassVar[bool] = True

    def build(self, context: Context) -> Result:
        source = self.source(context)
        return Result(f"FROM {source.view}", source.columns, [] if source.in_order else [ROW])


KIND = Filter
