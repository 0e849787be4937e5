"""The default policy. Every measure is built from `count`, `middle` and `total` alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sascsv.core.ranges import band_width
from sascsv.disclosure.bands import Array, Bands, Quantile, as_numbers, significant
from sascsv.disclosure.cells import Cells, Term
from sascsv.engine.database import quoted
from sascsv.engine.run.aggregator import (
    PERCENTS,
    ROWS,
    Aggregator,
    Key,
    LevelCounts,
    Measure,
    Stage,
    same_keys,
)
from sascsv.engine.run.context import Context
from sascsv.engine.run.notices import ROUNDED
from sascsv.engine.tables.relation import listed

COUNTS = ("rows", "count", "people", "distinct")
_VALUES_IN_ONE_PASS = 12
_FIRST_ROWS = 100_000
_NOTE = (
    "All figures are rounded: each count is the middle of a band of at least {} values, and the "
    "other figures follow from such bands. Judge balance between groups without suppress_below."
)


class Banded(Aggregator):
    """Leaves out each small group, and rounds the figures of all others.

    It has further kinds of measure: the `people` with a value, its `middle`, and all of PERCENTS.
    """

    def __init__(
        self, context: Context, person: str | None, threshold: int, repeats_people: bool
    ) -> None:
        super().__init__(context, person)
        self.bands, self.repeats_people = Bands(band_width(threshold)), repeats_people
        self.small = self.bands.width  # the most people that a small group has

    def cells(self, rows: str, keys: Sequence[str], measures: Sequence[Measure]) -> str:
        # Where no person is named, a column whose values are counted may be what identifies one.
        for value in (m.value for m in measures if m.kind == "distinct" and not self.person):
            counted = f"SELECT {listed([*keys, f'count(DISTINCT {value}) AS _$n'])} FROM {rows}"
            large = self.context.define("counted", f"{counted} GROUP BY ALL", keep=True)
            rows = f"(FROM {rows} AS l SEMI JOIN {large} AS r ON {same_keys(keys)}"
            rows += f" AND _$n > {self.small})"
        of_people = ("distinct", self.person)
        measures = [
            Measure(m.name, "people") if (m.kind, m.value) == of_people else m for m in measures
        ]
        measures = [replace(m, kind="sum") if m.kind == "whole_sum" else m for m in measures]
        values = list(dict.fromkeys(m.value for m in measures if m.value))
        person, size = (self.person, _VALUES_IN_ONE_PASS) if self.repeats_people else (None, 1)
        figures: dict[str, pa.Array] = {}
        for start in range(0, max(len(values), 1), size):
            batch = values[start : start + size]
            own = [m for m in measures if m.name not in figures and m.value in ("", *batch)]
            cells = Cells(self.context, rows, keys, batch, person, self.small)
            terms = [Term("rows"), *(term for measure in own for term in self._terms(measure))]
            centred = (term.value for term in terms if term.kind in ("deviation", "square"))
            cells.add_up(dict.fromkeys(terms), {v: self._centre(cells, v) for v in centred})
            figures |= zip((m.name for m in own), self._figures(cells, rows, own), strict=True)
        for measure in (m for m in measures if m.value == self.person):
            figures[measure.name] = pc.if_else(False, figures[measure.name], None)
        columns = [*cells.keys.values(), *(figures[measure.name] for measure in measures)]
        table = pa.table(columns, [f"c{i}" for i in range(len(columns))])
        table = table.filter(cells.people(Term("rows")) > self.small)
        names = [*keys, *(quoted(measure.name) for measure in measures)]
        shown = f"{self.context.adopt('figures', table)} AS t({listed(names)})"
        return f"FROM {shown}" if keys else f"SELECT t.* FROM (SELECT 1) LEFT JOIN {shown} ON true"

    def fetch_by_value(
        self, rows: str, keys: Sequence[str], measures: Sequence[Measure]
    ) -> dict[Key, Key]:
        return self.fetch(rows, keys, measures)

    def levels(self, rows: str, keys: Sequence[str], fields: Sequence[str]) -> LevelCounts:
        shown = self.cells(rows, [*keys, *fields], [ROWS])
        rest = f"(FROM {rows} AS l ANTI JOIN ({shown}) AS r ON {same_keys(fields)})"
        counts: LevelCounts = {}
        for *cell, size in self.context.fetch(shown):
            counts.setdefault(tuple(cell[len(keys) :]), {})[tuple(cell[: len(keys)])] = size
        pooled = self.fetch(rest, keys, [ROWS])
        counts[None] = {group: size for group, (size,) in pooled.items() if size}
        return counts

    def attrition(self, rows: str, steps: int) -> list[Stage]:
        measures = []
        for n in range(steps + 1):
            left, lost = f"_$passed >= {n}", f"_$passed = {n - 1}"
            left, lost = f"CASE WHEN {left} THEN 1 END", f"CASE WHEN {lost} THEN 1 END"
            measures += [Measure(f"rows{n}", "count", left), Measure(f"people{n}", "people", left)]
            measures += [Measure(f"excluded{n}", "count", lost)]
        found = self.fetch(rows, [], measures)[()]
        return [
            Stage(found[n], found[n + 1] if self.person else None, found[n + 2] if n else 0)
            for n in range(0, len(found), 3)
        ]

    def _terms(self, measure: Measure) -> list[Term]:
        kind, value = measure.kind, measure.value
        if kind in PERCENTS:
            return [
                *(Term(side, value, PERCENTS[kind]) for side in ("below", "above")),
                Term("count", value),
            ]
        if kind in ("mean", "std"):
            squares = [Term("square", value)] if kind == "std" else []
            return [Term("count", value), Term("deviation", value), *squares]
        return [Term("sum" if kind == "sum" else "count", value)] if value else []

    def _figures(self, cells: Cells, rows: str, measures: Sequence[Measure]) -> Iterator[pa.Array]:
        for measure in measures:
            if measure.kind in PERCENTS:
                yield self._quantile(cells, measure)
            else:
                figure = pa.array(self._number(cells, measure), from_pandas=True)
                yield figure.cast(pa.int64()) if measure.kind in COUNTS else figure

    def _number(self, cells: Cells, measure: Measure) -> Array:
        bands, kind, value = self.bands, measure.kind, measure.value
        if kind == "middle":
            return self._centre(cells, value)
        if kind in ("rows", "count", "sum"):
            return bands.total(cells.parts(Term(kind, value)))
        if kind == "people":
            return bands.count(cells.people(Term("count", value) if value else Term("rows")))
        if kind == "distinct":
            people, (values, most) = cells.people(Term("count", value)), cells.distinct(value)
            step = bands.step(np.maximum(np.round(values / np.maximum(people, 1)), 1), most)
            return np.where(people > bands.width, bands.count(values, step), np.nan)
        n = bands.total(cells.parts(Term("count", value)))
        shift = bands.total(cells.parts(Term("deviation", value))) / n
        if kind == "mean":
            return significant(self._centre(cells, value) + shift)
        squares = bands.total(cells.parts(Term("square", value))) - n * shift**2
        # If the values lie far from their rounded centre, what is left may be all rounding error.
        squares[squares <= 2 * bands.width * shift**2] = np.nan
        return significant(np.sqrt(squares / (n - 1)))

    def _centre(self, cells: Cells, value: str) -> Array:
        return as_numbers(self.bands.middle(_as_double(cells.quantile(value))))

    def _quantile(self, cells: Cells, measure: Measure) -> pa.Array:
        found = cells.quantile(measure.value, PERCENTS[measure.kind])
        is_rounded = measure.is_number and measure.kind not in ("min", "max")
        figure = self.bands.middle(_as_double(found) if is_rounded else found)
        return pc.if_else(self._is_surrounded(cells, measure), figure, None)

    def _is_surrounded(self, cells: Cells, measure: Measure) -> pa.Array:
        """Tells whether the people at or beyond a quantile are no small group, either way."""
        is_shown = np.minimum(*map(cells.people, self._terms(measure)[:2])) > self.small
        if (percent := PERCENTS[measure.kind]) not in (0, 50, 100):
            # If few rows lie beyond it by rank, it must equal the end, or it would count them.
            beyond = (
                cells.parts(Term("count", measure.value)).sum * min(percent, 100 - percent) / 100
            )
            own, end = (
                cells.quantile(measure.value, p).value for p in (percent, 100 * (percent > 50))
            )
            is_shown &= (beyond > self.small) | np.asarray(pc.equal(own, end).fill_null(False))
        return pa.array(is_shown)


def _as_double(quantile: Quantile) -> Quantile:
    return Quantile(quantile.value.cast(pa.float64(), safe=False), quantile.sharing)


def banded_for(context: Context, rows: str, person: str | None, note: str = ROUNDED) -> Banded:
    """Returns the default policy for those rows, and notes that all figures are rounded."""
    repeats_people = bool(person) and any(
        context.fetch(f"SELECT count(DISTINCT {person}) < count(*) FROM {some}")[0][0]
        for some in (f"(FROM {rows} LIMIT {_FIRST_ROWS})", rows)
    )
    banded = Banded(context, person, context.scope.threshold, repeats_people)
    context.notes[note] = {"note": _NOTE.format(banded.bands.width)}
    return banded
