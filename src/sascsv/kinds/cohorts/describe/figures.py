"""Computes the figures of a `describe`, as far as its aggregator gives them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from sascsv.core.columns import Column
from sascsv.engine.run.aggregator import ROWS, Aggregator, Key, LevelCounts, Measure, same_keys
from sascsv.engine.tables.relation import listed
from sascsv.kinds.cohorts.describe.units import Units

Statistic = Literal["mean", "median", "count"]
# A line's statistic and column, and for a count its level. The level None pools the rare ones.
LineKey = tuple[Statistic, Column, Key | None]
_MOMENTS = {"n": "count", "mean": "mean", "sd": "std"}
QUANTILES = {"median": "median", "q1": "p25", "q3": "p75", "min": "min", "max": "max"}


@dataclass(frozen=True)
class Figures:
    """One group's figures in one line."""

    n: int | None = None
    percent: float | None = None
    mean: float | None = None
    sd: float | None = None
    median: float | None = None
    q1: float | None = None
    q3: float | None = None
    min: float | None = None
    max: float | None = None

    @property
    def moments(self) -> tuple[float, float] | None:
        if self.percent is not None:
            return (share := self.percent / 100), share * (1 - share)
        return None if self.mean is None or self.sd is None else (self.mean, self.sd**2)


@dataclass
class Group:
    size: int | None
    lines: dict[LineKey, Figures] = field(default_factory=dict)

    def of(self, line: LineKey) -> Figures:
        return self.lines.get(line, Figures())


def groups_of(
    aggregator: Aggregator,
    units: Units,
    means: Sequence[Column],
    medians: Sequence[Column],
    shares: Aggregator,
) -> dict[Key, Group]:
    """Computes each group's figures. `shares` adds up the weights for weighted percentages."""
    kinds = {
        column: _MOMENTS | QUANTILES if column in medians else _MOMENTS for column in units.values
    }
    measures = [
        Measure(f"{figure} of {column.name}", kind, units.values[column])
        for column, own in kinds.items()
        for figure, kind in own.items()
    ]
    # The levels come first, since a mean must be hidden if it would give a hidden level back.
    counts = {column: _level_counts(aggregator, units, column) for column in units.fields}
    found = aggregator.fetch_by_value(units.whole, units.keys, [*measures, ROWS])
    groups = {key: Group(row[-1]) for key, row in found.items()}
    weighted = None
    if units.weight and units.values:
        weighted = _weighted_moments(aggregator.rounding("weighted"), units)
    for key, row in found.items():
        cells = iter(row)
        for column, own in kinds.items():
            figures = Figures(**{figure: next(cells) for figure in own})
            if weighted is not None:
                mean, sd = weighted.get((key, column), (None, None))
                figures = replace(figures, mean=mean, sd=sd)
            if column in means:
                groups[key].lines["mean", column, None] = Figures(
                    figures.n, mean=figures.mean, sd=figures.sd
                )
            if column in medians:
                groups[key].lines["median", column, None] = figures
    for column in units.fields:
        for key, level, figures in _shares(shares, units, column, counts[column], groups):
            groups[key].lines["count", column, level] = figures
    return groups


def _level_counts(aggregator: Aggregator, units: Units, column: Column) -> LevelCounts:
    rows, keys, fields = units.rows_for(column), units.keys, units.fields[column]
    if units.with_level and not _has_one_level_each(aggregator, units, rows):
        return aggregator.overlapping_levels(rows, keys, fields, units.whole)
    return aggregator.levels(rows, keys, fields)


def _shares(
    aggregator: Aggregator,
    units: Units,
    column: Column,
    counts: LevelCounts,
    groups: dict[Key, Group],
) -> Iterator[tuple[Key, Key | None, Figures]]:
    rows, keys, fields = units.rows_for(column), units.keys, units.fields[column]
    if units.weight:
        adder, total = aggregator.for_shares(fields), [Measure("sum", "sum", units.weight)]
        parts = adder.fetch(rows, [*keys, *fields], total)
        wholes = adder.fetch(units.whole, keys, total)
    for level, by_group in counts.items():
        for key, n in by_group.items():
            if n is None or key not in groups:
                continue
            part: float | None = n
            whole: float | None = groups[key].size
            if units.weight and n:
                [part] = parts.get((*key, *level), [None]) if level else [None]
                [whole] = wholes.get(key, [None])
            share = min(100 * part / whole, 100.0) if whole and part is not None else None
            yield key, level, Figures(n, share)


