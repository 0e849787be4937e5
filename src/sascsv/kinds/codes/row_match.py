"""The base of `exact`, `substring` and `tag`: rows in which a column matches a code."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from sascsv.core.columns import Column, ColumnType, matching_columns
from sascsv.core.errors import SasCsvError
from sascsv.core.ranges import Ranges
from sascsv.core.settings import Names
from sascsv.engine.code_lists.read import shorter_than_usual
from sascsv.engine.database import literal, quoted
from sascsv.engine.run.context import Context
from sascsv.engine.run.scope import Scope
from sascsv.engine.tables.casts import as_declared, as_text
from sascsv.engine.tables.relation import ROW, SOURCE_DATASET, Relation, Result
from sascsv.formats.source.base import Source
from sascsv.kinds.codes.base import CodeQuery, Place, fitting
from sascsv.kinds.codes.hits import hits_table
from sascsv.records.record import Record

HITS = ".hits.csv"
_ALL_CODES = "(all codes)"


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

    def matches_in(
        self, context: Context, source: Relation, columns: Sequence[Column], more: str = ""
    ) -> str:
        """Returns a SELECT with one row for each match.

        It gives the `dataset`, ROW, the `place` in `columns`, the `code`, and the fields in
        `more`.
        """
        dataset = SOURCE_DATASET if source.get(SOURCE_DATASET) else literal(source.datasets[0])
        own = f"{dataset} AS dataset, {ROW}{more and f', {more}'}"
        # A join on one column is decided once for each value in a Parquet dictionary.
        selects = [
            f"SELECT * EXCLUDE (value) FROM (SELECT {own}, {columns.index(column)} AS place, "
            f"{value} AS value FROM {source.view}) JOIN {table} USING (value)"
            for column, value, table in self._tests(context, source, columns)
        ]
        nothing = f"SELECT {own}, 0 AS place, '' AS code FROM {source.view} WHERE false"
        return "\nUNION ALL\n".join(selects) or nothing

    def rows_found(
        self, source: Relation, columns: Sequence[Column], found: str, scope: Scope
    ) -> Result:
        """Returns the query's result, given the table `found` made from `matches_in`."""
        sql = f"FROM {source.view} WHERE {ROW} IN (SELECT {ROW} FROM {found})"
        return Result(sql, source.columns, [ROW])

    def build(self, context: Context) -> Result:
        source, codes = self.source(context), self.read_codes(context.scope)
        columns, unsearched = self.searched(context, source), set(source.datasets)
        if columns:
            unsearched = set.intersection(*(set(column.absent_in) for column in columns))
        for dataset in sorted(unsearched):
            context.notes.warnings.append(
                f"{dataset} has none of its `columns`, so it gives no rows."
            )
        found = context.define("found", self.matches_in(context, source, columns), keep=True)
        hits: dict[str, dict[str, int]] = {name: {} for name in source.datasets}  # rows by code
        counts = (
            f"SELECT dataset, code, count(DISTINCT {ROW}) FROM {found} GROUP BY ALL ORDER BY ALL"
        )
        for name, code, rows in context.fetch(counts):
            hits.setdefault(name, {})[code] = rows
        context.notes["hits"] = hits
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
        return self.rows_found(source, columns, found, context.scope)

    def _tests(
        self, context: Context, source: Relation, columns: Sequence[Column]
    ) -> list[tuple[Column, str, str]]:
        """Returns for each column an expression, and the table of its values that match."""
        codes = self.read_codes(context.scope)
        by_type: dict[ColumnType, dict[Column, str]] = {}
        patterns = self.patterns_among(context, codes)
        plain = [code for code in codes if code not in patterns]
        is_whole = self.place == "whole"
        for column in columns:
            cast, held_as = (
                as_declared if is_whole else as_text,
                column.type if is_whole else "text",
            )
            value = cast(quoted(column.name), column, source.type_in_sql(column))
            by_type.setdefault(held_as, {})[column] = value

        tests, usable = list[tuple[Column, str, str]](), set[str]()

        def spelt_matches(values: dict[Column, str], codes: list[str]) -> str:
            distinct = " UNION ".join(
                f"SELECT DISTINCT {value} AS value FROM {source.view}" for value in values.values()
            )
            return self.matches(
                context, codes, context.define("values", distinct, True), self.place
            )

        def add(values: dict[Column, str], select: str) -> None:
            table = context.define("matches", select, keep=True)
            tests.extend((column, value, table) for column, value in values.items())

        for held_as, values in by_type.items():
            usable.update(possible := fitting(plain, held_as))
            if held_as != "text" or (is_whole and self.is_literal(context) and not patterns):
                add(values, self.as_values(context, possible, held_as))
            else:
                add(values, spelt_matches(values, codes))
        # A pattern is about a number's digits.
        if patterns and is_whole and (numbers := [c for c in columns if c.type != "text"]):
            values = {c: as_text(quoted(c.name), c, source.type_in_sql(c)) for c in numbers}
            add(values, spelt_matches(values, list(patterns)))
        if not context.tables.partition and (
            unfit := [code for code in plain if code not in usable]
        ):
            first = columns[0]
            raise SasCsvError(
                f"the value {unfit[0]!r} is not a {first.type}, as column {first.name} is."
            )
        return tests


def _without_absences(source: Relation, unsearched: set[str]) -> list[Column]:
    """Returns the columns, without marking them as absent from `unsearched` datasets.

    A dataset that adds no row to the result leaves no gap in it.
    """
    return [
        replace(c, absent_in={k: v for k, v in c.absent_in.items() if k not in unsearched})
        for c in source.columns
    ]
