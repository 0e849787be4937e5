"""A printed table as a Word document."""

from __future__ import annotations

import io
import zipfile
from pathlib import Path
from typing import Any

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Length, Pt

from sascsv.formats.journal.table import JournalTable

_CHARACTER, _PADDING, _INDENT = Pt(5.2), Pt(14), Pt(12)
_WIDEST_CELL = 40  # characters, after which its text is wrapped


def write(table: JournalTable, path: Path) -> None:
    document = docx.Document()
    properties, style = document.core_properties, document.styles["Normal"]
    properties.author, properties.comments, properties.title = "", "", table.title[:255]
    style.font.name, style.font.size = "Times New Roman", Pt(10)
    style.paragraph_format.space_after, style.paragraph_format.line_spacing = Pt(2), 1
    title = document.add_paragraph()
    title.add_run(table.title).bold = True
    title.paragraph_format.keep_with_next, title.paragraph_format.space_after = True, Pt(6)

    widths = _fitted_widths(table, document.sections[0])
    grid = document.add_table(0, len(widths))
    grid.autofit = False
    for column, width in zip(grid.columns, widths, strict=True):
        column.width = width
    head = last = _add_row(grid, ["\n".join(lines) for lines in table.heads], table.text_columns)
    head._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))  # repeated on each page
    for row in table.rows:
        last = _add_row(grid, list(row.cells), table.text_columns)
        if row.is_indented:
            last.cells[0].paragraphs[0].paragraph_format.left_indent = _INDENT
    for cell in head.cells:
        cell.paragraphs[0].runs[0].bold = True
        _draw_rules(cell, "top", "bottom")
    for cell in last.cells if table.rows else ():
        _draw_rules(cell, "bottom")
    for note in table.footnotes:
        document.add_paragraph().add_run(note).font.size = Pt(8.5)
    document.save(saved := io.BytesIO())
    _copy_without_times(saved, path)


def _fitted_widths(table: JournalTable, page: Any) -> list[Length]:
    """Returns the columns' widths, and turns the page sideways if they need that."""
    widths = []
    for place, head in enumerate(table.heads):
        words = [word for line in head for word in (line.split() if len(line) > 20 else [line])]
        longest = max(map(len, [*words, *(row.cells[place] for row in table.rows), ""]))
        widths.append(min(longest + 2, _WIDEST_CELL) * _CHARACTER + _PADDING)
    page.left_margin = page.right_margin = Inches(1)
    if sum(widths) > page.page_width - Inches(2):
        page.orientation = WD_ORIENT.LANDSCAPE
        page.page_width, page.page_height = page.page_height, page.page_width
    scale = min(1.25, (page.page_width - Inches(2)) / sum(widths))
    return [Length(int(width * scale)) for width in widths]


def _add_row(grid: Any, texts: list[str], text_columns: int) -> Any:
    row = grid.add_row()
    for place, (cell, text) in enumerate(zip(row.cells, texts, strict=True)):
        [paragraph] = cell.paragraphs
        paragraph.add_run(text)
        if place >= text_columns:
            paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
    return row


def _draw_rules(cell: Any, *sides: str) -> None:
    borders = OxmlElement("w:tcBorders")
    for side in sides:
        borders.append(OxmlElement(f"w:{side}", {qn("w:val"): "single", qn("w:sz"): "6"}))
    cell._tc.get_or_add_tcPr().append(borders)


def _copy_without_times(saved: io.BytesIO, path: Path) -> None:
    """Drops the clock's time from the archive, so that a rerun gives the same bytes."""
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            target.writestr(zipfile.ZipInfo(name), source.read(name), zipfile.ZIP_DEFLATED)
