"""Each person's intervals, merged into spells: of enrolment, or of a drug's supply."""

from __future__ import annotations

from typing import Annotated, ClassVar, Literal

from pydantic import Field, model_validator

from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError
from sascsv.core.settings import AS_TYPED, Names, Texts
from sascsv.engine.database import quoted
from sascsv.engine.run.context import Context
from sascsv.engine.tables.days import ALL_DAYS, LAST_DAY, as_date, date_column, day_number
from sascsv.engine.tables.relation import Relation, Result, listed
from sascsv.formats.parquet import pick
from sascsv.kinds.base import Query
from sascsv.kinds.cohorts.intervals import stockpiled, with_latest_end, with_neighbours_merged
from sascsv.kinds.cohorts.months import covered_months

_COLUMNS = [
    Column("episode", "number", "Its number, from 1"),
    Column("start", "date", "Its first day", "DATE9."),
    Column("end", "date", "Its last day", "DATE9."),
    Column("rows", "number", "The rows that make it up"),
    Column("days_covered", "number", "The days that those rows cover"),
]


class Episodes(Query):
    keeps_columns: ClassVar[bool] = False

    by: Names = Field(default_factory=list)
    """The columns whose intervals belong together; the study's `person` by default."""
    start: str | None = None
    """The column with each interval's first day."""
    end: str | None = None
    """The column with its last day."""
    length: str | None = None
    """The column with its number of days, in place of `end`."""
    months: Names = Field(default_factory=list)
    """In place of `start`: the twelve columns that flag each month of a year."""
    year: Annotated[str, AS_TYPED] | None = None
    """With `months`: the column that has the year, or the year itself."""
    covered: Texts = Field(default_factory=list)
    """With `months`: the values of a flag that mean that the month is covered."""
    gap: int = Field(default=0, ge=0, le=ALL_DAYS)
    """The most uncovered days that do not end an episode."""
    stockpile: bool = False
    """Shifts an interval, such as an early refill, to start after the previous one ends."""
    extend: int = Field(default=0, ge=0)
    """Days that are added to each episode's end; at most `gap`."""
    invalid: Literal["error", "drop"] = "error"
    """What to do with a missing date, an end before its start, or a length under 1."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Episodes:
        if self.months or self.year or self.covered:
            if (
                not (self.months and self.year and self.covered)
                or self.start
                or self.end
                or self.length
            ):
                raise ValueError(
                    "give months, year and covered together, in place of start and end"
                )
        elif not self.start:
            raise ValueError("give start, or months, year and covered")
        elif (self.end is None) == (self.length is None):
            raise ValueError("give either end or length")
        if self.extend > self.gap:
            raise ValueError("extend may be at most gap, or episodes would overlap")
        return self

    @property
    def uses_person(self) -> bool:
        return not self.by

    def treats_people_apart(self, person: str) -> bool:
        return not self.by or person.casefold() in map(str.casefold, self.by)

    def build(self, context: Context) -> Result:
        source = self.source(context)
        if not (self.by or context.scope.person):
            raise SasCsvError("name whose intervals they are, with `by` or the study's `person`.")
        groups = source.find(self.by or [context.scope.person or ""])
        for own in (c for c in _COLUMNS if c.name in (group.name.casefold() for group in groups)):
            raise SasCsvError(
                f"`by` has {own.name}, and so has the result. Rename it in the input."
            )
        keys = source.fields(groups)
        rows = self._intervals(context, source, groups)
        is_merged = not self.stockpile and sum(source.file_rows) >= pick.WORTH_PICKING
        rows = with_neighbours_merged(context, rows) if is_merged else rows
        rows = (stockpiled if self.stockpile else with_latest_end)(rows, keys)
        # Rows that start on one day count together, so their order does not matter.
        opens = f"CASE WHEN _$latest IS NULL OR _$start - _$latest - 1 > {self.gap} THEN 1 END"
        number = f"count({opens}) OVER (PARTITION BY {listed(keys)} ORDER BY _$start)"
        added = f"greatest(0, least(_$end, {LAST_DAY}) - greatest(_$start - 1, _$latest))"
        end = as_date(f"least(max(_$end) + {self.extend}, {LAST_DAY})")
        sql = (
            f'SELECT {listed(keys)}, episode, {as_date("min(_$start)")} AS start, {end} AS "end", '
            f"{'sum(_$rows)::BIGINT' if is_merged else 'count(*)'} AS rows, "
            f"sum(_$added)::BIGINT AS days_covered\n"
            f"FROM (SELECT *, {added} AS _$added, {number} AS episode\nFROM ({rows}))\n"
            f"GROUP BY {listed(keys)}, episode"
        )
        return Result(sql, [*groups, *_COLUMNS], [*keys, "episode"])

    def _dated_rows(self, context: Context, source: Relation, fields: str) -> tuple[str, str]:
        """Returns a SELECT of the intervals, and what may be wrong with some of them."""
        if self.year:
            sql = covered_months(context, source, fields, self.months, self.year, self.covered)
            return sql, f"have a covered month, but no four-digit year in {self.year}"
        first = date_column(source, self.start or "")
        start = day_number(source, first)
        if self.end:
            last = date_column(source, self.end)
            end = day_number(source, last)
        else:
            last = source.find_number(self.length or "")
            days = quoted(last.name)
            whole = f"CASE WHEN {days} BETWEEN 1 AND {ALL_DAYS} THEN floor({days})::INTEGER END"
            end = f"{start} - 1 + {whole}"
        context.tables.refuse_absent(source, [first, last])
        sql = f"SELECT {fields}, {start} AS _$start, {end} AS _$end FROM {source.view}"
        return sql, f"have no {first.name} or {last.name}, or end before they start"

    def _intervals(self, context: Context, source: Relation, groups: list[Column]) -> str:
        context.tables.refuse_absent(source, groups)
        sql, defect = self._dated_rows(context, source, listed(source.fields(groups)))
        view = context.define("intervals", sql)
        valid = "coalesce(_$start <= _$end, false)"
        invalid = context.notes["invalid_intervals"] = context.count(view, f"NOT {valid}")
        if invalid and self.invalid == "error":
            raise SasCsvError(
                f"some rows {defect}. To leave them out and count them, add\n  invalid: drop"
            )
        # Rows with no id are not those of one person.
        for person in (
            c for c in groups if c.name.casefold() == (context.scope.person or "").casefold()
        ):
            context.notes.count_missing("missing_person", source, [person])
            valid += f" AND {quoted(person.name)} IS NOT NULL"
        return f"FROM {view} WHERE {valid}"


KIND = Episodes
