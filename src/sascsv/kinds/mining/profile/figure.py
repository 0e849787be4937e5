"""The figure of `profile`: columns down, datasets across. It shows only what the table does."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from sascsv.kinds.mining.base import Row
from sascsv.kinds.mining.drawing import BLUE, FAINT, INK, ORANGE, QUIET, drawing, label, short

_MOST_COLUMNS, _MOST_DATASETS = 30, 10
_BOX = ("p1", "p25", "median", "p75", "p99")
_LEFT, _WIDTH = 0.05, 0.9  # of what is drawn in a cell
_KEY = (
    "Boxes: quartiles and median, with whiskers to 1% and 99%, on one scale per line.\n"
    "Bars: the shares of the commonest values. Orange: a change of type, or placeholder dates."
)


def draw_profile(target: Path, grid: list[list[Row]]) -> None:
    datasets = len(grid[0]) if grid else 0
    size, across = min(len(grid), _MOST_COLUMNS), min(datasets, _MOST_DATASETS)
    title = "Columns by dataset"
    if (size, across) != (len(grid), datasets):
        title += f" ({size} of {len(grid):,} columns, {across} of {datasets:,} datasets)"
    grid = [row[:across] for row in grid if any(c["type"] != "absent" for c in row[:across])]
    # If not all fit, those that need a look come first.
    chosen = sorted(range(len(grid)), key=lambda i: -_oddness(grid[i]))[:size]
    grid = [grid[i] for i in sorted(chosen)]
    with drawing(target, title, max(7, 1.3 + 2.1 * across), 1.2 + 0.62 * len(grid)) as figure:
        if not grid:
            return
        axes = figure.subplots()
        axes.set(xlim=(0, across), ylim=(len(grid), 0))
        heads = [
            label(column[0]["dataset"])
            + next((f"\n{cell['rows']:,} rows" for cell in column if cell.get("rows")), "")
            for column in zip(*grid, strict=True)
        ]
        axes.set_xticks([x + _LEFT for x in range(across)], heads, ha="left")
        axes.set_yticks([y + 0.5 for y in range(len(grid))], [label(r[0]["column"]) for r in grid])
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        axes.spines[:].set_visible(False)
        axes.set_xlabel(_KEY, loc="left", color=QUIET, fontsize=8)
        for y, row in enumerate(grid):
            axes.axhline(y, color=FAINT, linewidth=0.8)
            places = [place for cell in row for place in _places(cell).values()]
            for x, cell in enumerate(row):
                _draw_words(axes, x + _LEFT, y, cell, _types(row) > 1)
                if _places(cell):
                    _draw_box(axes, x + _LEFT, y + 0.5, _places(cell), min(places), max(places))
                else:
                    _draw_shares(axes, x + _LEFT, y + 0.5, cell)


def _types(row: list[Row]) -> int:
    return len({cell["type"] for cell in row} - {"absent"})


def _oddness(row: list[Row]) -> float:
    shares = [(cell.get("missing") or 0) / (cell.get("rows") or 1) for cell in row]
    flags = any(cell.get("placeholder_dates") or cell["type"] == "absent" for cell in row)
    return 3 * _types(row) + flags + max(shares) - min(shares)


def _places(cell: Row) -> dict[str, float]:
    """Returns the quantiles as numbers, except dates that Python's calendar cannot hold."""
    places = {}
    for name in filter(cell.get, _BOX):
        with suppress(ValueError):
            if cell["type"] == "number":
                places[name] = float(cell[name])
            else:
                day = "2000-01-01 " if cell["type"] == "time" else ""
                places[name] = (
                    datetime.fromisoformat(day + cell[name]) - datetime.min
                ).total_seconds()
    return places


def _share(count: int, rows: int) -> str:
    return (
        "<1%"
        if 0 < count < rows / 100
        else ">99%"
        if rows * 0.99 < count < rows
        else f"{count / rows:.0%}"
    )


def _draw_words(axes: Axes, x: float, y: int, cell: Row, has_changed: bool) -> None:
    def write(text: str, down: float, colour: str, size: float) -> None:
        axes.text(x, y + down, text, color=colour, fontsize=size, va="center", in_layout=False)

    rows = cell.get("rows")
    if not rows:
        text = "absent" if cell["type"] == "absent" else "no rows" if rows == 0 else "too few"
        write(text, 0.5, QUIET, 8)
        return
    head = ""
    if median := cell["median"]:
        is_long = cell["type"] == "number" and "." in median
        head = f"median {short(float(median)) if is_long else median}"
    elif cell.get("top1"):
        head = f"{label(cell['top1'], 14)} in {_share(cell['top1_rows'], rows)}"
    elif cell["placeholder_values"]:
        head = cell["placeholder_values"].partition(": ")[0]
    head = ": ".join(filter(None, [cell["type"], head])) if has_changed or not head else head
    write(label(head, 30), 0.22, ORANGE if has_changed else INK, 8.5)

    words = {"placeholder_dates": "placeholder", "missing": "missing", "special_missing": "special"}
    parts = [f"{_share(cell[key], rows)} {word}" for key, word in words.items() if cell[key]]
    if cell["distinct"] and len(parts) < 2:
        parts.append(f"{cell['distinct']:,} distinct")
    write(label(", ".join(parts), 36), 0.8, ORANGE if cell["placeholder_dates"] else QUIET, 7.5)


def _draw_box(
    axes: Axes, x: float, y: float, places: dict[str, float], low: float, high: float
) -> None:
    at = {
        name: x + _WIDTH * ((place - low) / (high - low) if high > low else 0.5)
        for name, place in places.items()
    }
    axes.plot([x, x + _WIDTH], [y, y], color=FAINT, linewidth=0.6)
    axes.plot([min(at.values()), max(at.values())], [y, y], color=BLUE, linewidth=1)
    if "p25" in at and "p75" in at:
        box = Rectangle((at["p25"], y - 0.09), at["p75"] - at["p25"], 0.18, color="#9dbfd9")
        axes.add_artist(box).set_zorder(2)
    if "median" in at:
        axes.plot([at["median"]] * 2, [y - 0.1, y + 0.1], color=INK, linewidth=1.4)


def _draw_shares(axes: Axes, x: float, y: float, cell: Row) -> None:
    if cell.get("top1"):
        axes.add_artist(Rectangle((x, y - 0.09), _WIDTH, 0.18, facecolor=FAINT))
    for place, colour in enumerate((BLUE, "#5b9cc9", "#9dbfd9"), 1):
        if rows := cell.get(f"top{place}_rows"):
            width = _WIDTH * rows / cell["rows"]
            axes.add_artist(Rectangle((x, y - 0.09), width, 0.18, fc=colour, ec="white", lw=0.5))
            x += width
