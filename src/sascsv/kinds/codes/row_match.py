"""The base of `exact`, `substring` and `tag`: rows in which a column matches a code."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import Field

from sascsv.core.columns import SOURCE_DATASET, Column, ColumnType, matching_columns
from sascsv.core.errors import SasCsvError
from sascsv.core.ranges import Ranges
from sascsv.core.settings import Names
from sascsv.engine.code_lists.read import shorter_than_usual
from sascsv.engine.database import literal
from sascsv.engine.run.context import Context
from sascsv.engine.run.distinct_values import DistinctValues, Test, spelt
from sascsv.engine.run.scope import Scope
from sascsv.engine.tables.casts import as_declared, as_text
from sascsv.engine.tables.relation import ROW, Relation, Result, listed
from sascsv.engine.tables.stack import VALUE
from sascsv.formats.source.base import Source
from sascsv.kinds.codes.base import CodeQuery, Place, fitting
from sascsv.kinds.codes.hits import hits_table
from sascsv.records.record import Record

HITS = ".hits.csv"
_ALL_CODES = "(all codes)"


@dataclass(frozen=True)
class Cells:
    """The cells of the columns whose values are looked up in one table."""

    rows: str  # a SELECT of each source row once for each column, with `_$cell` and `_$place`
    matches: str  # a table of each matching `value` with its `code`
    names: list[str]  # of all the searched columns, by `_$place`


class RowMatch(CodeQuery):
    """Keeps the rows where any of the columns matches any code, and counts hits per code."""

    columns: Names = Field(min_length=1)
    """The columns to look in."""

    @property
    def place(self) -> Place:
        return "whole"

    @property
    def count_tables(self) -> list[str]:
        return [HITS]

    def count_table(self, scope: Scope, record: Record) -> Source:
        codes, hits = self.read_codes(scope), record.notes["hits"]
        are_ids = scope.person and matching_columns([scope.person], self.columns)
        if scope.threshold and (are_ids or self.code_list(scope).holds_data):
            codes = [_ALL_CODES]  # the table may be published, and these codes may not
            hits = {dataset: {_ALL_CODES: sum(own.values())} for dataset, own in hits.items()}
        return hits_table(codes, hits, Ranges(scope.threshold))

    def searched(self, context: Context, source: Relation) -> list[Column]:
        # One dataset need not have every column.
        return (source.matching if context.tables.partition else source.find)(self.columns)

    def matches_in(self, context: Context, source: Relation, cells: Sequence[Cells]) -> str:
        """Returns a SELECT of the `dataset`, ROW and `code` of each match."""
        dataset = SOURCE_DATASET if source.get(SOURCE_DATASET) else literal(source.datasets[0])
        return "\nUNION ALL\n".join(
            f"SELECT {dataset} AS dataset, {ROW}, _$code AS code FROM ({each.rows})\n"
            f"JOIN ({self.codes_by_value(context, each.matches)}) "
            f"ON {self.is_match(context, source)}"
            for each in cells
        )

    def codes_by_value(self, context: Context, matches: str) -> str:
        return f"SELECT value AS _$match, code AS _$code FROM {matches}"

    def is_match(self, context: Context, source: Relation) -> str:
        """Returns the condition that joins a cell with a row of `codes_by_value`."""
        return "_$cell = _$match"

    def rows_found(
        self, context: Context, source: Relation, cells: Sequence[Cells], is_picked: bool
    ) -> Result:
        """Returns the result. If the source `is_picked`, each of its rows has a matching value."""
        if is_picked:
            return Result(f"FROM {source.view}", source.columns, [] if source.in_order else [ROW])
        found = self.matches_in(context, source, cells)
        sql = f"FROM {source.view} WHERE {ROW} IN (SELECT {ROW} FROM ({found}))"
        return Result(sql, source.columns, [ROW])

    def treats_people_apart(self, person: str) -> bool:
        return True

    def build(self, context: Context) -> Result:
        source = context.tables.relation(self.from_, self.where)
        codes = self.read_codes(context.scope)
        columns, unsearched = self.searched(context, source), set(source.datasets)
        if columns:
            unsearched = set.intersection(*(set(column.absent_in) for column in columns))
        for dataset in sorted(unsearched):
            context.notes.warnings.append(
                f"{dataset} has none of its `columns`, so it gives no rows."
            )
        self.check_rows(context, source)
        distinct = DistinctValues(context, source, columns)
        tests = self._tests(context, source, columns, distinct)
        picked = distinct.rows_that_pass(tests)
        source = picked or source
        # An intermediate has no table of hits. But if counts are protected, a notice must not
        # name the codes that match nothing without the rare ones.
        if self.intermediate and not context.scope.threshold:
            context.notes["hits"] = {}
            context.notes["codes_found"] = _codes_found(context, distinct, tests)
        else:
            found = self.matches_in(context, source, _cells(source, columns, tests))
            context.notes["hits"] = _hits(context, source, found)
        source = self.narrowed(context, source)
        cells = _cells(source, columns, tests)
        is_text = any(column.type == "text" for column in columns)
        if (
            self.place == "whole"
            and is_text
            and (short := shorter_than_usual(codes))
            and self.codes
        ):
            context.notes.warnings.append(
                f"{short} of its codes are shorter than the rest. If they lost leading zeros, "
                f"set pad under codes.{self.codes}."
            )
        source = replace(source, columns=_without_absences(source, unsearched))
        return self.rows_found(context, source, cells, is_picked=bool(picked))

    def check_rows(self, context: Context, source: Relation) -> None:
        """Makes any notes that are about all rows, and not just about those that match."""

    def _tests(
        self,
        context: Context,
        source: Relation,
        columns: Sequence[Column],
        distinct: DistinctValues,
    ) -> list[Test]:
        """Returns for each column how its values are spelt, and the table of those that match."""
        codes = self.read_codes(context.scope)
        by_type: dict[ColumnType, dict[Column, str]] = {}
        patterns = self.patterns_among(context, codes)
        plain = [code for code in codes if code not in patterns]
        is_whole = self.place == "whole"
        for column in columns:
            spelling = (as_declared if is_whole else as_text)(
                VALUE, column, source.type_in_sql(column)
            )
            by_type.setdefault(column.type if is_whole else "text", {})[column] = spelling

        tests, usable = list[Test](), set[str]()

        def spelt_matches(spellings: dict[Column, str], codes: list[str]) -> str:
            values = context.define("values", distinct.select(spellings), keep=True)
            self.refuse_doubt_about_dots(context, codes, values, self.place)
            return self.matches(context, codes, values, self.place)

        def add(spellings: dict[Column, str], select: str) -> None:
            table = context.define("matches", select, keep=True)
            tests.extend((column, spelling, table) for column, spelling in spellings.items())

        for held_as, spellings in by_type.items():
            usable.update(possible := fitting(plain, held_as))
            if held_as != "text" or (is_whole and self.is_literal(context) and not patterns):
                add(spellings, self.as_values(context, possible, held_as))
            else:
                add(spellings, spelt_matches(spellings, codes))
        # A pattern is about a number's digits.
        if patterns and is_whole and (numbers := [c for c in columns if c.type != "text"]):
            spellings = {c: as_text(VALUE, c, source.type_in_sql(c)) for c in numbers}
            add(spellings, spelt_matches(spellings, list(patterns)))
        if not context.tables.partition and (
            unfit := [code for code in plain if code not in usable]
        ):
            first = columns[0]
            raise SasCsvError(
                f"the value {unfit[0]!r} is not a {first.type}, as column {first.name} is."
            )
        return tests


def _cells(source: Relation, columns: Sequence[Column], tests: Sequence[Test]) -> list[Cells]:
    found, names = [], [column.name for column in columns]
    for table in dict.fromkeys(table for _, _, table in tests):
        own = {column: spelt(sql, column) for column, sql, each in tests if each == table}
        # The columns that some datasets lack go apart, so that those datasets are skipped for them.
        groups = ([c for c in own if bool(c.absent_in) == is_partial] for is_partial in (0, 1))
        rows = (
            _unnested(source, {columns.index(c): own[c] for c in group}, group)
            for group in filter(None, groups)
        )
        found.append(Cells("\nUNION ALL\n".join(rows), table, names))
    nothing = f"SELECT *, '' AS _$cell, 0 AS _$place FROM {source.view} WHERE false"
    return found or [Cells(nothing, "(SELECT '' AS value, '' AS code)", names)]


def _unnested(source: Relation, values: dict[int, str], columns: Sequence[Column]) -> str:
    """Returns a SELECT of each row once for each of the values, which are keyed by their places."""
    cell, place = (
        f"unnest([{listed(items)}])" if len(values) > 1 else next(iter(items))
        for items in (values.values(), map(str, values))
    )
    is_filled = " OR ".join(f"{field} IS NOT NULL" for field in source.fields(columns))
    test = f" WHERE {is_filled}" if columns[0].absent_in else ""
    return f"SELECT *, {cell} AS _$cell, {place} AS _$place FROM {source.view}{test}"


def _hits(context: Context, source: Relation, found: str) -> dict[str, dict[str, int]]:
    """Counts the matching rows, by dataset and code."""
    hits: dict[str, dict[str, int]] = {name: {} for name in source.datasets}
    counts = f"SELECT dataset, code, count(DISTINCT {ROW}) FROM ({found}) GROUP BY ALL"
    for name, code, rows in sorted(context.fetch(counts)):
        hits.setdefault(name, {})[code] = rows
    return hits


def _codes_found(context: Context, distinct: DistinctValues, tests: Sequence[Test]) -> list[str]:
    """Returns the codes that match some value of the data, whichever person it belongs to."""
    found = set[str]()
    for table in [] if context.checking else dict.fromkeys(table for _, _, table in tests):
        values = distinct.select({column: sql for column, sql, own in tests if own == table})
        codes = context.fetch(f"SELECT DISTINCT code FROM {table} WHERE value IN ({values})")
        found.update(code for (code,) in codes)
    return sorted(found)


def _without_absences(source: Relation, unsearched: set[str]) -> list[Column]:
    """Returns the columns, without marking them as absent from `unsearched` datasets.

    A dataset that adds no row to the result leaves no gap in it.
    """
    return [
        replace(c, absent_in={k: v for k, v in c.absent_in.items() if k not in unsearched})
        for c in source.columns
    ]
