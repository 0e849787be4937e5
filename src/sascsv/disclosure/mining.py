"""Correlations and pairs of codes, from rounded figures alone."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sascsv.disclosure.banded import banded_for
from sascsv.disclosure.bands import Array, as_numbers
from sascsv.disclosure.cells import Cells, Term
from sascsv.engine.run.aggregator import Measure
from sascsv.engine.run.context import Context


class _Moments(NamedTuple):
    n: float
    middle: float
    mean: float
    std: float


def correlations(
    context: Context, rows: str, person: str | None, values: Sequence[str]
) -> tuple[Array, Array]:
    """Returns Pearson's r and the number of rows, for the rows that each pair of values shares."""
    banded = banded_for(context, rows, person)
    is_gappy = {value: context.count(rows, f"{value} IS NULL") > 0 for value in values}

    def beside(x: str, y: str) -> str:
        return f"CASE WHEN {y} IS NOT NULL THEN {x} END" if is_gappy[y] and x != y else x

    def measured(kinds: Sequence[str], terms: Sequence[str]) -> dict[str, Array]:
        terms = list(dict.fromkeys(terms))
        measures = [Measure(f"{k}{i}", k, term) for i, term in enumerate(terms) for k in kinds]
        found = np.array(banded.fetch(rows, [], measures)[()], float)
        return dict(zip(terms, found.reshape(len(terms), len(kinds)), strict=True))

    terms = [beside(x, y) for x in values for y in values]
    moments = measured(["count", "middle", "mean", "std"], terms)
    r, sizes = np.full((2, len(values), len(values)), np.nan)
    pairs = {}
    for (i, x), (j, y) in combinations_with_replacement(enumerate(values), 2):
        a, b = _Moments(*moments[beside(x, y)]), _Moments(*moments[beside(y, x)])
        sizes[i, j] = sizes[j, i] = a.n
        if i == j:
            r[i, i] = 1 if a.std > 0 else np.nan
        elif a.std * b.std > 0:
            pairs[f"({x} - '{a.middle}'::DOUBLE) * ({y} - '{b.middle}'::DOUBLE)"] = i, j, a, b
    for product, (total,) in measured(["sum"], list(pairs)).items() if pairs else ():
        i, j, a, b = pairs[product]
        covariance = (total - a.n * (a.mean - a.middle) * (b.mean - b.middle)) / (a.n - 1)
        r[i, j] = r[j, i] = np.clip(covariance / (a.std * b.std), -1, 1)
    return r, sizes


class PairCounts:
    """Rounds the two-by-two table of each pair of codes. `baskets` has each basket's `person`."""

    def __init__(self, context: Context, baskets: str, has_owners: bool) -> None:
        self._context, self._bands = context, banded_for(context, baskets, None).bands
        self._step = self._owned_by_few = width = self._bands.width
        if has_owners:  # one person may have many baskets, so bands are as wide as for their total
            cells = Cells(self._context, baskets, [], [], "person", 0)
            cells.add_up([Term("rows")], {})
            parts = cells.parts(Term("rows"))
            step = self._bands.step(as_numbers(self._bands.middle(parts.median)), parts.largest)
            self._step = int(step.max(initial=width))
            owners = f"SELECT count(*) AS n FROM {baskets} GROUP BY person"
            most = f"SELECT coalesce(sum(n), 0) FROM ({owners} ORDER BY person IS NOT NULL, n DESC"
            [(self._owned_by_few,)] = self._context.fetch(f"{most} LIMIT {width + 1})")
        # A table of one number: a rounded support is at most so many baskets above the exact one.
        self.margin = self._context.adopt("margin", pa.table({"margin": [3 * self._step]}))

    def rounded(self, pairs: str, counts: Iterable[str]) -> str:
        """Keeps the pairs whose `counts` can all be shown.

        For each count, the column `<count>_people` has a lower bound for its people.
        """
        table = self._context.connection.sql(pairs).to_arrow_table()
        columns = {name: table[name] for name in ("one", "two")}
        for name in counts:
            sizes, people = as_numbers(table[name]), as_numbers(table[f"{name}_people"])
            is_shown = (people > self._bands.width) | (sizes > self._owned_by_few)
            banded = np.where(is_shown, self._bands.count(sizes, self._step), np.nan)
            columns[name] = pa.array(banded, from_pandas=True).cast(pa.int64())
        return f"FROM {self._context.adopt('pairs', pa.table(columns).drop_null())}"
