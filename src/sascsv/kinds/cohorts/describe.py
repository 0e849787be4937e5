"""Table 1: means and counts for each group, with standardised differences."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, model_validator

from sascsv.core.columns import Column, unique_names
from sascsv.core.errors import SasCsvError
from sascsv.core.settings import Names
from sascsv.engine.database import quoted
from sascsv.engine.run.aggregator import ROWS, Aggregator, Key, Measure
from sascsv.engine.run.context import Context
from sascsv.engine.run.labelled import grouped_by_labels
from sascsv.engine.tables.casts import as_text
from sascsv.engine.tables.relation import Relation, Result, listed
from sascsv.formats.values.labels import as_text as labelled
from sascsv.kinds.protected import ProtectedQuery

MAX_GROUPS, MAX_LEVELS = 100, 1000
_POOLED = "(other)"
_FIGURES = {"n": pa.int64(), "percent": pa.float64(), "mean": pa.float64(), "sd": pa.float64()}


@dataclass(frozen=True)
class _Figures:
    n: int | None = None
    percent: float | None = None
    mean: float | None = None
    sd: float | None = None

    @property
    def moments(self) -> tuple[float, float] | None:
        if self.percent is not None:
            return (share := self.percent / 100), share * (1 - share)
        return None if self.mean is None or self.sd is None else (self.mean, self.sd**2)


@dataclass(frozen=True)
class _Line:
    variable: str
    level: str | None
    figures: dict[Key, _Figures]

    def of(self, group: Key) -> _Figures:
        return self.figures.get(group, _Figures())


class Describe(ProtectedQuery):
    may_be_exact: ClassVar[bool] = True
    version: ClassVar[int] = 3

    by: Names = Field(default_factory=list)
    """The column whose values make the groups. Without it, all rows are one."""
    means: Names = Field(default_factory=list)
    """Columns of numbers, each of which gets a line."""
    counts: Names = Field(default_factory=list)
    """Columns that get a line for each of their values."""

    @model_validator(mode="after")
    def _has_lines(self) -> Describe:
        if not (self.means or self.counts):
            raise ValueError("name some columns in means or counts")
        return self

    @property
    def has_fixed_columns(self) -> bool:
        return not self.by

    def build(self, context: Context) -> Result:
        source = self.source(context)
        by, means = source.find(self.by), source.find_numbers(self.means)
        counted, person = source.find(self.counts), self.person_in(context, source)
        for column in [*by, *means, *counted]:
            if self.threshold and quoted(column.name) == person:
                raise SasCsvError(f"{column.name} is the person's column, which is never shown.")
            if column in by and column in counted:
                raise SasCsvError(f"{column.name} is in both `by` and `counts`.")
        context.tables.refuse_absent(source, by)
        grouped = grouped_by_labels(context, source, [*by, *counted])
        source, values = grouped.rows, {column: grouped.codes_of(column) for column in means}
        groups: dict[Key, Any] = _values(context, source, by, MAX_GROUPS) if by else {(): ""}
        lines: list[_Line] = []
        if not context.checking:
            aggregator = self.aggregator(context, source.view, person)
            sizes, lines = _lines(aggregator, source, source.fields(by), values, counted)
            groups = {group: name for group, name in groups.items() if group in sizes}
        table = _table(lines, groups)
        if "smd" in table.column_names and pc.any(is_apart := pc.is_inf(table["smd"])).as_py():
            names = ", ".join(pc.unique(table["variable"].filter(is_apart)).to_pylist())
            context.notes.warnings.append(
                f"{names} separates the groups completely: its smd is infinite."
            )
            if {"sas7bdat", "xpt"} & set(self.formats):  # SAS has no infinity
                table = table.drop(["smd"]).append_column(
                    "smd", pc.if_else(is_apart, None, table["smd"])
                )
        return Result(f"FROM {context.adopt('description', table)}", is_tidy=False)


def _lines(
    aggregator: Aggregator,
    source: Relation,
    keys: list[str],
    means: dict[Column, str],
    counted: list[Column],
) -> tuple[dict[Key, int | None], list[_Line]]:
    """Returns the groups' sizes and the table's lines, as far as the aggregator gives them."""
    texts = {c: _values(aggregator.context, source, [c], MAX_LEVELS) for c in counted}
    counts = {c: aggregator.levels(source.view, keys, source.fields([c])) for c in counted}
    measures = [
        Measure(f"{figure} of {column.name}", kind, value)
        for column, value in means.items()
        for figure, kind in (("n", "count"), ("mean", "mean"), ("sd", "std"))
    ]
    found = aggregator.fetch(source.view, keys, [*measures, ROWS])
    sizes, lines = {group: row[-1] for group, row in found.items()}, []
    for place, column in enumerate(means):
        own = {group: row[3 * place : 3 * place + 3] for group, row in found.items()}
        figures = {group: _Figures(n, None, mean, sd) for group, (n, mean, sd) in own.items()}
        lines.append(_Line(column.name, None, figures))
    for column in counted:
        for level, text in [*texts[column].items(), (None, _POOLED)]:
            figures = {
                group: _Figures(n, min(100 * n / size, 100.0) if (size := sizes[group]) else None)
                for group, n in counts[column].get(level, {}).items()
                if n is not None
            }
            if any(each.n for each in figures.values()):
                lines.append(_Line(column.name, text, figures))
    return sizes, lines


def _values(
    context: Context, source: Relation, columns: list[Column], most: int
) -> dict[Key, str | None]:
    """Returns the columns' distinct values, sorted, each with its text.

    Missing values come last, and have no text.
    """
    fields = listed(source.fields(columns))
    texts = listed(
        f"coalesce({as_text(quoted(c.name), c, source.type_in_sql(c))}, "
        f"'.' || {source.missing_codes(c)})"
        for c in columns
    )
    distinct = f"(SELECT DISTINCT {fields} FROM {source.view} LIMIT {most + 1})"
    order = listed(f"{field} NULLS LAST" for field in source.fields(columns))
    found = context.fetch(
        f"SELECT {fields}, concat_ws('_', {texts}) FROM {distinct} ORDER BY {order}"
    )
    if len(found) > most:
        raise SasCsvError(
            f"{columns[0].name} has more than {most:,} values. Group them with `compute`."
        )
    values = {row[:-1]: row[-1] or None for row in found}
    [first, *others] = columns
    if context.scope.writes_labels and first.value_labels and not others:
        codes = [value for value in values if isinstance(value[0], str | int | float)]
        array = pa.array(
            [value[0] for value in codes], "string" if first.type == "text" else "double"
        )
        values |= dict(zip(codes, labelled(array, first, True).to_pylist(), strict=True))
    return values


def _table(lines: list[_Line], groups: dict[Key, Any]) -> pa.Table:
    table = {
        "variable": pa.array([line.variable for line in lines], pa.string()),
        "level": pa.array([line.level for line in lines], pa.string()),
    }
    names = unique_names(f"_{name or 'missing'}" if group else "" for group, name in groups.items())
    for group, suffix in zip(groups, names, strict=True):
        for figure, kind in _FIGURES.items():
            table[figure + suffix] = pa.array([getattr(x.of(group), figure) for x in lines], kind)
    if len(named := [group for group in groups if group and group[0] is not None]) == 2:
        differences = [_difference(*map(line.of, named)) for line in lines]
        table["smd"] = pa.array(differences, pa.float64())
    return pa.table(table)


def _difference(first: _Figures, second: _Figures) -> float | None:
    if not (first.moments and second.moments):
        return None
    (a, own), (b, other) = first.moments, second.moments
    if not own + other:
        return math.copysign(math.inf, a - b) if a != b else None
    return (a - b) / math.sqrt((own + other) / 2)


KIND = Describe
