"""Lays the figures of a `describe` out: as the table of its CSV file, and as it is printed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from sascsv.core.columns import Column, unique_names
from sascsv.engine.run.levels import Level
from sascsv.formats.journal.numbers import number, percent, places_for, with_brackets
from sascsv.formats.journal.table import JournalTable, Row
from sascsv.kinds.cohorts.describe.figures import (
    QUANTILES,
    Figures,
    Group,
    LineKey,
    standardised_difference,
)

_POOLED = "(other)"
_YES_OF = {"0": "1", "n": "y", "no": "yes", "false": "true"}


@dataclass(frozen=True)
class Layout:
    by: Sequence[Column]
    groups: dict[Level, Group]
    total: Group | None
    means: Sequence[Column]
    medians: Sequence[Column]
    levels: dict[Column, list[Level]]  # of each counted column, whether they are shown or not
    is_protected: bool

    def table(self) -> pa.Table:
        lines = list(self._lines())
        table = {
            "variable": pa.array([column.name for (_, column, _), _ in lines], pa.string()),
            "level": pa.array([text for _, text in lines], pa.string()),
        }
        names = [f"_{level.text or 'missing'}" if self.by else "" for level in self.groups]
        suffixes = unique_names([*names, "_total"])
        for group, suffix in zip(self._columns, suffixes, strict=False):
            for figure in ("n", "percent", "mean", "sd", *(QUANTILES if self.medians else ())):
                values = [
                    None
                    if line[0] == "median" and figure in ("mean", "sd")
                    else getattr(group.of(line), figure)
                    for line, _ in lines
                ]
                table[figure + suffix] = pa.array(values, "int64" if figure == "n" else "double")
        if self._compared:
            table["smd"] = pa.array([self._smd(line) for line, _ in lines], pa.float64())
        return pa.table(table)

    def printed(self, footnotes: Sequence[str]) -> JournalTable:
        heads = [
            [name, f"(N = {number(group.size)})"]
            for name, group in zip(self._names, self._columns, strict=True)
        ]
        rows = [self._mean_row(column) for column in self.means]
        rows += map(self._median_row, self.medians)
        rows += (row for column in self.levels for row in self._count_rows(column))
        footnotes = [*self._abbreviations(), *footnotes, *self._missing_notes()]
        smd = [["SMD"]] if self._compared else []
        return JournalTable("", [["Characteristic"], *heads, *smd], rows, footnotes)

    @property
    def _columns(self) -> list[Group]:
        return [*self.groups.values(), *filter(None, [self.total])]

    @property
    def _names(self) -> list[str]:
        # A bare number or letter does not say what it stands for.
        is_bare = all(len(level.label) == 1 for level in self.groups if level.text)
        start = f"{_name(self.by[0])}: " if is_bare and len(self.by) == 1 else ""
        return [*(start + level.label for level in self.groups), "Total"][: len(self._columns)]

    @property
    def _compared(self) -> list[Group]:
        named = [own for level, own in self.groups.items() if self.by and level.key[0] is not None]
        return named if len(named) == 2 else []

    def _smd(self, line: LineKey) -> float | None:
        return standardised_difference(*(group.of(line) for group in self._compared))

    def _lines(self) -> Iterator[tuple[LineKey, str | None]]:
        yield from ((("mean", column, None), None) for column in self.means)
        yield from ((("median", column, None), None) for column in self.medians)
        for column in self.levels:
            yield from ((line, level.text) for line, level in self._shown_levels(column))

    def _shown_levels(self, column: Column) -> Iterator[tuple[LineKey, Level]]:
        for level in [*self.levels[column], Level((), _POOLED, "Other")]:
            line: LineKey = "count", column, level.key or None
            counts = [group.of(line).n for group in self.groups.values()]
            if any(counts) or (level.text in column.levels and 0 in counts):
                yield line, level

    def _yes_level(self, column: Column) -> Level | None:
        """Looks only at what is published, so that the layout reveals no hidden level."""
        shown = [level for _, level in self._shown_levels(column)]
        return yes_level(column, with_declared(column, shown))

    def _row(self, name: str, line: LineKey, cells: list[str], is_level: bool = False) -> Row:
        smd = [number(self._smd(line), 2 if self.is_protected else 3)] if self._compared else []
        return Row([name, *cells, *smd], is_level)

    def _figures(self, line: LineKey) -> list[Figures]:
        return [group.of(line) for group in self._columns]

    def _mean_row(self, column: Column) -> Row:
        line: LineKey = "mean", column, None
        figures = self._figures(line)
        places = places_for(x for own in figures for x in (own.mean, own.sd))
        cells = [with_brackets(number(x.mean, places), number(x.sd, places)) for x in figures]
        return self._row(f"{_name(column)}, mean (SD)", line, cells)

    def _median_row(self, column: Column) -> Row:
        line: LineKey = "median", column, None
        quartiles = [(x.median, x.q1, x.q3) for x in self._figures(line)]
        places = places_for((x for own in quartiles for x in own), may_be_whole=True)
        cells = [with_brackets(*(number(x, places) for x in own)) for own in quartiles]
        return self._row(f"{_name(column)}, median (Q1, Q3)", line, cells)

    def _count_rows(self, column: Column) -> Iterator[Row]:
        def row(name: str, line: LineKey, is_level: bool) -> Row:
            cells = [with_brackets(number(x.n), percent(x.percent)) for x in self._figures(line)]
            return self._row(name, line, cells, is_level)

        name = f"{_name(column)}, n (%)"
        if yes := self._yes_level(column):
            yield row(name, ("count", column, yes.key), False)
            return
        yield Row([name, *[""] * (len(self._columns) + bool(self._compared))])
        yield from (row(level.label, line, True) for line, level in self._shown_levels(column))

    def _abbreviations(self) -> Iterator[str]:
        terms = ["SD, standard deviation"] * bool(self.means)
        terms += ["Q1 and Q3, first and third quartiles"] * bool(self.medians)
        terms += ["SMD, standardised mean difference"] * bool(self._compared)
        if terms:
            yield "; ".join(terms) + "."

    def _missing_notes(self) -> Iterator[str]:
        """Under protection N less n is no true count, so those notes give n itself."""
        sizes = [group.size for group in self._columns]
        for column in dict.fromkeys([*self.means, *self.medians]):
            line: LineKey = "mean" if column in self.means else "median", column, None
            if (known := [own.n for own in self._figures(line)]) == sizes:
                continue
            if self.is_protected:
                yield f"{_name(column)} is known for {self._by_group(known)}."
            else:
                missing = [(size or 0) - (n or 0) for size, n in zip(sizes, known, strict=True)]
                yield f"{_name(column)} is missing for {self._by_group(missing)}."
        has_missing_level = False
        for column in self.levels:
            lines = [line for line, own in self._shown_levels(column) if own.key[:1] == (None,)]
            has_missing_level |= bool(lines)
            if lines and self._yes_level(column):
                counts = [[group.of(line).n for line in lines] for group in self._columns]
                totals = [None if None in own else sum(filter(None, own)) for own in counts]
                yield f"{_name(column)} is missing for {self._by_group(totals)}."
        if has_missing_level:
            yield "Percentages are of the whole group, including those with a missing value."

    def _by_group(self, counts: Sequence[int | None]) -> str:
        if not self.by:
            return number(counts[0])
        pairs = zip(counts[: len(self.groups)], self._names, strict=False)
        return ", ".join(f"{number(count)} ({name})" for count, name in pairs)


def yes_level(column: Column, levels: Sequence[Level]) -> Level | None:
    """Returns the level that means yes, if the column is a flag. Nobody need have that level."""
    found = {level.label.casefold(): level for level in levels if level.key[:1] != (None,)}
    for no, yes in _YES_OF.items():
        if found and found.keys() <= {no, yes}:
            return found.get(yes) or Level((yes,), yes, yes)
    return None


def with_declared(column: Column, found: Sequence[Level]) -> list[Level]:
    declared = [Level((name,), name, name) for name in column.levels]
    return list(dict.fromkeys([*declared, *found]))


def _name(column: Column) -> str:
    return column.label or column.name
