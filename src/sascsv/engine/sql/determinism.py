"""Makes a user's SQL give the same bytes on every run, at any thread count."""

from __future__ import annotations

from functools import cache

from sascsv.engine.database import Connection
from sascsv.engine.sql import syntax
from sascsv.engine.sql.syntax import Node

# These give the same result in whatever order they meet the rows.
_ORDER_FREE = {
    "count", "count_star", "count_if", "countif", "min", "max", "bool_and", "bool_or", "median",
    "quantile_cont", "quantile_disc", "quantile", "bit_and", "bit_or", "bit_xor",
}  # fmt: skip
_EXACT_TYPES = ("DECIMAL", "NUMERIC", "BIGINT", "INTEGER", "INT", "HUGEINT")


def depends_on_order(tree: Node | None) -> bool:
    return tree is None or any(_depends_on_order(n, n is tree) for n in syntax.nodes(tree))


def in_one_order(connection: Connection, sql: str, tree: Node, is_shuffled: bool) -> str:
    """Returns the SQL, with its rows sorted where they have no natural order."""
    stated = next((m for m in tree["modifiers"] if m["type"] == "ORDER_MODIFIER"), None)
    shuffled = is_shuffled or any(map(_shuffles, syntax.nodes(tree)))
    if stated is None and not shuffled:
        return sql
    if stated and stated["orders"][0]["expression"]["class"] == "STAR":
        return sql

    # Every column, by position, breaks the ties that the stated order leaves.
    positions = ", ".join(map(str, range(1, len(connection.sql(sql).columns) + 1)))
    [by_all] = (syntax.parse(f"SELECT 1 ORDER BY {positions}") or {})["modifiers"]
    if stated:
        stated["orders"] += by_all["orders"]
    else:
        distinct = [m for m in tree["modifiers"] if m["type"] == "DISTINCT_MODIFIER"]
        tree["modifiers"].insert(len(distinct), by_all)
    return syntax.to_sql(tree)


def _shuffles(node: Node) -> bool:
    return bool(
        node.get("type") in ("JOIN", "PIVOT", "DISTINCT_MODIFIER", "RECURSIVE_CTE_NODE")
        or node.get("class") in ("SUBQUERY", "WINDOW")
        or node.get("group_expressions")
        or node.get("aggregate_handling") == "FORCE_AGGREGATES"
        or (
            "setop_type" in node
            and not (node["setop_type"].startswith("UNION") and node["setop_all"])
        )
    )


def _depends_on_order(node: Node, is_outermost: bool) -> bool:
    if node.get("sample") or node.get("distinct_on_targets") or node.get("class") == "WINDOW":
        return True
    if not is_outermost and any(
        m["type"] != "DISTINCT_MODIFIER" for m in node.get("modifiers", [])
    ):
        return True
    name = node.get("function_name", "").lower()
    arguments = [argument["expression"] for argument in node["arguments"]] if name == "sum" else []
    if arguments and arguments[0]["class"] == "CAST":
        return not _is_exact(arguments[0])
    return name in _sensitive_functions()


def _is_exact(cast: Node) -> bool:
    select = (syntax.parse("SELECT 1") or {}) | {"select_list": [cast]}
    target = syntax.to_sql(select).rpartition(" AS ")[2].strip('"').upper()
    return target.startswith(_EXACT_TYPES) and not target.startswith("INTERVAL")


@cache
def _sensitive_functions() -> set[str]:
    listing = """SELECT function_name FROM duckdb_functions()
        WHERE function_type = 'aggregate' OR stability = 'VOLATILE'"""
    macros = {"geomean", "geometric_mean", "wavg", "weighted_avg"}  # built on sums
    return (
        {name for (name,) in syntax.parser().execute(listing).fetchall()} | macros
    ) - _ORDER_FREE
