"""Counts and statistics per group."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar

from pydantic import Field

from sascsv.core.columns import Column, new_names
from sascsv.core.errors import SasCsvError
from sascsv.core.settings import Names
from sascsv.engine.database import quoted
from sascsv.engine.run.aggregator import Measure
from sascsv.engine.run.context import Context
from sascsv.engine.run.labelled import grouped_by_labels
from sascsv.engine.tables.relation import Relation, Result, listed
from sascsv.formats.sas7bdat.limits import MAX_LABEL
from sascsv.kinds.protected import ProtectedQuery


class Summary(ProtectedQuery):
    may_be_exact: ClassVar[bool] = True
    version: ClassVar[int] = 3

    by: Names = Field(default_factory=list)
    """The columns that make a group. Without any, the result is one row."""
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
        if self.threshold and person in keys:
            raise SasCsvError("`by` has the person's column, so every group would be left out.")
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
        return Result(cells, groups + columns, keys)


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
    tests = listed(f"max({quoted(name)}) >= DATE '2999-01-01'" for name in dates)
    [found] = context.fetch(f"SELECT {tests} FROM {source.view}")
    if high := [name for name, is_high in zip(dates, found, strict=True) if is_high]:
        context.notes["high_dates"] = high
        context.notes.warnings.append(
            f"{', '.join(high)} holds placeholder dates, from the year 2999 on."
        )


KIND = Summary
