"""What `join` and `except` share: a second table, and keys that both have."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from sascsv.engine.database import quoted
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import Relation
from sascsv.kinds.base import Query
from sascsv.kinds.pairs.keys import KeyNames, Keys, find_keys, most_per_key, on
from sascsv.kinds.pairs.window import FEW_PER_KEY, Window


class PairQuery(Query):
    other: str | Annotated[list[str], Field(min_length=1)]
    """The second table. Several are taken in order, each with the same settings."""
    window: Window | None = None
    """Matches only rows whose dates lie this close."""

    @property
    def others(self) -> list[str]:
        return [self.other] if isinstance(self.other, str) else self.other

    def reads(self, known: Sequence[str]) -> list[str]:
        return [*self.others, *super().reads(known)]

    def windows_in_words(self) -> list[str]:
        own = " and ".join(self.from_)
        return [self.window.in_words(own, other) for other in self.others] if self.window else []

    def pair(
        self, context: Context, left: Relation, right: Relation, names: KeyNames, other: str
    ) -> Keys:
        """Returns the pairs of key columns, and records each side's rows and missing keys."""
        keys, notes = find_keys(left, right, names, other), context.notes
        own, theirs = (
            " OR ".join(f"{quoted(pair[side].name)} IS NULL" for pair in keys) for side in (0, 1)
        )
        if "rows_in" not in notes:
            notes["rows_in"] = context.count(left.view)
            notes["missing_keys"] = context.count(left.view, own)
        for note, test in (("other_rows_in", ""), ("other_missing_keys", theirs)):
            notes[note] = notes.get(note, 0) + context.count(right.view, test)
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
