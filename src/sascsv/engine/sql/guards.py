"""The guards on all SQL that users write: `where`, the `sql` kind and `sascsv sql`.

Each is for something that DuckDB would do with no error, and that a SAS user would not expect.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from copy import deepcopy
from datetime import date, timedelta
from typing import Any

import duckdb

from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError, nearest
from sascsv.engine.database import Connection, literal
from sascsv.engine.sql import blanks, syntax
from sascsv.engine.sql.arithmetic import NUMBERS, rewrite_arithmetic
from sascsv.engine.sql.expression_types import ExpressionTypes, Unbound, subquery
from sascsv.engine.sql.lineage import Origins
from sascsv.engine.sql.syntax import (
    Node,
    arguments_of,
    become,
    expression,
    expression_sql,
    function_of,
    text_of,
)
from sascsv.engine.tables.casts import as_text
from sascsv.engine.tables.relation import Relation

_TEXT_TYPES = ("VARCHAR", "TEXT", "STRING", "CHAR", "BPCHAR")
_JOINS_TEXT = {"||", "concat", "concat_ws", "string_agg", "group_concat", "listagg"}
_PLAIN_FIELDS = {"format": re.compile(r"([^{]|\{\d*\})*"), "printf": re.compile(r"([^%]|%[s%])*")}
_SHORT_YEAR = re.compile(r" *\d{1,3}[-/. \\]\d\d?[-/. \\]\d\d?(?!\d)")
_DAY_ALONE = re.compile(r" *(\d{4})[-/](\d\d?)[-/](\d\d?) *")
_SIGNS = {"LESSTHANOREQUALTO": ("<=", "<"), "GREATERTHAN": (">", ">="), "NOTEQUAL": ("<>", "")}
_MIRRORED = {"LESSTHAN": "GREATERTHAN", "LESSTHANOREQUALTO": "GREATERTHANOREQUALTO"}
_MIRRORED |= {after: before for before, after in _MIRRORED.items()}


def guard(connection: Connection, tree: Node, tables: Mapping[str, Relation]) -> bool:
    """Rewrites the tree in place, or refuses it. Returns whether anything changed."""
    before = deepcopy(tree)
    unnamed = [
        (item, deepcopy(item))
        for node in syntax.nodes(tree)
        for item in node.get("select_list", [])
        if not item["alias"] and not _has_star(item)
    ]
    with closing(ExpressionTypes(connection, tree, tables)) as types:
        guards, waiting = _Guards(types, tree, tables), list(_inside_out(tree, id(tree)))
        # An expression that is not rewritten yet can keep the binder from reaching another.
        while len(unbound := guards.apply_to(waiting)) not in (0, len(waiting)):
            waiting = unbound
    if unbound:
        connection.sql(syntax.to_sql(tree))  # an error in the SQL itself is the likelier cause
        place = expression_sql(node) if "class" in (node := unbound[0][0]) else "a join or UNION"
        raise SasCsvError(
            f"the types in {place} cannot be checked where it stands. Compute it in a subquery, "
            "under a name of its own."
        )
    for item, original in unnamed:
        if item != original:
            item["alias"] = expression_sql(original)
    return tree != before


def guard_subqueries(connection: Connection, sql: str, tables: Mapping[str, Relation]) -> str:
    """Applies the guards to each subquery of a PIVOT, and returns the rewritten SQL.

    A PIVOT has no syntax tree, but its conditions are all inside parentheses.
    """
    data, opened, spans = sql.encode(), list[int](), []
    for at, token in (unchecked := syntax.tokens(sql)):
        if token.startswith("("):
            opened.append(at + 1)
        elif token.startswith(")") and opened:
            spans.append((opened.pop(), at))
    done = len(data)
    for start, stop in sorted(spans, key=lambda span: -span[1]):
        inner = data[start:stop].decode(errors="replace")
        is_query = stop <= done and re.match(r"(?i)\s*(select|from|with)\b", inner)
        if is_query and (tree := syntax.parse(inner)):
            try:
                guard(connection, tree, tables)
            except duckdb.CatalogException:
                raise SasCsvError(
                    "a subquery of a PIVOT can be checked only if it reads no WITH clause from "
                    "outside it. Move that clause into it, or into a query of its own."
                ) from None
            data, done = data[:start] + syntax.to_sql(tree).encode() + data[stop:], start
            unchecked = [(at, token) for at, token in unchecked if not start <= at < stop]
    _refuse_unchecked([token.casefold() for _, token in unchecked])
    return data.decode()


def _refuse_unchecked(tokens: list[str]) -> None:
    """Refuses what we would have rewritten, if it stands where there is no tree to rewrite."""
    clause = ""
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        clause = token if token in ("select", "on", "using", "where", "having", "by") else clause
        tests_text = "'" in (before[:1], after[:1]) and token in ("=", "<>", "!=", "like", "ilike")
        only_picks = clause in ("where", "having") and token not in ("<>", "!=") and before != "not"
        is_arithmetic = token in ("/", "//", "%") or (token in ("round", "mod") and after == "(")
        if is_arithmetic or (tests_text and not only_picks):
            raise SasCsvError(
                f"`{token}` cannot be checked in or around a PIVOT. Use it in a subquery that the "
                "PIVOT reads, or in a later query. Or list the values: PIVOT t ON x IN ('a', 'b')."
            )


def _inside_out(tree: Any, scope: int) -> Iterator[tuple[Node, int]]:
    """Yields every node after its children, with the id of the SELECT that it belongs to."""
    if isinstance(tree, dict) and "select_list" in tree:
        scope = id(tree)
    if isinstance(tree, dict) and tree.get("type") == "TABLE_FUNCTION":
        # Its `header = false` is no comparison.
        arguments = (argument["expression"] for argument in tree["function"].get("arguments", []))
        yield from _inside_out([a for a in arguments if a["class"] != "COMPARISON"], scope)
        return
    for child in tree.values() if isinstance(tree, dict) else tree:
        if isinstance(child, dict | list):
            yield from _inside_out(child, scope)
    if isinstance(tree, dict) and tree.get("class") not in ("CONSTANT", "COLUMN_REF"):
        yield tree, scope


class _Guards:
    def __init__(self, types: ExpressionTypes, tree: Node, tables: Mapping[str, Relation]) -> None:
        self._types, self._origins = types, Origins(tree, tables)
        self._filters = blanks.filters_in(tree)
        self._kept = list(syntax.nodes(tree))  # or a new node could get the id of a rewritten one
        self._scope = 0

    def apply_to(self, waiting: list[tuple[Node, int]]) -> list[tuple[Node, int]]:
        """Returns the nodes whose types are not known yet, and those around them."""
        unbound: dict[int, tuple[Node, int]] = {}
        for node, scope in waiting:
            # A rewrite copies the nodes inside it, so those must be done first.
            is_blocked = unbound and any(id(inner) in unbound for inner in syntax.nodes(node))
            if is_blocked or not self._apply(node, scope):
                unbound[id(node)] = node, scope
        return list(unbound.values())

    def _apply(self, node: Node, scope: int) -> bool:
        syntax.rewrite_method_call(node)
        self._scope, function, arguments = scope, function_of(node), arguments_of(node)
        try:
            if node.get("class") == "CAST":
                self._cast(node)
            elif function in _JOINS_TEXT or _prints_plainly(function, arguments):
                self._spell_numbers(node, arguments)
                if function == "||":
                    blanks.read_blanks_as_empty(node, self._types.of(node, arguments, scope))
            elif function in blanks.MEASURES_TEXT and arguments:
                blanks.read_blanks_as_empty(node, self._types.of(node, arguments, scope))
            elif function == "array_to_string" and arguments:
                become(arguments[0], _spelt_list(arguments[0]))
            elif function == "nullif" and len(arguments) == 2:
                self._check(node, [(arguments[0], "EQUAL", arguments[1])])
            elif blanks.matches_text(node) or (
                blanks.is_in_subquery(node)
                and self._filters.get(id(node)) != "filter"
                and self._types.of(node, [node["child"]], scope) == ["varchar"]
            ):
                blanks.decide_for_blanks(node, self._filters.get(id(node), "value"))
            elif function or node.get("type") == "OPERATOR_COALESCE":
                self._check_dates(node, arguments or node.get("children") or [])
                rewrite_arithmetic(node, lambda values: self._types.of(node, values, scope))
            elif node.get("type") == "JOIN" and node.get("ref_type") == "NATURAL":
                self._pair_tables(node, [node["left"], node["right"]], [])
            elif pairs := _compared(node):
                self._compare(node, pairs)
            elif node.get("type") == "JOIN" and node.get("using_columns"):
                self._pair_tables(node, [node["left"], node["right"]], node["using_columns"])
            elif "setop_type" in node:
                self._pair_tables(node, list(map(subquery, node["children"])), [])
        except Unbound:
            return False
        blanks.keep_unmatched(node)
        if (sample := node.get("sample")) and sample.get("seed", -1) in (-1, None):
            sample |= {"seed": 0, "repeatable": True}
        return True

    def _cast(self, node: Node) -> None:
        target, value = node["type_expr"].get("type_name", "").upper(), node["child"]
        if target.startswith(("DATE", "TIMESTAMP")):
            _refuse_short_year(value)
        elif target in _TEXT_TYPES and _has_star(value):
            whole = "regexp_replace(a::VARCHAR, '[.]0$', '')"
            become(node, expression(f"if(typeof(a) = 'DOUBLE', {whole}, a::VARCHAR)", a=value))
        elif target in _TEXT_TYPES and self._types.of(node, [value], self._scope) == ["double"]:
            become(node, self._spelt(value))

    def _spell_numbers(self, node: Node, values: list[Node]) -> None:
        kinds = [] if _has_star(node) else self._types.of(node, values, self._scope)
        if kinds[:1] == ["double"] and node.get("distinct") and node["order_bys"].get("orders"):
            # It can be sorted only by its own argument, which must stay a number for that.
            name = {"function_name": "list", "qualified_name": {"path": ["list"]}}
            numbers = _spelt_list(node | name | {"arguments": node["arguments"][:1]})
            separator = values[1] if values[1:] else expression("','")
            become(node, expression("array_to_string(a, b)", a=numbers, b=separator))
            return
        for value, kind in zip(values, kinds, strict=False):
            if kind == "double":
                become(value, self._spelt(value))

    def _check_dates(self, node: Node, values: list[Node]) -> None:
        doubtful = [value for value in values if _SHORT_YEAR.match(text_of(value) or "")]
        if doubtful and {"date", "timestamp"} & set(self._types.of(node, values, self._scope)):
            _refuse_short_year(doubtful[0])

    def _spelt(self, number: Node) -> Node:
        """Returns an expression that formats a number as it is written in CSV.

        DuckDB would end a whole number in .0, and drop its leading zeros.
        """
        known = self._origins.column(number)
        column = known if known and known.type == "number" else Column("", "number")
        return expression(as_text("a", column, "number"), a=number)

    def _compare(self, node: Node, pairs: list[tuple[Node, str, Node]]) -> None:
        is_text, sides = self._check(node, pairs), [pairs[0][0], *(other for *_, other in pairs)]
        if not blanks.compare_with_blanks(node, sides) and is_text:
            blanks.decide_for_blanks(node, self._filters.get(id(node), "value"))

    def _check(self, node: Node, pairs: list[tuple[Node, str, Node]]) -> bool:
        """Refuses a comparison that would mislead. Returns whether it compares text."""
        sides = [pairs[0][0], *(other for _, _, other in pairs)]
        own_kind, *kinds = self._types.of(node, sides, self._scope)
        for (own, how, other), kind in zip(pairs, kinds, strict=True):
            self._check_pair(own, own_kind, how, other, kind)
            self._check_pair(other, kind, _MIRRORED.get(how, how), own, own_kind)
        if any((text_of(side) or "").endswith(" ") for side in sides):
            # The constant loses its trailing blanks, and text from a CSV file may have kept some.
            for side, kind in zip(sides, [own_kind, *kinds], strict=True):
                if kind == "varchar":
                    become(side, expression("rtrim(a)", a=side))
        return "varchar" in (own_kind, *kinds)

    def _check_pair(self, value: Node, kind: str, how: str, other: Node, other_kind: str) -> None:
        if kind == "varchar" and other_kind in NUMBERS:
            remedy = (
                "Put the number in single quotes."
                if other["class"] == "CONSTANT"
                else "Give both one type, in their tables' settings or with a cast."
            )
            raise SasCsvError(
                f"it compares the text column {expression_sql(value)} with a number, so 0389 "
                f"would equal 389. {remedy}"
            )
        if kind in ("date", "timestamp"):
            _refuse_short_year(other)
        cuts_the_day = how not in ("LESSTHAN", "GREATERTHANOREQUALTO")
        if kind == "timestamp" and cuts_the_day and self._origins.has_time_of_day(value):
            _refuse_day_alone(value, how, other, other_kind)
        if column := self._origins.column(value):
            _refuse_label(column, text_of(other))
            if how in ("EQUAL", "NOTEQUAL") and not blanks.is_blank(other):
                _refuse_unknown_group(column, text_of(other))

    def _pair_tables(self, node: Node, tables: list[Node], keys: list[str]) -> None:
        first, *others = (self._types.of_table(node, table, keys) for table in tables)
        is_join = node["type"] == "JOIN"
        by_name = is_join or node["setop_type"].endswith("BY_NAME")
        for other in others:
            partners = map(other.get, first) if by_name else other.values()
            for (name, kind), partner in zip(first.items(), partners, strict=False):
                kinds = {kind, partner}
                if "varchar" in kinds and kinds & (NUMBERS if is_join else {"double"}):
                    place = "join" if is_join else "set operation"
                    raise SasCsvError(
                        f"{name} is text on one side of a {place}, and a number on the other. "
                        "Give both one type, in their tables' settings or with a cast."
                    )


def _compared(node: Node) -> list[tuple[Node, str, Node]]:
    """Returns (value, operator, other side) for each comparison that a node makes."""
    if node.get("class") == "COMPARISON":
        return [(node["left"], node["type"].removeprefix("COMPARE_"), node["right"])]
    if node.get("class") == "BETWEEN":
        value = node["input"]
        return [
            (value, "GREATERTHANOREQUALTO", node["lower"]),
            (value, "LESSTHANOREQUALTO", node["upper"]),
        ]
    if node.get("type") in ("COMPARE_IN", "COMPARE_NOT_IN"):
        return [(node["children"][0], "EQUAL", other) for other in node["children"][1:]]
    return []


def _prints_plainly(function: str, arguments: list[Node]) -> bool:
    layout = text_of(arguments[0]) if function in _PLAIN_FIELDS and arguments else None
    return layout is not None and bool(_PLAIN_FIELDS[function].fullmatch(layout))


def _spelt_list(values: Node) -> Node:
    whole = "list_transform(a::VARCHAR[], lambda x: regexp_replace(x, '[.]0$', ''))"
    return expression(f"if(typeof(a) = 'DOUBLE[]', {whole}, a::VARCHAR[])", a=values)


def _has_star(node: Node) -> bool:
    return node["class"] == "STAR" or any(n.get("columns") is True for n in syntax.nodes(node))


def _refuse_short_year(value: Node) -> None:
    """Raises if a date has a two-digit year, since DuckDB reads '06/01/14' as the year 6."""
    if _SHORT_YEAR.match(text_of(value) or ""):
        raise SasCsvError("a date has a two-digit year. Write it as '2014-06-01'.")


def _refuse_day_alone(moment: Node, how: str, other: Node, other_kind: str) -> None:
    """Raises if a datetime is compared with a date that has no time of day.

    A date means its midnight, so the rest of that day would fall on the wrong side.
    """
    typed = _DAY_ALONE.fullmatch(text_of(other) or "")
    if not typed and other_kind != "date":
        return
    name, day = expression_sql(moment), expression_sql(other)
    try:
        after = f"'{date(*map(int, typed.groups())) + timedelta(1)}'" if typed else f"{day} + 1"
    except (ValueError, OverflowError):
        after = "the next day"
    by_day, by_next = _SIGNS.get(how, ("=", ""))
    or_next = f", or use the next day: {name} {by_next} {after}" if by_next else ""
    raise SasCsvError(
        f"{name} has a time of day, and is compared with a day alone, which means its midnight. "
        f"Compare days, as in {name}::DATE {by_day} {day}{or_next}."
    )


def _refuse_label(column: Column, text: str | None) -> None:
    lines = column.value_labels.lines() if text else []
    if all(code != text for code, _ in lines):
        for code in (code for code, label in lines if label == text):
            is_text = column.type == "text" and " " not in code and code != "OTHER"
            raise SasCsvError(
                f"{text!r} is a label of {column.name}, and queries see its codes. Write "
                f"{literal(code) if is_text else code}."
            )


def _refuse_unknown_group(column: Column, text: str | None) -> None:
    if column.groups and text and text.rstrip(" ") not in column.groups:
        raise SasCsvError(
            f"the code list behind {column.name} has no group {text!r}."
            f"{nearest(text, column.groups)}"
        )
    if column.levels and text and text.rstrip(" ") not in column.levels:
        raise SasCsvError(f"{column.name} has no level {text!r}.{nearest(text, column.levels)}")