def _has_one_level_each(aggregator: Aggregator, units: Units, rows: str) -> bool:
    count, each = aggregator.context.count, listed([*units.keys, aggregator.person or ""])
    return count(units.whole) == count(rows) == count(f"(SELECT DISTINCT {each} FROM {rows})")


def _weighted_moments(
    aggregator: Aggregator, units: Units
) -> dict[tuple[Key, Column], tuple[float | None, float | None]]:
    """Follows R's survey package. The sums are taken around the unweighted mean."""
    context, keys, weight = aggregator.context, units.keys, units.weight
    centres = {column: f"_$centre{n}" for n, column in enumerate(units.values)}
    means = [Measure(centres[column], "mean", value) for column, value in units.values.items()]
    table = context.define("centres", aggregator.cells(units.whole, keys, means), keep=True)
    added = listed(f"coalesce(r.{name}, 0) AS {name}" for name in centres.values())
    joined = f"SELECT l.*, {added} FROM {units.whole} AS l JOIN {table} AS r ON {same_keys(keys)}"
    rows, found = context.define("centred", joined), {}
    for column, value in units.values.items():
        distance = f"({value} - {centres[column]})"
        sums = [f"CASE WHEN {value} IS NOT NULL THEN {weight} END", f"({weight} * {distance})"]
        sums += [f"({weight} * {distance} * {distance})"]
        measures = [Measure(f"sum{n}", "sum", sql) for n, sql in enumerate(sums)]
        measures += [Measure("n", "count", f"CASE WHEN {weight} > 0 THEN {value} END")]
        own = context.fetch(
            f"SELECT {listed([*keys, f'coalesce({centres[column]}, 0)'])} FROM {table}"
        )
        centre_of = {row[:-1]: row[-1] for row in own}
        for key, row in aggregator.fetch(rows, keys, measures).items():
            found[key, column] = _moments(centre_of[key], *row)
    return found


def _moments(centre: float, weight: Any, first: Any, second: Any, n: Any) -> tuple[Any, Any]:
    if not weight or first is None:
        return None, None
    shift = first / weight
    if second is None or not n or n < 2:
        return centre + shift, None
    return centre + shift, math.sqrt(max(second / weight - shift**2, 0) * n / (n - 1))


def added_up(groups: Sequence[Group], rounded: Group, is_weighted: bool) -> Group:
    """Returns a total that follows from the groups' published figures, and so tells nothing more.

    `rounded` has the figures that cannot be added up.
    """
    total = Group(_sum([group.size for group in groups]))
    for line in dict.fromkeys(line for group in groups for line in group.lines):
        parts = [group.of(line) for group in groups]
        if (n := _sum([part.n for part in parts])) is None:
            continue
        figures, parts = replace(rounded.of(line), n=n), [part for part in parts if part.n]
        if line[0] == "count" and not is_weighted:
            figures = Figures(n, 100 * n / total.size if total.size else None)
        elif not is_weighted:
            figures = replace(figures, mean=None, sd=None)
            if n and (amount := _sum([p.mean and p.mean * (p.n or 0) for p in parts])) is not None:
                figures = replace(figures, mean=amount / n, sd=_pooled_sd(parts, n, amount / n))
        total.lines[line] = figures
    return total


def _pooled_sd(parts: Sequence[Figures], n: int, mean: float) -> float | None:
    squares = _sum(
        [
            p.moments and p.n and (p.n - 1) * p.moments[1] + p.n * (p.moments[0] - mean) ** 2
            for p in parts
        ]
    )
    return None if squares is None or n < 2 else math.sqrt(squares / (n - 1))


def _sum(values: Sequence[Any]) -> Any:
    return None if None in values else sum(values)


def standardised_difference(first: Figures, second: Figures) -> float | None:
    if not (first.moments and second.moments):
        return None
    (a, own), (b, other) = first.moments, second.moments
    if not own + other:
        return math.copysign(math.inf, a - b) if a != b else None
    return (a - b) / math.sqrt((own + other) / 2)
