"""The figure of `correlate`: a heat map."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from matplotlib import colormaps

from sascsv.kinds.mining.batches import Array
from sascsv.kinds.mining.drawing import FAINT, INK, QUIET, drawing, first_of, label

_MOST, _MOST_WITH_NUMBERS = 50, 18


def draw_matrix(target: Path, names: list[str], r: Array) -> None:
    shown = [label(name) for name in names[:_MOST]]
    size, r = len(shown), r[:_MOST, :_MOST]
    side = min(10, 1.6 + 0.5 * size) + 0.05 * max(map(len, shown))
    title = "Pearson correlation" + first_of(size, len(names), "columns")
    with drawing(target, title, side + 1, side) as figure:
        axes = figure.subplots()
        axes.set_facecolor(FAINT)
        edges = np.arange(size + 1) - 0.5
        mesh = axes.pcolormesh(
            edges, edges, r, cmap=colormaps["RdBu_r"], vmin=-1, vmax=1, edgecolors="white", lw=0.5
        )
        axes.set(aspect="equal", ylim=(size - 0.5, -0.5))
        axes.set_xticks(range(size), shown, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(size), shown)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        figure.colorbar(mesh, shrink=0.8, ticks=[-1, -0.5, 0, 0.5, 1])
        if size <= _MOST_WITH_NUMBERS:
            for i, j in np.ndindex(r.shape):
                if np.isnan(r[i, j]):
                    text, colour = "n/a", QUIET
                else:
                    text, colour = f"{r[i, j]:z.2f}", "white" if abs(r[i, j]) > 0.6 else INK
                axes.text(j, i, text, color=colour, ha="center", va="center")
