"""The figure of `associations`: the strongest rules, with a bar for each measure."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sascsv.kinds.mining.drawing import BLUE, INK, QUIET, drawing, label

MOST_RULES = 15

_PANELS = (
    ("Lift\ntimes as often as by chance", "{:.2f}"),
    ("Confidence\nshare of A's baskets with B", "{:.1%}"),
    ("Support\nshare of all baskets with both", "{:.2%}"),
)


def draw_rules(target: Path, rules: Sequence[tuple[Any, ...]]) -> None:
    """Draws association rules, each given as its two codes, support, confidence and lift."""
    title = "The pairs of codes with the highest lift, A → B"
    with drawing(target, title, 9, 1.1 + 0.24 * len(rules)) as figure:
        if not rules:
            return
        first, second, *measures = zip(*rules, strict=True)
        panels = figure.subplots(1, 3, sharey=True)
        for axes, values, (heading, style) in zip(panels, measures[::-1], _PANELS, strict=True):
            is_lift = axes is panels[0]
            bars = axes.barh(range(len(rules)), values, 0.7, color=BLUE if is_lift else "#9dbfd9")
            backing = {"facecolor": "white", "linewidth": 0, "pad": 0.5}
            axes.bar_label(bars, [style.format(v) for v in values], padding=3, bbox=backing)
            axes.set(title=heading, xticks=[], xlim=(0, 1.25 * max(*values, is_lift)))
            axes.spines["bottom"].set_visible(False)
            axes.tick_params(length=0)
        names = [f"{label(a, 20)} → {label(b, 20)}" for a, b in zip(first, second, strict=True)]
        panels[0].set_yticks(range(len(rules)), names)
        panels[0].set_ylim(len(rules) - 0.4, -0.6)
        panels[0].axvline(1, color=INK, linestyle=":", linewidth=1, zorder=2)
        panels[0].set_xticks([1], ["1 = chance"], color=QUIET)
