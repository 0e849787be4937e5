"""Dates, datetimes and times, as people and programs spell them."""

from __future__ import annotations

import re
from calendar import monthrange
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sascsv.core.columns import ColumnType
from sascsv.core.options import Partial
from sascsv.formats.values import sas_numbers
from sascsv.formats.values.text import text_buffers

DateOrder = Literal["dmy", "mdy"]

_YEAR, _MONTH, _DAY = r"(?P<year>\d{4})", r"(?P<month>\d\d?)", r"(?P<day>\d\d?)"
_MONTH_NAME, _GAP = r"(?P<month>[a-z]{3,9})\.?", "[-/.]"
_SECONDS = r"(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d{1,6})0*)?)?"
_CLOCK = rf"(?P<hour>\d\d?):(?P<minute>[0-5]\d){_SECONDS} ?(?P<half>[ap]m)?(?:z|\+00:00)?"
_DATES = [
    f"{_YEAR}{_GAP}{_MONTH}{_GAP}{_DAY}",
    rf"{_DAY}\.?[-/ ]?{_MONTH_NAME}[-/, ]*{_YEAR}",
    f"{_MONTH_NAME} {_DAY},? {_YEAR}",
]
_ORDERED = {
    "dmy": f"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}",
    "mdy": f"{_MONTH}{_GAP}{_DAY}{_GAP}{_YEAR}",
}
_SHORT = r"(?P<year>\d\d)"
_SHORT_NAMED = rf"{_DAY}[- ]?(?P<month>[a-z]{{3}})[- ]?{_SHORT}"
_SHORT_ORDERED = {
    order: [rf"(?P<{a}>\d\d?)/(?P<{b}>\d\d?)/{_SHORT}", rf"(?P<{a}>\d\d)\.(?P<{b}>\d\d)\.{_SHORT}"]
    for order, (a, b) in {"dmy": ("day", "month"), "mdy": ("month", "day")}.items()
}
_COMPACT = r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)"
_TIME = rf"(?P<sign>-?)(?P<hour>\d{{1,8}}):(?P<minute>[0-5]\d){_SECONDS} ?(?P<half>[ap]m)?"
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], str(number), f"{number:02}")
} | {"sept": 9}

_ISO_FORMS = {"date": (pa.date32(), [10]), "datetime": (pa.timestamp("us"), [19, *range(21, 27)])}

PARTIAL = re.compile(
    r" *(?:(?P<year>\d{4})(?:[-/]?(?P<month>0[1-9]|1[0-2]))?"
    r"|(?P<first_month>0?[1-9]|1[0-2])[-/.](?P<later_year>\d{4})) *"
)
MAYBE_MOMENT = re.compile(r"(?i) *(-?\d+[-/.: ]|\d\d?[a-z]{3}\d|[a-z]{3,9}\.? \d|\.[A-Z_]?$)")
SHORT_YEAR = r"(?i)^ *(\d\d?/\d\d?/|\d\d\.\d\d\.|\d\d?[- ]?[a-z]{3}[- ]?)\d\d($|[ t:])"


@dataclass(frozen=True)
class Moments:
    """The parsed date and time of each row. Days count from 1970, and are 0 for a time."""

    parsed: sas_numbers.Flags
    days: sas_numbers.Integers
    micros: sas_numbers.Integers
    has_clock: sas_numbers.Flags

    def as_stored(self, column_type: ColumnType) -> tuple[sas_numbers.Numbers, sas_numbers.Flags]:
        """Returns the SAS numbers, and flags for the rows parsed and stored exactly."""
        if column_type == "date":
            days, exact = sas_numbers.sas_days(self.days)
            return days.astype(np.float64), self.parsed & exact & (self.micros == 0)
        convert = sas_numbers.sas_seconds if column_type == "time" else sas_numbers.sas_datetimes
        seconds, exact = convert(self.days * sas_numbers.DAY_MICROS + self.micros)
        return seconds, self.parsed & exact


