"""An Excel workbook, in which text stays text."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError
from sascsv.core.sas_values import DAYS_AFTER_ABSENT_LEAP_DAYS
from sascsv.formats.journal.sheet import add_sheet
from sascsv.formats.journal.table import JournalTable
from sascsv.formats.sas.widths import refuse
from sascsv.formats.sas7bdat.display import zero_pad
from sascsv.formats.source.base import Piece, Source
from sascsv.formats.values.sas_numbers import as_numpy
from sascsv.formats.values.text import numbers_as_text
from sascsv.records.record import Written

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_575, 16_384, 32_767
_STYLES = {"date": "yyyy-mm-dd", "datetime": "yyyy-mm-dd hh:mm:ss", "time": "[h]:mm:ss"}
_EXCEL_DAYS_TO_1960 = 21_916
# Before 1 March 1900 Excel's calendar is wrong, and from 4000 on SAS's differs from it.
_SHARED_DAYS = (61 - _EXCEL_DAYS_TO_1960, DAYS_AFTER_ABSENT_LEAP_DAYS[0])


class _Exact(float):
    """A float that is formatted with all its digits.

    XlsxWriter formats a number to 16 digits, and a double may need 17.
    """

    def __format__(self, specification: str) -> str:
        return repr(self).removesuffix(".0").upper()


def write(source: Source, path: Path, first: JournalTable | None = None) -> Written:
    """Writes the rows as `Sheet1`, after a sheet with the printed table `first`."""
    _check_size(0 if source.options.rows else source.total_rows or 0, len(source.columns))

    def cells(_: int, piece: Piece) -> list[list[str | float]]:
        return [_cells(*pair) for pair in zip(source.arrays(piece), source.columns, strict=True)]

    with tempfile.TemporaryDirectory(dir=path.parent) as scratch, path.open("wb") as file:
        book = xlsxwriter.Workbook(
            file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        )
        book.set_properties({"created": datetime.fromtimestamp(source.modified, UTC)})
        if first:
            add_sheet(book, first)
        sheet, bold = book.add_worksheet("Sheet1"), book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        styles = [book.add_format({"num_format": _style(column)}) for column in source.columns]
        for position, column in enumerate(source.columns):
            sheet.set_column(
                position,
                position,
                max(20 if column.type == "datetime" else 13, len(column.name) + 2),
            )
            sheet.write_string(0, position, column.name, bold)
        writers: dict[type, Callable[..., Any]] = {
            str: sheet.write_string,
            _Exact: sheet.write_number,
        }
        row = 0
        for columns in source.map(cells, 2**20):
            _check_size(source.rows_read, len(columns))
            for values in zip(*columns, strict=True):
                row += 1
                for position, value in enumerate(values):
                    if value != "":
                        writers[type(value)](row, position, value, styles[position])
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
    return Written()


def _check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise SasCsvError(
            f"the table is larger than Excel's limit of {MAX_ROWS + 1:,} rows, header included, "
            f"and {MAX_COLUMNS:,} columns. Write it as CSV or Parquet."
        )


def _style(column: Column) -> str:
    if column.type == "text":
        return "@"
    return _STYLES.get(column.type) or "0" * zero_pad(column) or "General"


def _cells(array: pa.Array, column: Column) -> list[str | float]:
    """Returns a column's values as Excel cells.

    A value that Excel would change, or cannot hold, is written as its CSV text.
    """
    if column.type == "text":
        cause = f"the text is longer than Excel's {MAX_CHARACTERS:,} characters. Write CSV instead."
        refuse(np.asarray(pc.utf8_length(array)) > MAX_CHARACTERS, column, cause)
        return list(array.to_pylist())
    with np.errstate(invalid="ignore"):
        numbers = as_numpy(array) / (86_400 if column.type in ("datetime", "time") else 1)
        if column.type == "number":
            # Excel shows long whole numbers with an exponent, and keeps only 15 of their digits.
            fits = np.isfinite(numbers) & ((np.abs(numbers) < 1e11) | (numbers % 1 != 0))
        elif column.type == "time":
            fits = (numbers >= 0) & (numbers < _SHARED_DAYS[1])
        else:
            fits = (numbers >= _SHARED_DAYS[0]) & (numbers < _SHARED_DAYS[1])
            numbers = numbers + _EXCEL_DAYS_TO_1960
    texts = numbers_as_text(array, column)
    cells = zip(numbers.tolist(), fits, texts, strict=True)
    return [_Exact(number) if ok else text for number, ok, text in cells]
