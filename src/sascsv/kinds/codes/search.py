"""Where codes occur: the dataset, the column, the value and its rows."""

from __future__ import annotations

from typing import ClassVar

from pydantic import Field

from sascsv.core.columns import SOURCE_DATASET, Column
from sascsv.core.settings import Names
from sascsv.engine.database import literal, quoted
from sascsv.engine.run.context import Context
from sascsv.engine.run.distinct_values import DistinctValues
from sascsv.engine.tables.casts import SQL_TYPES, as_declared, as_text
from sascsv.engine.tables.relation import Relation, Result
from sascsv.engine.tables.stack import VALUE
from sascsv.kinds.codes.base import CodeQuery, Place, fitting

_FEW_CODES = 8


class Search(CodeQuery):
    keeps_columns: ClassVar[bool] = False

    stacks: ClassVar[bool] = False

    from_: Names = Field(default_factory=lambda: ["*"], alias="from")
    """Tables, datasets or queries; all datasets by default."""
    columns: Names = Field(default_factory=lambda: ["*"])
    """The columns to look in; all by default."""
    at: Place = "whole"
    """Where in the value the code must occur."""

    def build(self, context: Context) -> Result:
        if context.checking:
            self.check_each_dataset(context, self.columns)
        source, codes = self.source(context), self.read_codes(context.scope)
        wanted = {column.name for column in source.matching(self.columns)}
        columns = [column for column in source.columns if column.name in wanted]
        if not (self._is_plain(context) and self._are_constants(context, codes)):
            source = self._rows_with_a_match(context, source, columns, codes)
        selects = [
            "SELECT 0 AS place, '' AS \"column\", '' AS value, 0::BIGINT AS rows, '' AS code "
            "WHERE false"
        ]
        matches = self.matches(context, codes, "counts", self.at)
        for place, column in enumerate(columns):
            if column.name != SOURCE_DATASET and (
                counts := self._counts(context, source, column, codes)
            ):
                selects.append(
                    f"(WITH counts AS MATERIALIZED ({counts})\n"
                    f"SELECT {place}, {literal(column.name)}, value, rows, code FROM counts\n"
                    f"JOIN ({matches}) USING (value))"
                )
        found, dataset = (
            context.define("found", "\nUNION ALL\n".join(selects), True),
            source.datasets[0],
        )
        hits = context.fetch(f"SELECT code, sum(rows) FROM {found} GROUP BY code ORDER BY code")
        context.notes["hits"] = {dataset: dict(hits)}
        sql = f"SELECT DISTINCT {literal(dataset)} AS dataset, * EXCLUDE (code) FROM {found}"
        return Result(sql, order=["place", "value"], hidden=['"place"'])

    def _rows_with_a_match(
        self, context: Context, source: Relation, columns: list[Column], codes: list[str]
    ) -> Relation:
        """Leaves out the other rows, if the columns' dictionaries tell which values match."""
        searched = [column for column in columns if column.name != SOURCE_DATASET]
        distinct = DistinctValues(context, source, searched)
        spellings = {c: as_text(VALUE, c, source.type_in_sql(c)) for c in searched}
        values = f"({distinct.select(spellings)})"
        self.refuse_doubt_about_dots(context, codes, values, self.at)
        if not (searched and distinct.uses_dictionaries):
            return source
        values = context.define("values", f"FROM {values}", keep=True)
        table = context.define("matches", self.matches(context, codes, values, self.at), keep=True)
        return distinct.rows_that_pass([(c, sql, table) for c, sql in spellings.items()]) or source

    def _is_plain(self, context: Context) -> bool:
        return self.at == "whole" and not self.code_list(context.scope).patterns

    def _are_constants(self, context: Context, codes: list[str]) -> bool:
        """DuckDB tests a few constants while it decodes a file, which is the fastest way."""
        return len(codes) <= _FEW_CODES and self.is_literal(context)

    def _is_among(self, context: Context, value: str, codes: list[str], held_as: str) -> str:
        """Returns SQL that tests whether a value is among the codes."""
        if not self._are_constants(context, codes):
            return f"{value} IN (SELECT value FROM ({self.as_values(context, codes, held_as)}))"
        return " OR ".join(f"{value} = {literal(code)}::{SQL_TYPES[held_as]}" for code in codes)

    def _counts(
        self, context: Context, source: Relation, column: Column, codes: list[str]
    ) -> str | None:
        """Returns a SELECT of the row count for each value, formatted as in CSV.

        Returns None if none of the codes can be in this column.
        """
        name, held_as, only = quoted(column.name), source.type_in_sql(column), ""
        if self._is_plain(context) and (column.type != "text" or self.is_literal(context)):
            if not (possible := fitting(codes, column.type)):
                return None
            value = as_declared(name, column, held_as)
            only = f" WHERE {self._is_among(context, value, possible, column.type)}"
        counted = f"SELECT {name} AS stored, count(*) AS rows FROM {source.view}{only} GROUP BY ALL"
        return f"SELECT {as_text('stored', column, held_as)} AS value, rows FROM ({counted})"


KIND = Search
