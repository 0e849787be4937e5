"""Text cells as stored numbers, once their column's type is known."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sascsv import _kernel
from sascsv.core.columns import ColumnType
from sascsv.core.errors import CellError
from sascsv.core.options import Partial
from sascsv.formats.csv.amounts import as_plain_numbers
from sascsv.formats.csv.parse_dates import PARTIAL, DateOrder, completed, iso_moments, parse_moments
from sascsv.formats.values.sas_numbers import MISSING, Numbers, as_arrow
from sascsv.formats.values.text import text_buffers, without_nulls

MISSING_SPELLINGS = ["", *(f".{missing_code}" for missing_code in MISSING)]


class Parsed(NamedTuple):
    """The result of parsing a column as numbers. See NumberParser in the kernel."""

    numbers: Numbers
    rows: int
    decimals: int
    padded_decimals: int
    clear_marks: int


@dataclass(frozen=True)
class Spelling:
    type: ColumnType
    decimal: str = "."
    order: DateOrder | None = None
    ours: bool = False  # then a bare number in a date column is the stored number
    declared: bool = False  # then R's NA is a missing value
    is_amount: bool = False
    year_cutoff: int | None = None
    partial: Partial | None = None


def parse_numbers(text: pa.Array, decimal: str, lossless: bool) -> Parsed:
    numbers = np.empty(len(text))
    values, offsets = text_buffers(text)
    found = _kernel.parse_numbers(values, offsets.data, decimal.encode(), lossless, numbers.data)
    return Parsed(numbers, *found)


def to_stored(text: pa.Array, name: str, spelling: Spelling) -> pa.Array:
    text = without_nulls(text)
    if spelling.type == "text":
        return text
    if spelling.declared:
        text = pc.replace_substring_regex(text, "^NA$", "")
    if spelling.type == "number":
        text = as_plain_numbers(text, spelling.decimal) if spelling.is_amount else text
        parsed = parse_numbers(text, spelling.decimal, lossless=False)
        if parsed.rows < len(text):
            raise CellError(
                parsed.rows,
                name,
                "the value is not a number that SAS can store exactly. "
                "Declare the column as text, or name the decimal mark with --decimal.",
            )
        return as_arrow(parsed.numbers)

    if spelling.type != "time" and (stored := iso_moments(text, spelling.type)) is not None:
        return as_arrow(stored)

    # A date column repeats few values, so each is parsed once.
    encoded = pc.dictionary_encode(text)
    distinct, indices = encoded.dictionary, np.asarray(encoded.indices)
    distinct = completed(distinct, spelling.partial) if spelling.partial else distinct
    moments = parse_moments(
        distinct, spelling.type == "time", spelling.order, not spelling.ours, spelling.year_cutoff
    )
    numbers, exact = moments.as_stored(spelling.type)
    others = np.flatnonzero(~exact)
    rest = distinct.take(others)
    parsed = parse_numbers(rest, ".", lossless=False)
    good = parsed.rows
    if not spelling.ours:
        good = int(np.argmin(np.append(np.isnan(parsed.numbers[:good]), False)))
    if good < len(rest):
        remedy = (
            "Declare the column as another type. "
            "If day and month may be swapped, give --date-order."
        )
        if PARTIAL.fullmatch(rest[good].as_py()) and spelling.type != "time":
            remedy = (
                "It is a year or a month. Take that period's first or last day with --partial "
                f"{name}=first (in a config: partial)."
            )
        cause = f"the value is not a {spelling.type} that SAS can store exactly. {remedy}"
        raise CellError(int(np.argmax(indices == others[good])), name, cause)
    numbers[others] = parsed.numbers
    return as_arrow(numbers[indices])
