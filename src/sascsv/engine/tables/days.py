"""Windows of days, and the columns that hold days."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError
from sascsv.engine.database import quoted
from sascsv.engine.tables.casts import converted
from sascsv.engine.tables.relation import Relation

ALL_DAYS = 4_000_000  # no two dates lie further apart
LAST_DAY = 2_932_896  # the number of 9999-12-31
_FIRST = "DATE '1970-01-01'"


def _end(value: Any) -> int | str:
    try:
        return "any" if str(value).casefold() == "any" else int(str(value))
    except ValueError:
        raise ValueError("give a whole number of days, or any") from None


_End = Annotated[int | Literal["any"], BeforeValidator(_end)]


def bounds(days: tuple[_End, _End]) -> tuple[int, int]:
    first, last = (
        -ALL_DAYS if days[0] == "any" else days[0],
        ALL_DAYS if days[1] == "any" else days[1],
    )
    return min(max(first, -ALL_DAYS), ALL_DAYS), min(max(last, -ALL_DAYS), ALL_DAYS)


def _ascending(days: tuple[_End, _End]) -> tuple[_End, _End]:
    first, last = bounds(days)
    if first > last:
        raise ValueError("this window is reversed: the smaller number comes first")
    return days


Days = Annotated[tuple[_End, _End], AfterValidator(_ascending)]


def date_column(table: Relation, pattern: str) -> Column:
    column = table.find_one(pattern)
    if column.type not in ("date", "datetime"):
        raise SasCsvError(
            f"it needs dates, and {column.name} holds {column.type}. In its table's settings, "
            f"say\n  columns: {{{column.name}: {{type: date}}}}"
        )
    return column


def day_of(table: Relation, column: Column, alias: str = "") -> str:
    value = (alias and f"{alias}.") + quoted(column.name)
    return converted(value, column, table.type_in_sql(column), "date", "")


def day_number(table: Relation, column: Column) -> str:
    return f"({day_of(table, column)} - {_FIRST})::INTEGER"


def as_date(number: str) -> str:
    return f"({_FIRST} + ({number})::INTEGER)"
