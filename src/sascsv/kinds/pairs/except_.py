"""Rows that have no match in another table."""

from __future__ import annotations

from dataclasses import replace

from pydantic import Field, model_validator

from sascsv.core.columns import SOURCE_DATASET
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import ROW, Relation, Result
from sascsv.engine.tables.used_columns import ALL
from sascsv.kinds.pairs.base import PairQuery
from sascsv.kinds.pairs.keys import KeyNames, has_key, on


class Except(PairQuery):
    keys: KeyNames = Field(default_factory=list)
    """The columns that must match; a missing key never does. By default whole rows are compared."""

    @model_validator(mode="after")
    def _window_has_keys(self) -> Except:
        if self.window and not self.keys:
            raise ValueError("a window needs keys, such as the person's column")
        return self

    def columns_used(self, table: str) -> list[str]:
        return super().columns_used(table) if self.keys else [ALL]

    def reads_by_person(self, person: str) -> list[str]:
        return self.others if has_key(self.keys, person) else []

    def treats_people_apart(self, person: str) -> bool:
        return True

    def build(self, context: Context) -> Result:
        left = self.source(context)
        for other in self.others:
            left = replace(
                left, view=context.define("unmatched", self._without(context, left, other))
            )
        return Result(f"FROM {left.view}", left.columns, [ROW])

    def _without(self, context: Context, left: Relation, name: str) -> str:
        right = context.tables.relation([name])
        if self.keys:
            keys = self.pair(context, left, right, self.keys, name)
            right, matches, _ = self.matching(context, left, right, keys, once=True)
        else:
            # Two rows that are the same have their blanks in the same places.
            names = [column.name for column in left.columns if column.name != SOURCE_DATASET]
            keys = self.pair(context, left, right, [*names], name)
            matches = on(keys, "IS NOT DISTINCT FROM")
            for a, b in keys:
                if a.name in left.with_missing_codes or b.name in right.with_missing_codes:
                    own, other = left.missing_codes(a, "l"), right.missing_codes(b, "r")
                    matches += f" AND {own} IS NOT DISTINCT FROM {other}"
        return f"SELECT l.* FROM {left.view} AS l ANTI JOIN {right.view} AS r ON {matches}"


KIND = Except