def parse_moments(
    text: pa.Array,
    times: bool,
    order: DateOrder | None = None,
    compact: bool = False,
    year_cutoff: int | None = None,
) -> Moments:
    """Times if `times`, else dates with or without a time of day. `compact` allows 20160108."""
    spellings = _DATES + ([_ORDERED[order]] if order else []) + ([_COMPACT] if compact else [])
    if year_cutoff:
        spellings += [_SHORT_NAMED, *(_SHORT_ORDERED[order] if order else [])]
    patterns = [_TIME] if times else [f"{date}(?:[ t:]{_CLOCK})?" for date in spellings]
    result = Moments(*(np.zeros(len(text), kind) for kind in (bool, np.int64, np.int64, bool)))
    for pattern in patterns:
        left = np.flatnonzero(~result.parsed)
        if not left.size:
            break
        found = pc.extract_regex(text.take(left), f"(?i)^ *{pattern} *$")
        rows, found = left[sas_numbers.flags(found.is_valid())], found.drop_null()
        if rows.size:
            result.micros[rows], result.parsed[rows] = _clock(found, times)
            result.has_clock[rows] = (
                _whole(pc.utf8_length(found.field("second" if times else "hour"))) > 0
            )
            if not times:
                result.days[rows], real = _days(found, year_cutoff or 0)
                result.parsed[rows] &= real
    return result


def completed(text: pa.Array, end: Partial) -> pa.Array:
    """Makes each year or month the first or last day of that period."""

    def complete(cell: str) -> str:
        if not (found := PARTIAL.fullmatch(cell)):
            return cell
        year, month = (
            int(found["year"] or found["later_year"]),
            found["month"] or found["first_month"],
        )
        month = int(month or (1 if end == "first" else 12))
        return f"{year:04}-{month:02}-{1 if end == 'first' else monthrange(year, month)[1]:02}"

    return pa.array(map(complete, text.to_pylist()), pa.string())


def iso_moments(text: pa.Array, kind: ColumnType) -> sas_numbers.Numbers | None:
    """Returns SAS numbers if every cell is empty or a date or datetime in ISO form, or else None.

    That is 2016-01-08, or 2016-01-08 09:30:00 with up to six decimals. This is much faster than
    matching patterns.
    """
    arrow_type, fitting_lengths = _ISO_FORMS[kind]
    lengths = np.diff(text_buffers(text)[1])
    present = lengths > 0
    if not present.any() or not np.isin(lengths, [0, *fitting_lengths]).all():
        return None
    valid = np.packbits(np.append(np.zeros(text.offset, np.bool_), present), bitorder="little")
    buffers = [pa.py_buffer(valid), *text.buffers()[1:]]
    with_nulls = pa.Array.from_buffers(text.type, len(text), buffers, offset=text.offset)
    try:
        typed = with_nulls.cast(arrow_type)
    except pa.ArrowInvalid:
        return None
    width = arrow_type.byte_width
    since_1970 = np.frombuffer(typed.buffers()[1], f"i{width}", len(typed), width * typed.offset)
    convert = sas_numbers.sas_days if kind == "date" else sas_numbers.sas_datetimes
    numbers, exact = convert(since_1970.astype(np.int64))
    return np.where(present, numbers, sas_numbers.MISSING[""]) if (exact | ~present).all() else None


def _whole(array: pa.Array) -> sas_numbers.Integers:
    if array.type == pa.string():
        array = pc.ascii_lpad(array, 1, "0")
    return np.asarray(array.cast(pa.int64()))


def _days(found: pa.Array, year_cutoff: int) -> tuple[sas_numbers.Integers, sas_numbers.Flags]:
    names = pc.dictionary_encode(pc.ascii_lower(found.field("month")))
    month = np.array([_MONTHS.get(name, 0) for name in names.dictionary.to_pylist()])[names.indices]
    year = _whole(found.field("year"))
    if len(found.field("year")[0].as_py()) == 2:
        year = year_cutoff + (year - year_cutoff) % 100
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (_whole(found.field("day")) - 1)
    return days.astype(np.int64), (month > 0) & (days.astype("datetime64[M]") == months)


def _clock(found: pa.Array, times: bool) -> tuple[sas_numbers.Integers, sas_numbers.Flags]:
    hour, minute, second = (_whole(found.field(name)) for name in ("hour", "minute", "second"))
    half = pc.ascii_lower(found.field("half"))
    am, pm = (sas_numbers.flags(pc.starts_with(half, start)) for start in "ap")
    real = np.where(am | pm, (hour >= 1) & (hour <= 12), times | (hour < 24))
    hour = np.where(am | pm, hour % 12 + 12 * pm, hour)
    fraction = _whole(pc.ascii_rpad(found.field("fraction"), 6, "0"))
    micros = ((hour * 60 + minute) * 60 + second) * sas_numbers.MICROS + fraction
    if times:
        micros = np.where(
            sas_numbers.flags(pc.starts_with(found.field("sign"), "-")), -micros, micros
        )
    return micros, real
