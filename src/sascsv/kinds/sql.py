"""Any DuckDB query. It depends on the tables that it names."""

from __future__ import annotations

import glob
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

import duckdb
from pydantic import Field, PrivateAttr, model_validator

from sascsv.core.errors import error_context, wrap_os_errors
from sascsv.core.params import Params, filled_text, params_in
from sascsv.core.settings import Names
from sascsv.engine.run.context import Context
from sascsv.engine.sql import lineage, syntax
from sascsv.engine.sql.arithmetic import divisors
from sascsv.engine.sql.determinism import in_one_order
from sascsv.engine.sql.guards import guard, guard_subqueries
from sascsv.engine.tables.relation import Relation, Result
from sascsv.engine.tables.used_columns import ALL
from sascsv.formats.source.shape import MISSING_CODE_SUFFIX
from sascsv.formats.text_files import read_lines
from sascsv.kinds.base import Demands, Query, tables_among


class Sql(Query):
    from_: Names = Field(default_factory=list, alias="from")
    """Not needed: the SQL names its tables."""
    sql: str | None = None
    """The query."""
    file: str | None = None
    """A file that holds the query, in place of `sql`."""

    _params: Params = PrivateAttr(default_factory=dict)

    @model_validator(mode="after")
    def _one_origin(self) -> Sql:
        if (self.sql is None) == (self.file is None):
            raise ValueError("give either sql or file")
        if self.where:
            raise ValueError("put the condition into the SQL, not into `where`")
        return self

    def with_params(self, params: Params) -> Self:
        query = self.model_copy()
        query._params = params
        return query

    @property
    def params_in_files(self) -> Params:
        return params_in(self._as_typed(), self._params) if self.file else {}

    def text(self) -> str:
        return filled_text(self._as_typed(), self._params) if self.file else self.sql or ""

    def _as_typed(self) -> str:
        assert self.file
        with error_context(self.file), wrap_os_errors("read", self.file):
            return "".join(read_lines(Path(self.file)))

    def reads(self, known: Sequence[str]) -> list[str]:
        if (tree := syntax.parse(self.text())) is None:
            words = syntax.words(self.text())
            words |= {word.strip("'") for word in words if "." in word}  # a file's path
            return [*(name for name in known if name.casefold() in words), *super().reads(known)]
        return [*tables_among(syntax.table_names(tree), known), *super().reads(known)]

    def columns_used(self, table: str) -> list[str]:
        if syntax.takes_every_column(self.text()):
            return [ALL]
        return [self.text(), *super().columns_used("")]

    def files(self) -> list[str]:
        """Returns the query's own file, and those that its SQL reads, as with read_csv."""
        own = [glob.escape(self.file)] if self.file else []
        return [
            *own,
            *syntax.paths_named(self.text(), syntax.parse(self.text())),
            *super().needed_files(),
        ]

    def needed_files(self) -> list[str]:
        tree = syntax.parse(self.text())
        named = filter(syntax.looks_like_path, syntax.paths_named("", tree) if tree else [])
        return [*named, *super().needed_files()]

    def typed(self) -> str:
        return f"{super().typed()} {self.text()}"

    @property
    def demands(self) -> Demands:
        return Demands(may_be_slow=True)

    @property
    def has_fixed_columns(self) -> bool:
        return syntax.parse(self.text()) is not None

    def build(self, context: Context) -> Result:
        sql = syntax.without_semicolon(self.text())
        tree = syntax.parse(sql)
        context.tables.note_words(sql)
        names = self.reads([*context.scope.table_names, *context.scope.codes])
        names += filter(syntax.looks_like_path, syntax.tables_or_quoted(sql, tree))
        tables = context.tables.expose(names, None if self.compute else sql)
        inputs = list(tables.values())
        for relation in inputs:
            context.notes.add_absences(relation)
        context.make_repeatable(tree)
        if tree is None:
            # A PIVOT reads the data each time that it is parsed, so it is computed just once.
            order = "" if "order" in syntax.words(sql) else " ORDER BY ALL"
            sql = f"FROM ({guard_subqueries(context.connection, sql, tables)}\n)"
            sql = f"FROM {context.define('pivoted', sql, keep=True)}{order}"
        else:
            if guard(context.connection, tree, tables):
                sql = syntax.to_sql(tree)
            sql = _keeping_missing_codes(context, tree, inputs) or sql
            is_shuffled = context.join_long_lists(tree)
            sql = in_one_order(context.connection, sql, syntax.parse(sql) or tree, is_shuffled)
        described = context.connection.sql(sql)
        types = dict(zip(described.columns, (kind.id for kind in described.types), strict=True))
        columns = lineage.inherited(tree, inputs, types)
        if context.checking:  # the SQL may leave out the rows that lack a column
            columns = [replace(column, absent_in={}) for column in columns]
        items = (item for node in syntax.nodes(tree) for item in node.get("select_list", []))
        quotients = [item["alias"] for item in items if next(divisors(item), None)]
        return Result(sql, columns, hidden=(), watched=quotients, is_tidy=False)


def _keeping_missing_codes(
    context: Context, tree: syntax.Node, inputs: list[Relation]
) -> str | None:
    """Returns the SQL with its columns' special missing codes selected too.

    Returns None if there are none, or if they cannot be added without changing the rows.
    """
    widened, names = lineage.with_missing_codes(tree, inputs)
    if not names:
        return None
    groups = tree["group_expressions"] or tree["aggregate_handling"] == "FORCE_AGGREGATES"
    if not groups and all(m["type"] != "DISTINCT_MODIFIER" for m in tree["modifiers"]):
        with suppress(duckdb.Error):  # a subquery may have left them behind
            context.connection.sql(sql := syntax.to_sql(widened))
            return sql
    context.notes.warnings.append(
        f"the special missings of {', '.join(names)} are plain ones in the result. "
        f"To keep them, select {names[0]}{MISSING_CODE_SUFFIX} too."
    )
    return None


KIND = Sql
