"""A column's type from every one of its cells. In doubt it stays text, which loses nothing."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sascsv.errors import SasCsvError
from sascsv.formats.csv.parse_dates import (
    MAYBE_MOMENT,
    SHORT_YEAR,
    DateOrder,
    iso_dates,
    parse_moments,
)
from sascsv.formats.csv.parse_values import MISSING_SPELLINGS, Spelling, parse_numbers
from sascsv.formats.values.text import text_buffers, without_nulls
from sascsv.options import Options

_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy")
_WHOLE, _ONE_DECIMAL, _EXPONENT = 1, 2, 2**31  # bits of NumberParser's `decimals`
# An amount such as 1 234,75. Without the decimals it could be an id.
_GROUPED = r"^-?\d{1,3}([ \x{a0}\x{202f}']\d{3})+[.,]\d+$|^-?\d{1,3}((,\d{3})+\.|(\.\d{3})+,)\d+$"
_NUMBER = r"^(-?\d+([ \x{a0}\x{202f}'.,]\d+)*)?$"
_NAMES_CODES = re.compile(r"(?i)dx|diag|icd|code")


@dataclass
class Evidence:
    """What the cells so far allow. A reading is a decimal mark, an order of dates, or a name."""

    readings: set[str] = field(
        default_factory=lambda: {".", ",", *_ORDERS, "time", "short year", "grouped"}
    )
    longest: int = 0
    has_values: bool = False
    decimals: int = 0
    padded_decimals: int = 0
    has_clear_mark: bool = False
    has_clock: bool = False
    order_matters: bool = False
    has_groups: bool = False

    def add(self, other: Evidence) -> None:
        self.readings &= other.readings
        self.longest = max(self.longest, other.longest)
        self.has_values |= other.has_values
        self.decimals |= other.decimals
        self.padded_decimals |= other.padded_decimals
        self.has_clear_mark |= other.has_clear_mark
        self.has_clock |= other.has_clock
        self.order_matters |= other.order_matters
        self.has_groups |= other.has_groups

    @property
    def zeros_are_meaningful(self) -> bool:
        """250.00 beside 401.9 is a code, as is 428.0 beside 428. 12.50 beside 3.25 is padded."""
        if self.padded_decimals == _ONE_DECIMAL:
            return bool(self.decimals & _WHOLE)
        return self.padded_decimals > 0 and (self.decimals & ~_WHOLE & ~_EXPONENT).bit_count() > 1


def examine(text: pa.Array, readings: frozenset[str]) -> Evidence:
    """One batch of a column. Only the `readings` that are still open are tried."""
    text = without_nulls(text)
    found = Evidence(set(), int(np.diff(text_buffers(text)[1]).max(initial=0)))
    for mark in sorted(readings & {".", ","}, reverse=True):
        parsed = parse_numbers(text, mark, lossless=True)
        if parsed.rows == len(text):
            if not parsed.decimals:
                return Evidence(set(readings), found.longest)  # all missing
            found.has_values = True
            found.decimals, found.padded_decimals = parsed.decimals, parsed.padded_decimals
            found.has_clear_mark = parsed.clear_marks > 0
            has_mark = parsed.decimals & ~_WHOLE & ~_EXPONENT or found.has_clear_mark
            found.readings = {mark} if has_mark else set(readings & {".", ","})
            found.readings.add("grouped")
            return found
    if readings - {".", ",", "grouped"}:
        _examine_moments(text, readings, found)
    if "grouped" in readings and pc.match_substring_regex(text, _NUMBER).false_count == 0:
        found.readings.add("grouped")
        found.has_groups = pc.match_substring_regex(text, _GROUPED).true_count > 0
    return found


def _examine_moments(text: pa.Array, readings: frozenset[str], found: Evidence) -> None:
    if iso_dates(text) is not None:
        found.readings, found.has_values = set(_ORDERS), True
        return
    first = text[int(np.argmax(np.diff(text_buffers(text)[1]) > 0))].as_py()
    if first.strip() and not MAYBE_MOMENT.match(first):
        return
    distinct = pc.unique(text)
    missing = pc.is_in(pc.utf8_trim(distinct, " "), pa.array(MISSING_SPELLINGS))
    distinct = distinct.filter(pc.invert(missing))
    if not len(distinct):
        found.readings = set(readings)
        return
    found.has_values = True
    dates = [parse_moments(distinct, times=False)]
    if dates[0].parsed.all():
        dates *= 2
    else:
        dates = [parse_moments(distinct, False, order) for order in _ORDERS]
    for order, moments in zip(_ORDERS, dates, strict=True):
        if moments.as_stored("datetime")[1].all():
            found.readings.add(order)
            found.has_clock = bool(moments.has_clock.any())
    found.order_matters = bool((dates[0].days != dates[1].days).any())
    if not found.readings:
        # Without seconds, 12:30 may be minutes, or a ratio.
        times = parse_moments(distinct, times=True)
        if (times.as_stored("time")[1] & times.has_clock).all():
            found.readings.add("time")
        elif pc.all(pc.match_substring_regex(distinct, SHORT_YEAR)).as_py():
            found.readings.add("short year")


def clear_marks(columns: Sequence[Evidence]) -> set[str]:
    """The decimal marks that some numeric column of the file shows beyond doubt."""
    return {mark for c in columns if c.has_clear_mark for mark in c.readings & {".", ","}}


def _is_decimal_mark(mark: str, seen: Evidence, marks: set[str], delimiter: str) -> bool:
    if delimiter == ",":
        return mark == "."
    return seen.has_clear_mark or {mark} == (marks or {"," if delimiter == ";" else "."})


def decide(
    name: str, seen: Evidence, marks: set[str], delimiter: str, options: Options
) -> Spelling:
    if seen.has_groups and "grouped" in seen.readings:
        raise SasCsvError(
            f"the numbers in column {name} have thousands separators. Save them without, or keep "
            f"them as text with --type {name}=text."
        )
    if not seen.has_values:
        return Spelling("text" if seen.longest != 1 or "." not in seen.readings else "number")
    if possible := seen.readings & ({options.decimal} if options.decimal else {".", ","}):
        mark = max(possible)
        if seen.zeros_are_meaningful or (seen.padded_decimals and _NAMES_CODES.search(name)):
            return Spelling("text")
        if options.decimal or len(possible) > 1 or _is_decimal_mark(mark, seen, marks, delimiter):
            return Spelling("number", mark)
        raise SasCsvError(
            f"in column {name}, {mark!r} may be a decimal mark, or may separate thousands or the "
            "items of a list. Name the decimal mark with --decimal (in a config: decimal), or "
            "declare the column as text with --type."
        )
    if orders := [order for order in _ORDERS if order in seen.readings]:
        if options.date_order and seen.order_matters:
            orders = [options.date_order]
        if len(orders) > 1 and seen.order_matters:
            raise SasCsvError(
                f"the dates in column {name} may have the day or the month first. "
                "Say which with --date-order dmy or mdy (in a config: date_order)."
            )
        return Spelling("datetime" if seen.has_clock else "date", order=orders[0])
    if "short year" in seen.readings:
        raise SasCsvError(
            f"the dates in column {name} have two-digit years, so their century is unknown. Save "
            f"them with four digits, or keep them as text with --type {name}=text."
        )
    return Spelling("time" if "time" in seen.readings else "text")
