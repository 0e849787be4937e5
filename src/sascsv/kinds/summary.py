"""Counts and statistics per group."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar

from pydantic import Field

from sascsv.core.columns import Column, new_names
from sascsv.core.settings import Names
from sascsv.engine.database import quoted
from sascsv.engine.run.aggregator import Measure
from sascsv.engine.run.context import Context
from sascsv.engine.run.labelled import grouped_by_labels
from sascsv.engine.tables.days import FIRST_PLACEHOLDER
from sascsv.engine.tables.relation import Relation, Result, listed
from sascsv.formats.journal.numbers import number, places_for, with_brackets
from sascsv.formats.sas7bdat.limits import MAX_LABEL
from sascsv.kinds.journal import JournalQuery, Numbers, Printed

_HEADS = {"distinct": "distinct values", "sum": "total", "min": "minimum", "max": "maximum"}
_HEADS |= {"mean": "mean", "median": "median", "std": "SD"}


class Summary(JournalQuery):
    version: ClassVar[int] = 4

    distinct: Names = Field(default_factory=list)
    """Columns whose distinct values are counted, such as the person's id."""
    sum: Names = Field(default_factory=list)
    """Columns to sum."""
    mean: Names = Field(default_factory=list)
    """Columns to average."""
    min: Names = Field(default_factory=list)
    """Columns whose least value is wanted."""
    max: Names = Field(default_factory=list)
    """Columns whose greatest value is wanted."""
    median: Names = Field(default_factory=list)
    """Columns whose median is wanted. For dates it is the lower middle value."""
    std: Names = Field(default_factory=list)
    """Columns whose sample standard deviation is wanted."""

    def build(self, context: Context) -> Result:
        source = self.source(context)
        _flag_high_dates(context, source)
        groups, person = source.find(self.by), self.person_in(context, source)
        keys = source.fields(groups)
        self.refuse_groups_of_one_person(keys, person)
        grouped = grouped_by_labels(context, source, groups)
        source.find_numbers(self.sum + self.mean + self.std)
        columns, measures = [Column("rows", "number")], [Measure("", "rows")]
        for kind in ("distinct", "sum", "mean", "min", "max", "median", "std"):
            for column in source.find(getattr(self, kind)):
                columns.append(_described(kind, column))
                measures.append(
                    Measure("", kind, grouped.codes_of(column), column.type == "number")
                )
        names = new_names(groups, (column.name for column in columns))
        measures = [replace(each, name=name) for each, name in zip(measures, names, strict=True)]
        columns = [replace(each, name=name) for each, name in zip(columns, names, strict=True)]
        cells = self.aggregator(context, source.view, person).cells(
            grouped.rows.view, keys, measures
        )
        return Result(cells, groups + columns, source.sort_keys(groups))

    def head_of(self, column: Column) -> str:
        measure, _, name = column.name.partition("_")
        if column.name.casefold() in map(str.casefold, [*self.by, *self.compute]):
            return super().head_of(column)
        if not (measure in _HEADS and name):
            return "N" if column.name == "rows" else super().head_of(column)
        label = column.label.removeprefix(f"{measure.capitalize()}: ")
        return f"{label or name},\n{_HEADS[measure]}"

    def combine(self, columns: Printed, numbers: Numbers) -> list[str]:
        footnotes = []
        for name in [name for name in numbers if name.startswith("mean_")]:
            spread = name.replace("mean_", "std_", 1)
            places = places_for([*numbers[name], *numbers.get(spread, [])])
            head, cells = columns[name][0], [number(x, places) for x in numbers[name]]
            if spread in numbers:
                del columns[spread]
                pairs = zip(cells, numbers[spread], strict=True)
                head, cells = (
                    f"{head} (SD)",
                    [with_brackets(a, number(b, places)) for a, b in pairs],
                )
                footnotes = ["SD, standard deviation."]
            columns[name] = head, cells
        if self.sum or self.mean or self.median or self.std:
            footnotes.append("N counts rows. The other figures leave out missing values.")
        return footnotes


def _described(measure: str, column: Column) -> Column:
    label = f"{measure.capitalize()}: {column.label}" if column.label else ""
    label = label if len(label.encode()) <= MAX_LABEL else column.label
    name = f"{measure}_{column.name}"
    if measure in ("min", "max") or (measure == "median" and column.type != "number"):
        return replace(column, name=name, label=label, absent_in={})
    keeps_format = measure != "distinct" and not column.value_labels and column.format[:1] != "Z"
    return Column(name, "number", label, column.format if keeps_format else "")


def _flag_high_dates(context: Context, source: Relation) -> None:
    """Warns of placeholder dates, from the year 2999 on.

    A date such as 9999-12-31 means "still open", and ruins any duration computed from it.
    """
    dates = [c.name for c in source.columns if source.type_in_sql(c) in ("date", "datetime")]
    if not dates:
        return
    tests = listed(f"max({quoted(name)}) >= {FIRST_PLACEHOLDER}" for name in dates)
    [found] = context.fetch(f"SELECT {tests} FROM {source.view}")
    if high := [name for name, is_high in zip(dates, found, strict=True) if is_high]:
        context.notes["high_dates"] = high
        context.notes.warnings.append(
            f"{', '.join(high)} holds placeholder dates, from the year 2999 on."
        )


KIND = Summary
