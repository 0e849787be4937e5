"""What a small group is. Each test yields SQL, so that it also shows in the query's SQL file."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from pydantic import Field

from sascsv.columns import Column
from sascsv.errors import SasCsvError
from sascsv.queries.engine.context import Context
from sascsv.queries.engine.database import quoted
from sascsv.queries.model import Query
from sascsv.queries.tables.relation import Relation


@dataclass(frozen=True)
class Rule:
    threshold: int  # 0 hides nothing
    person: str | None  # an expression; without one, each row counts as a person

    def person_of(self, rows: Relation) -> Column | None:
        """That column, which another result's rows may lack."""
        person = (self.person or "").casefold()
        return next((c for c in rows.columns if quoted(c.name).casefold() == person), None)

    def enough(self, condition: str = "") -> str:
        """An aggregate: whether the group, or its rows that meet the condition, is not small."""
        if not self.threshold:
            return "true"
        only = f" FILTER ({condition})" if condition else ""
        return f"{self._size}{only} >= {self.threshold}"

    def allows(self, context: Context, view: str, condition: str = "true") -> bool:
        """Whether the rows that meet the condition may be shown as a group."""
        if not self.threshold:
            return True
        return bool(context.fetch(f"SELECT {self.enough()} FROM {view} WHERE {condition}")[0][0])

    def varies(self, context: Context, view: str, value: str) -> bool:
        """False for a column that has one value in all but a small group, or in all rows."""
        if not self.threshold:
            return True
        rows = f"(SELECT *, 0 AS __group FROM {view})"
        differs = f"{value} <> (SELECT min({value}) FROM {view})"
        return self.allows(context, view, differs) and not context.fetch(self.lopsided(rows, value))

    def small(self, rows: str) -> str:
        """The small groups. Here and below, `rows` is a table whose `__group` is selected."""
        return f"SELECT __group FROM {rows} GROUP BY __group HAVING NOT {self.enough()}"

    def sparse(self, rows: str, value: str) -> str:
        """The groups in which some have a value, but too few."""
        return self.small(f"(FROM {rows} WHERE {value} IS NOT NULL)")

    def lopsided(self, rows: str, value: str) -> str:
        """The groups in which all but a few have one value. A sum would be about those few.

        That value is zero, or one that half the group has.
        """
        # Joins, since a window over a large group needs it all in memory.
        return (
            f"WITH __ends AS ({self._ends(rows, value)}),\n"
            "__mixed AS (SELECT __group, count(id) AS __people FROM __ends\n"
            "GROUP BY 1 HAVING min(least) < max(most)),\n"
            "__common AS (SELECT __group, least AS __value, __people FROM __ends JOIN __mixed\n"
            "USING (__group) WHERE least = most GROUP BY ALL\n"
            f"HAVING __people - count(id) < {self.threshold})\n"
            f"SELECT DISTINCT __group FROM {rows} JOIN __common USING (__group)\n"
            f"WHERE {value} = __value GROUP BY __group, __value, __people\n"
            f"HAVING 2 * {self._size} >= __people OR __value::VARCHAR IN ('0', '0.0')"
        )

    def is_a_tally(self, rows: str, value: str) -> str:
        """The groups with one value, which a few lack. A sum would count the others."""
        return (
            f"SELECT __group FROM {rows} GROUP BY __group HAVING min({value}) = max({value}) "
            f"AND count({value}) < count(*) AND NOT {self.enough(f'{value} IS NULL')}"
        )

    def about_few(self, rows: str, value: str) -> str:
        """The groups whose sum, mean or spread would be about a few."""
        tests = (self.sparse, self.lopsided, self.is_a_tally)
        return "\nUNION\n".join(f"({test(rows, value)})" for test in tests)

    def has_rare_third(self, rows: str, value: str) -> str:
        """The groups with three values, one of them rare. A mean and a spread give its count."""
        held = f"SELECT __group, {self._size} AS holders FROM {rows} WHERE {value} IS NOT NULL"
        return (
            f"SELECT __group FROM ({held} GROUP BY __group, {value})\n"
            f"GROUP BY __group HAVING count(*) = 3 AND min(holders) < {self.threshold}"
        )

    def safe_range(self, rows: str, value: str) -> str:
        """`low` and `high` of each group. Between them, enough lie at or beyond any value."""
        least = max(self.threshold, 1)
        return (
            f"SELECT __group, min(least, {least})[{least}] AS low, "
            f"max(most, {least})[{least}] AS high FROM ({self._ends(rows, value)}) "
            "WHERE id IS NOT NULL GROUP BY __group"
        )

    def _ends(self, rows: str, value: str) -> str:
        """The `least` and `most` of each person in each group."""
        present = f"FROM {rows} WHERE {value} IS NOT NULL"
        if not self.person:
            return f"SELECT __group, 1 AS id, {value} AS least, {value} AS most {present}"
        ends = f"min({value}) AS least, max({value}) AS most"
        return f"SELECT __group, {self.person} AS id, {ends} {present} GROUP BY 1, 2"

    @property
    def _size(self) -> str:
        return f"count(DISTINCT {self.person})" if self.person else "count(*)"


class SuppressingQuery(Query):
    keeps_columns: ClassVar[bool] = False

    suppress_below: int | None = Field(default=None, ge=1, le=100_000)
    """Hides what rests on fewer rows, or fewer distinct people, than this."""
    person: str | None = None
    """In place of the study's `person` column. `none` if the rows are not about people."""

    @property
    def threshold(self) -> int:
        return self.suppress_below or 0

    def rule(self, context: Context, source: Relation) -> Rule:
        person = self.person_in(context, source)
        return Rule(self.threshold, person if self.threshold else None)

    def person_in(self, context: Context, source: Relation) -> str | None:
        """The person's column, quoted, if this table has it."""
        name = self.person or context.scope.person
        if column := source.get(name or ""):
            return quoted(column.name)
        if name and name != "none" and (self.threshold or self.person):
            raise SasCsvError(
                f"people cannot be counted, because {', '.join(source.datasets[:3])} has no column "
                f"{name!r}. Keep it in the input, or give this query `person: none`."
            )
        return None
