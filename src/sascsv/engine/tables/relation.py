"""A table in SQL, with what SAS knows about its columns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from sascsv.core.columns import Column, ColumnFinder
from sascsv.core.errors import SasCsvError
from sascsv.engine.database import literal, quoted
from sascsv.engine.tables.casts import SQL_TYPES
from sascsv.formats.source.shape import MISSING_CODE_SUFFIX

# Every name in our own SQL that could meet a user's column starts with this, and no column may.
OWN_PREFIX = "_$"
ROW = '"_$row"'  # a row's place in the source; never part of a result
# It has the file's number above these bits. Row counts in its place would show in the SQL.
ROW_BITS = 37


@dataclass(frozen=True)
class Relation:
    """A view that has a table's columns, their special missing codes if any, and ROW."""

    view: str  # quoted
    columns: list[Column]
    with_missing_codes: frozenset[str] = frozenset()
    kept_as_numbers: frozenset[str] = frozenset()  # dates and times that are DOUBLE here
    datasets: list[str] = field(default_factory=list)
    file_rows: tuple[int, ...] = ()  # of each file behind it, or of the rows picked from that file
    own_names: Sequence[str] = ()  # of the columns that its datasets have, in their own order
    in_order: bool = True  # a plain scan gives the rows in source order

    def find(self, patterns: Iterable[str]) -> list[Column]:
        positions = (position for pattern in patterns for position in self._finder.find(pattern))
        return [self.columns[position] for position in dict.fromkeys(positions)]

    def matching(self, patterns: Iterable[str]) -> list[Column]:
        """Returns the matching columns as `find` does, but a pattern may match nothing."""
        positions = (place for pattern in patterns for place in self._finder.matching(pattern))
        return [self.columns[position] for position in dict.fromkeys(positions)]

    def find_one(self, pattern: str) -> Column:
        first, *others = self.find([pattern])
        if others:
            raise SasCsvError(f"{pattern!r} matches {len(others) + 1} columns, and one is needed.")
        return first

    def find_numbers(self, patterns: Iterable[str]) -> list[Column]:
        columns = self.find(patterns)
        if others := [column for column in columns if column.type != "number"]:
            raise SasCsvError(f"column {others[0].name} holds {others[0].type}, not numbers.")
        return columns

    def find_number(self, pattern: str) -> Column:
        self.find_numbers([pattern])
        return self.find_one(pattern)

    def get(self, name: str) -> Column | None:
        return self._by_name.get(name.casefold())

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name.casefold(): column for column in self.columns}

    @cached_property
    def _finder(self) -> ColumnFinder:
        return ColumnFinder([column.name for column in self.columns])

    def sql_types(self) -> dict[str, str]:
        """Returns each field's SQL type, including the fields of special missing codes.

        Every number counts as a DOUBLE.
        """
        types = {}
        for column in self.columns:
            types[column.name] = SQL_TYPES[self.type_in_sql(column)]
            if column.name in self.with_missing_codes:
                types[column.name + MISSING_CODE_SUFFIX] = "VARCHAR"
        return types

    def fields(self, columns: Sequence[Column] | None = None) -> list[str]:
        """Returns the quoted column names, each followed by its special missing field if any."""
        return [
            quoted(column.name + suffix)
            for column in (self.columns if columns is None else columns)
            for suffix in (
                ("", MISSING_CODE_SUFFIX) if column.name in self.with_missing_codes else ("",)
            )
        ]

    def sort_keys(self, columns: Sequence[Column]) -> list[str]:
        """Returns what sorts by these columns: their values, or the order of their levels."""
        keys = []
        for column in columns:
            if column.levels:
                levels = listed(map(literal, column.levels))
                keys.append(f"list_position([{levels}], {quoted(column.name)})")
            keys += self.fields([column])
        return keys

    def beside(
        self, other: Relation, own: Sequence[Column], theirs: Sequence[Column], view: str
    ) -> Relation:
        """Describes a view that has some of this table's columns, and some of another's."""

        def chosen(of_own: frozenset[str], of_theirs: frozenset[str]) -> frozenset[str]:
            return of_own & {c.name for c in own} | of_theirs & {c.name for c in theirs}

        return replace(
            self,
            view=view,
            columns=[*own, *theirs],
            with_missing_codes=chosen(self.with_missing_codes, other.with_missing_codes),
            kept_as_numbers=chosen(self.kept_as_numbers, other.kept_as_numbers),
            in_order=False,
        )

    def select(self, columns: Sequence[Column]) -> str:
        """Returns a SELECT of these columns and their special missing codes.

        A column that the view lacks is selected as NULL.
        """
        fields = [
            listed(self.fields([column]))
            if self.get(column.name)
            else f"NULL::{SQL_TYPES[column.type]} AS {quoted(column.name)}"
            for column in columns
        ]
        return f"SELECT {listed(fields)} FROM {self.view}"

    def missing_codes(self, column: Column, alias: str = "") -> str:
        """Returns an expression for the column's special missing codes."""
        if column.name not in self.with_missing_codes:
            return "NULL::VARCHAR"
        return (alias and f"{alias}.") + quoted(column.name + MISSING_CODE_SUFFIX)

    def type_in_sql(self, column: Column) -> str:
        return "number" if column.name in self.kept_as_numbers else column.type


@dataclass(frozen=True)
class Result:
    """A query's result, as a SELECT.

    Its columns take their labels and formats from those of the same name in `columns`.
    """

    sql: str
    columns: Sequence[Column] = ()
    order: Sequence[str] = ()  # over the SELECT's own columns; none if they come in order
    hidden: Sequence[str] = (ROW,)  # there only to be sorted by
    watched: Sequence[str] = ()  # computed columns, whose missing values the run counts
    is_tidy: bool = True  # it makes no empty text and no NaN, which must become NULL
    is_stack: bool = False  # just the datasets' partitions, so there is no need to store it


def listed(expressions: Iterable[str]) -> str:
    return ", ".join(expressions)
