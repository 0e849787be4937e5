"""A printed table as HTML. Its styles are inline, so that they survive a paste into Word."""

from __future__ import annotations

from html import escape
from pathlib import Path

from sascsv.formats.journal.table import JournalTable

_RULE = "1px solid #000"
_FONT = "font: 11pt/1.3 'Times New Roman', serif; color: #000"


def write(table: JournalTable, path: Path) -> None:
    head = f'<meta charset="utf-8">\n<title>{escape(table.title)}</title>'
    page = f'<!doctype html>\n<html lang="en">\n<head>\n{head}\n</head>\n<body>\n'
    path.write_text(f"{page}{element(table)}\n</body>\n</html>\n", "utf-8")


def element(table: JournalTable) -> str:
    def cell(tag: str, place: int, content: str, indent: float = 0, more: str = "") -> str:
        align = "left" if place < table.text_columns else "center; white-space: nowrap"
        style = f"padding: .15em .7em .15em {indent + 0.7 * bool(place):g}em; border: 0"
        return f'<{tag} style="text-align: {align}; {style}{more}">{content}</{tag}>'

    rules = f"; border-top: {_RULE}; border-bottom: {_RULE}; vertical-align: bottom"
    heads = (
        cell("th", place, "<br>".join(map(escape, head)), more=rules)
        for place, head in enumerate(table.heads)
    )
    lines = [
        f'<table style="border-collapse: collapse; {_FONT}">',
        '<caption style="text-align: left; font-weight: bold; padding-bottom: .4em">'
        f"{escape(table.title)}</caption>",
        f"<thead><tr>{''.join(heads)}</tr></thead>",
        f'<tbody style="border-bottom: {_RULE}">',
    ]
    for row in table.rows:
        cells = (
            cell("td", place, escape(text), 1.2 * (row.is_indented and not place))
            for place, text in enumerate(row.cells)
        )
        lines.append(f"<tr>{''.join(cells)}</tr>")
    lines.append("</tbody>")
    if table.footnotes:
        notes = "<br>".join(map(escape, table.footnotes))
        style = "font-size: 9pt; max-width: 0; padding: .4em 0 0; border: 0"
        lines.append(f'<tfoot><tr><td colspan="{len(table.heads)}" style="{style}">{notes}')
        lines[-1] += "</td></tr></tfoot>"
    return "\n".join([*lines, "</table>"])
