"""A printed table as a sheet of an Excel workbook. Every cell is text, so none is a formula."""

from __future__ import annotations

from typing import Any

from sascsv.formats.journal.table import JournalTable


def add_sheet(book: Any, table: JournalTable) -> None:
    sheet, last = book.add_worksheet("Table"), len(table.rows) - 1
    sheet.hide_gridlines(2)

    def write(line: int, place: int, text: str, **style: Any) -> None:
        style |= {"align": "left" if place < table.text_columns else "center", "num_format": "@"}
        sheet.write_string(line, place, text, book.add_format(style))

    sheet.write_string(0, 0, table.title, book.add_format({"bold": True}))
    sheet.set_row(1, 15 * max(map(len, table.heads)))
    for place, head in enumerate(table.heads):
        longest = max(map(len, [*head, *(row.cells[place] for row in table.rows)]))
        sheet.set_column(place, place, min(longest + 4, 60))
        write(1, place, "\n".join(head), bold=True, top=1, bottom=1, text_wrap=True)
    for number, row in enumerate(table.rows):
        for place, text in enumerate(row.cells):
            indent = int(row.is_indented and not place)
            write(2 + number, place, text, indent=indent, bottom=int(number == last))
    for line, note in enumerate(table.footnotes, last + 3):
        sheet.write_string(line, 0, note, book.add_format({"font_size": 9}))
