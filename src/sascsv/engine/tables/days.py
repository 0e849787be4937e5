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
FIRST_PLACEHOLDER = "DATE '2999-01-01'"  # such a date, or a later one, means "still open"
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
    return days_from(day_of(table, column))


def days_from(date: str) -> str:
    return f"({date} - {_FIRST})::INTEGER"


def in_words(days: tuple[_End, _End], index: str) -> str:
    """Spells a window out, as in "from 365 days before INDEXDT to 1 day before INDEXDT"."""

    def day(offset: int) -> str:
        side = "before" if offset < 0 else "after"
        distance = f"{abs(offset):,} day{'s' * (abs(offset) != 1)} {side}"
        return f"{distance if offset else 'the day of'} {index}"

    first, last = days
    if first == "any":
        return "on any day" if last == "any" else f"at any time up to {day(last)}"
    return f"from {day(first)} " + ("onwards" if last == "any" else f"to {day(last)}")


def as_date(number: str) -> str:
    return f"({_FIRST} + ({number})::INTEGER)"
