"""`disclosure: exact`. A figure is exact unless it rests on a small group or would give one back.

Each table is protected on its own, so two tables together can still reveal a small group.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import pairwise, takewhile
from typing import Any, Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sascsv.core.checksum import Json
from sascsv.disclosure.banded import Banded
from sascsv.disclosure.bands import Array, as_numbers
from sascsv.disclosure.cells import Cells, Term
from sascsv.engine.run.aggregator import PERCENTS, ROWS, Aggregator, LevelCounts, Measure, Stage

_NOTE = "Some figures are rounded, since exact ones would reveal a small group."
_FACTS: Final = ("count", "missing", "sum", "square")
_DOMINANT_SHARE = 0.9  # a sum that is nearly all one person's part rests on that person


class Exact(Banded):
    is_exact_policy = True

    def __init__(self, banded: Banded, threshold: int, rounded: Json) -> None:
        """Sets up exact aggregation, with `banded` as the source of any rounded figure.

        Each figure that must be rounded is listed in `rounded`.
        """
        super().__init__(banded.context, banded.person, threshold, banded.repeats_people)
        self.small, self._banded, self._rounded = threshold - 1, banded, rounded
        self._plain = Aggregator(self.context, self.person)
        self._partly_hidden: set[str] = set()  # columns whose mean would give a hidden level back

    def rounding(self, figures: str) -> Aggregator:
        self._note(figures, {})
        return self._banded

    def for_shares(self, fields: Sequence[str]) -> Aggregator:
        return self.rounding("weighted") if fields[0] in self._partly_hidden else self

    def overlapping_levels(
        self, rows: str, keys: Sequence[str], fields: Sequence[str], everyone: str
    ) -> LevelCounts:
        """Also hides a count if only a small group of people lack that level."""
        sizes, counts = self.fetch(everyone, keys, [ROWS]), LevelCounts()
        for level, exact in self._plain.levels(rows, keys, fields).items():
            for group, (size,) in sizes.items():
                count = exact.get(group) or 0
                if size and not (self._is_few(count) or self._is_few(size - count)):
                    counts.setdefault(level, {})[group] = count
        return counts

    def levels(self, rows: str, keys: Sequence[str], fields: Sequence[str]) -> LevelCounts:
        """Counts each group's rows by level, and hides the small levels.

        A group's size minus its shown levels would reveal the hidden ones, so the largest level
        of such a group is rounded.
        """
        counts, banded = super().levels(rows, keys, fields), None
        exact = self._plain.levels(rows, keys, fields)
        for group, (whole,) in self.fetch(rows, keys, [ROWS]).items():
            sizes = {level: exact[level][group] or 0 for level in counts if level}
            hidden = []
            for level, size in [*sizes.items(), (None, (whole or 0) - sum(sizes.values()))]:
                if group not in counts[level] and size:
                    hidden.append(size)
                elif level or counts[None]:
                    counts[level][group] = size
            if hidden and (shown := [level for level in counts if counts[level].get(group)]):
                self._partly_hidden.add(fields[0])
                banded = banded or self._banded.levels(rows, keys, fields)
                bands = {level: banded.get(level, {}).get(group) for level in shown}
                level = max(shown, key=lambda level: bands[level] or 0)
                size = counts[level][group] or 0
                counts[level][group] = None
                if not self._is_pinned(size, size + sum(hidden), -len(hidden)):
                    counts[level][group] = bands[level]
                    cell = zip([*keys, *fields], [*group, *(level or ["(other)"])], strict=False)
                    self._note("n", dict(cell))
                elif size == self.small + 1 and not counts[None].get(group):
                    counts[None][group] = size + sum(hidden)  # as a few small levels would look
        return counts

    def attrition(self, rows: str, steps: int) -> list[Stage]:
        """Counts what is left after each step of a filter, without revealing small counts.

        Two consecutive lines differ by a step's excluded rows. If those are few, the first line
        is rounded.
        """
        exact, banded = self._plain.attrition(rows, steps), self._banded.attrition(rows, steps)
        size = f"greatest(1, count(DISTINCT {self.person}))" if self.person else "count(*)"
        failing = dict(self.context.fetch(f"SELECT _$passed, {size} FROM {rows} GROUP BY 1"))
        people = [(stage.people if self.person else stage.rows) or 0 for stage in exact]
        losses = {"rows": [failing.get(n, 0) for n in range(steps)]}
        losses["people"] = [before - after for before, after in pairwise(people)]
        lines, inexact = [asdict(stage) for stage in exact], set()
        for name, lost in losses.items():
            for n, (small_steps, next_exact) in enumerate(self._small_steps_after(lost)):
                count, known = getattr(exact[n], name), getattr(exact[next_exact], name)
                if count and (small_steps or people[n] <= self.small):
                    lines[n][name] = None
                    inexact.add((n, name))
                    if people[n] > self.small and not self._is_pinned(count, known, small_steps):
                        lines[n][name] = getattr(banded[n], name)
                        self._note(name, {"line": n + 1})
        for n, line in enumerate(lines):
            count = line["excluded"]
            if count and self._is_few(failing[n - 1]):
                line["excluded"] = None
            elif count and (n, "rows") in inexact:
                line["excluded"] = None  # a second band for the same count could fix it
                if people[n] <= self.small and not self._is_pinned(count, lines[n - 1]["rows"], -1):
                    line["excluded"] = banded[n].excluded
                    self._note("excluded", {"line": n + 1})
        return [Stage(**line) for line in lines]

    def _small_steps_after(self, lost: list[int]) -> Iterator[tuple[int, int]]:
        """Yields for each line the number of small steps before the next large one.

        Each number is paired with the index of the line at which those small steps end.
        """
        for n in range(len(lost) + 1):
            run = list(takewhile(lambda people: people <= self.small, lost[n:]))
            yield sum(map(bool, run)), n + len(run)

    def _terms(self, measure: Measure) -> list[Term]:
        is_moment = measure.kind in ("count", "sum", "mean", "std")
        own = [Term(kind, measure.value) for kind in _FACTS if is_moment]
        gaps = [Term("missing", measure.value)] * (measure.kind == "distinct")
        return [*super()._terms(measure), *own, *gaps]

    def _figures(self, cells: Cells, rows: str, measures: Sequence[Measure]) -> Iterator[pa.Array]:
        script = len(self.context.script)
        people = Measure("people", "distinct", self.person or "")
        plain = [people if measure.kind == "people" else measure for measure in measures]
        exact = cells.look_up(self._plain.cells(rows, list(cells.keys), plain))
        del self.context.script[script:]  # the SQL for an exact sum tells its values' magnitudes
        for measure, figure in zip(measures, exact.columns, strict=True):
            if measure.kind in PERCENTS and pa.types.is_string(figure.type):
                figure = self._quantile(cells, measure)  # it could be one person's name
            elif measure.kind in PERCENTS:
                figure = pc.if_else(self._is_surrounded(cells, measure), figure, None)
            elif measure.kind == "distinct":
                fewest = np.minimum(cells.people(Term("count", measure.value)), as_numbers(figure))
                lacking = cells.people(Term("missing", measure.value))
                figure = pc.if_else(self._is_few(fewest) | self._is_few(lacking), None, figure)
            elif measure.value:
                figure = self._moment(cells, rows, measure, figure)
            yield figure

    def _moment(self, cells: Cells, rows: str, measure: Measure, exact: pa.Array) -> pa.Array:
        """Rounds where a few lack a value, since a mean's digits count those who have one."""
        value = measure.value
        count, missing, total, square = map(cells.parts, (Term(kind, value) for kind in _FACTS))
        is_hidden = self._is_few(count.people) | (value in self._partly_hidden)
        if measure.kind != "count":
            parts = square if measure.kind == "std" else total
            is_hidden |= parts.largest > _DOMINANT_SHARE * parts.absolute
            is_hidden |= self._is_few(total.people)
            is_hidden |= self._is_few(square.people) & (2 * square.people <= count.people)
        is_rounded = self._is_few(missing.people)
        is_hidden |= is_rounded & self._is_pinned(count.sum, count.sum + missing.sum, -1)
        if measure.kind == "std":  # a mean and a spread settle the sizes of two levels
            is_hidden |= self._is_few(cells.outside_two_values(value, self.small))
        [banded] = super()._figures(cells, rows, [measure])
        for cell in np.flatnonzero(is_rounded & ~is_hidden & np.asarray(banded.is_valid())):
            self._note(measure.name, {name: key[cell].as_py() for name, key in cells.keys.items()})
        return pc.if_else(is_hidden, None, pc.if_else(is_rounded, banded, exact))

    def _centre(self, cells: Cells, value: str) -> Array:
        return as_numbers(cells.quantile(value).value)

    def _is_few(self, people: Any) -> Any:
        return (people > 0) & (people <= self.small)

    def _is_pinned(self, count: Any, known: Any, groups: int) -> Any:
        """Tells whether a band would fix a count that the reader can place near a `known` one.

        The count is `known` plus so many small `groups`, or less them if that number is negative.
        Its band fixes it if only one end of that range lies in the band. The value next to that
        end is refused too, or the refusal itself would fix the count.
        """
        low, high = (known + change for change in sorted([groups, groups * self.small]))
        width = self.bands.width
        return (low % width == 0) & (count <= low + 1) | (high % width == 1) & (count >= high - 1)

    def _note(self, figure: str, place: dict[str, Any]) -> None:
        cell = {
            key.strip('"'): value if isinstance(value, float | int) else str(value)
            for key, value in place.items()
        }
        self._rounded["note"] = _NOTE
        self._rounded.setdefault("figures", []).append({"figure": figure, "where": cell})
