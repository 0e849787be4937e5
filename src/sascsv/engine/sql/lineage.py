"""Which input column each column of a user's SQL passes on, and so what it inherits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace

from sascsv.core.columns import Column, merged_categories
from sascsv.core.value_labels import NO_LABELS, agreed
from sascsv.engine.database import quoted
from sascsv.engine.sql.syntax import Node, column_of, nodes
from sascsv.engine.tables.relation import Relation
from sascsv.formats.sas7bdat.display import zero_pad
from sascsv.formats.source.shape import MISSING_CODE_SUFFIX

# Each gives one of the values of its first argument.
_PICKERS = {"min", "max", "first", "last", "any_value", "arg_min", "arg_max", "mode", "lag", "lead"}
_UNKNOWN = "*"  # has definitions if a star is stacked on named columns, whose places may differ
_HELD_AS = {"varchar": "text", "date": "date", "timestamp": "datetime", "time": "time"}


def inherited(
    tree: Node | None, inputs: Sequence[Relation], types: Mapping[str, str]
) -> list[Column]:
    """Returns the result columns that inherit metadata from input columns.

    `types` has DuckDB's type for each result column. A computed column inherits nothing.
    """
    columns, definitions = [], _definitions(tree)
    for name, kind in types.items():
        origins, held_as = _origins(definitions, name.casefold()), _HELD_AS.get(kind, "number")
        found = [
            column
            for table in inputs
            for origin in origins
            if (column := table.get(origin)) and table.type_in_sql(column) == held_as
        ]
        if origins - {column.name.casefold() for column in found}:
            continue
        if len({column.type for column in found}) == 1:
            length = max(c.length for c in found)
            column = replace(found[0], name=name, length=length, **merged_categories(found))
            is_one_format = len({c.format for c in found}) == 1 or held_as != "number"
            labels = [c.value_labels for c in found]
            is_one_variable = len(origins) == 1
            columns.append(
                replace(
                    column,
                    format=column.format if is_one_format else "",
                    label=column.label if is_one_variable else "",
                    value_labels=agreed(labels) if is_one_variable or all(labels) else NO_LABELS,
                )
            )
    return columns


class Origins:
    """A lookup of the input column that each column in the SQL comes from.

    `tables` is keyed by quoted name.
    """

    def __init__(self, tree: Node, tables: Mapping[str, Relation]) -> None:
        self._definitions, self._all = deepcopy(_definitions(tree)), list(tables.values())
        by_name = {name.casefold(): table for name, table in tables.items()}
        self._by_alias = {
            (node["alias"] or node["table_name"]).casefold(): table
            for node in nodes(tree)
            if (table := by_name.get(quoted(node.get("table_name", "")).casefold()))
        }

    def column(self, node: Node) -> Column | None:
        """Returns the input column that the node passes on, or None if that is uncertain."""
        if not (name := _passed_on(node)):
            return None
        *qualifiers, _ = node.get("column_names", [""])
        if qualifiers and (table := self._by_alias.get(qualifiers[-1].casefold())):
            return table.get(name)
        if len(origins := _origins(self._definitions, name)) != 1:
            return None
        found = [column for table in self._all if (column := table.get(min(origins)))]
        return found[0] if len({(c.type, zero_pad(c)) for c in found}) == 1 else None

    def has_time_of_day(self, value: Node, seen: frozenset[str] = frozenset()) -> bool:
        """Tells whether a value has a time of day.

        Not every TIMESTAMP has one: DuckDB gives that type to a date plus an interval.
        """
        inside = list(nodes(value))
        if any(node.get("function_name") in ("date_trunc", "datetrunc") for node in inside):
            return False
        for node in filter(column_of, inside):
            name = column_of(node)
            items = self._definitions.get(name, []) if name not in seen else []
            if any(self.has_time_of_day(item, seen | {name}) for item in items):
                return True
            if not items and any((c := t.get(name)) and c.type == "datetime" for t in self._all):
                return True
        return False


def _definitions(tree: Node | None) -> dict[str, list[Node]]:
    """Returns the expressions that the SQL defines under each name."""
    found: dict[str, list[Node]] = {}
    for node in nodes(tree):
        for item in node.get("select_list", []):
            found.setdefault(item["alias"].casefold(), []).append(item)
        for entry in node.get("replace_list", []):
            found.setdefault(entry["key"].casefold(), []).append(entry["value"])
        if "setop_type" in node and not node["setop_type"].endswith("BY_NAME"):
            # The first branch names the columns, and the others fill them by position.
            branches = _select_lists(node)
            if any(item["class"] == "STAR" for items in branches for item in items):
                shapes = {tuple(item["class"] == "STAR" for item in items) for items in branches}
                found.setdefault(_UNKNOWN, []).extend(branches[0] if len(shapes) > 1 else [])
                continue
            for items in zip(*branches, strict=False):
                found.setdefault((items[0]["alias"] or column_of(items[0])).casefold(), []).extend(
                    items
                )
    return found


def _select_lists(node: Node) -> list[list[Node]]:
    if "setop_type" not in node:
        return [node.get("select_list", [])]
    stacked = node["children"] if node["setop_type"] == "UNION" else node["children"][:1]
    return [items for child in stacked for items in _select_lists(child)]


def _origins(
    definitions: Mapping[str, list[Node]], name: str, seen: frozenset[str] = frozenset()
) -> set[str]:
    """Returns the input columns that a name passes on. A computed value counts as ""."""
    if name in seen or name not in definitions:
        return {name, ""} if definitions.get(_UNKNOWN) else {name}
    items = (item for item in definitions[name] if not _is_null(item))
    return {o for i in items for o in _origins(definitions, _passed_on(i) or "", seen | {name, ""})}


def _is_null(item: Node) -> bool:
    value = item["child"] if item["class"] == "CAST" else item
    return bool(value["class"] == "CONSTANT" and value["literal"]["kind"] == "NULL_LITERAL")


def _passed_on(item: Node) -> str | None:
    if item.get("function_name", "").lower() in _PICKERS and item.get("arguments"):
        return _passed_on(item["arguments"][0]["expression"])
    return str(item["column_names"][-1]).casefold() if item["class"] == "COLUMN_REF" else None


def with_missing_codes(tree: Node, inputs: Sequence[Relation]) -> tuple[Node, list[str]]:
    """Adds the special missing codes of each column that the query selects unchanged.

    Returns the new tree, and the names of those columns.
    """
    with_code = {name.casefold() for table in inputs for name in table.with_missing_codes}
    items = tree.get("select_list", [])
    selected = {(item["alias"] or _passed_on(item) or "").casefold() for item in items}
    added, names = [], []
    for item in items:
        if item["class"] == "COLUMN_REF" and _passed_on(item) in with_code:
            *table, column = item["column_names"]
            name = item["alias"] or column
            if (name + MISSING_CODE_SUFFIX).casefold() not in selected:
                reference = [*table, column + MISSING_CODE_SUFFIX]
                added.append(
                    item | {"column_names": reference, "alias": name + MISSING_CODE_SUFFIX}
                )
                names.append(name)
    return tree | {"select_list": items + added}, names
