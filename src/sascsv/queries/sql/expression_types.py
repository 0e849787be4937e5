"""The types of expressions deep inside a user's SQL, as DuckDB's binder finds them.

DuckDB has no call for that. So the expression is replaced, where it stands, by a call that cannot
bind, `pi(expression)`, and the error names the arguments' types.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import duckdb

from sascsv.queries.engine.database import Connection, quoted
from sascsv.queries.sql import syntax
from sascsv.queries.sql.syntax import Node
from sascsv.queries.tables.relation import Relation, listed

_CALL = re.compile(r"argument types 'pi\((.*)\)'\. You", re.DOTALL)
_LITERALS = {"INTEGER": "integer", "NUMERIC": "decimal", "DECIMAL": "decimal"}


class Unbound(Exception):
    """The binder stopped before it reached the expression, or never needs it."""


class ExpressionTypes:
    """`tables` has the relation behind each quoted name that `tree` reads."""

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

    def of(self, node: Node, operands: Sequence[Node], scope: int) -> list[str]:
        """The types of the operands of `node`. Within one `scope`, equal ones are asked once."""
        known = [self._evident(operand) for operand in operands]
        if asked := [o for o, kind in zip(operands, known, strict=True) if not kind]:
            key = json.dumps([scope, _without_places(asked)])
            if key not in self._answers:
                self._answers[key] = [str(t.id) for _, t in self._ask(node, _probe(asked))]
            found = iter(self._answers[key])
            return [kind or next(found) for kind in known]
        return known

    def of_table(self, node: Node, table: Node, columns: Sequence[str] = ()) -> dict[str, str]:
        """The types of a table's columns. `node` is the join or the UNION that reads it."""
        fields = listed(map(quoted, columns)) or "*COLUMNS(*)"
        probe = syntax.select(f"SELECT pi(struct_pack({fields}))", from_table=table)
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
        original = dict(node)
        syntax.become(node, probe)
        try:
            self._connection.sql(f"{self._twins}FROM ({syntax.to_sql(self._tree)})")
        except duckdb.Error as error:
            if call := _CALL.search(str(error)):
                return self._connection.sqltype(call[1].replace('"NULL"', "INTEGER")).children
        finally:
            syntax.become(node, original)
        raise Unbound


def subquery(select: Node) -> Node:
    table: Node = syntax.select("FROM (SELECT 1)")["from_table"]
    return table | {"subquery": table["subquery"] | {"node": select}}


def _probe(operands: Sequence[Node]) -> Node:
    parts = {f"p{i}": operand for i, operand in enumerate(operands)}
    return syntax.expression(f"pi(struct_pack({listed(f'{p} := {p}' for p in parts)}))", **parts)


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
