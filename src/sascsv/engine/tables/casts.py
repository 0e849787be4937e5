"""SQL that turns a column of one type into another, by SAS's rules and our CSV spelling."""

from __future__ import annotations

from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError
from sascsv.core.options import Partial
from sascsv.core.sas_values import DAYS_AFTER_ABSENT_LEAP_DAYS, FIRST_DAY, LAST_DAY
from sascsv.engine.errors import fail
from sascsv.formats.sas7bdat.display import zero_pad

SQL_TYPES = {
    "number": "DOUBLE",
    "date": "DATE",
    "datetime": "TIMESTAMP",
    "time": "TIME",
    "text": "VARCHAR",
}


def as_text(value: str, column: Column, held_as: str) -> str:
    if held_as != "number":
        return value if held_as == "text" else f"{value}::VARCHAR"
    whole = f"{value} = trunc({value}) AND abs({value}) < 1e18"
    text = f"CASE WHEN {whole} THEN {value}::BIGINT::VARCHAR ELSE {value}::VARCHAR END"
    if column.type != "number":
        return f"coalesce({as_declared(value, column, held_as)}::VARCHAR, {text})"
    return padded(text, zero_pad(column))


def as_declared(value: str, column: Column, held_as: str) -> str:
    """Returns SQL that converts a value to the column's own type.

    For dates held as numbers, a number that is not a valid date becomes NULL.
    """
    if held_as == column.type:
        return value
    valid = {
        "date": f"{value} = floor({value}) AND {value} BETWEEN {FIRST_DAY} AND {LAST_DAY}",
        "datetime": f"{value} / 86400 >= {FIRST_DAY} AND {value} / 86400 < {LAST_DAY + 1}",
        "time": f"{value} >= 0 AND {value} < 86400",
    }
    return f"(CASE WHEN {valid[column.type]} THEN {_from_sas_number(value, column.type)} END)"


def padded(text: str, length: int | None) -> str:
    if not length:
        return text
    short_digits = f"regexp_full_match({text}, '[0-9]{{1,{length}}}')"
    return f"CASE WHEN {short_digits} THEN lpad({text}, {length}, '0') ELSE {text} END"


def converted(value: str, column: Column, held_as: str, wanted: str, dataset: str) -> str:
    """Returns SQL that converts a value to the `wanted` type. Text is not parsed.

    `held_as` is the value's type in SQL, which is "number" for a date that did not fit.
    """
    if held_as == wanted:
        return value
    if wanted == "text":
        return as_text(value, column, held_as)
    if wanted == "number":
        return _to_sas_number(value, held_as)
    if held_as == "number":
        if column.type == "datetime" and wanted == "date":
            return f"({_from_sas_number(value, 'datetime')})::DATE"
        return _from_sas_number(value, wanted)
    if {held_as, wanted} == {"date", "datetime"}:
        return f"{value}::{SQL_TYPES[wanted]}"
    raise SasCsvError(f"column {column.name} of {dataset} holds {held_as}, which is no {wanted}.")


def from_calendar_digits(value: str, partial: Partial | None, place: str) -> str:
    """Returns the date that a number such as 20071231 spells, as its text would in CSV."""
    digits = (
        f"CASE WHEN {value} = floor({value}) AND {value} < 1e8 THEN {value}::BIGINT::VARCHAR END"
    )
    dates = {8: f"try_strptime({digits}, '%Y%m%d')::DATE"}
    if partial:
        month = f"try_strptime({digits} || '01', '%Y%m%d')::DATE"
        dates[6] = f"last_day({month})" if partial == "last" else month
        dates[4] = (
            f"try_strptime({digits} || '{'1231' if partial == 'last' else '0101'}', '%Y%m%d')::DATE"
        )
    cases = " ".join(f"WHEN {length} THEN {date}" for length, date in dates.items())
    error = fail(
        f"{place} holds dates such as 20071231, and a number that is no such date. For a year or a "
        "month alone, add partial: first or last. For anything else, keep it a number."
    )
    by_length = f"CASE length({digits}) {cases} END"
    return f"CASE WHEN {value} IS NOT NULL THEN coalesce({by_length}, {error}) END"


def within_calendar(value: str, unit: str, place: str) -> str:
    """Returns the days or seconds, and stops the query if they are outside the years 1 to 9999."""
    days = value if unit == "date" else f"{value} / 86400"
    error = fail(
        f"{place} holds a number that is no {unit}. For a year and month such as 201307, add "
        "partial: first or last to its table's settings. For anything else, keep it a number."
    )
    is_wrong = f"{days} < {FIRST_DAY} OR {days} >= {LAST_DAY + 1}"
    if unit == "date":  # 201307 is a month far more likely than a day in the year 2511
        is_wrong += f" OR {value} BETWEEN 190001 AND 209912 AND {value} % 100 BETWEEN 1 AND 12"
    return f"(CASE WHEN {is_wrong} THEN {error} ELSE {value} END)"


def _to_sas_number(value: str, held_as: str) -> str:
    if held_as == "time":
        return f"epoch({value})"
    skipped = f"({value} >= DATE '4000-03-01')::INTEGER - ({value} >= DATE '8000-03-01')::INTEGER"
    days = f"({value}::DATE - DATE '1960-01-01' - {skipped})::DOUBLE"
    return days if held_as == "date" else f"({days} * 86400 + epoch({value}::TIME))"


def _from_sas_number(value: str, wanted: str) -> str:
    if wanted == "time":
        error = fail("a time lies outside 0 to 24 hours. Make its column a number instead.")
        time = f"TIME '00:00' + to_microseconds(({value} * 1e6)::BIGINT)"
        return f"CASE WHEN {value} < 0 OR {value} >= 86400 THEN {error} ELSE {time} END"
    day = f"floor({value})" if wanted == "date" else f"floor({value} / 86400)"
    skipped = " + ".join(f"({day} >= {after})::INTEGER" for after in DAYS_AFTER_ABSENT_LEAP_DAYS)
    date = f"(DATE '1960-01-01' + ({day}::INTEGER + {skipped}))"
    if wanted == "date":
        return date
    return f"({date} + to_microseconds((({value} - {day} * 86400) * 1e6)::BIGINT))"
