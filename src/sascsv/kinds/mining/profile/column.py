"""The profile of one column in one dataset."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace

from sascsv.core.columns import Column
from sascsv.engine.database import quoted
from sascsv.engine.run.aggregator import PERCENTS, ROWS, Aggregator, Measure
from sascsv.engine.tables.casts import converted
from sascsv.engine.tables.relation import Relation, listed
from sascsv.kinds.mining.base import Row, text_of
from sascsv.kinds.mining.quantiles import percentile, ranked

# Each row is of one sort. These are counted, and the rest are of the sort "value".
SORTS = ("missing", "special_missing", "placeholder_dates")
_LISTS = {"special_missing": "special_values", "placeholder_dates": "placeholder_values"}
_MOST_LISTED = 27  # as many as there are special missings


class _ColumnProfile(ABC):
    def __init__(self, aggregator: Aggregator, source: Relation, column: Column):
        self._aggregator, self._context, self._column = aggregator, aggregator.context, column
        self._source, self._held_as = source, source.type_in_sql(column)
        name, missing_codes = quoted(column.name), source.missing_codes(column)
        sort = (
            f"CASE WHEN {missing_codes} IS NOT NULL THEN 'special_missing' "
            f"WHEN {name} IS NULL THEN 'missing' "
            f"WHEN {self._is_placeholder(name)} THEN 'placeholder_dates' ELSE 'value' END"
        )
        fields = [f"{name} AS _$value", f"{missing_codes} AS _$code", f"{sort} AS _$sort"]
        fields += filter(None, [aggregator.person])
        self._rows = self._context.define("rows", f"SELECT {listed(fields)} FROM {source.view}")
        counts = aggregator.cells(self._rows, ["_$sort", "_$value", "_$code"], [ROWS])
        self._counts = self._context.define(
            "counts", f"FROM ({counts}) AS t(sort, value, code, rows)", keep=True
        )

    def compute(self, top: int) -> Row:
        row = self._sizes()
        if self._held_as != "text":
            texts = listed(self._text(quoted(name)) for name in PERCENTS)
            [found] = self._context.fetch(f"SELECT {texts} FROM ({self._quantiles()})")
            row |= zip(PERCENTS, found, strict=True)
        for sort, field in _LISTS.items():
            if row.get(sort) and (values := self._listed(sort, _MOST_LISTED)):
                row[field] = "; ".join(f"{text}: {rows}" for text, rows in values)
        for place, (text, rows) in enumerate(self._listed("value", top), 1):
            row |= {f"top{place}": text, f"top{place}_rows": rows}
        self._context.execute(f"DROP TABLE {self._counts}")
        return row

    @abstractmethod
    def _sizes(self) -> Row:
        """Counts all rows, the rows of each of SORTS, and the distinct values."""

    @abstractmethod
    def _quantiles(self) -> str:
        """Returns a SELECT of PERCENTS."""

    def _listed(self, sort: str, most: int) -> list[tuple[str, int]]:
        return self._context.fetch(
            f"SELECT coalesce('.' || code, {self._text('value')}), rows FROM "
            f"(FROM {self._counts} WHERE sort = '{sort}' AND rows > 0 "
            f"ORDER BY rows DESC, value, code LIMIT {most}) ORDER BY rows DESC, value, code"
        )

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


class ExactProfile(_ColumnProfile):
    """Derives everything from the count of each value, so it reads the column once."""

    def _sizes(self) -> Row:
        found = self._context.fetch(
            f"SELECT sort, sum(rows), count(value) FROM {self._counts} GROUP BY 1"
        )
        sizes = {sort: rows for sort, rows, _ in found}
        totals = {"rows": sum(sizes.values()), "distinct": sum(n for _, _, n in found)}
        return totals | {sort: sizes.get(sort, 0) for sort in SORTS}

    def _quantiles(self) -> str:
        values = ranked(f"SELECT value, rows FROM {self._counts} WHERE sort = 'value'")
        is_number = self._held_as == "number"
        fields = (f"{percentile(p, is_number)} AS {quoted(name)}" for name, p in PERCENTS.items())
        return f"SELECT {listed(fields)} FROM ({values})"


class RoundedProfile(_ColumnProfile):
    """Asks for each figure on its own, since rounded counts do not add up."""

    def _sizes(self) -> Row:
        sizes = self._aggregator.fetch(self._rows, ["_$sort"], [ROWS])
        [(rows,)] = self._aggregator.fetch(self._rows, [], [ROWS]).values()
        distinct = [Measure("distinct", "distinct", "_$value")]
        [(values,)] = self._aggregator.fetch(self._rows, [], distinct).values()
        found = {sort: size for (sort,), (size,) in sizes.items() if sort in SORTS}
        return found | {"rows": rows, "distinct": values}

    def _quantiles(self) -> str:
        is_person = quoted(self._column.name) == self._aggregator.person
        rows = f"(FROM {self._rows} WHERE _$sort = 'value' AND NOT {is_person})"
        measure = Measure("", "", "_$value", self._held_as == "number")
        measures = [replace(measure, name=name, kind=name) for name in PERCENTS]
        return self._aggregator.cells(rows, [], measures)
