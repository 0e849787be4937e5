"""SPSS's .sav."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyreadstat

from sascsv.core.columns import Column
from sascsv.core.sas_values import MISSING_CODES
from sascsv.core.value_labels import Key
from sascsv.formats.sas.widths import refuse
from sascsv.formats.sas7bdat.display import zero_pad
from sascsv.formats.source.base import Source
from sascsv.formats.statistics.table import Table
from sascsv.formats.values.sas_numbers import Numbers, missing_codes_of
from sascsv.records.record import Written

_MAX_NAME, _MAX_LABEL, _MAX_VALUE_LABEL, _MAX_FILE_LABEL, _MAX_TEXT = 64, 255, 120, 64, 32_767
_RESERVED = re.compile(r"(?i)_.*|ALL|AND|BY|EQ|GE|GT|LE|LT|NE|NOT|OR|TO|WITH")
_SECONDS_TO_1960 = 137_775 * 86_400  # SPSS counts from 14 October 1582
_FORMATS = {"date": "SDATE10", "datetime": "DATETIME20", "time": "TIME8"}
_TIME_IN_HEADER = 92


def write(source: Source, path: Path) -> Written:
    table = Table(source, "SPSS", _check_length)
    table.rename(_MAX_NAME, _RESERVED)
    series, labels, missing, formats = [], {}, {}, {}
    for position, column in enumerate(table.columns):
        stand_ins: dict[Key, float] = {}
        if column.type == "text":
            series.append(table.take_text(position))
            width = max(1, *series[-1].str.len_bytes().top_k(1), 1)
        else:
            (numbers, stand_ins), width = _numbers(table, position), 0
            series.append(pl.Series(column.name, numbers, nan_to_null=True))
            formats[column.name] = _format(column, numbers)
        if stand_ins:
            missing[column.name] = [{"lo": min(stand_ins.values()), "hi": max(stand_ins.values())}]
        if own := _value_labels(table, column, stand_ins, width):
            labels[column.name] = own
    written = table.write(
        pyreadstat.write_sav,
        series,
        path,
        row_compress=True,
        column_labels=[table.shortened(c.label, _MAX_LABEL, c.name, True) for c in table.columns],
        file_label=table.shortened(source.label, _MAX_FILE_LABEL, "", in_bytes=True),
        variable_value_labels=labels,
        missing_ranges=missing,
        variable_format=formats,
    )
    with path.open("r+b") as file:
        file.seek(_TIME_IN_HEADER)
        file.write(table.time_as("%d %b %y%H:%M:%S"))
    return written


def _check_length(array: pa.Array, column: Column) -> None:
    if column.type == "text":
        cause = f"the text is longer than SPSS's {_MAX_TEXT:,} bytes. Leave the column out."
        refuse(np.asarray(pc.binary_length(array)) > _MAX_TEXT, column, cause)


def _numbers(table: Table, position: int) -> tuple[Numbers, dict[Key, float]]:
    """Returns a column, and the number that stands for each special missing value in it.

    SPSS has one missing value, but a range of numbers can be declared missing. Those lie below
    all the column's values, and end in 01 for .A, 26 for .Z and 00 for ._.
    """
    column, numbers = table.columns[position], table.take_numbers(position)
    codes = missing_codes_of(numbers)
    if column.type in ("date", "datetime"):
        with np.errstate(invalid="ignore"):
            numbers = numbers * (86_400 if column.type == "date" else 1) + _SECONDS_TO_1960
    lowest = -np.min(numbers, initial=0, where=~np.isnan(numbers))
    base, stand_ins = 10.0 ** max(3, len(str(int(lowest)))), dict[Key, float]()
    if base > 1e15:  # the numbers below it would not all differ
        table.unusual["special_as_plain_missing", column.name] += int(np.count_nonzero(codes))
        return numbers, {}
    for code in filter(None, np.unique(codes)):
        value = stand_ins[f".{chr(code)}"] = -base - MISSING_CODES.index(chr(code))
        numbers[codes == code] = value
        table.unusual["special_as_user_missing", column.name] += int((codes == code).sum())
    return numbers, stand_ins


def _format(column: Column, numbers: Numbers) -> str:
    if column.type != "number":
        return _FORMATS[column.type]
    known = numbers[~np.isnan(numbers)]
    digits = min(len(str(int(np.abs(known).max(initial=0)))) + 1, 36)
    if zero_pad(column):
        return f"N{zero_pad(column)}"
    return f"F{max(digits + 3, 8)}.2" if (known % 1).any() else f"F{max(digits, 8)}.0"


def _value_labels(
    table: Table, column: Column, stand_ins: dict[Key, float], width: int
) -> dict[Key, str]:
    """SPSS labels only single values, and of text only those that fit the column's `width`."""
    singles, found = column.value_labels.singles, dict[Key, str]()
    for key, text in singles.items():
        if isinstance(key, str) and column.type == "text":
            fits = len(key.encode()) <= width
        else:
            fits = key in stand_ins or (isinstance(key, float) and column.type == "number")
        if fits:
            found[stand_ins.get(key, key)] = table.shortened(
                text, _MAX_VALUE_LABEL, column.name, True
            )
    table.count_labels_left_out(column, len(found))
    return {value: str(key) for key, value in stand_ins.items()} | found
