"""What all figures share: a style, literal text, and the same bytes on every run."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from sascsv.formats.journal.table import one_line
from sascsv.records.guard import SIGNATURE

INK, QUIET, FAINT = "#1c2430", "#5d6879", "#dde2ea"
# Colours that stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#777777")
BLUE, ORANGE = COLOURS[:2]

_ONE_AT_A_TIME = threading.Lock()  # Matplotlib's style belongs to the whole process
_STYLE: dict[Any, Any] = {
    "svg.hashsalt": "sascsv",
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": QUIET,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-6, 12),
    "grid.color": FAINT,
    "legend.frameon": False,
}


@contextmanager
def drawing(target: Path, title: str, width: float, height: float) -> Iterator[Figure]:
    """Yields a figure of this size in inches, and then saves it as SVG.

    A figure that gets no axes says that there is nothing to show.
    """
    with _ONE_AT_A_TIME, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser supplies the glyphs, and this warning would quote data.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((width, height), layout="constrained")
        figure.suptitle(title, x=0.005, ha="left", fontsize=11)
        yield figure
        if not figure.axes:
            figure.set_size_inches(width, 0.8)
            figure.text(0.005, 0.25, "There is nothing to show.", color=QUIET)
        figure.savefig(target, format="svg", metadata={"Date": None, "Creator": SIGNATURE})


def label(text: str, length: int = 28) -> str:
    """Returns a user's text, cut to `length` and without characters that XML forbids."""
    text = one_line(text)
    return text if len(text) <= length else text[: length - 1] + "…"


def short(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def first_of(shown: int, total: int, what: str) -> str:
    return f" (the first {shown} of {total:,} {what})" if total > shown else ""
