"""Enrolment that is recorded as twelve monthly flags for each person and year."""

from __future__ import annotations

from collections.abc import Sequence

from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError
from sascsv.engine.database import literal, quoted
from sascsv.engine.run.context import Context
from sascsv.engine.tables.casts import SQL_TYPES
from sascsv.engine.tables.days import days_from
from sascsv.engine.tables.relation import Relation, listed
from sascsv.kinds.codes.base import fitting


def covered_months(
    context: Context,
    source: Relation,
    fields: str,
    months: Sequence[str],
    year: str,
    covered: list[str],
) -> str:
    """Returns a SELECT of `fields`, `_$start` and `_$end` for each covered month."""
    flags = source.find(months)
    if len(flags) != 12:
        raise SasCsvError(f"`months` must name 12 columns, January first, and names {len(flags)}.")
    context.tables.refuse_absent(source, flags)
    tests = listed(_is_covered(source, flag, covered) for flag in flags)
    rows = (
        f"SELECT {fields}, {_year(context, source, year)} AS _$year,\n"
        f"unnest([{tests}]) AS _$covered, unnest(range(1, 13)) AS _$month FROM {source.view}"
    )
    first = "make_date(_$year, _$month::INTEGER, 1)"
    start, end = days_from(first), days_from(f"last_day({first})")
    sql = f"SELECT {fields}, {start} AS _$start, {end} AS _$end\nFROM ({rows}) WHERE _$covered"
    if context.count(f"(FROM {source.view} LIMIT 1)") and not context.count(f"({sql} LIMIT 1)"):
        context.notes.warnings.append("no month has a flag that `covered` lists.")
    return sql


def _is_covered(source: Relation, flag: Column, covered: list[str]) -> str:
    held_as = source.type_in_sql(flag)
    for code in set(covered).difference(fitting(covered, held_as)):
        raise SasCsvError(f"`covered` has {code!r}, which is not a {held_as} as {flag.name} is.")
    values = listed(f"{literal(code)}::{SQL_TYPES[held_as]}" for code in covered)
    return f"{quoted(flag.name)} IN ({values})"


def _year(context: Context, source: Relation, year: str) -> str:
    """Returns SQL for the year, which is missing unless it is a whole number of four digits."""
    if year.isdecimal() and not source.get(year):
        value = f"{literal(year)}::DOUBLE"
    else:
        column = source.find_one(year)
        context.tables.refuse_absent(source, [column])
        is_date = source.type_in_sql(column) in ("date", "datetime")
        value = f"{'year({})' if is_date else 'TRY_CAST({} AS DOUBLE)'}".format(quoted(column.name))
    return f"CASE WHEN {value} BETWEEN 1000 AND 9999 AND {value} % 1 = 0 THEN {value}::INTEGER END"
