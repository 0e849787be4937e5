"""Rows of a saved table that are not data: units below the header, and totals or notes at the end.

They would become rows and turn their columns into text, so the user is asked about them.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from itertools import islice, takewhile

from sascsv.core.errors import SasCsvError
from sascsv.formats.csv.header import Rows, filled, is_value

_MOST_ROWS = 3
_TOTAL = re.compile(
    r"(?i)((grand |sub)?(total[es]?|totaal|sum|summe|gesamt|insgesamt)|all|overall|mean|average)"
    r"( *\(.*\))?\W*"
)
_MISSING = re.compile(r"(?i)n/?a|nan|null|none|missing|[.?-]*|\.[a-z_]")
# A code such as E119, or a result such as <5, can be the first value above numbers.
_NOT_A_HEADING = re.compile(r"(?i)([a-z]{0,2}|[<>≤≥]=? ?)\d[\w.,]*")


def refuse_rows_below_header(rows: Rows, text_columns: Collection[int]) -> None:
    """Raises if the rows below the header seem to hold units or a second header.

    `rows` are the first rows after the header. `text_columns` were declared as text.
    """
    wordy = takewhile(lambda row: not any(map(is_value, row)), rows.values())
    for count in range(min(len(list(wordy)), _MOST_ROWS, len(rows) - 2), 0, -1):
        above, below = list(rows.values())[:count], list(rows.values())[count:]
        heads = [
            cell.strip()
            for row in above
            for place, cell in enumerate(row)
            if place not in text_columns and _holds_values(below, place)
        ]
        if (heads := _present(heads)) and not any(map(_NOT_A_HEADING.fullmatch, heads)):
            first, data = min(rows), next(islice(rows, count, None))
            raise SasCsvError(
                f"line {first} has words above columns of numbers, so it may hold units or a "
                f"second header. If it is data, say so with --data-line {first}. If not, leave it "
                f"out with --data-line {data} (in a config: data_line)."
            )


def footer_length(rows: Sequence[list[str]]) -> int:
    """Counts how many of these last rows of a table seem to be totals or notes."""
    for count in range(min(_MOST_ROWS, len(rows) - 2), 0, -1):
        row, above = rows[-count], rows[:-count]
        if not (cells := filled(row)):
            continue
        place = row.index(cells[0])
        is_total = _TOTAL.fullmatch(cells[0].strip()) and any(map(is_value, cells[1:]))
        is_note = len(cells) == 1 < len(row) and " " in cells[0].strip() and not is_value(cells[0])
        if is_total and all(other[place] != cells[0] for other in above):
            return count
        if is_note and _holds_values(above, place):
            return count
    return 0


def doubt_about_footer(line: int, count: int) -> SasCsvError:
    return SasCsvError(
        f"line {line} looks like a total or a note, not like data. Leave it out with "
        f"--footer-lines {count}, or keep it with --footer-lines 0 (in a config: footer_lines)."
    )


def _holds_values(rows: Sequence[list[str]], place: int) -> bool:
    cells = _present([cell for row in rows for cell in row[place : place + 1]])
    return bool(cells) and all(map(is_value, cells))


def _present(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells if not _MISSING.fullmatch(cell.strip())]
