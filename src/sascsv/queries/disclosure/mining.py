"""What may be shown of correlations, densities, associations and mixtures."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from sascsv.queries.disclosure.counts import any_near, range_of
from sascsv.queries.disclosure.differences import telling_cells
from sascsv.queries.disclosure.groups import Rule
from sascsv.queries.disclosure.published import Entry, Published, earlier_tables, known_totals
from sascsv.queries.engine.context import Context
from sascsv.queries.engine.scope import RivalRows
from sascsv.queries.tables.relation import Relation

Array = NDArray[np.float64]
_NEAR = "suppress_below leaves out the figures of rows that differ by a few from another result's."
_VARIED = (
    "suppress_below leaves out all its figures, since a variant's less the main analysis's "
    "could be about a few people."
)


def may_show_any(context: Context, rule: Rule, source: Relation, cuts_rows: bool) -> bool:
    """These kinds cannot hide one figure for another result's sake, so it is all or nothing.

    One that `cuts_rows` into counted cells could, in a variant, cut the same rows a little aside.
    """
    if not rule.threshold or context.checking:
        return True
    if (main := _main_version(context)) and (cuts_rows or not main.is_same_rows):
        context.warnings.append(_VARIED)
        return False
    own = Published(Entry(totals=[context.count(source.view)]), source)
    is_near = any_near(own.entry.totals, known_totals(context), rule.threshold)
    if is_near or telling_cells(context, rule, [own], earlier_tables(context)):
        context.warnings.append(_NEAR)
        return False
    own.entry.note(context)
    return True


def shown_datasets(context: Context, threshold: int, sizes: Mapping[str, int]) -> set[str]:
    """The same for a profile, from the rows of each dataset."""
    if (main := _main_version(context)) and not main.is_same_rows:
        context.warnings.append(_VARIED)
        return set()
    known = known_totals(context)
    shown = {name: rows for name, rows in sizes.items() if not any_near([rows], known, threshold)}
    while any_near([sum(shown.values())], known, threshold) and shown:
        del shown[min(shown, key=shown.__getitem__)]
    if len(shown) < len(sizes):
        context.warnings.append(_NEAR)
    if threshold and shown:
        Entry(totals=[*shown.values(), sum(shown.values())]).note(context)
    return set(shown)


def _main_version(context: Context) -> RivalRows | None:
    """Of a variant's query."""
    return next((rival for rival in context.scope.yields_to if rival.is_same_query), None)


def person_as_number(rule: Rule) -> list[str]:
    """For counting people in NumPy. Two who share a hash count as one, which is safe."""
    person = rule.person
    return [f"CASE WHEN {person} IS NOT NULL THEN hash({person}) >> 11 END"] if person else []


def _add_people(seen: set[float], people: Array, wanted: int) -> None:
    """Stops at `wanted`, since more would change nothing."""
    if len(seen) < wanted:
        seen.update(np.unique(people[~np.isnan(people)])[:wanted].tolist())


class Correlations:
    """Follows each pair of columns only until it has enough people, which is mostly one batch."""

    def __init__(self, rule: Rule, size: int) -> None:
        self._rule = rule
        self._too_few: dict[tuple[int, int], set[float]] = {
            (i, j): set() for i in range(size if rule.person else 0) for j in range(i, size)
        }

    def add(self, batch: Array, people: Array) -> None:
        present = ~np.isnan(batch)
        for (i, j), seen in list(self._too_few.items()):
            _add_people(seen, people[present[i] & present[j]], self._rule.threshold)
            if len(seen) >= self._rule.threshold:
                del self._too_few[i, j]

    def hide(self, context: Context, view: str, values: list[str], r: Array, rows: Array) -> None:
        """Makes NaN of small pairs and of lopsided columns, and rounds the counts down."""
        least = self._rule.threshold
        if not least:
            return
        hidden = rows < least
        for i, j in self._too_few:
            hidden[i, j] = hidden[j, i] = True
        # Exact counts would differ by the few rows that lack one of the columns.
        step = range_of(0, least)[1] + 1
        rows[:] = np.maximum(least, rows // step * step)
        r[hidden] = rows[hidden] = np.nan
        for i, value in enumerate(values):
            if not self._rule.varies(context, view, value):
                r[i, :] = r[:, i] = np.nan


def blunt_bandwidth(bandwidth: float) -> float:
    """All its digits would give back the number of rows."""
    return float(f"{bandwidth:.2g}")


def density_cells(context: Context, rule: Rule, values: str) -> str:
    """Only the cells, a `width` wide, that may be shown, with their rows at the centre.

    A curve made from these holds nothing that a suppressed histogram would not.
    """
    enough = Rule(rule.threshold, rule.person and "person").enough()
    return context.define(
        "cells",
        "SELECT grp, width, (floor(value / width) + 0.5) * width AS centre, count(*) AS rows\n"
        f"FROM {values} GROUP BY grp, width, centre HAVING {enough}",
        keep=True,
    )


def association_tests(context: Context, least: int, baskets: str, by_people: bool) -> list[str]:
    """A rule's figures give back its whole two-by-two table, so no cell of that may be small.

    The tables `ab`, `a`, `b` and `t` count baskets as `n`, and their owners as `people`.
    """
    cells = ["ab.#", "a.# - ab.#", "b.# - ab.#", "t.# - a.# - b.# + ab.#"] if least else []
    tests = [f"{cell.replace('#', 'n')} NOT BETWEEN 1 AND {least - 1}" for cell in cells]
    if by_people:
        # More baskets than any few people own must belong to enough people.
        few_own = context.define(
            "few_own",
            f"SELECT (SELECT count(*) FROM {baskets} WHERE person IS NULL) + "
            f"coalesce(sum(n), 0) FROM (SELECT count(*) AS n FROM {baskets} "
            f"WHERE person IS NOT NULL GROUP BY person ORDER BY n DESC LIMIT {least - 1})",
            keep=True,
        )
        tests += [
            f"({cell.replace('#', 'n')} NOT BETWEEN 1 AND (FROM {few_own}) "
            f"OR {cell.replace('#', 'people')} >= {least})"
            for cell in cells
        ]
    return tests


def has_small_component(
    rule: Rule, sizes: Array, blocks: Iterable[tuple[Array, Array]], random: np.random.Generator
) -> bool:
    """`blocks` has people, and their rows' chances of each component, from which one is drawn."""
    if round(sizes.min(), 3) < rule.threshold:
        return True
    seen: list[set[float]] = [set() for _ in sizes]
    if rule.person:
        for people, chances in blocks:
            drawn = (random.random(len(people)) > chances.cumsum(axis=0)[:-1]).sum(axis=0)
            for component, found in enumerate(seen):
                _add_people(found, people[drawn == component], rule.threshold)
            if min(map(len, seen)) >= rule.threshold:
                return False
    return bool(rule.person)


def histogram_counts(
    context: Context, rule: Rule, view: str, place: str, test: str
) -> dict[int, float]:
    """Small bins are left out. The others are rounded, or the total less their sum would be one."""
    step = max(rule.threshold, 1)
    return dict(
        context.fetch(
            f"SELECT {place}::BIGINT, round(count(*) / {step}) * {step} FROM {view} "
            f"WHERE {test} GROUP BY 1 HAVING {rule.enough()}"
        )
    )
