"""The figure of `density`: a curve for each group."""

from __future__ import annotations

from pathlib import Path

from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from sascsv.core.columns import Column
from sascsv.kinds.mining.batches import Array
from sascsv.kinds.mining.drawing import COLOURS, drawing, label, short

Line = tuple[str, int, Array]  # a group's name, its rows and its densities

_MOST = 2 * len(COLOURS)


def draw_curves(
    target: Path, column: Column, by: list[Column], x: Array, lines: list[Line], log: bool
) -> None:
    largest = sorted(sorted(range(len(lines)), key=lambda i: -lines[i][1])[:_MOST])
    title = f"Density of {label(column.name)}"
    if len(lines) > _MOST:
        title += f" (the {_MOST} largest of {len(lines):,} groups)"
    with drawing(target, title, 9, 3.8) as figure:
        if not lines:
            return
        axes = figure.subplots()
        names = []
        for place, (name, rows, y) in enumerate(lines[i] for i in largest):
            colour = COLOURS[place % len(COLOURS)]
            axes.plot(x, y, "-" if place < len(COLOURS) else "--", color=colour, linewidth=1.6)
            if len(lines) <= 3:
                axes.fill_between(x, y, color=colour, alpha=0.08, linewidth=0)
            names.append(f"{label(name)} ({rows:,} rows)".lstrip())
        if by:
            heading = label(", ".join(c.name for c in by), 40)
            figure.legend(axes.lines, names, title=heading, loc="outside right center")
        if log:
            axes.set_xscale("log")
            if 10 < x[-1] / x[0] < 1e4:
                axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            plain = FuncFormatter(lambda value, _: short(value))
            axes.xaxis.set_major_formatter(plain)
            axes.xaxis.set_minor_formatter(plain if x[-1] / x[0] <= 10 else NullFormatter())
        axes.set_xlabel(label(column.label or column.name, 80) + (" (log scale)" if log else ""))
        axes.set(ylabel="Density per decade" if log else "Density", xlim=(x[0], x[-1]))
        axes.set_ylim(bottom=0)
        axes.grid(axis="y")
