"""Which input column each column of a user's SQL passes on, and so what it inherits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sascsv.columns import Column
from sascsv.formats.typed import LETTER_SUFFIX
from sascsv.queries.relation import Relation
from sascsv.queries.syntax import Node, nodes

# Each gives one of the values of its first argument.
_PICKERS = {"min", "max", "first", "last", "any_value", "arg_min", "arg_max", "mode", "lag", "lead"}
_HELD_AS = {"varchar": "text", "date": "date", "timestamp": "datetime", "time": "time"}


def inherited(
    tree: Node | None, inputs: Sequence[Relation], types: Mapping[str, str]
) -> list[Column]:
    """`types` has DuckDB's type for each result column. A computed column inherits nothing."""
    columns, definitions = [], _definitions(tree)
    for name, kind in types.items():
        origin, held_as = _origin(definitions, name.casefold()), _HELD_AS.get(kind, "number")
        found = [
            column
            for table in inputs
            if origin and (column := table.get(origin)) and table.type_in_sql(column) == held_as
        ]
        if len({column.type for column in found}) == 1:
            column = replace(found[0], name=name, length=max(c.length for c in found))
            agreed = len({c.format for c in found}) == 1 or held_as != "number"
            columns.append(column if agreed else replace(column, format=""))
    return columns


def _definitions(tree: Node | None) -> dict[str, list[Node]]:
    """The expressions that the SQL gives each name to."""
    found: dict[str, list[Node]] = {}
    for node in nodes(tree):
        for item in node.get("select_list", []):
            found.setdefault(item["alias"].casefold(), []).append(item)
        for entry in node.get("replace_list", []):
            found.setdefault(entry["key"].casefold(), []).append(entry["value"])
    return found


def _origin(
    definitions: Mapping[str, list[Node]], name: str, seen: frozenset[str] = frozenset()
) -> str | None:
    if name in seen or name not in definitions:
        return name
    passed = [_passed_on(item) for item in definitions[name]]
    origins = {source and _origin(definitions, source, seen | {name}) for source in passed}
    return origins.pop() if len(origins) == 1 else None


def _passed_on(item: Node) -> str | None:
    if item.get("function_name", "").lower() in _PICKERS and item.get("arguments"):
        return _passed_on(item["arguments"][0]["expression"])
    return str(item["column_names"][-1]).casefold() if item["class"] == "COLUMN_REF" else None


def with_letters(tree: Node, inputs: Sequence[Relation]) -> tuple[Node, list[str]]:
    """The query, with its special missings added for each bare column, and those columns."""
    lettered = {name.casefold() for table in inputs for name in table.with_letters}
    items = tree.get("select_list", [])
    selected = {(item["alias"] or _passed_on(item) or "").casefold() for item in items}
    added, names = [], []
    for item in items:
        if item["class"] == "COLUMN_REF" and _passed_on(item) in lettered:
            *table, column = item["column_names"]
            name = item["alias"] or column
            if (name + LETTER_SUFFIX).casefold() not in selected:
                reference = [*table, column + LETTER_SUFFIX]
                added.append(item | {"column_names": reference, "alias": name + LETTER_SUFFIX})
                names.append(name)
    return tree | {"select_list": items + added}, names
