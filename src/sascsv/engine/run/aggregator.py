"""Exact counts and statistics for groups of rows. Disclosure control has protected subclasses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sascsv.engine.database import quoted
from sascsv.engine.run.context import Context
from sascsv.engine.run.exact_sums import plan_sums
from sascsv.engine.tables.relation import listed

PERCENTS = {"min": 0, "p1": 1, "p25": 25, "median": 50, "p75": 75, "p99": 99, "max": 100}

_INNER = {"p25": 0.25, "median": 0.5, "p75": 0.75}

_SAMPLE = 200_000

Key = tuple[Any, ...]  # the values that identify a group or a level
# The rows of each level in each group. The level None pools the levels that may not be named.
LevelCounts = dict[Key | None, dict[Key, int | None]]


@dataclass(frozen=True)
class Measure:
    name: str  # of its column in the result
    kind: str  # rows, count, distinct, sum, whole_sum (of integers), mean, std, or one of PERCENTS
    value: str = ""  # a SQL expression
    is_number: bool = True


ROWS = Measure("_$rows", "rows")


@dataclass(frozen=True)
class Stage:
    """The rows and people left after one step of a filter, and the rows that it excluded."""

    rows: int | None
    people: int | None
    excluded: int | None


class Aggregator:
    """A calculator of counts and statistics by group.

    Its methods take a view as `rows`, and the quoted columns to group by as `keys`.
    """

    is_exact_policy = False

    def __init__(self, context: Context, person: str | None) -> None:
        self.context, self.person = context, person

    def rounding(self, figures: str) -> Aggregator:
        """Returns the aggregator for figures that `disclosure: exact` has no rule for."""
        return self

    def for_shares(self, fields: Sequence[str]) -> Aggregator:
        """Returns the aggregator for weighted shares of the levels that `levels` has counted."""
        return self

    def cells(self, rows: str, keys: Sequence[str], measures: Sequence[Measure]) -> str:
        """Returns a SELECT of each group's keys and measures. Without keys, it has one row."""
        return self._cells(rows, keys, measures, "")

    def _cells(
        self, rows: str, keys: Sequence[str], measures: Sequence[Measure], times: str
    ) -> str:
        """With `times`, each row stands for as many as that column says."""
        summed = list(dict.fromkeys(m.value for m in measures if m.kind in ("sum", "mean", "std")))
        planned = zip(summed, plan_sums(self.context, rows, summed), strict=True)
        sums = {value: own.of(_sum(term, times) for term in own.terms) for value, own in planned}
        means = {value: f"{total} / {_count(value, times)}" for value, total in sums.items()}
        spread = {m.value: means[m.value] for m in measures if m.kind == "std"}
        rows, deviations = self._with_deviations(rows, keys, spread, times)
        inner = [measure for measure in measures if measure.kind in _INNER]
        rows, quartiles = self._with_quartiles(rows, keys, inner, times)

        def aggregate(measure: Measure) -> str:
            value = measure.value
            return {
                "rows": _count("1", times) if times else "count(*)",
                "count": _count(value, times),
                "distinct": f"count(DISTINCT {value})",
                "sum": sums.get(value),
                "mean": means.get(value),
                "std": deviations.get(value),
                "whole_sum": f"sum({value})::DOUBLE",
            }.get(measure.kind) or quartiles.get(measure, f"{measure.kind}({value})")

        fields = [f"{aggregate(measure)} AS {quoted(measure.name)}" for measure in measures]
        groups = f" GROUP BY {listed(keys)}" if keys else ""
        return f"SELECT {listed([*keys, *fields])}\nFROM {rows}{groups}"

    def fetch(self, rows: str, keys: Sequence[str], measures: Sequence[Measure]) -> dict[Key, Key]:
        """Returns the same cells as Python values: each group's measures, by its keys."""
        self.context.script.append(sql := self.cells(rows, keys, measures))
        return {row[: len(keys)]: row[len(keys) :] for row in self.context.fetch(sql)}

    def fetch_by_value(
        self, rows: str, keys: Sequence[str], measures: Sequence[Measure]
    ) -> dict[Key, Key]:
        """Works like `fetch`, but is quicker for columns whose values repeat, as most do.

        It first counts the rows that have each value. All figures come out the same.
        """
        found: dict[Key, dict[Measure, Any]] = {}
        values = list(dict.fromkeys(measure.value for measure in measures if measure.value))
        for value in values or [""]:
            own, table, times = [m for m in measures if m.value in ("", value)], rows, ""
            first = f"SELECT {listed([*keys, value or '1'])} FROM {rows} LIMIT {_SAMPLE}"
            if value and self.context.count(f"(SELECT DISTINCT * FROM ({first}))") < 0.9 * _SAMPLE:
                table, times = self.tally(rows, [*keys, f"{value} AS _$value"]), "_$rows"
            asked = [replace(m, value="_$value") if times and m.value else m for m in own]
            for row in self.context.fetch(sql := self._cells(table, keys, asked, times)):
                found.setdefault(row[: len(keys)], {}).update(
                    zip(own, row[len(keys) :], strict=True)
                )
            self.context.script.append(sql)
        return {key: tuple(own[measure] for measure in measures) for key, own in found.items()}

    def tally(self, rows: str, keys: Sequence[str]) -> str:
        """Returns a table of the keys' values and their exact `_$rows`, which is made only once."""
        sql = f"SELECT {listed(keys)}, count(*) AS _$rows FROM {rows} GROUP BY ALL"
        return self.context.define_once("tally", sql)

    def levels(self, rows: str, keys: Sequence[str], fields: Sequence[str]) -> LevelCounts:
        """Counts each group's rows for each value of the columns in `fields`."""
        cells = self.context.fetch(f"FROM {self.tally(rows, [*keys, *fields])}")
        groups, counts = dict.fromkeys((cell[: len(keys)] for cell in cells), 0), LevelCounts()
        for cell in cells:
            counts.setdefault(cell[len(keys) : -1], dict(groups))[cell[: len(keys)]] = cell[-1]
        return counts

    def overlapping_levels(
        self, rows: str, keys: Sequence[str], fields: Sequence[str], everyone: str
    ) -> LevelCounts:
        """Works like `levels`, where a person of `everyone` has a row for any number of levels.

        Rare levels are not pooled, since that would count a person several times.
        """
        return {level: own for level, own in self.levels(rows, keys, fields).items() if level}

    def attrition(self, rows: str, steps: int) -> list[Stage]:
        """Counts the input, and what is left after each step of a filter.

        The column `_$passed` holds the number of steps that each row passed.
        """
        context, person, stages = self.context, self.person, range(steps + 1)
        left = [context.count(rows, f"_$passed >= {stage}") for stage in stages]
        people: list[int | None] = [None for _ in stages]
        if person:
            furthest = f"SELECT max(_$passed) AS n FROM {rows} WHERE {person} IS NOT NULL"
            reached = context.fetch(
                f"SELECT n, count(*) FROM ({furthest} GROUP BY {person}) GROUP BY n"
            )
            people = [sum(count for n, count in reached if n >= stage) for stage in stages]
        return [Stage(left[n], people[n], left[max(n - 1, 0)] - left[n]) for n in stages]

    def _with_quartiles(
        self, rows: str, keys: Sequence[str], measures: Sequence[Measure], times: str
    ) -> tuple[str, dict[Measure, str]]:
        """Returns the rows, and an aggregate for each median or quartile.

        If one falls between two values, it is their mean, as in SAS. For dates it is the lower.
        """
        ends = {}
        columns = len({measure.value for measure in measures})
        if not measures or (not times and self._fit_in_memory(rows, keys, columns)):
            for m in measures:
                shares = sorted(
                    {_INNER[other.kind] for other in measures if other.value == m.value}
                )
                # A hair above a share lies the next value, if the share falls between two.
                both = listed(f"{share}, {share + 1e-12:.12f}" for share in shares)
                found, place = f"quantile_disc({m.value}, [{both}])", shares.index(_INNER[m.kind])
                ends[m] = f"{found}[{2 * place + 1}]", f"{found}[{2 * place + 2}]"
        else:  # DuckDB's own quantiles hold all values in memory. A sort can spill to disk.
            each, fields = f"PARTITION BY {listed(keys) or 'NULL'}", []
            for i, m in enumerate(measures):
                window = f"{each} ORDER BY {m.value} NULLS LAST ROWS UNBOUNDED PRECEDING"
                known = f"sum(CASE WHEN {m.value} IS NOT NULL THEN {times or 1} END) OVER ({each})"
                past = f"sum({times or 1}) OVER ({window}) - {_INNER[m.kind]} * {known}"
                near = f"CASE WHEN {past} BETWEEN 0 AND {times or 1} THEN {m.value} END"
                fields.append(f"{near} AS _$near{i}")
                ends[m] = f"min(_$near{i})", f"max(_$near{i})"
            rows = self.context.define("ranked", f"SELECT *, {listed(fields)} FROM {rows}")
        return rows, {
            m: f"list_median([{low}::DOUBLE, {high}::DOUBLE])" if m.is_number else low
            for m, (low, high) in ends.items()
        }

    def _fit_in_memory(self, rows: str, keys: Sequence[str], medians: int) -> bool:
        groups = f"approx_count_distinct(hash({listed(keys)}))" if keys else "1"
        [(size,)] = self.context.fetch(f"SELECT 16 * count(*) + 200 * {groups} FROM {rows}")
        return bool(medians * size < self.context.memory_mb * 2**20 // 5)

    def _with_deviations(
        self, rows: str, keys: Sequence[str], means: dict[str, str], times: str
    ) -> tuple[str, dict[str, str]]:
        """Takes deviations as shares of each group's range, whose squares sum as integers."""
        if not means:
            return rows, {}
        fields, deviations = [], {}
        for i, (name, mean) in enumerate(means.items()):
            fields += [f"{mean} AS _$mean{i}", f"(max({name}) - min({name}))::DOUBLE AS _$range{i}"]
            share = f"CASE WHEN _$range{i} > 0 THEN ({name} - _$mean{i}) / _$range{i} ELSE 0 END"
            squares = _sum(f"(pow({share}, 2) * pow(2, 62))::BIGINT", times)
            variance = f"{squares}::DOUBLE / pow(2, 62) / nullif({_count(name, times)} - 1, 0)"
            deviations[name] = f"max(_$range{i}) * sqrt({variance})"
        centres = f"SELECT {listed([*keys, *fields])} FROM {rows} GROUP BY ALL"
        added = listed(field.rpartition(" AS ")[2] for field in fields)
        joined = f"SELECT l.*, {added} FROM {rows} AS l JOIN ({centres}) AS r ON {same_keys(keys)}"
        return self.context.define("centred", joined), deviations


def _sum(integer: str, times: str) -> str:
    return f"sum({integer}::HUGEINT * {times})" if times else f"sum({integer})"


def _count(value: str, times: str) -> str:
    if not times:
        return f"count({value})"
    return f"coalesce(sum(CASE WHEN {value} IS NOT NULL THEN {times} END), 0)::BIGINT"


def same_keys(keys: Sequence[str]) -> str:
    """Returns the condition that joins the tables `l` and `r`. Missing keys match each other."""
    return " AND ".join(f"l.{key} IS NOT DISTINCT FROM r.{key}" for key in keys) or "true"
