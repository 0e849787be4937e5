"""The figure of `mixture`: the fit over a histogram, and the BIC of each candidate."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from sascsv.core.columns import Column
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import Relation
from sascsv.kinds.mining.base import number
from sascsv.kinds.mining.batches import Array
from sascsv.kinds.mining.drawing import BLUE, COLOURS, FAINT, INK, ORANGE, QUIET, drawing, label
from sascsv.kinds.mining.mixture.design import Design
from sascsv.kinds.mining.mixture.fitting import Fit
from sascsv.kinds.mining.mixture.likelihood import Model

_BINS = 60


@dataclass(frozen=True)
class Histogram:
    edges: Array
    shares: Array


def histogram_of(context: Context, rows: Relation, response: Column, design: Design) -> Histogram:
    low, high = np.quantile(design.sample.y, [0.002, 0.998]) * design.scale[0] + design.centre[0]
    least = (high - low) / min(_BINS, 2 * math.sqrt(design.rows)) or 1
    power = 10.0 ** math.floor(math.log10(least))
    width = next(step * power for step in (1, 2, 5, 10) if step * power >= least)
    width, shift = (width, 0) if design.family.has_sigma else (max(width, 1), 0.5)
    first, last = math.floor(low / width), math.floor(high / width)
    # The nudge keeps a value that lies on an edge, such as 0.3, in the bin that starts there.
    place = f"floor({number(response)} / '{width!r}'::DOUBLE + 1e-9)"
    bins = f"SELECT {place}::BIGINT AS bin, count(*) FROM {rows.view}"
    counts = dict(context.fetch(f"{bins} WHERE {place} BETWEEN {first} AND {last} GROUP BY 1"))
    if not counts:
        return Histogram(np.empty(0), np.empty(0))
    places = np.arange(min(counts), max(counts) + 2)
    shares = np.array([counts.get(place, 0) for place in places[:-1]]) / design.rows
    return Histogram(places * width - shift, shares)


def draw_mixture(
    target: Path,
    title: str,
    response: Column,
    design: Design,
    shown: Histogram,
    fits: dict[int, Fit],
    bics: dict[int, float],
    chosen: int,
) -> None:
    if chosen and fits[chosen].outcome != "converged":
        title += ". THE FIT DID NOT CONVERGE"
    with drawing(target, title, 9, 3.8) as figure:
        if not chosen:
            return
        left, right = figure.subplots(1, 2, width_ratios=[3, 1], gridspec_kw={"wspace": 0.06})
        left.set(xlabel=label(response.label or response.name, 70), ylabel="Share of rows")
        if shown.shares.size:
            _draw_fit(left, design, fits[chosen].model, shown)

        above = {count: value - bics[chosen] for count, value in bics.items()}
        right.plot(list(above), list(above.values()), color=FAINT)
        for count, value in above.items():
            is_sound = fits[count].outcome == "converged"
            colour = ORANGE if not is_sound else BLUE if count == chosen else QUIET
            right.plot(count, value, "o" if is_sound else "x", color=colour)
            text = "chosen" if count == chosen else f"+{value:,.0f}"
            place = {"xytext": (0, 6), "textcoords": "offset points", "ha": "center"}
            right.annotate(text, (count, value), color=colour, fontsize=8, **place)
        failed = any(found.outcome != "converged" for found in fits.values())
        right.set(title="BIC above the best", xticks=list(above), yticks=[])
        right.set_xlabel("Components" + " (x: not converged)" * failed)
        right.spines["left"].set_visible(False)
        right.margins(0.18)


def _draw_fit(axes: Axes, design: Design, model: Model, shown: Histogram) -> None:
    """Draws the histogram of the data, and the fitted components.

    A component's curve is its probability for each bin, averaged over the sample's
    covariates.
    """
    sample, width = design.sample, shown.edges[1] - shown.edges[0]
    eta, is_smooth = model.eta(sample), design.family.has_sigma
    # A continuous curve is drawn from narrower bins than the bars.
    parts = 4 if is_smooth else 1
    edges = np.linspace(shown.edges[0], shown.edges[-1], parts * len(shown.shares) + 1)
    below = [
        design.family.below(edge, sample.size, eta, model.sigma).mean(axis=1)
        for edge in (edges - design.centre[0]) / design.scale[0]
    ]
    curves = (np.diff(below, axis=0) * model.shares * parts).T
    x, style = (edges[1:] + edges[:-1]) / 2, "-" if is_smooth else ".-"
    axes.bar(
        shown.edges[:-1], shown.shares, width, align="edge", fc=FAINT, ec="white", label="Data"
    )
    for k, curve in enumerate(curves):
        name = f"Component {k + 1}: {model.shares[k]:.1%}"
        axes.plot(x, curve, style, color=COLOURS[k % len(COLOURS)], linewidth=1.6, label=name)
    if model.components > 1:
        axes.plot(x, curves.sum(axis=0), "--", color=INK, linewidth=1, label="Mixture")
    if not is_smooth:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    axes.legend()
