"""Users' SQL as DuckDB's own parser sees it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from copy import deepcopy
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import duckdb

from sascsv.core.errors import SasCsvError
from sascsv.engine.database import Connection, quoted
from sascsv.engine.sql.messages import syntax_error
from sascsv.formats.registry import split_input

Node = dict[str, Any]


def parser() -> Connection:
    """Returns a new connection for parsing SQL.

    A connection serves one thread at a time, and steps may run concurrently.
    """
    return _database().cursor()


@cache
def _database() -> Connection:
    return duckdb.connect(config={"threads": 1, "enable_external_access": False})


def parse(sql: str) -> Node | None:
    """Returns the tree of one SELECT, or None for a PIVOT, whose columns depend on the data."""
    parsed = json.loads(_serialized(sql))
    if parsed["error"] and parsed["error_type"] == "parser":
        raise syntax_error(sql, parsed["error_message"])
    if parsed["error"] and "pivot" in sql.lower() and _is_an_expression(sql):
        return None
    if parsed["error"] or len(parsed["statements"]) != 1:
        raise SasCsvError("the SQL must be one query, such as a SELECT.")
    node: Node = parsed["statements"][0]["node"]
    return node


@lru_cache(1024)
def _serialized(sql: str) -> str:
    [(text,)] = parser().execute("SELECT json_serialize_sql(?::VARCHAR)", [sql]).fetchall()
    return str(text)


def _is_an_expression(sql: str) -> bool:
    try:
        parser().extract_statements(f"SELECT ({without_semicolon(sql)}\n)")
    except duckdb.Error:
        return False
    return True


def without_semicolon(sql: str) -> str:
    data = sql.encode()
    ends = [at for at, _ in duckdb.tokenize(sql) if data[at : at + 1] == b";"]
    return data[: ends[0] if ends else None].decode().strip()


def to_sql(node: Node) -> str:
    tree = json.dumps({"error": False, "statements": [{"node": node, "named_param_map": []}]})
    [(sql,)] = parser().execute("SELECT json_deserialize_sql(?::JSON)", [tree]).fetchall()
    return str(sql)


def expression(sql: str, **parts: Node) -> Node:
    """Returns an expression's tree, with each of `parts` replacing the column of its name."""

    def fill(tree: Any) -> Any:
        if isinstance(tree, list):
            return list(map(fill, tree))
        if not isinstance(tree, dict):
            return tree
        if tree.get("class") == "COLUMN_REF" and tree["column_names"][0] in parts:
            return deepcopy(parts[tree["column_names"][0]]) | {"alias": ""}
        return {key: fill(child) for key, child in tree.items()}

    filled: Node = fill(_template(f"SELECT {sql}")["select_list"][0])
    return filled


def select(sql: str, **parts: Any) -> Node:
    """Returns a SELECT's tree, with some of its fields replaced by `parts`."""
    return deepcopy(_template(sql)) | parts


@cache
def _template(sql: str) -> Node:
    return parse(sql) or {}


def expression_sql(node: Node) -> str:
    return to_sql(select("SELECT 1", select_list=[node | {"alias": ""}])).removeprefix("SELECT ")


def become(node: Node, other: Node) -> None:
    """Replaces a node where it stands in its tree."""
    other = other | ({"alias": node["alias"]} if "alias" in node else {})
    node.clear()
    node.update(other)


def text_of(node: Node) -> str | None:
    """Returns the text of a string constant, or None for any other node."""
    is_text = node.get("class") == "CONSTANT" and node["literal"]["kind"] == "STRING"
    return str(node["literal"].get("text", "")) if is_text else None


def column_of(node: Node) -> str:
    """Returns the case-folded name of a column reference, or "" for any other node."""
    return str(node["column_names"][-1]).casefold() if node.get("class") == "COLUMN_REF" else ""


def function_of(node: Node) -> str:
    """Returns the name of the function or operator that the node calls, or nothing."""
    return str(node.get("function_name", "")).lower()


