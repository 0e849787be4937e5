"""The types of expressions deep inside a user's SQL, as DuckDB's binder finds them.

DESCRIBE knows only a query's final columns. So the expression is replaced, where it stands, by one
that hands `typeof` of its operands to a function of ours, which the binder must call to go on.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import duckdb

from sascsv.engine.database import Connection, quoted
from sascsv.engine.sql import syntax
from sascsv.engine.sql.syntax import Node
from sascsv.engine.tables.relation import Relation, listed

_NOTE_TYPE, _UNUSED = "sascsv_note_type", "unused"
_LITERALS = {"INTEGER": "integer", "NUMERIC": "decimal", "DECIMAL": "decimal"}


class Unbound(Exception):
    """A signal that DuckDB's binder stopped before it reached the expression."""


class ExpressionTypes:
    """A helper that asks DuckDB for the types of the expressions in a query.

    `tables` has the relation for each quoted name that `tree` reads.
    """

    def __init__(self, connection: Connection, tree: Node, tables: Mapping[str, Relation]) -> None:
        self._connection, self._tree = connection, tree
        fields = {name: relation.sql_types() for name, relation in tables.items()}
        # Empty twins hide the real tables, whose files would be opened for each question.
        twins = listed(
            f"{name} AS (SELECT {listed(f'NULL::{t} AS {quoted(n)}' for n, t in types.items())})"
            for name, types in fields.items()
            if types
        )
        self._twins = twins and f"WITH {twins} "
        self._plain = _plain_columns(tree, list(fields.values()))
        self._answers: dict[str, list[str]] = {}
        self._noted: list[str] | None = None

    def close(self) -> None:
        if self._noted is not None:
            self._connection.remove_function(_NOTE_TYPE)

    def of(self, node: Node, operands: Sequence[Node], scope: int) -> list[str]:
        """Returns the types of the operands of `node`.

        Within one `scope`, DuckDB is asked only once about equal operands.
        """
        known = [self._evident(operand) for operand in operands]
        if asked := [o for o, kind in zip(operands, known, strict=True) if not kind]:
            key = json.dumps([scope, _without_places(asked)])
            if key not in self._answers:
                found_types = [str(kind.id) for _, kind in self._ask(node, _probe(asked))]
                self._answers[key] = found_types or [_UNUSED] * len(asked)
            found = iter(self._answers[key])
            return [kind or next(found) for kind in known]
        return known

    def of_table(self, node: Node, table: Node, columns: Sequence[str] = ()) -> dict[str, str]:
        """Returns the types of a table's columns. `node` is the join or UNION that reads it."""
        fields = listed(map(quoted, columns)) or "*COLUMNS(*)"
        probe = syntax.select(f"SELECT {_noting(fields)}", from_table=table)
        if node["type"] == "JOIN":
            probe = subquery(probe)
        else:
            probe["cte_map"] = node["cte_map"]
        return {name.casefold(): str(kind.id) for name, kind in self._ask(node, probe)}

    def _evident(self, operand: Node) -> str:
        if operand["class"] == "CONSTANT":
            return _LITERALS.get(operand["literal"]["kind"], "other constant")
        return self._plain.get(syntax.column_of(operand), "")

    def _ask(self, node: Node, probe: Node) -> Any:
        """Returns each name and type, or none if the query never uses the node."""
        original = dict(node)
        syntax.become(node, probe)
        sql, noted = syntax.to_sql(self._tree), self._listen()
        syntax.become(node, original)
        # The twins have only doubles, so a query that needs an integer binds only without them.
        for twins in dict.fromkeys([self._twins, ""]):
            with suppress(duckdb.Error):
                self._connection.sql(f"{twins}FROM ({sql})")
                return []
            if noted:
                return self._connection.sqltype(noted[0].replace('"NULL"', "INTEGER")).children
        raise Unbound

    def _listen(self) -> list[str]:
        if self._noted is None:
            self._noted = noted = list[str]()

            def note(kind: str) -> str:
                noted.append(kind)
                return ""  # no field has this name, so the binder stops here

            text = self._connection.sqltype("VARCHAR")
            self._connection.create_function(_NOTE_TYPE, note, [text], text)
        self._noted.clear()
        return self._noted


def subquery(select: Node) -> Node:
    table: Node = syntax.select("FROM (SELECT 1)")["from_table"]
    return table | {"subquery": table["subquery"] | {"node": select}}


def _probe(operands: Sequence[Node]) -> Node:
    parts = {f"p{i}": operand for i, operand in enumerate(operands)}
    return syntax.expression(_noting(listed(f"{part} := {part}" for part in parts)), **parts)


def _noting(fields: str) -> str:
    return f"struct_extract({{'a': 0}}, {_NOTE_TYPE}(typeof(struct_pack({fields}))))"


def _plain_columns(tree: Node, tables: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """Names that have one type in every table, and that the SQL gives no other meaning."""
    renamed = set()
    for node in syntax.nodes(tree):
        reads_file = syntax.looks_like_path(node.get("table_name", ""))
        if reads_file or node.get("type") in ("TABLE_FUNCTION", "PIVOT") or node.get("rename_list"):
            return {}
        renamed |= {node.get("alias", ""), *node.get("column_name_alias", [])}
        renamed |= {*node.get("aliases", []), *(e["key"] for e in node.get("replace_list", []))}
    found: dict[str, set[str]] = {}
    for name, kind in (field for table in tables for field in table.items()):
        found.setdefault(name.casefold(), set()).add(kind.lower())
    taken = {name.casefold() for name in renamed}
    return {
        name: min(kinds) for name, kinds in found.items() if len(kinds) == 1 and name not in taken
    }


def _without_places(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {k: _without_places(v) for k, v in tree.items() if not k.startswith("query_loc")}
    return list(map(_without_places, tree)) if isinstance(tree, list) else tree
