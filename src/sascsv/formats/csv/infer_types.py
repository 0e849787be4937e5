"""A column's type from every one of its cells. In doubt it stays text, which loses nothing."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sascsv.core.columns import ColumnType
from sascsv.core.errors import SasCsvError
from sascsv.core.options import Options
from sascsv.formats.csv.amounts import CURRENCIES, any_match, are_amounts
from sascsv.formats.csv.parse_dates import (
    MAYBE_MOMENT,
    SHORT_YEAR,
    DateOrder,
    iso_moments,
    parse_moments,
)
from sascsv.formats.csv.parse_values import MISSING_SPELLINGS, Spelling, parse_numbers
from sascsv.formats.values.text import text_buffers, without_nulls

_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy")
_WHOLE, _ONE_DECIMAL, _EXPONENT = 1, 2, 2**31  # bits of NumberParser's `decimals`
AMOUNTS = {".": "amounts with .", ",": "amounts with ,"}
# What no id, list or version has: a currency, decimals after groups, or two commas.
_SURELY_AN_AMOUNT = (
    rf"[{CURRENCIES}]|\d[ \x{{a0}}\x{{202f}}'\x{{2019}}]\d{{3}}[.,]\d|,\d{{3}}[.,]\d|\.\d{{3}},\d"
)
_NAMES_CODES = re.compile(r"(?i)dx|diag|icd|code")


@dataclass
class Evidence:
    """The readings of a column that its cells so far allow.

    A reading is a decimal mark, a date order, or the name of another notation.
    """

    readings: set[str] = field(
        default_factory=lambda: {".", ",", *_ORDERS, "time", *AMOUNTS.values()}
    )
    longest: int = 0
    has_values: bool = False
    decimals: int = 0
    padded_decimals: int = 0
    has_clear_mark: bool = False
    has_clock: bool = False
    order_matters: bool = False
    has_short_year: bool = False
    has_sure_amount: bool = False
    separators: set[str] = field(default_factory=set)  # dots and commas between digits
    currencies: set[str] = field(default_factory=set)

    def add(self, other: Evidence) -> None:
        self.readings &= other.readings
        self.longest = max(self.longest, other.longest)
        self.has_values |= other.has_values
        self.decimals |= other.decimals
        self.padded_decimals |= other.padded_decimals
        self.has_clear_mark |= other.has_clear_mark
        self.has_clock |= other.has_clock
        self.order_matters |= other.order_matters
        self.has_short_year |= other.has_short_year
        self.has_sure_amount |= other.has_sure_amount
        self.separators |= other.separators
        self.currencies |= other.currencies

    @property
    def zeros_are_meaningful(self) -> bool:
        """Tells whether trailing zeros show that the values are codes, not padded numbers.

        250.00 beside 401.9 is a code, as is 428.0 beside 428. 12.50 beside 3.25 is padded.
        """
        if self.padded_decimals == _ONE_DECIMAL:
            return bool(self.decimals & _WHOLE)
        return self.padded_decimals > 0 and (self.decimals & ~_WHOLE & ~_EXPONENT).bit_count() > 1


def examine(text: pa.Array, readings: frozenset[str], year_cutoff: int | None = None) -> Evidence:
    """Examines one batch of a column, trying only the `readings` that are still possible."""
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
            found.separators = {mark} if has_mark else set()
            # Other batches may have separators. 1,500 suits either mark, and 1,5 only its own.
            found.readings |= (
                {AMOUNTS[m] for m in found.readings}
                if found.has_clear_mark
                else set(AMOUNTS.values())
            )
            return found
    if readings & {*_ORDERS, "time"}:
        _examine_moments(text, readings, found, year_cutoff)
    if not found.readings and readings & set(AMOUNTS.values()):
        _examine_amounts(text, found)
    return found


def _examine_amounts(text: pa.Array, found: Evidence) -> None:
    found.readings = {name for mark, name in AMOUNTS.items() if are_amounts(text, mark, CURRENCIES)}
    if found.readings:
        found.has_values, found.has_sure_amount = True, any_match(text, _SURELY_AN_AMOUNT)
        found.separators = {mark for mark in ".," if any_match(text, rf"\d[{mark}]\d")}
        found.currencies = {sign for sign in CURRENCIES if any_match(text, f"[{sign}]")}


def _examine_moments(
    text: pa.Array, readings: frozenset[str], found: Evidence, year_cutoff: int | None
) -> None:
    kind: ColumnType = "datetime" if found.longest > len("2016-01-08") else "date"
    if iso_moments(text, kind) is not None:
        found.readings, found.has_values, found.has_clock = set(_ORDERS), True, kind == "datetime"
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
    found.has_short_year = any_match(distinct, SHORT_YEAR)
    # Without a cutoff, any will show whether they are dates. `decide` then asks for the true one.
    year_cutoff = year_cutoff or 1950
    dates = [parse_moments(distinct, times=False, year_cutoff=year_cutoff)]
    if dates[0].parsed.all():
        dates *= 2
    else:
        dates = [
            parse_moments(distinct, False, order, year_cutoff=year_cutoff) for order in _ORDERS
        ]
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


def clear_marks(columns: Sequence[Evidence]) -> set[str]:
    """Returns the decimal marks that some numeric column of the file shows beyond doubt."""
    return {mark for c in columns if c.has_clear_mark for mark in c.readings & {".", ","}}


def _is_decimal_mark(mark: str, seen: Evidence, marks: set[str], delimiter: str) -> bool:
    if delimiter == ",":
        return mark == "."
    return seen.has_clear_mark or {mark} == (marks or {"," if delimiter == ";" else "."})


def as_amounts(
    name: str, seen: Evidence, marks: set[str], delimiter: str, options: Options
) -> Spelling | None:
    """Returns how to parse a column as amounts, or None if it does not hold amounts.

    Amounts are numbers with thousands separators, or with the sign of a single currency.
    """
    possible = {mark for mark, reading in AMOUNTS.items() if reading in seen.readings}
    plain = seen.readings & {".", ","}
    if not possible or not seen.has_values or len(seen.currencies) > 1 or _NAMES_CODES.search(name):
        return None
    if options.decimal:
        is_grouped = options.decimal in possible - plain and (
            plain or seen.has_sure_amount or seen.separators - {options.decimal}
        )
        return Spelling("number", options.decimal, is_amount=True) if is_grouped else None
    if not seen.has_sure_amount:
        # 1,500 is no decimal in a file whose other numbers have decimal points.
        is_grouped = (
            plain == {","} and possible == {".", ","} and marks == {"."} and delimiter == ","
        )
        return Spelling("number", ".", is_amount=True) if is_grouped else None
    if len(possible) > 1 and seen.separators:
        possible = {"."} if seen.currencies & {"$", "£"} and delimiter == "," else marks
        if len(possible) != 1:
            raise _doubt_about_mark(name, "',' or '.'")
    return Spelling("number", max(possible), is_amount=True)


def _doubt_about_mark(name: str, mark: str) -> SasCsvError:
    return SasCsvError(
        f"in column {name}, {mark} may be a decimal mark, or may separate thousands or the items "
        "of a list. Name the decimal mark with --decimal (in a config: decimal), or declare the "
        "column as text with --type."
    )


def decide(
    name: str, seen: Evidence, marks: set[str], delimiter: str, options: Options
) -> Spelling:
    if amounts := as_amounts(name, seen, marks, delimiter, options):
        return amounts
    if not seen.has_values:
        return Spelling("text" if seen.longest != 1 or "." not in seen.readings else "number")
    if possible := seen.readings & ({options.decimal} if options.decimal else {".", ","}):
        mark = max(possible)
        if seen.zeros_are_meaningful or (seen.padded_decimals and _NAMES_CODES.search(name)):
            return Spelling("text")
        if options.decimal or len(possible) > 1 or _is_decimal_mark(mark, seen, marks, delimiter):
            return Spelling("number", mark)
        raise _doubt_about_mark(name, repr(mark))
    if orders := [order for order in _ORDERS if order in seen.readings]:
        if seen.has_short_year and not options.year_cutoff:
            raise SasCsvError(
                f"the dates in column {name} have two-digit years, so their century is unknown. "
                "Give the first of their 100 years, as in --year-cutoff 1930 (in a config: "
                f"year_cutoff), or keep them as text with --type {name}=text."
            )
        if options.date_order and seen.order_matters:
            orders = [options.date_order]
        if len(orders) > 1 and seen.order_matters:
            raise SasCsvError(
                f"the dates in column {name} may have the day or the month first. "
                "Say which with --date-order dmy or mdy (in a config: date_order)."
            )
        kind: ColumnType = "datetime" if seen.has_clock else "date"
        return Spelling(kind, order=orders[0], year_cutoff=options.year_cutoff)
    return Spelling("time" if "time" in seen.readings else "text")
