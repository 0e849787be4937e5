"""A printed table as LaTeX, to be included in a document with \\input."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from sascsv.formats.journal.table import JournalTable

_ROWS_ON_A_PAGE = 40
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*`"}  # they mean something after \\
    | {character: f"${character}$" for character in "<>|±\N{MULTIPLICATION SIGN}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"≥": r"$\geq$", "≤": r"$\leq$", "\N{MINUS SIGN}": "$-$", "\N{EN DASH}": r"\textendash{}"}
    | {"µ": r"$\mu$", "μ": r"$\mu$", "β": r"$\beta$", "\N{GREEK SMALL LETTER ALPHA}": r"$\alpha$"}
)


def write(table: JournalTable, path: Path) -> None:
    columns = ("l" * table.text_columns).ljust(len(table.heads), "c")
    depth = max(map(len, table.heads))
    padded = ([*[""] * (depth - len(head)), *head] for head in table.heads)
    head = [r"\hline", *map(_line, zip(*padded, strict=True)), r"\hline"]
    body = [r"\quad " * row.is_indented + _line(row.cells) for row in table.rows]
    notes = [rf"{{\footnotesize\noindent {_escaped(note)}\par}}" for note in table.footnotes]
    caption = rf"\caption{{{_escaped(table.title)}}}"
    if len(body) > _ROWS_ON_A_PAGE:
        start = [r"% It needs \usepackage{longtable}.", rf"\begin{{longtable}}{{{columns}}}"]
        start += [caption + r"\\", *head, r"\endfirsthead", *head, r"\endhead"]
        lines = [*start, *body, r"\hline", r"\end{longtable}", *notes]
    else:
        start = [r"\begin{table}[htbp]", caption, r"\smallskip\small"]
        start += [rf"\begin{{tabular}}{{{columns}}}", *head]
        lines = [*start, *body, r"\hline", r"\end{tabular}\par\smallskip", *notes, r"\end{table}"]
    path.write_text("\n".join(lines) + "\n", "utf-8")


def _line(cells: Iterable[str]) -> str:
    return " & ".join(map(_escaped, cells)) + r" \\"


def _escaped(text: str) -> str:
    text = re.sub("-(?=-)", "-{}", text.translate(_ESCAPES))
    return re.sub(r"(?<![^ (])-(?=\d)", "$-$", text)
