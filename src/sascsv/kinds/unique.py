"""Distinct combinations of some columns, sorted, with their row counts."""

from __future__ import annotations

from typing import ClassVar

from pydantic import Field

from sascsv.core.columns import new_names
from sascsv.core.settings import Names
from sascsv.engine.database import quoted
from sascsv.engine.run.context import Context
from sascsv.engine.run.labelled import grouped_by_labels
from sascsv.engine.tables.relation import Result, listed
from sascsv.kinds.base import Query


class Unique(Query):
    keeps_columns: ClassVar[bool] = False

    columns: Names = Field(min_length=1)
    """The columns to combine."""

    def build(self, context: Context) -> Result:
        source = self.source(context)
        columns = source.find(self.columns)
        keys, source = source.fields(columns), grouped_by_labels(context, source, columns).rows
        [rows] = new_names(columns, ["rows"])
        sql = f"SELECT {listed(keys)}, count(*) AS {quoted(rows)} FROM {source.view} GROUP BY ALL"
        return Result(sql, columns, source.sort_keys(columns))


KIND = Unique
