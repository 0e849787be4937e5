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
from sascsv.engine.sql.syntax import takes_every_column
from sascsv.engine.tables.relation import ROW, Relation, Result, listed
from sascsv.engine.tables.table import Member
from sascsv.engine.tables.used_columns import ALL, used_among
from sascsv.kinds.codes.base import Place
from sascsv.kinds.codes.row_match import Cells, RowMatch

_SOURCE_COLUMN = Column("source_column", "text", "The column that held the code")
_HIDDEN = [ROW, '"_$column"', '"_$group"']


class Tag(RowMatch):
    system: str | None = None
    """A SQL expression for each row's code system. A code then matches only in its own."""
    at: Place = "whole"
    """Where in the value the code must occur."""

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

    def codes_by_value(self, context: Context, matches: str) -> str:
        """Also gives each code's group, that group's place in the list, and its system."""
        entries = self.code_list(context.scope).entries()
        ranks = {group: str(n) for n, group in enumerate(dict.fromkeys(e.group for e in entries))}
        listing = rows_of([[*entry, ranks[entry.group]] for entry in entries])
        system = "upper(item[3])" if self.system else "''"
        return "FROM " + context.define_once(
            "groups",
            "SELECT value AS _$match, code AS _$code, item[2] AS _$tag, "
            f"item[4]::INTEGER AS _$rank, {system} AS _$system\n"
            f"FROM {matches} JOIN {listing} ON code = item[1]",
        )

    def is_match(self, context: Context, source: Relation) -> str:
        system = self._system(context, source)
        return super().is_match(context, source) + (system and f" AND {system} = _$system")

    def rows_found(
        self, context: Context, source: Relation, cells: Sequence[Cells], is_picked: bool
    ) -> Result:
        added = self._added(context.scope)
        for column in (column for column in added if source.get(column.name)):
            raise SasCsvError(
                f"it adds the column {column.name}, which its input has already. Leave that out "
                "of the input, or give the list's column another heading."
            )
        spelt = {column.name.casefold(): column.name for column in context.tables.among or ()}
        names = listed(literal(spelt.get(name.casefold(), name)) for name in cells[0].names)
        values = zip((f"([{names}]::VARCHAR[])[_$place + 1]", "_$tag"), added, strict=False)
        fields = [f"{sql} AS {quoted(column.name)}" for sql, column in values]
        fields += [f"_$place AS {_HIDDEN[1]}", f"_$rank AS {_HIDDEN[2]}"]
        # A number may match both a code and a pattern, and so be in two of the SELECTs.
        sql = "\nUNION\n".join(
            f"SELECT s.* EXCLUDE (_$cell, _$place), {listed(fields)} FROM ({each.rows}) AS s\n"
            "JOIN (SELECT DISTINCT * EXCLUDE (_$code) "
            f"FROM ({self.codes_by_value(context, each.matches)}))\n"
            f"ON {self.is_match(context, source)}"
            for each in cells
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
            *([group_column(codes)] if codes.group else []),
        ]

    def check_rows(self, context: Context, source: Relation) -> None:
        codes = self.code_list(context.scope)
        if not self.system:
            if codes.system:
                said = "it has no `system`, so each code matches in every system."
                context.notes.warnings.append(said)
            return
        if not codes.system:
            raise SasCsvError("`system` needs a code list that names its own `system` column.")
        known = listed({f"upper({literal(entry.system)})": 0 for entry in codes.entries()})
        with prefixed("system"), context.explained():
            is_unknown = f"NOT coalesce({self._system(context, source)} IN ({known}), false)"
            # Few values make a system, so it is quicker to group the rows than to test each.
            texts = [ALL if takes_every_column(f"SELECT ({self.system}\n)") else self.system]
            names = used_among([column.name for column in source.columns], texts)
            used = [column for column in source.columns if column.name in names]
            fields = listed([*source.fields(used), "count(*) AS _$rows"])
            groups = f"SELECT {fields} FROM {source.view} GROUP BY ALL"
            [(rows,)] = context.fetch(f"SELECT sum(_$rows) FROM ({groups}) WHERE {is_unknown}")
        context.notes["unknown_system"] = rows or 0

    def _system(self, context: Context, source: Relation) -> str:
        """Returns the SQL for each row's system as text in upper case, or nothing."""
        if not self.system:
            return ""
        as_text = Condition(f"({self.system}\n)::VARCHAR")
        return f"upper({context.tables.value_of(as_text, source)})"


KIND = Tag