def rewrite_method_call(node: Node) -> None:
    """Rewrites `PAY.round(1)` as `round(PAY, 1)`."""
    *column, name = node.get("qualified_name", {}).get("path", [""]) if function_of(node) else [""]
    if column and column[-1].casefold() != "main":
        first = {"name": "", "expression": expression(".".join(map(quoted, column)))}
        node |= {"schema": "", "catalog": "", "qualified_name": {"path": [name]}}
        node["arguments"].insert(0, first)


def arguments_of(node: Node) -> list[Node]:
    return [argument["expression"] for argument in node.get("arguments", [])]


def nodes(tree: Any) -> Iterator[Node]:
    """Yields every node, parents first."""
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from nodes(child)


def table_names(tree: Any, defined: frozenset[str] = frozenset()) -> list[str]:
    """Returns the tables that the SQL reads, except those that its WITH clauses define."""
    if not isinstance(tree, dict | list):
        return []
    found = []
    if isinstance(tree, dict):
        if tree.get("type") == "BASE_TABLE":
            name = ".".join(filter(None, (tree.get("schema_name"), tree["table_name"])))
            return [] if name.casefold() in defined else [name]
        defined |= {tree.get("cte_name", "").casefold()}
        for entry in tree.get("cte_map", {}).get("map", []):
            found += table_names(entry["value"], defined)
            defined |= {entry["key"].casefold()}
        tree = [child for key, child in tree.items() if key != "cte_map"]
    return list(
        dict.fromkeys(found + [name for item in tree for name in table_names(item, defined)])
    )


def tables_or_quoted(sql: str, tree: Node | None) -> list[str]:
    """Returns the tables that it reads. For a PIVOT, which has no tree, any quoted one may be."""
    if tree is not None:
        return table_names(tree)
    pairs = pairwise(token for _, token in tokens(sql))
    return [b[1:-1] for a, b in pairs if b[0] == "'" and a.casefold() in ("from", "join", "pivot")]


def paths_named(sql: str, tree: Node | None) -> list[str]:
    """Returns the strings that may name files, as in read_csv('codes/*.csv') or FROM 'a.csv'."""
    if tree is None:
        texts = [token[1:-1] for _, token in tokens(sql) if token.startswith("'")]
        return [text for text in texts if looks_like_path(text)]
    found = [name for name in table_names(tree) if looks_like_path(name)]
    for call in (node["function"] for node in nodes(tree) if node.get("type") == "TABLE_FUNCTION"):
        for first in (argument["expression"] for argument in call.get("arguments", [])[:1]):
            is_list = first.get("function_name") == "list_value"
            items = [item["expression"] for item in first["arguments"]] if is_list else [first]
            found += filter(None, map(text_of, items))
    return found


def looks_like_path(name: str) -> bool:
    said = split_input(name)
    has_extension = said.format or said.compression or said.is_text
    return bool(has_extension or re.search(r"/\*+$|\.jsonl?$", name))


def takes_every_column(sql: str) -> bool:
    """Tells whether the SQL may use a column that it does not name."""
    if (tree := parse(sql)) is None or {"natural", "pivot", "unpivot"} & words(sql):
        return True
    found = list(nodes(tree))
    tables = [n for n in found if n.get("type") == "BASE_TABLE"]
    rows = {name.casefold() for n in tables for name in (n["alias"], n["table_name"])}
    return any(n.get("column_name_alias") for n in tables) or any(
        node.get("class") in ("STAR", "POSITIONAL_REFERENCE")
        or node.get("type") == "SHOW_REF"
        or column_of(node) in rows - {""}  # a table's name stands for its whole row
        for node in found
    )


def tokens(sql: str) -> list[tuple[int, str]]:
    """Returns (byte offset, token) for each token. It is meant for SQL that has no tree."""
    data = sql.encode()
    starts = [at for at, _ in duckdb.tokenize(sql)]
    return [(a, data[a:b].decode().strip()) for a, b in pairwise([*starts, len(data)])]


def words(sql: str) -> set[str]:
    """Returns the SQL's identifiers and keywords, case-folded."""
    return {token.strip('"').replace('""', '"').casefold() for _, token in tokens(sql)}
