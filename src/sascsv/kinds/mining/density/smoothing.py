"""Gaussian kernel density estimates, from counts that DuckDB takes in narrow bins."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sascsv.engine.run.aggregator import Aggregator, Measure
from sascsv.engine.run.context import Context
from sascsv.engine.run.exact_sums import exact_sums
from sascsv.kinds.mining.batches import Array
from sascsv.kinds.mining.quantiles import percentile, ranked

_BINS_PER_BANDWIDTH = 64
_REACH = 9  # bandwidths, past which the kernel is below 1e-17 of its peak
_WHOLE = 2**30  # a row's weight, as an integer so that sums are exact


@dataclass(frozen=True)
class Curve:
    """The density curve of one group. `low` and `high` are the extremes of its data."""

    group: int
    rows: int
    bandwidth: float
    low: float
    high: float


def describe(context: Context, values: str, bandwidth: float | None) -> list[Curve]:
    """Returns a Curve for each group in the table `values`, which has `grp` and `value`.

    The default bandwidth is Silverman's rule of thumb.
    """
    ends = context.fetch(
        f"SELECT grp, count(*), min(value), max(value) FROM {values} GROUP BY grp ORDER BY grp"
    )
    spreads = {} if bandwidth else _spreads(context, values)
    return [
        Curve(group, rows, bandwidth or _silverman(spreads[group] or abs(low), rows), low, high)
        for group, rows, low, high in ends
    ]


def histogram(
    aggregator: Aggregator, values: str, bandwidth: float | None
) -> tuple[str, list[Curve]]:
    """Returns bins that are one bandwidth wide and their curves, from published figures alone."""
    context, rows = aggregator.context, Measure("rows", "rows")
    measures = [rows, *(Measure(kind, kind, "value") for kind in ("std", "p25", "p75", "middle"))]
    curves = []
    found = aggregator.fetch(values, ["grp"], [rows] if bandwidth else measures)
    for (group,), (size, *spreads) in found.items():
        if size and bandwidth:
            curves.append(Curve(group, size, bandwidth, 0, 0))
        elif size:
            deviation, low, high, middle = spreads
            quartiles = None if None in (low, high) else (high - low) / 1.34
            spread = min(filter(None, [deviation, quartiles]), default=abs(middle))
            curves.append(Curve(group, size, float(f"{_silverman(spread, size):.2g}"), 0, 0))
    if not curves:
        return "", []
    centred = context.define(
        "centred",
        "SELECT *, (floor(value / width) + 0.5) * width AS centre "
        f"FROM {with_bandwidths(context, values, curves)}",
    )
    cells = aggregator.cells(centred, ["grp", "width", "centre"], [rows])
    bins = context.define("bins", f"FROM ({cells}) WHERE rows IS NOT NULL")
    ends = f"SELECT grp, sum(rows), width, min(centre), max(centre) FROM {bins}"
    return bins, [Curve(*row) for row in context.fetch(f"{ends} GROUP BY ALL ORDER BY grp")]


def _silverman(spread: float, rows: int) -> float:
    return float(0.9 * (spread or 1) / rows**0.2)


def _spreads(context: Context, values: str) -> dict[int, float]:
    counts = ranked(f"SELECT grp, value, count(*) AS rows FROM {values} GROUP BY ALL", ["grp"])
    middles = context.define(
        "middles",
        f"SELECT grp, {percentile(50)} AS median, {percentile(75)} - {percentile(25)} AS iqr\n"
        f"FROM ({counts}) GROUP BY grp",
        keep=True,
    )
    centred = context.define(
        "centred", f"SELECT grp, iqr, value - median AS d FROM {values} JOIN {middles} USING (grp)"
    )
    total, squares = exact_sums(context, centred, ["d", "(d * d)"])
    spreads = {}
    for group, iqr, rows, first, second in context.fetch(
        f"SELECT grp, iqr, count(*), {total}, {squares} FROM {centred} GROUP BY grp, iqr"
    ):
        deviation = math.sqrt(max(0, second - first * first / rows) / max(1, rows - 1))
        spreads[group] = min(deviation, iqr / 1.34) or deviation
    return spreads


def with_bandwidths(context: Context, values: str, curves: list[Curve]) -> str:
    widths = pa.table({"grp": [c.group for c in curves], "width": [c.bandwidth for c in curves]})
    return f"{values} JOIN {context.adopt('widths', widths)} USING (grp)"


def binned(context: Context, values: str, curves: list[Curve], grid: Array) -> str:
    """Shares each row between the two nearest bins. Rows that reach no point are skipped."""
    start, step = (f"'{float(x)!r}'::DOUBLE" for x in (grid[0], grid[1] - grid[0]))
    nearest = (
        f"{start} + {step} * least(greatest(round((value - {start}) / {step}), 0), {len(grid) - 1})"
    )
    places = (
        f"SELECT grp, width, (value - {start}) / width * {_BINS_PER_BANDWIDTH} AS place\n"
        f"FROM {with_bandwidths(context, values, curves)}\n"
        f"WHERE abs(value - ({nearest})) < {_REACH} * width"
    )
    bins = (
        f"SELECT grp, width, floor(place) AS bin, count(*) AS n,\n"
        f"sum(((place - floor(place)) * {_WHOLE})::BIGINT) / {_WHOLE} AS above\n"
        f"FROM ({places}) GROUP BY grp, width, bin"
    )
    return context.define(
        "bins",
        f"SELECT grp, {start} + unnest([bin, bin + 1]) * width / {_BINS_PER_BANDWIDTH} AS centre,\n"
        f"unnest([n - above, above]) AS rows FROM ({bins})",
        keep=True,
    )


def smoothed(context: Context, bins: str, curve: Curve, grid: Array) -> Array:
    reach = _REACH * curve.bandwidth
    found = context.connection.sql(
        f"SELECT centre, rows::DOUBLE AS rows FROM {bins} WHERE grp = {curve.group} ORDER BY ALL"
    ).to_arrow_table()
    centres, weights = (column.to_numpy() for column in found.columns)
    starts, stops = np.searchsorted(centres, [grid - reach, grid + reach])
    sums = [
        (weights[a:b] * np.exp(-0.5 * ((centres[a:b] - x) / curve.bandwidth) ** 2)).sum()
        for x, a, b in zip(grid, starts, stops, strict=True)
    ]
    return np.asarray(np.divide(sums, curve.rows * curve.bandwidth * math.sqrt(2 * math.pi)))
