"""Table 1: means, medians and counts for each group, with standardised differences."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Literal

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, model_validator

from sascsv.core.errors import SasCsvError, prefixed
from sascsv.core.settings import Names
from sascsv.engine.database import quoted
from sascsv.engine.run.aggregator import Aggregator
from sascsv.engine.run.context import Context
from sascsv.engine.run.labelled import grouped_by_labels
from sascsv.engine.run.levels import Level, Levels
from sascsv.engine.run.notices import PRINTED
from sascsv.engine.tables.relation import Relation, Result
from sascsv.formats.journal.table import JournalTable
from sascsv.kinds.cohorts.describe.figures import Figures, Group, added_up, groups_of
from sascsv.kinds.cohorts.describe.layout import Layout, with_declared, yes_level
from sascsv.kinds.cohorts.describe.units import Units, as_people, within_denominator
from sascsv.kinds.journal import JournalQuery
from sascsv.records.record import Record

MAX_GROUPS, MAX_LEVELS = 100, 1000
_EVERYONE = Level((), None, "Overall")


class Describe(JournalQuery):
    version: ClassVar[int] = 4

    by: Names = Field(default_factory=list)
    """The column whose values make the groups. Without it, all rows are one group."""
    means: Names = Field(default_factory=list)
    """Columns of numbers, each of which gets a line with its mean and standard deviation."""
    medians: Names = Field(default_factory=list)
    """Columns of numbers, each of which gets a line with its median, quartiles and range."""
    counts: Names = Field(default_factory=list)
    """Columns that get a line for each of their values."""
    total: bool = False
    """Adds a group, `total`, that holds all the others."""
    weight: str | None = None
    """A column of weights, for the means, standard deviations, percentages and `smd`."""
    unit: Literal["rows", "people"] | None = None
    """What is counted. It is required if a person has several rows."""
    denominator: str | None = None
    """With `unit: people`: the table whose people, by group, are 100%."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Describe:
        if not (self.means or self.medians or self.counts):
            raise ValueError("name some columns in means, medians or counts")
        if self.denominator and self.unit != "people":
            raise ValueError("a denominator is a table of people, so add unit: people")
        if self.total and not self.by:
            raise ValueError("total needs `by`. Without it, the table has only the total")
        return self

    @property
    def has_fixed_columns(self) -> bool:
        return not self.by

    @property
    def uses_person(self) -> bool:
        return self.unit != "rows" or super().uses_person

    def reads(self, known: Sequence[str]) -> list[str]:
        return [*filter(None, [self.denominator]), *super().reads(known)]

    def printed(self, stored: Path, record: Record) -> JournalTable:
        return JournalTable.from_json(record.notes[PRINTED])

    def build(self, context: Context) -> Result:
        source, person = self._rows_and_person(context)
        by, counted = source.find(self.by), source.find(self.counts)
        means, medians = source.find_numbers(self.means), source.find_numbers(self.medians)
        for column in [*by, *means, *medians, *counted]:
            if self.threshold and quoted(column.name) == person:
                raise SasCsvError(f"{column.name} is the person's column, which is never shown.")
            if column in by and column in counted:
                raise SasCsvError(f"{column.name} is in both `by` and `counts`.")
        context.tables.refuse_absent(source, by)
        weight = self._weight_in(context, source)
        grouped = grouped_by_labels(context, source, [*by, *counted])
        source, values = grouped.rows, {c: grouped.codes_of(c) for c in [*means, *medians]}
        fields = {column: source.fields([column]) for column in counted}
        rows = Units(source.fields(by), source.view, values, fields, weight)
        layout = Layout(by, {} if by else {_EVERYONE: Group(0)}, None, [], medians, {}, False)
        if not context.checking:
            aggregator = self.aggregator(context, source.view, person)
            layout = self._filled(replace(layout, means=means), aggregator, source, rows)
            context.notes[PRINTED] = layout.printed(list(self._footnotes())).to_json()
        table = self._with_finite_differences(context, layout.table())
        return Result(f"FROM {context.adopt('description', table)}", is_tidy=False)

    def _rows_and_person(self, context: Context) -> tuple[Relation, str | None]:
        source = self.source(context)
        person = self.person_in(context, source)
        if person and not self.unit and context.repeats(source.view, person):
            raise SasCsvError(
                "some people have several rows, so say what to count. Add one of\n"
                "  unit: people   # each person counts once\n  unit: rows     # each row counts"
            )
        if self.unit != "people":
            return source, person
        if not (column := source.get(self.person or context.scope.person or "")):
            raise SasCsvError("`unit: people` needs the study's `person` column in its input.")
        context.notes.count_missing("missing_person", source, [column])
        if self.denominator:
            with prefixed("denominator"):
                source = within_denominator(
                    context, source, self.denominator, column.name, self.by, self.weight
                )
        return source, self.person_in(context, source)

    def _weight_in(self, context: Context, source: Relation) -> str:
        if not self.weight:
            return ""
        weight = quoted((column := source.find_number(self.weight)).name)
        if context.count(source.view, f"NOT coalesce({weight} >= 0 AND isfinite({weight}), false)"):
            raise SasCsvError(
                f"the weight {column.name} is missing, negative or infinite in some rows. To leave "
                f"out the rows that have none, add\n  where: {column.name} >= 0"
            )
        return weight

    def _filled(
        self, layout: Layout, aggregator: Aggregator, source: Relation, rows: Units
    ) -> Layout:
        context, units = aggregator.context, self._units(aggregator, rows)
        tallies = {
            column: aggregator.tally(units.rows_for(column), [*units.keys, *fields])
            for column, fields in units.fields.items()
        }
        levels = {c: Levels(context, source, tallies[c], [c], MAX_LEVELS).all for c in tallies}
        names = [_EVERYONE]
        if layout.by:
            everyone = next(iter(() if units.with_level else tallies.values()), units.whole)
            names = Levels(context, source, everyone, layout.by, MAX_GROUPS).all
        found = groups_of(aggregator, units, layout.means, layout.medians, aggregator)
        groups = {level: found[level.key] for level in names if level.key in found}
        layout = replace(layout, groups=groups, levels=levels, is_protected=bool(self.threshold))
        if self.total:
            layout = replace(layout, total=self._total(layout, aggregator, rows, units, len(names)))
        return layout if self.threshold else _with_empty_levels(layout)

    def _units(self, aggregator: Aggregator, rows: Units) -> Units:
        is_people = self.unit == "people" and aggregator.person
        return as_people(aggregator.context, rows, aggregator.person or "") if is_people else rows

    def _total(
        self, layout: Layout, aggregator: Aggregator, rows: Units, units: Units, group_count: int
    ) -> Group:
        count, everyone = aggregator.context.count, self._units(aggregator, replace(rows, keys=[]))
        groups, total = list(layout.groups.values()), Group(None)
        # An exact total, less the other groups, would give a hidden figure back.
        is_sum = aggregator.is_exact_policy and count(everyone.whole) == count(units.whole)
        if not is_sum or self.medians or self.weight:
            rounding = aggregator.rounding("total")
            shares = aggregator if is_sum else rounding
            total = groups_of(rounding, everyone, layout.means, layout.medians, shares)[()]
        if is_sum:
            is_whole = len(groups) == group_count
            return added_up(groups, total, bool(self.weight)) if is_whole else Group(None)
        named = {line for group in groups for line in group.lines}
        for _, column, _ in total.lines.keys() - named:  # the groups pool more than the total does
            total.lines.pop(("count", column, None), None)
        return total

    def _footnotes(self) -> Iterator[str]:
        if self.unit == "people":
            several = ", with the mean of their values" * bool(self.means or self.medians)
            yield f"Each person counts once in a line{several}."
        if self.weight:
            unweighted = "Counts and medians" if self.medians else "Counts"
            yield f"Means, SDs, percentages and SMDs are weighted. {unweighted} are not."

    def _with_finite_differences(self, context: Context, table: pa.Table) -> pa.Table:
        """Warns of an infinite `smd`, and blanks it for the formats that have no infinity."""
        if "smd" in table.column_names and pc.any(is_apart := pc.is_inf(table["smd"])).as_py():
            names = ", ".join(pc.unique(table["variable"].filter(is_apart)).to_pylist())
            context.notes.warnings.append(
                f"{names} separates the groups completely: its smd is infinite."
            )
            if {"sas7bdat", "xpt", "dta", "sav"} & set(self.formats):
                finite = pc.if_else(is_apart, None, table["smd"])
                return table.drop(["smd"]).append_column("smd", finite)
        return table


def _with_empty_levels(layout: Layout) -> Layout:
    """Gives a count of 0 to each group that lacks a level, and to declared levels that all lack."""
    levels = {column: with_declared(column, found) for column, found in layout.levels.items()}
    for group in [*layout.groups.values(), *filter(None, [layout.total])]:
        for column, own in levels.items():
            for level in filter(None, [*own, yes_level(column, own)]):
                zero = Figures(0, 0.0 if group.size else None)
                group.lines.setdefault(("count", column, level.key), zero)
    return replace(layout, levels=levels)


KIND = Describe
