"""Stata's .dta, in the format of Stata 14 and later."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyreadstat

from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError
from sascsv.formats.sas7bdat.display import zero_pad
from sascsv.formats.source.base import Source
from sascsv.formats.statistics.table import Table
from sascsv.formats.values.sas_numbers import missing_codes_of
from sascsv.records.record import Written

_MAX_COLUMNS, _MAX_NAME, _MAX_LABEL, _MAX_VALUE_LABEL = 32_767, 32, 80, 32_000
_LABELLED = range(-2_147_483_647, 2_147_483_621)
_RESERVED = re.compile(
    r"_(all|b|coef|cons|n|N|pi|pred|rc|se|skip)|byte|double|float|if|in|int|long|using|with"
    r"|str([0-9]+|L)|_r_\w+"
)
_FORMATS = {"date": "%td", "datetime": "%tc", "time": "%tcHH:MM:SS"}


def write(source: Source, path: Path) -> Written:
    if len(source.columns) > _MAX_COLUMNS:
        raise SasCsvError(f"Stata takes {_MAX_COLUMNS:,} columns. Choose some with --columns.")
    table = Table(source, "Stata", lambda array, column: None)
    table.rename(_MAX_NAME, _RESERVED)
    series, labels, letters, formats = [], {}, {}, {}
    for position, column in enumerate(table.columns):
        if own := _value_labels(table, column):
            labels[column.name] = own
        if column.type == "text":
            series.append(table.take_text(position))
            continue
        values, used = _numbers(table, position, {key for key in own if isinstance(key, str)})
        series.append(values)
        if used:
            letters[column.name] = used
        if shown := _FORMATS.get(column.type) or (zero_pad(column) and f"%0{zero_pad(column)}.0f"):
            formats[column.name] = shown
    written = table.write(
        pyreadstat.write_dta,
        series,
        path,
        version=14,
        column_labels=[table.shortened(c.label, _MAX_LABEL, c.name) for c in table.columns],
        file_label=table.shortened(source.label, _MAX_LABEL, "", in_bytes=True),
        variable_value_labels=labels,
        missing_user_values=letters,
        variable_format=formats,
    )
    with path.open("r+b") as file:
        file.seek(file.read(1000).rindex(b"</timestamp>") - 17)
        file.write(table.time_as("%d %b %Y %H:%M"))
    return written


def _numbers(table: Table, position: int, labelled: set[str]) -> tuple[pl.Series, list[str]]:
    """Returns a column, with times in milliseconds, and its extended missing values."""
    column, numbers = table.columns[position], table.take_numbers(position)
    codes = missing_codes_of(numbers)
    table.unusual["underscore_as_plain_missing", column.name] += int((codes == ord("_")).sum())
    codes[codes == ord("_")] = 0
    if column.type in ("datetime", "time"):
        with np.errstate(invalid="ignore"):
            numbers = np.round(numbers * 1000, 3)
    values = pl.Series(column.name, numbers, nan_to_null=True)
    if not (codes.any() or labelled):
        return values, []
    cells: list[Any] = values.to_list()
    for row in np.flatnonzero(codes):
        cells[row] = chr(codes[row]).lower()
    used = sorted({chr(code).lower() for code in np.unique(codes) if code} | labelled)
    return pl.Series(column.name, cells, pl.Object), used


def _value_labels(table: Table, column: Column) -> dict[int | str, str]:
    """Stata labels only whole numbers and extended missing values."""
    found: dict[int | str, str] = {}
    for key, text in column.value_labels.singles.items() if column.type == "number" else ():
        label = table.shortened(text, _MAX_VALUE_LABEL, column.name, in_bytes=True)
        if isinstance(key, str) and key[1:].isalpha():
            found[key[1].lower()] = label
        elif isinstance(key, float) and key.is_integer() and int(key) in _LABELLED:
            found[int(key)] = label
    table.count_labels_left_out(column, len(found))
    return found
