"""Rows that have no match in another table."""

from __future__ import annotations

from pydantic import Field

from sascsv.queries.engine.context import Context
from sascsv.queries.kinds.pairs.base import PairQuery, on
from sascsv.queries.tables.relation import ROW, SOURCE_DATASET, Result
from sascsv.queries.tables.used_columns import ALL
from sascsv.settings import Names


class Except(PairQuery):
    keys: Names = Field(default_factory=list)
    """The columns that must match; a missing key never does. By default whole rows are compared."""

    def columns_used(self, table: str) -> list[str]:
        return super().columns_used(table) if self.keys else [ALL]

    def build(self, context: Context) -> Result:
        left, right = self.source(context), context.relation([self.other])
        if self.keys:
            keys = self.pair(context, left, right, self.keys)
            self.refuse_absent_keys(context, left, right, keys)
            matches = on(keys)
        else:
            # Two rows that are the same have their blanks in the same places.
            names = [column.name for column in left.columns if column.name != SOURCE_DATASET]
            keys = self.pair(context, left, right, names)
            matches = on(keys, "IS NOT DISTINCT FROM")
            for a, b in keys:
                if a.name in left.with_letters or b.name in right.with_letters:
                    matches += (
                        f" AND {left.letters(a, 'l')} IS NOT DISTINCT FROM {right.letters(b, 'r')}"
                    )
        sql = f"SELECT l.* FROM {left.view} AS l ANTI JOIN {right.view} AS r ON {matches}"
        return Result(sql, left.columns, [ROW])


KIND = Except
