"""Table 1: means and counts for each group, with standardised differences."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import pyarrow as pa
from pydantic import Field, model_validator

from sascsv.columns import Column, unique_names
from sascsv.errors import SasCsvError
from sascsv.formats.values.labels import as_text as labelled
from sascsv.queries.disclosure.describe import (
    Group,
    Mean,
    groups_with_telling_n,
    rivals_of_levels,
    shown_mean,
    shows_all_levels,
)
from sascsv.queries.disclosure.groups import Rule, SuppressingQuery
from sascsv.queries.engine.context import Context
from sascsv.queries.engine.database import quoted
from sascsv.queries.engine.scope import Rival
from sascsv.queries.kinds.summary import Summary
from sascsv.queries.tables.casts import as_text
from sascsv.queries.tables.relation import Relation, Result, listed
from sascsv.settings import Names

MAX_GROUPS, MAX_LEVELS = 100, 1000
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
    figures: dict[Group, _Figures]


class Describe(SuppressingQuery):
    has_cells: ClassVar[bool] = True
    version: ClassVar[int] = 2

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

    def as_rivals(self) -> list[Rival]:
        tables = [self.by, *([*self.by, pattern] for pattern in self.counts)]
        return [Rival(by=by) for by in tables] if self.threshold else []

    def build(self, context: Context) -> Result:
        source = self.source(context)
        by, means = source.find(self.by), source.find_numbers(self.means)
        counted, rule = source.find(self.counts), self.rule(context, source)
        for column in (c for c in [*by, *means, *counted] if quoted(c.name) == rule.person):
            raise SasCsvError(f"{column.name} is the person's column, which is never shown.")
        self.refuse_absent(context, source, by)
        groups: dict[Group, Any] = _values(context, source, by, MAX_GROUPS) if by else {(): ""}
        lines: list[_Line] = []
        if not context.checking:
            tables = _Tables(self, context, source, by, rule)
            levels = {column: list(tables.levels(column, groups)) for column in counted}
            lines = [*tables.means(means, groups, levels), *(x for c in counted for x in levels[c])]
            context.hides = any(f.n is None for line in lines for f in line.figures.values())
            context.hides |= bool(rule.threshold) and any(
                f.sd is None for line in lines[: len(means)] for f in line.figures.values()
            )
        return Result(f"FROM {context.adopt('description', _table(lines, groups))}", is_tidy=False)


class _Tables:
    """Each kind of line, from a summary that has hidden what it must."""

    def __init__(
        self, query: Describe, context: Context, source: Relation, by: list[Column], rule: Rule
    ) -> None:
        self._query, self._context, self._source, self._rule = query, context, source, rule
        self._by, self._keys = [column.name for column in by], source.fields(by)
        self._sizes = {row[:-1]: row[-1] for row in self._summary(by=self._by)}

    def levels(self, column: Column, groups: dict[Group, Any]) -> Iterator[_Line]:
        context, source, width = self._context, self._source, len(self._keys)
        levels = _values(context, source, [column], MAX_LEVELS)
        if column.name in self._by:
            raise SasCsvError(f"{column.name} is in both `by` and `counts`.")
        by = [*self._by, column.name]
        found = self._summary(shows_all_levels(context, self._rule, source, by), by=by)
        counts = {(row[:width], row[width:-1]): row[-1] for row in found}
        for level, text in levels.items():
            figures = {}
            for group in groups:
                size, n = self._sizes[group], counts.get((group, level), 0)
                figures[group] = (
                    _Figures() if n is None or not size else _Figures(n, 100 * n / size)
                )
            yield _Line(column.name, text, figures)

    def means(
        self, columns: list[Column], groups: dict[Group, Any], levels: dict[Column, list[_Line]]
    ) -> Iterator[_Line]:
        context, view, keys = self._context, self._source.view, self._keys
        for place, column in enumerate(columns):
            name, names = quoted(column.name), [column.name]
            found = {
                row[:-3]: row[-2:] for row in self._summary(by=self._by, mean=names, std=names)
            }
            counted = f"SELECT {listed([*keys, f'count({name})'])} FROM {view} GROUP BY ALL"
            counts = {row[:-1]: row[-1] for row in context.fetch(counted)}
            few = groups_with_telling_n(
                context, self._rule, self._source, keys, column, columns[:place], list(levels)
            )
            figures = {}
            for group in groups:
                hides = any(line.figures[group].n is None for line in levels.get(column, []))
                hides |= self._sizes[group] is None
                shown = shown_mean(Mean(counts[group], *found[group]), group in few, hides)
                figures[group] = _Figures(shown.n, None, shown.mean, shown.sd)
            yield _Line(column.name, None, figures)

    def _summary(self, is_safe: bool = False, **settings: list[str]) -> list[tuple[Any, ...]]:
        shared = self._query.model_dump(include={"kind", "from_", "person", "suppress_below"})
        summary = Summary.model_validate(
            shared | settings | ({"suppress_below": None} if is_safe else {})
        )
        rivals = rivals_of_levels(self._context, self._by)
        sql = summary.summarise(self._context, self._source, rivals, is_rounded=True).sql
        self._context.script.append(sql)
        return self._context.fetch(sql)


def _values(
    context: Context, source: Relation, columns: list[Column], most: int
) -> dict[Group, str | None]:
    """The distinct ones, sorted, each with its text. Missing values come last, and have none."""
    fields = listed(source.fields(columns))
    texts = listed(
        f"coalesce({as_text(quoted(c.name), c, source.type_in_sql(c))}, '.' || {source.letters(c)})"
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


def _table(lines: list[_Line], groups: dict[Group, Any]) -> pa.Table:
    table = {
        "variable": pa.array([line.variable for line in lines], pa.string()),
        "level": pa.array([line.level for line in lines], pa.string()),
    }
    names = unique_names(f"_{name or 'missing'}" if group else "" for group, name in groups.items())
    for group, suffix in zip(groups, names, strict=True):
        for figure, kind in _FIGURES.items():
            table[figure + suffix] = pa.array(
                [getattr(x.figures[group], figure) for x in lines], kind
            )
    if len(named := [group for group in groups if group and group[0] is not None]) == 2:
        differences = [_difference(*(line.figures[g] for g in named)) for line in lines]
        table["smd"] = pa.array(differences, pa.float64())
    return pa.table(table)


def _difference(first: _Figures, second: _Figures) -> float | None:
    if not (first.moments and second.moments):
        return None
    (a, own), (b, other) = first.moments, second.moments
    return (a - b) / math.sqrt((own + other) / 2) if own + other else None


KIND = Describe
