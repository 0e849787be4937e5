"""Finds the separator and the header of a table as people save it. In doubt it asks."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from sascsv.core.errors import SasCsvError

MAX_LINE = 2**24
_DELIMITERS = ",;\t|"
_EXCEL_HINT = re.compile(r"sep=(.)\s*")
_VALUE = re.compile(
    r"[-+(]?[$£€]?\d[\d.,:/ -]*\)?|\d\d[A-Z]{3}\d\d[\d:]*"
)  # a number, date or time
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_PERIOD = re.compile(r"(19|20)\d\d[-/]\d\d")
_YEAR = re.compile(r"(19|20)\d\d")

csv.field_size_limit(MAX_LINE)

Rows = dict[int, list[str]]  # by the line on which each starts, from 1


@dataclass(frozen=True)
class Header:
    delimiter: str
    line: int  # where it starts, from 1; 0 if the file has none
    cells: list[str]

    @property
    def is_spaced(self) -> bool:
        """Tells whether a space is part of the separator, as in `id, name, age`."""
        return len(self.cells) > 1 and all(cell.startswith(" ") for cell in self.cells[1:])


def find_header(lines: Sequence[str], delimiter: str | None, line: int | None) -> Header:
    """Finds the header and the delimiter in `lines`, the file's first lines.

    The user may have specified the delimiter or the header's line.
    """
    start = line or 1
    if lines and (hint := _EXCEL_HINT.fullmatch(lines[0])):
        delimiter, start = delimiter or hint[1], max(start, 2)
    delimiter = _likeliest(lines, start) if delimiter is None else _checked(delimiter)
    rows = rows_from(lines, start, delimiter)
    if not rows:
        raise SasCsvError(f"there is no header row: it is empty from line {start} on.")
    number = min(rows) if line else header_row(rows)
    if not line and _looks_like_data(rows, number):
        raise SasCsvError(
            f"line {number} looks like data, not like column names. Say that there is no header "
            f"with --no-header, or that this is one with --header-line {number} (in a config: "
            "no_header, header_line)."
        )
    return Header(delimiter, number, rows[number])


def without_header(lines: Sequence[str], delimiter: str | None, names: Sequence[str]) -> Header:
    delimiter = _likeliest(lines, 1) if delimiter is None else _checked(delimiter)
    rows = rows_from(lines, 1, delimiter).values()
    width = max([1, _usual_width(rows), *map(_reach, rows)])
    if names and rows and not max(map(_reach, rows)) <= len(names) <= max(map(len, rows)):
        raise SasCsvError(f"its lines have {width} fields, and --names gives {len(names)}.")
    return Header(delimiter, 0, list(names) or [f"column_{n}" for n in range(1, width + 1)])


def header_row(rows: Rows) -> int:
    """Returns the header's line number: the first row, or the row after a title.

    A title consists of rows that leave the table's last columns empty.
    """
    rows = {number: cells for number, cells in rows.items() if filled(cells)}
    first, usual = min(rows), _usual_width(rows.values())
    width = max(_reach(cells) for cells in rows.values() if len(cells) == usual)
    if width > 1:
        title = list(takewhile(lambda number: _reach(rows[number]) < width, rows))
    else:
        title = [first] if len(rows) > 2 and " " in rows[first][0].strip() else []
    if not title:
        return first

    after = min(rows.keys() - title)
    # Lines that follow each other share their number less their place.
    with_values = {n - place for place, n in enumerate(title) if any(map(is_value, rows[n][1:]))}
    if len(with_values) > 1:
        raise SasCsvError(
            f"it seems to hold several tables. Save each apart, or take the one that starts on "
            f"line {after} with --header-line {after} (in a config: header_line)."
        )
    set_apart = after > title[-1] + 1 or _names_values(rows, after)
    is_header = set_apart and not any(map(is_value, rows[after]))
    if width == 1 and not is_header:
        return first
    if width > 1 and is_header:
        return after
    raise SasCsvError(
        f"the header may be on line {first}, or line {first} may be a title above a header on line "
        f"{after}. Say which with --header-line, and check --delimiter (in a config: header_line, "
        "delimiter)."
    )


def filled(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]


def _checked(delimiter: str) -> str:
    delimiter = {"tab": "\t", "\\t": "\t"}.get(delimiter, delimiter)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise SasCsvError("the delimiter must be one ASCII character, or the word tab.")
    return delimiter


def _likeliest(lines: Sequence[str], start: int) -> str:
    """Returns the delimiter that splits the most rows into the same number of cells."""
    fits = {}
    for delimiter in _DELIMITERS:
        rows = list(rows_from(lines, start, delimiter).values())
        width = _usual_width(rows)
        # If it cuts only the first row, the others are ragged, and must be reported as such.
        agreeing = sum(len(cells) == width > 1 for cells in rows)
        fits[delimiter] = agreeing, bool(rows) and len(rows[0]) > 1 and not agreeing
    best, second = sorted(fits, key=fits.__getitem__, reverse=True)[:2]
    if fits[best] == fits[second] != (0, False):
        raise SasCsvError(
            f"the separator may be {best!r} or {second!r}. "
            "Name it with --delimiter (in a config: delimiter)."
        )
    return best


def rows_from(lines: Sequence[str], start: int, delimiter: str) -> Rows:
    """Returns the non-empty rows from line `start` on, by line number."""
    reader, rows, number = csv.reader(lines[start - 1 :], delimiter=delimiter), {}, start
    for cells in reader:
        if filled(cells):
            rows[number] = cells
        number = start + reader.line_num
    return rows


def _usual_width(rows: Iterable[list[str]]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _reach(cells: Sequence[str]) -> int:
    """Returns the number of cells up to the last non-empty one."""
    return max(place for place, cell in enumerate(cells, 1) if cell.strip())


def is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell.strip()))


def _columns_below(rows: Rows, number: int) -> Iterator[tuple[str, list[str]]]:
    """Yields each non-empty cell of this row, with the non-empty cells below it."""
    below = [cells for other, cells in rows.items() if other > number]
    for place, name in enumerate(rows[number]):
        column = filled([cells[place].strip() for cells in below if place < len(cells)])
        if name.strip() and column:
            yield name.strip(), column


def _names_values(rows: Rows, number: int) -> bool:
    """Tells whether a row has a word above only numbers or dates, or a month above numbers."""
    return any(
        all(map(_NUMBER.fullmatch, column))
        if _PERIOD.fullmatch(name)
        else not is_value(name) and all(map(is_value, column))
        for name, column in _columns_below(rows, number)
    )


def _looks_like_data(rows: Rows, number: int) -> bool:
    def shape(cell: str) -> str:
        return re.sub(r"[^\W\d]", "a", re.sub(r"\d+", "0", cell))

    values = [cell for cell in rows[number] if is_value(cell) and not _YEAR.fullmatch(cell)]
    columns = list(_columns_below(rows, number))
    # A header that is repeated whole, as in files laid end to end, is still a header.
    recurs = (
        any(name in column for name, column in columns)
        and list(rows.values()).count(rows[number]) == 1
    )
    are_codes = [
        {shape(name)} == set(map(shape, column)) for name, column in columns if "0" in shape(name)
    ]
    is_alike = recurs or (
        bool(are_codes) and all(are_codes) and not _YEAR.search(",".join(rows[number]))
    )
    return bool(values or is_alike) and not _names_values(rows, number)
