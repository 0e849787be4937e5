"""What `join` and `except` share: a second table, and keys that both have."""

from __future__ import annotations

from collections.abc import Sequence

from sascsv.columns import Column
from sascsv.errors import SasCsvError
from sascsv.queries.engine.context import Context
from sascsv.queries.engine.database import quoted
from sascsv.queries.model import Query
from sascsv.queries.tables.relation import Relation

Keys = list[tuple[Column, Column]]


class PairQuery(Query):
    other: str
    """The second table."""

    def reads(self, known: Sequence[str]) -> list[str]:
        return [self.other, *super().reads(known)]

    def pair(self, context: Context, left: Relation, right: Relation, names: Sequence[str]) -> Keys:
        """Each key on both sides. Also notes the rows that go in, and their missing keys."""
        keys = []
        for column in left.find(names):
            try:
                partner = right.get(column.name) or right.find_one(column.name)
            except SasCsvError as error:
                raise SasCsvError(f"in {self.other}, {error}") from None
            if (here := left.type_in_sql(column)) != (there := right.type_in_sql(partner)):
                raise SasCsvError(
                    f"the key {column.name} is {here} in {', '.join(self.from_)}, and {there} in "
                    f"{self.other}. Settle it in their tables' settings, as in\n"
                    f"  columns: {{{column.name}: {{type: text}}}}"
                )
            keys.append((column, partner))
        missing = " OR ".join(f"{quoted(column.name)} IS NULL" for column, _ in keys)
        for side, relation in (("", left), ("other_", right)):
            context.notes[f"{side}rows_in"] = context.count(relation.view)
            context.notes[f"{side}missing_keys"] = context.count(relation.view, missing)
        return keys

    def refuse_absent_keys(
        self, context: Context, left: Relation, right: Relation, keys: Keys
    ) -> None:
        self.refuse_absent(context, left, (column for column, _ in keys))
        self.refuse_absent(context, right, (partner for _, partner in keys))


def on(keys: Keys, comparison: str = "=") -> str:
    return " AND ".join(f"l.{quoted(a.name)} {comparison} r.{quoted(b.name)}" for a, b in keys)
