"""Incidence rates, with exact Poisson intervals."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
from pydantic import Field

from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError
from sascsv.core.settings import Names
from sascsv.disclosure.bands import Array, as_numbers
from sascsv.engine.errors import fail
from sascsv.engine.run.aggregator import Measure
from sascsv.engine.run.context import Context
from sascsv.engine.run.labelled import grouped_by_labels
from sascsv.engine.tables.days import FIRST_PLACEHOLDER, date_column, day_number, days_from
from sascsv.engine.tables.relation import Relation, Result, listed
from sascsv.formats.journal.numbers import number, places_for, with_brackets
from sascsv.kinds.journal import JournalQuery, Numbers, Printed

_DAYS_IN_A_YEAR = 365.25
_COLUMNS = [
    Column("people", "number", "People"),
    Column("events", "number", "Events"),
    Column("person_years", "number", "Person-years"),
    Column("rate", "number", "Rate"),
    Column("lower", "number", "Lower 95% limit"),
    Column("upper", "number", "Upper 95% limit"),
]


class Rates(JournalQuery):
    start: str
    """The column with the first day of follow-up."""
    event: str
    """The column with the date of the event, which is missing for those who had none."""
    censor: Names = Field(default_factory=list)
    """Columns with dates that end follow-up, such as disenrolment and death."""
    per: float = Field(default=1000, gt=0, le=1e12)
    """The number of person-years that the rate is given for."""

    @property
    def uses_person(self) -> bool:
        return True

    def build(self, context: Context) -> Result:
        source = self.source(context)
        groups, person = source.find(self.by), self.person_in(context, source)
        keys = source.fields(groups)
        self.refuse_groups_of_one_person(keys, person)
        if both := {c.name for c in _COLUMNS} & {group.name.casefold() for group in groups}:
            raise SasCsvError(f"`by` has {min(both)}, and so has the result. Rename it first.")
        context.tables.refuse_absent(source, groups)
        rows = self._follow_up(context, grouped_by_labels(context, source, groups).rows)
        measures = [
            Measure("people", "distinct", person) if person else Measure("people", "rows"),
            Measure("events", "count", "_$event"),
            Measure("person_years", "whole_sum", "_$days"),
        ]
        cells = self.aggregator(context, rows, person).cells(rows, keys, measures)
        context.script.append(cells)
        table = context.connection.sql(cells).to_arrow_table()
        years = as_numbers(table["person_years"]) / _DAYS_IN_A_YEAR
        figures = [years, *self._rates(as_numbers(table["events"]), years)]
        table = table.drop(["person_years"])
        for column, values in zip(_COLUMNS[2:], figures, strict=True):
            table = table.append_column(column.name, pa.array(values, from_pandas=True))
        sql = f"FROM {context.adopt('rates', table)}"
        return Result(sql, [*groups, *_COLUMNS], source.sort_keys(groups))

    def _follow_up(self, context: Context, source: Relation) -> str:
        """Adds `_$days`, and `_$event`, which is missing unless the event counts."""
        first, event = date_column(source, self.start), date_column(source, self.event)
        ends = [event, *(date_column(source, c.name) for c in source.find(self.censor))]
        context.tables.refuse_absent(source, [first, *ends])
        start, end = (
            day_number(source, first),
            f"least({listed(day_number(source, c) for c in ends)})",
        )
        names = ", ".join(column.name for column in ends)
        no_start = fail(f"some rows have no {first.name}. Leave them out first, in a counted step.")
        no_end = fail(
            f"some rows have none of {names}, so their follow-up has no end. Add a column to "
            "`censor` that every row has, such as the last day of the study."
        )
        too_early = fail(
            f"in some rows, one of {names} is before {first.name}. Leave those out first, in a "
            "counted step."
        )
        open_ended = fail(
            "in some rows, follow-up runs to a placeholder such as 9999-12-31. Add a column with "
            "the last day of the study to `censor`."
        )
        days = (
            f"CASE WHEN _$last BETWEEN _$first AND {days_from(FIRST_PLACEHOLDER)} - 1 THEN "
            f"_$last - _$first + 1 WHEN _$first IS NULL THEN {no_start} WHEN _$last IS NULL THEN "
            f"{no_end} WHEN _$last < _$first THEN {too_early} ELSE {open_ended} END"
        )
        counts = f"CASE WHEN {day_number(source, event)} = _$last THEN 1 END"
        dated = f"SELECT *, {start} AS _$first, {end} AS _$last FROM {source.view}"
        sql = f"SELECT *, {days} AS _$days, {counts} AS _$event\nFROM ({dated})"
        return context.define("follow_up", sql)

    def _rates(self, events: Array, years: Array) -> list[Array]:
        from scipy.special import gammaincinv

        lower = np.where(events == 0, 0, gammaincinv(np.maximum(events, 1), 0.025))
        counts = events, lower, gammaincinv(events + 1, 0.975)
        return [count / years * self.per for count in counts]

    def combine(self, columns: Printed, numbers: Numbers) -> list[str]:
        if "person_years" in numbers:
            places = int(max(numbers["person_years"], default=0) < 100)
            columns["person_years"] = (
                "Person-years",
                [number(years, places) for years in numbers["person_years"]],
            )
        if not {"rate", "lower", "upper"} <= numbers.keys():
            return []
        places = places_for([min((rate for rate in numbers["rate"] if rate > 0), default=1)])
        lines = zip(numbers["rate"], numbers["lower"], numbers["upper"], strict=True)
        cells = [with_brackets(*(number(x, places) for x in own), between=" to ") for own in lines]
        columns["rate"] = f"Rate per {self.per:,.12g}\nperson-years (95% CI)", cells
        del columns["lower"], columns["upper"]
        return ["CI, exact Poisson confidence interval."]


KIND = Rates
