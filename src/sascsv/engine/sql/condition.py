"""`where` conditions, in which a blank is a value like any other.

In plain SQL, DX2 <> '4019' drops the rows where DX2 is blank. Here two blanks are equal, any other
comparison with a missing value is false, and so a condition and its negation split the rows.
"""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError
from sascsv.engine.database import Connection, quoted
from sascsv.engine.sql import syntax
from sascsv.engine.sql.arithmetic import divisors
from sascsv.engine.sql.blanks import is_in_subquery
from sascsv.engine.sql.determinism import depends_on_order
from sascsv.engine.sql.guards import guard
from sascsv.engine.sql.syntax import Node, column_of, expression, nodes
from sascsv.engine.tables.relation import Relation
from sascsv.formats.source.shape import MISSING_CODE_SUFFIX


class Condition:
    def __init__(self, text: str) -> None:
        select = syntax.parse(f"SELECT ({text}\n)")
        if (
            not select
            or len(select.get("select_list", [])) != 1
            or select["from_table"]["type"] != "EMPTY"
        ):
            raise SasCsvError("this must be one SQL condition or expression, such as PAY > 0.")
        self.tree: Node = select["select_list"][0]
        self.tables = syntax.table_names(self.tree)
        self.has_subquery = any(node.get("class") == "SUBQUERY" for node in nodes(self.tree))

    def sql(self, connection: Connection, source: Relation, others: Mapping[str, Relation]) -> str:
        """Returns the condition as checked and rewritten SQL over `source`.

        `others` are the tables that its subqueries read, by their quoted names.
        """
        select = syntax.select(f"FROM {source.view}", where_clause=deepcopy(self.tree))
        guard(connection, select, {source.view: source, **others})
        return syntax.expression_sql(_rewritten(select["where_clause"], source))

    def value_sql(
        self, connection: Connection, source: Relation, others: Mapping[str, Relation]
    ) -> str:
        """Returns the SQL as a value, not a condition, so it is NULL wherever SQL says so."""
        select = syntax.select(f"FROM {source.view}", select_list=[deepcopy(self.tree)])
        guard(connection, select, {source.view: source, **others})
        return syntax.expression_sql(select["select_list"][0])

    def divisors(self) -> list[Condition]:
        """Returns the expressions that it divides by, as far as each row has one value for them."""
        found = (node for node in divisors(self.tree) if not depends_on_order(node))
        return list(map(Condition, dict.fromkeys(map(syntax.expression_sql, found))))

    def column_names(self) -> list[str]:
        return list(dict.fromkeys(filter(None, map(column_of, nodes(self.tree)))))

    def ordered_columns(self, table: Relation) -> list[Column]:
        """Returns the non-text columns that the condition uses without testing for NULL.

        SAS sorts missing below every number, so its users expect PAY < 10 to keep such rows.
        """
        names = (name for name in self.column_names() if name not in self._tested_for_null())
        return [column for column in map(table.get, names) if column and column.type != "text"]

    def _tested_for_null(self) -> set[str]:
        kinds = ("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL")
        return {column_of(n["children"][0]) for n in nodes(self.tree) if n.get("type") in kinds}


def _rewritten(tree: Any, source: Relation | None) -> Any:
    """Rewrites a condition's equality tests and negations to allow for missing values.

    `source` is None inside a subquery, where = pairs rows, and a missing key matches
    nothing.
    """
    if isinstance(tree, list):
        return [_rewritten(item, source) for item in tree]
    if not isinstance(tree, dict):
        return tree
    node = {k: _rewritten(child, None if k == "subquery" else source) for k, child in tree.items()}
    kind = node.get("type")
    if kind == "COMPARE_EQUAL":
        return _equality(node["left"], node["right"], source)
    if kind == "COMPARE_NOTEQUAL":
        return _negation(_equality(node["left"], node["right"], source))
    if kind in ("COMPARE_IN", "COMPARE_NOT_IN"):
        found, (tested, *listed) = node | {"type": "COMPARE_IN"}, node["children"]
        for column in filter(column_of, listed):
            found = expression("a OR b", a=found, b=_equality(tested, column, source))
        return found if kind == "COMPARE_IN" else _negation(found)
    if kind == "OPERATOR_NOT":
        [child] = node["children"]
        is_all = child.get("subquery_type") == "ANY" and not is_in_subquery(child)
        return node if is_all else _negation(child)
    return node


def _equality(a: Node, b: Node, source: Relation | None) -> Node:
    if source is None or any(_is_filled_constant(side) for side in (a, b)):
        return expression("a = b", a=a, b=b)
    same = expression("a IS NOT DISTINCT FROM b", a=a, b=b)
    # .A is not .B, nor the plain missing value.
    columns = [source.get(column_of(side)) for side in (a, b)]
    names = [
        c.name + MISSING_CODE_SUFFIX if c and c.name in source.with_missing_codes else ""
        for c in columns
    ]
    if not all(columns) or not any(names):
        return same
    first, second = (expression(quoted(name) if name else "NULL") for name in names)
    return expression("c AND a IS NOT DISTINCT FROM b", a=first, b=second, c=same)


def _is_filled_constant(node: Node) -> bool:
    return bool(node["class"] == "CONSTANT" and node["literal"]["kind"] != "NULL_LITERAL")


def _negation(node: Node) -> Node:
    return expression("NOT coalesce(a, false)", a=node)
