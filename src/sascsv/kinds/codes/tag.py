"""A row for each source row, column and group of codes that match."""

from __future__ import annotations

import glob
from collections.abc import Sequence

from sascsv.core.columns import Column, matching_columns
from sascsv.core.errors import SasCsvError, prefixed
from sascsv.engine.code_lists.as_table import group_column, rows_of
from sascsv.engine.database import literal, quoted
from sascsv.engine.run.context import Context
from sascsv.engine.run.scope import Scope
from sascsv.engine.sql.condition import Condition
from sascsv.engine.tables.relation import ROW, Relation, Result, listed
from sascsv.engine.tables.table import Member
from sascsv.kinds.codes.base import Place
from sascsv.kinds.codes.row_match import RowMatch

_SOURCE_COLUMN = Column("source_column", "text", "The column that held the code")
_HIDDEN = [ROW, '"_$column"', '"_$group"']


class Tag(RowMatch):
    system: str | None = None
    """A SQL expression for each row's code system. A code then matches only in its own."""
    at: Place = "whole"
    """Where in the value the code must stand."""

    @property
    def place(self) -> Place:
        return self.at

    def row_expressions(self) -> list[str]:
        return [*super().row_expressions(), *filter(None, [self.system])]

    def shared_with_partitions(self, columns: Sequence[Column]) -> list[Column]:
        """Returns the columns that each partition must know, including the searched ones.

        Those are included so that `source_column` has the same spelling in all years.
        """
        shared = {column.name: column for column in super().shared_with_partitions(columns)}
        own = matching_columns([column.name for column in columns], self.columns)
        searched = {c.name: Column(c.name, c.type) for c in columns if c.name in own}
        return list((searched | shared).values())

    def searched(self, context: Context, source: Relation) -> list[Column]:
        return [c for c in super().searched(context, source) if c.name in source.own_names]

    def matches_in(
        self, context: Context, source: Relation, columns: Sequence[Column], more: str = ""
    ) -> str:
        entries = self.code_list(context.scope).entries()
        ranks = {group: str(n) for n, group in enumerate(dict.fromkeys(e.group for e in entries))}
        rows = rows_of([[*entry, ranks[entry.group]] for entry in entries])
        system = self._system(context, source)
        pairs = super().matches_in(context, source, columns, system and f"{system} AS system")
        spelt = {column.name.casefold(): column.name for column in context.tables.among or ()}
        names = listed(literal(spelt.get(c.name.casefold(), c.name)) for c in columns)
        return (
            f"SELECT dataset, {ROW}, place, ([{names}]::VARCHAR[])[place + 1] AS name, "
            f"code, item[2] AS tag, item[4]::INTEGER AS rank\nFROM ({pairs})\n"
            f"JOIN {rows} ON code = item[1]{system and ' AND system = upper(item[3])'}"
        )

    def rows_found(
        self, source: Relation, columns: Sequence[Column], found: str, scope: Scope
    ) -> Result:
        added = self._added(scope)
        for column in (column for column in added if source.get(column.name)):
            raise SasCsvError(
                f"it adds the column {column.name}, which its input has already. Leave that out "
                "of the input, or give the list's column another heading."
            )
        fields = [
            f"f.{own} AS {quoted(c.name)}" for own, c in zip(("name", "tag"), added, strict=False)
        ]
        sql = (
            f"SELECT s.*, {listed(fields)}, f.place AS {_HIDDEN[1]}, f.rank AS {_HIDDEN[2]}\n"
            f"FROM {source.view} AS s JOIN (SELECT DISTINCT {ROW}, place, name, tag, rank "
            f"FROM {found}) AS f ON s.{ROW} = f.{ROW}"
        )
        return Result(sql, [*source.columns, *added], _HIDDEN, _HIDDEN)

    def partition_columns(self, context: Context, result: Result) -> list[str]:
        added = (glob.escape(column.name) for column in self._added(context.scope))
        return [*super().partition_columns(context, result), *added]

    def gather(self, context: Context, partitions: Sequence[Member]) -> Result:
        stack, added = self.stack_partitions(context, partitions), self._added(context.scope)
        names = {column.name for column in added}
        columns = sorted(stack.columns, key=lambda column: column.name in names)
        return Result(stack.select(columns), columns, is_stack=True)

    def _added(self, scope: Scope) -> list[Column]:
        codes = self.code_list(scope)
        return [
            _SOURCE_COLUMN,
            *([group_column(codes.group, codes.entries())] if codes.group else []),
        ]

    def _system(self, context: Context, source: Relation) -> str:
        """Returns SQL for a row's code system as upper-case text, or "" without `system`."""
        codes = self.code_list(context.scope)
        if not self.system:
            if codes.system:
                context.notes.warnings.append(
                    "it has no `system`, so each code matches in every system."
                )
            return ""
        if not codes.system:
            raise SasCsvError("`system` needs a code list that names its own `system` column.")
        with prefixed("system"), context.explained():
            value = context.tables.value_of(Condition(f"({self.system}\n)::VARCHAR"), source)
            known = listed({f"upper({literal(entry.system)})": 0 for entry in codes.entries()})
            is_known = f"coalesce(upper({value}) IN ({known}), false)"
            context.notes["unknown_system"] = context.count(source.view, f"NOT {is_known}")
        return f"upper({value})"


KIND = Tag
