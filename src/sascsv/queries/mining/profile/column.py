"""The profile of one column in one dataset."""

from __future__ import annotations

from sascsv.columns import Column
from sascsv.queries.disclosure.groups import Rule
from sascsv.queries.disclosure.profile import ProfileRule
from sascsv.queries.engine.context import Context
from sascsv.queries.engine.database import quoted
from sascsv.queries.mining.base import Row, text_of
from sascsv.queries.mining.quantiles import percentile, ranked
from sascsv.queries.tables.casts import converted
from sascsv.queries.tables.relation import Relation, listed

PERCENTS = {"min": 0, "p1": 1, "p25": 25, "median": 50, "p75": 75, "p99": 99, "max": 100}
# Each row is of one sort. These are counted, and the rest are of the sort "value".
SORTS = ("missing", "special_missing", "placeholder_dates")
_LISTS = {"special_missing": "special_values", "placeholder_dates": "placeholder_values"}
_MOST_LISTED = 27  # as many as there are special missings


class ColumnProfile:
    def __init__(self, rule: Rule, context: Context, source: Relation, column: Column):
        self._context, self._column = context, column
        self._source, self._held_as = source, source.type_in_sql(column)
        name, letters = quoted(column.name), source.letters(column)
        person, self._is_person = rule.person, name == rule.person
        rule = Rule(rule.threshold, person and "person")
        sort = (
            f"CASE WHEN {letters} IS NOT NULL THEN 'special_missing' "
            f"WHEN {name} IS NULL THEN 'missing' "
            f"WHEN {self._is_placeholder(name)} THEN 'placeholder_dates' ELSE 'value' END"
        )
        self._rows = context.define(
            "rows",
            f"SELECT {name} AS value, {letters} AS letter, {person or 'NULL'} AS person,\n"
            f"{sort} AS sort FROM {source.view}",
        )
        self._counts = context.define(
            "counts",
            f"SELECT sort, value, letter, count(*) AS rows, {rule.enough()} AS enough\n"
            f"FROM {self._rows} GROUP BY sort, value, letter",
            keep=True,
        )
        self._disclosure = ProfileRule(rule, context, self._rows, self._counts)

    def compute(self, top: int) -> Row:
        found = self._context.fetch(
            f"SELECT sort, sum(rows), count(value), bool_and(enough) FROM {self._counts} GROUP BY 1"
        )
        sizes = dict.fromkeys(SORTS, 0) | {sort: rows for sort, rows, _, _ in found}
        plain = {sort for sort, _, _, all_enough in found if all_enough}
        cells = self._disclosure.sizes({sort: sizes[sort] for sort in SORTS})
        common = self._listed("sort = 'value' AND enough", top)
        self._disclosure.protect_rest(SORTS, cells, common, sum(sizes.values()))

        row: Row = {"rows": sum(sizes.values()), **cells, **self._quantiles()}
        for sort, field in _LISTS.items():
            if cells.get(sort) and sort in plain:
                values = self._listed(f"sort = '{sort}'", _MOST_LISTED)
                row[field] = "; ".join(f"{text}: {rows}" for text, rows in values)
        for place, (text, rows) in enumerate(common, 1):
            row |= {f"top{place}": text, f"top{place}_rows": rows}

        distinct = sum(values for _, _, values, _ in found)
        repeats = sizes.get("value", 0) - sum(n for sort, _, n, _ in found if sort == "value")
        repeats -= sum(rows - 1 for _, rows in common)
        if self._disclosure.allows_distinct(len(cells) < len(SORTS), repeats):
            row["distinct"] = distinct
        return row

    def close(self) -> None:
        self._context.execute(f"DROP TABLE {self._counts}")

    def _listed(self, condition: str, most: int) -> list[tuple[str, int]]:
        return self._context.fetch(
            f"SELECT coalesce('.' || ltrim(letter, '.'), {self._text('value')}), rows FROM "
            f"(FROM {self._counts} WHERE {condition} ORDER BY rows DESC, value, letter "
            f"LIMIT {most}) ORDER BY rows DESC, value, letter"
        )

    def _quantiles(self) -> Row:
        if self._held_as == "text" or self._is_person:
            return {}
        values = ranked(f"SELECT value, rows FROM {self._counts} WHERE sort = 'value'")
        names = {f"q{p}": percentile(p, self._held_as == "number") for p in PERCENTS.values()}
        exact = (
            f"SELECT {listed(f'{sql} AS {name}' for name, sql in names.items())} FROM ({values})"
        )
        shown = self._disclosure.quantiles(exact, list(names))
        [found] = self._context.fetch(f"SELECT {listed(map(self._text, names))} FROM ({shown})")
        return dict(zip(PERCENTS, found, strict=True))

    def _text(self, value: str) -> str:
        return text_of(self._source, self._column, value)

    def _is_placeholder(self, value: str) -> str:
        kind = self._column.type
        if kind not in ("date", "datetime"):
            return "false"
        early, blank, late = (
            converted(f"TIMESTAMP '{year}-01-01'", self._column, kind, self._held_as, "")
            for year in (1801, 1900, 2999)
        )
        return f"{value} < {early} OR {value} = {blank} OR {value} >= {late}"
