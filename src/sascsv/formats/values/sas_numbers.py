"""Numbers as SAS stores them, in NumPy: missing values and the calendar."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sascsv.core.columns import Column
from sascsv.core.errors import CellError
from sascsv.core.sas_values import MISSING_CODES, MISSINGS, stored
from sascsv.core.unusual import Unusual
from sascsv.formats.sas7bdat.display import DisplayFormat

FIRST_YYYYMMDD = 1000_01_01  # as a count of days it lies far past the year 9999

Numbers = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

MICROS = 1_000_000
DAY_MICROS = 86_400 * MICROS
# The stored value of each missing value, by its code; "" is the plain one.
MISSING = {name[1:]: np.frombuffer(stored(name), np.float64)[0] for name in MISSINGS}
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # the years 1 to 9999, from 1970
_ABSENT_LEAP_DAYS = (741_501, 2_202_471)  # 29 February 4000 and 8000

_MISSING_BY_CODE = np.array([MISSING.get(chr(code), MISSING[""]) for code in range(256)])
_MISSING_CODE_BY_TAG = np.zeros(256, np.uint8)
for _code in MISSING_CODES:
    _MISSING_CODE_BY_TAG[[MISSINGS.index(f".{_code}"), ord(_code)]] = ord(_code)
_MISSING_CODE_BY_TAG[ord("-")] = ord("_")  # Windows SAS


def as_numpy(array: pa.Array) -> Numbers:
    return np.frombuffer(array.buffers()[1] or b"", np.float64, len(array), 8 * array.offset)


def as_arrow(numbers: Numbers) -> pa.Array:
    return pa.Array.from_buffers(pa.float64(), len(numbers), [None, pa.py_buffer(numbers)])


def flags(array: pa.Array) -> Flags:
    """Converts a boolean Arrow array that has no nulls to a NumPy array."""
    bits = np.frombuffer(array.buffers()[1] or b"", np.uint8)
    return np.unpackbits(bits, bitorder="little")[array.offset :][: len(array)].view(np.bool_)


def missing_codes_of(numbers: Numbers) -> NDArray[np.uint8]:
    """Returns each special missing code as an ASCII code, and 0 for all other values."""
    bits = numbers.view(np.uint64)
    tags = (~(bits >> 40)).astype(np.uint8)
    missing_codes: NDArray[np.uint8] = _MISSING_CODE_BY_TAG[tags] * (bits >> 48 == 0xFFFF)
    return missing_codes


def blank_missing_codes(
    arrays: Sequence[pa.Array], columns: Sequence[Column], unusual: Unusual
) -> list[pa.Array]:
    result = list(arrays)
    for position, column in enumerate(columns):
        if column.type != "text":
            numbers = as_numpy(arrays[position])
            if count := int(np.count_nonzero(missing_codes := missing_codes_of(numbers))):
                unusual["special_missing", column.name] += count
                result[position] = as_arrow(np.where(missing_codes, MISSING[""], numbers))
    return result


def whole_days(array: pa.Array, column: Column, unusual: Unusual) -> pa.Array:
    numbers = as_numpy(array)
    with np.errstate(invalid="ignore"):
        days = np.floor(numbers)
        has_fraction, is_yyyymmdd = days < numbers, (numbers >= FIRST_YYYYMMDD) & (numbers < 1e8)
        is_month = (numbers > 1900_00) & (numbers < 2100_00) & (abs(numbers % 100 - 6.5) < 6)
    if DisplayFormat.parse(column.format).type != "date":
        if is_yyyymmdd.any():
            return as_arrow(_from_calendar_digits(numbers, is_yyyymmdd, column))
        if is_month.any():
            cause = "it looks like a year and month. Keep it a number, or see `partial` for tables."
            raise CellError(int(is_month.argmax()), column.name, cause)
    if not (count := int(np.count_nonzero(has_fraction))):
        return array
    unusual["rounded_down_to_day", column.name] += count
    return as_arrow(np.where(has_fraction, days, numbers))


def _from_calendar_digits(numbers: Numbers, is_yyyymmdd: Flags, column: Column) -> Numbers:
    """Reads 20071231 as a date, as it is read from CSV. It is far too large to count days."""
    is_missing = np.isnan(numbers)
    digits = np.where(is_yyyymmdd, numbers, 1960_01_01).astype(np.int64)
    year, month, day = digits // 10_000, digits // 100 % 100, digits % 100
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + (day - 1)
    days, exists = sas_days(dates.astype(np.int64))
    exists &= (
        (digits == numbers) & (month >= 1) & (month <= 12) & (dates.astype(months.dtype) == months)
    )
    if (wrong := ~exists & ~is_missing).any():
        cause = "the column has dates such as 20071231, and this number is none. Keep it a number."
        raise CellError(int(wrong.argmax()), column.name, cause)
    return np.where(is_missing, numbers, days)


def sas_days(unix_days: Integers) -> tuple[Integers, Flags]:
    """Returns days since 1960 in SAS's calendar, and flags for the dates that it has."""
    first, second = _ABSENT_LEAP_DAYS
    exists = (unix_days >= _FIRST_DAY) & (unix_days <= _LAST_DAY)
    exists &= (unix_days != first) & (unix_days != second)
    return unix_days + 3653 - (unix_days > first) - (unix_days > second), exists


def sas_seconds(micros: Integers) -> tuple[Numbers, Flags]:
    """Returns seconds as the nearest doubles, and flags for those exact to the microsecond."""
    whole, fraction = np.divmod(micros, MICROS)
    seconds = np.where(np.abs(micros) <= 2**53, micros / MICROS, whole + fraction / MICROS)
    return seconds, np.rint((seconds - whole) * MICROS) == fraction


def sas_datetimes(unix_micros: Integers) -> tuple[Numbers, Flags]:
    unix_days, of_day = np.divmod(unix_micros, DAY_MICROS)
    days, exists = sas_days(unix_days)
    seconds, exact = sas_seconds(days * DAY_MICROS + of_day)
    return seconds, exists & exact


def missings_for(missing_codes: NDArray[np.uint8]) -> Numbers:
    """Returns the stored missing value for each ASCII code.

    A code that is not a special missing code gives the ordinary missing value.
    """
    return _MISSING_BY_CODE[missing_codes]


def with_unix_missings(numbers: Numbers) -> Numbers:
    """Replaces every NaN with one of the 28 missing values that Unix SAS writes."""
    other = np.isnan(numbers) & (numbers.view(np.uint64) != MISSING[""].view(np.uint64))
    return (
        np.where(other, missings_for(missing_codes_of(numbers)), numbers)
        if other.any()
        else numbers
    )
