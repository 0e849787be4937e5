"""Counts and statistics per group."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from pydantic import Field

from sascsv.columns import Column, new_names
from sascsv.queries.disclosure.groups import SuppressingQuery
from sascsv.queries.disclosure.summary import Measure, suppressed
from sascsv.queries.engine.context import Context
from sascsv.queries.engine.database import quoted
from sascsv.queries.engine.scope import Rival
from sascsv.queries.sql.exact_sums import exact_sums
from sascsv.queries.tables.relation import Relation, Result, listed
from sascsv.sas7bdat.limits import MAX_LABEL
from sascsv.settings import Names

Computed = tuple[Column, str, Measure]  # the result's column, its aggregate, and what that is


class Summary(SuppressingQuery):
    has_cells: ClassVar[bool] = True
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
        return self.summarise(context, source, context.scope.rivals)

    def summarise(
        self, context: Context, source: Relation, rivals: Sequence[Rival], is_rounded: bool = False
    ) -> Result:
        groups = source.find(self.by)
        keys = source.fields(groups)
        view, measures = self._measures(context, source, keys)
        names = new_names(groups, (column.name for column, _, _ in measures))
        named = dict(zip(names, measures, strict=True))
        fields = [f"{value} AS {quoted(name)}" for name, (_, value, _) in named.items()]
        sql = f"SELECT {listed(keys + fields)}\nFROM {view}"
        sql += f" GROUP BY {listed(keys)}" if keys else ""
        rule = self.rule(context, source)
        if self.threshold:
            made = [replace(measure, field=quoted(name)) for name, (_, _, measure) in named.items()]
            sql = suppressed(context, rule, source, groups, made, sql, rivals, is_rounded)
        columns = [replace(column, name=name) for name, (column, _, _) in named.items()]
        return Result(sql, groups + columns, keys)

    def as_rivals(self) -> list[Rival]:
        return [Rival(by=self.by, sums=self.sum)] if self.threshold else []

    def _measures(
        self, context: Context, source: Relation, keys: list[str]
    ) -> tuple[str, list[Computed]]:
        summed = [quoted(c.name) for c in source.find_numbers(self.sum + self.mean + self.std)]
        totals = dict(zip(summed, exact_sums(context, source.view, summed), strict=True))
        means = {name: f"{total} / count({name})" for name, total in totals.items()}
        spread = [quoted(column.name) for column in source.find(self.std)]
        view, deviations = _with_deviations(
            context, source, keys, {name: means[name] for name in spread}
        )

        measures = [(Column("rows", "number"), "count(*)", Measure("rows", None))]
        for measure in ("distinct", "sum", "mean", "min", "max", "median", "std"):
            for column in source.find(getattr(self, measure)):
                name, is_number = quoted(column.name), column.type == "number"
                value = {
                    "distinct": f"count(DISTINCT {name})",
                    "sum": totals.get(name),
                    "mean": means.get(name),
                    "median": f"median({name}::DOUBLE)"
                    if is_number
                    else f"quantile_disc({name}, 0.5)",
                    "std": deviations.get(name),
                }.get(measure) or f"{measure}({name})"
                measures.append((_described(measure, column), value, Measure(measure, column)))
        return view, measures


def _described(measure: str, column: Column) -> Column:
    label = f"{measure.capitalize()}: {column.label}" if column.label else ""
    label = label if len(label.encode()) <= MAX_LABEL else column.label
    name = f"{measure}_{column.name}"
    if measure in ("min", "max") or (measure == "median" and column.type != "number"):
        return replace(column, name=name, label=label, absent_in={})
    keeps_format = measure != "distinct" and not column.value_labels and column.format[:1] != "Z"
    return Column(name, "number", label, column.format if keeps_format else "")


def _with_deviations(
    context: Context, source: Relation, keys: list[str], means: dict[str, str]
) -> tuple[str, dict[str, str]]:
    """Deviations as shares of each group's range, whose squares can be summed as integers."""
    if not means:
        return source.view, {}
    fields, deviations = [], {}
    for i, (name, mean) in enumerate(means.items()):
        fields += [f"{mean} AS __mean{i}", f"(max({name}) - min({name}))::DOUBLE AS __range{i}"]
        share = f"CASE WHEN __range{i} > 0 THEN ({name} - __mean{i}) / __range{i} ELSE 0 END"
        squares = f"sum((pow({share}, 2) * pow(2, 62))::BIGINT)::DOUBLE / pow(2, 62)"
        deviations[name] = f"max(__range{i}) * sqrt({squares} / nullif(count({name}) - 1, 0))"
    same = " AND ".join(f"l.{key} IS NOT DISTINCT FROM r.{key}" for key in keys) or "true"
    centres = f"SELECT {listed(keys + fields)} FROM {source.view} GROUP BY ALL"
    added = listed(field.rpartition(" AS ")[2] for field in fields)
    joined = f"SELECT l.*, {added} FROM {source.view} AS l JOIN ({centres}) AS r ON {same}"
    return context.define("centred", joined), deviations


def _flag_high_dates(context: Context, source: Relation) -> None:
    """A date such as 9999-12-31 means "still open", and wrecks any duration made from it."""
    dates = [c.name for c in source.columns if source.type_in_sql(c) in ("date", "datetime")]
    if not dates:
        return
    tests = listed(f"max({quoted(name)}) >= DATE '2999-01-01'" for name in dates)
    [found] = context.fetch(f"SELECT {tests} FROM {source.view}")
    if high := [name for name, is_high in zip(dates, found, strict=True) if is_high]:
        context.notes["high_dates"] = high
        context.warnings.append(
            f"{', '.join(high)} holds placeholder dates, from the year 2999 on."
        )


KIND = Summary
