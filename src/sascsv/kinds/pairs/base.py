"""What `join` and `except` share: a second table, and keys that both have."""

from __future__ import annotations

from collections.abc import Sequence

from sascsv.engine.database import quoted
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import Relation
from sascsv.kinds.base import Query
from sascsv.kinds.pairs.keys import KeyNames, Keys, find_keys, most_per_key, on
from sascsv.kinds.pairs.window import FEW_PER_KEY, Window


class PairQuery(Query):
    other: str
    """The second table."""
    window: Window | None = None
    """Matches only rows whose dates lie this close."""

    def reads(self, known: Sequence[str]) -> list[str]:
        return [self.other, *super().reads(known)]

    def pair(self, context: Context, left: Relation, right: Relation, names: KeyNames) -> Keys:
        """Returns the pairs of key columns, and records each side's rows and missing keys."""
        keys = find_keys(left, right, names, self.other)
        for place, (side, relation) in enumerate((("", left), ("other_", right))):
            missing = " OR ".join(f"{quoted(pair[place].name)} IS NULL" for pair in keys)
            context.notes[f"{side}rows_in"] = context.count(relation.view)
            context.notes[f"{side}missing_keys"] = context.count(relation.view, missing)
        return keys

    def refuse_absent_keys(
        self, context: Context, left: Relation, right: Relation, keys: Keys
    ) -> None:
        context.tables.refuse_absent(left, (column for column, _ in keys))
        context.tables.refuse_absent(right, (partner for _, partner in keys))

    def matching(
        self, context: Context, left: Relation, right: Relation, keys: Keys, once: bool
    ) -> tuple[Relation, str, int]:
        """Returns the relation to join, the condition, and the most rows per key in `right`.

        With `once`, it matters only whether a row has a match.
        """
        self.refuse_absent_keys(context, left, right, keys)
        if once and not self.window:
            return right, on(keys), 0
        most = most_per_key(context, right, [partner for _, partner in keys])
        if not self.window:
            return right, on(keys), most
        own, other = self.window.dates(left, right)
        self.refuse_absent_keys(context, left, right, [(own, other)])
        context.notes.count_missing("missing_in_window", left, [own])
        context.notes.count_missing("other_missing_in_window", right, [other])
        near = self.window.condition(left, right)
        if most > FEW_PER_KEY:
            right, near = self.window.by_sorting(context, left, right, keys, once)
        return right, f"{on(keys)} AND {near}", most
