"""Pairs of rows whose dates lie close, in time that follows the rows that go in and come out."""

from __future__ import annotations

from dataclasses import replace

from pydantic import field_validator

from sascsv.columns import Column
from sascsv.errors import SasCsvError
from sascsv.queries.engine.context import Context
from sascsv.queries.engine.database import quoted
from sascsv.queries.kinds.pairs.base import Keys
from sascsv.queries.tables.casts import converted
from sascsv.queries.tables.relation import Relation, listed
from sascsv.settings import Settings

# Up to this many rows for a key, to try every pair is quicker than to sort.
FEW_PER_KEY = 200


class Window(Settings):
    date: str
    """A date column of `from`."""
    other_date: str
    """A date column of `other`."""
    days: tuple[int, int]
    """The fewest and most days by which `date` may follow `other_date`, both included."""

    @field_validator("days")
    @classmethod
    def _ascending(cls, days: tuple[int, int]) -> tuple[int, int]:
        if days[0] > days[1]:
            raise ValueError("the smaller number comes first")
        return days

    def dates(self, left: Relation, right: Relation) -> tuple[Column, Column]:
        columns = left.find_one(self.date), right.find_one(self.other_date)
        for column in columns:
            if column.type not in ("date", "datetime"):
                raise SasCsvError(
                    f"the window needs dates, and {column.name} holds {column.type}. In its "
                    f"table's settings, say\n  columns: {{{column.name}: {{type: date}}}}"
                )
        return columns

    def condition(self, left: Relation, right: Relation) -> str:
        own, other = self._days(left, right)
        return f"{own} - {other} BETWEEN {self.days[0]} AND {self.days[1]}"

    def by_sorting(
        self, context: Context, left: Relation, right: Relation, keys: Keys, once: bool
    ) -> tuple[Relation, str]:
        """In place of `right`, its rows for each day of `left` that they match; and the condition.

        With `once`, only a row of keys for each such day.
        """
        own, other = self._days(left, right)
        names = [quoted(partner.name) for _, partner in keys]
        own_keys = listed(f"l.{quoted(a.name)} AS {quoted(b.name)}" for a, b in keys)
        days = f"SELECT DISTINCT {own_keys}, {own} AS __day FROM {left.view} AS l"
        # With the other side's days numbered in order, each window is a run of numbers.
        others = context.define(
            "days",
            f"SELECT *, row_number() OVER (ORDER BY {listed(names)}, __other_day) AS __rank\n"
            f"FROM (SELECT DISTINCT {listed(names)}, {other} AS __other_day\n"
            f"FROM {right.view} AS r) WHERE __other_day IS NOT NULL",
            keep=True,
        )

        def same(a: str, b: str) -> str:
            return " AND ".join(f"{a}.{name} = {b}.{name}" for name in names)

        runs = (
            f"SELECT d.*, a.__rank AS __first, b.__rank AS __last FROM ({days}) AS d\n"
            f"ASOF JOIN {others} AS a ON {same('d', 'a')}\n"
            f"AND d.__day - ({self.days[1]}) <= a.__other_day\n"
            f"ASOF JOIN {others} AS b ON {same('d', 'b')}\n"
            f"AND d.__day - ({self.days[0]}) >= b.__other_day\n"
            "WHERE a.__rank <= b.__rank"
        )
        if not once:
            ranks = f"SELECT __day, unnest(range(__first, __last + 1)) AS __rank FROM ({runs})"
            runs = (
                f"SELECT r.*, p.__day FROM {right.view} AS r\n"
                f"LEFT JOIN (FROM ({ranks}) JOIN {others} USING (__rank)) AS p\n"
                f"ON {same('r', 'p')} AND {other} = p.__other_day"
            )
        return replace(right, view=context.define("near", runs)), f"{own} = r.__day"

    def _days(self, left: Relation, right: Relation) -> list[str]:
        sides = zip("lr", (left, right), self.dates(left, right), strict=True)
        return [
            converted(f"{side}.{quoted(c.name)}", c, table.type_in_sql(c), "date", "")
            for side, table, c in sides
        ]
