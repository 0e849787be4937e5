"""Pairs of rows whose dates lie close, in time that follows the rows that go in and come out."""

from __future__ import annotations

from dataclasses import replace

from pydantic import model_validator

from sascsv.core.columns import Column
from sascsv.core.errors import prefixed
from sascsv.core.settings import Settings
from sascsv.engine.database import quoted
from sascsv.engine.run.context import Context
from sascsv.engine.tables.days import Days, bounds, date_column, day_of, in_words
from sascsv.engine.tables.relation import Relation, listed
from sascsv.kinds.pairs.keys import Keys

# Up to this many rows for a key, to try every pair is quicker than to sort.
FEW_PER_KEY = 200


class Window(Settings):
    index: str | None = None
    """The date column of `from` that the window counts from."""
    date: str
    """With `index`, a date column of `other`. With `other_date`, a date column of `from`."""
    other_date: str | None = None
    """In place of `index`: the date column of `other` that the window counts from."""
    days: Days
    """The fewest and most days from that date to `date`, both included, or `any`."""

    @model_validator(mode="after")
    def _has_one_origin(self) -> Window:
        if (self.index is None) == (self.other_date is None):
            raise ValueError("give either index, a column of `from`, or other_date")
        return self

    def dates(self, left: Relation, right: Relation) -> tuple[Column, Column]:
        with prefixed("window"):
            own, other = self.index or self.date, self.other_date or self.date
            return date_column(left, own), date_column(right, other)

    def condition(self, left: Relation, right: Relation) -> str:
        own, other = self._days(left, right)
        return "{} - {} BETWEEN {} AND {}".format(own, other, *self._bounds)

    def in_words(self, own: str, other: str) -> str:
        dated, origin = (other, own) if self.index else (own, other)
        window = in_words(self.days, f"{self.index or self.other_date} of {origin}")
        return f"Rows match if {self.date} of {dated} lies {window}."

    @property
    def _bounds(self) -> tuple[int, int]:
        """Returns the fewest and most days by which the date in `from` may follow the other."""
        fewest, most = bounds(self.days)
        return (-most, -fewest) if self.index else (fewest, most)

    def by_sorting(
        self, context: Context, left: Relation, right: Relation, keys: Keys, once: bool
    ) -> tuple[Relation, str]:
        """Returns a relation to join in place of `right`, and the join condition.

        The relation has the matching rows of `right` for each day of `left`. With `once`, it
        has only a row of keys for each such day.
        """
        own, other = self._days(left, right)
        fewest, most = self._bounds
        names = [quoted(partner.name) for _, partner in keys]
        own_keys = listed(f"l.{quoted(a.name)} AS {quoted(b.name)}" for a, b in keys)
        days = f"SELECT DISTINCT {own_keys}, {own} AS _$day FROM {left.view} AS l"
        # With the other side's days numbered in order, each window is a run of numbers.
        others = context.define(
            "days",
            f"SELECT *, row_number() OVER (ORDER BY {listed(names)}, _$other_day) AS _$rank\n"
            f"FROM (SELECT DISTINCT {listed(names)}, {other} AS _$other_day\n"
            f"FROM {right.view} AS r) WHERE _$other_day IS NOT NULL",
            keep=True,
        )

        def same(a: str, b: str) -> str:
            return " AND ".join(f"{a}.{name} = {b}.{name}" for name in names)

        runs = (
            f"SELECT d.*, a._$rank AS _$first, b._$rank AS _$last FROM ({days}) AS d\n"
            f"ASOF JOIN {others} AS a ON {same('d', 'a')}\n"
            f"AND d._$day - ({most}) <= a._$other_day\n"
            f"ASOF JOIN {others} AS b ON {same('d', 'b')}\n"
            f"AND d._$day - ({fewest}) >= b._$other_day\n"
            "WHERE a._$rank <= b._$rank"
        )
        if not once:
            ranks = f"SELECT _$day, unnest(range(_$first, _$last + 1)) AS _$rank FROM ({runs})"
            runs = (
                f"SELECT r.*, p._$day FROM {right.view} AS r\n"
                f"LEFT JOIN (FROM ({ranks}) JOIN {others} USING (_$rank)) AS p\n"
                f"ON {same('r', 'p')} AND {other} = p._$other_day"
            )
        return replace(right, view=context.define("near", runs)), f"{own} = r._$day"

    def _days(self, left: Relation, right: Relation) -> list[str]:
        own, other = self.dates(left, right)
        return [day_of(left, own, "l"), day_of(right, other, "r")]
