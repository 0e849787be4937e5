"""Blank text in users' SQL. It is NULL in our tables, but an ordinary value to a researcher."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from sascsv.engine.sql import syntax
from sascsv.engine.sql.syntax import Node, become, expression, function_of, text_of

# Where a test stands. A "filter" is a whole condition of an ON or WHERE, to which missing and false
# are the same. A test "in filter" is nested in one, and any other gives a "value".
Place = Literal["value", "filter", "in filter"]

MEASURES_TEXT = {"length", "len", "strlen", "char_length", "instr", "strpos", "position"}
_EQUALITIES = {
    "COMPARE_EQUAL": True,
    "COMPARE_IN": True,
    "COMPARE_NOTEQUAL": False,
    "COMPARE_NOT_IN": False,
}
_MATCHES = {"~~", "~~*", "~~~", "^@", "like_escape", "ilike_escape", "contains", "starts_with"}
_MATCHES |= {"ends_with", "prefix", "suffix", "regexp_matches", "regexp_full_match"}
_MATCHES |= {"list_contains", "array_contains", "list_has", "array_has"}
NEGATED_MATCHES = ("!~~", "!~~*")  # NOT LIKE and NOT ILIKE


def is_blank(node: Node) -> bool:
    return (text := text_of(node)) is not None and not text.strip(" ")


def is_in_subquery(node: Node) -> bool:
    """Tells whether the node is an IN with a subquery.

    `> ALL (…)` is also parsed as a negated ANY, but must not keep missing values.
    """
    return bool(node.get("subquery_type") == "ANY" and node["comparison_type"] == "COMPARE_EQUAL")


def filters_in(tree: Node) -> dict[int, Place]:
    """Finds the tests in each ON and WHERE, by their ids. There, a blank key matches nothing."""
    found: dict[int, Place] = {}
    waiting = [n.get(key) for n in syntax.nodes(tree) for key in ("where_clause", "condition")]
    for node in filter(None, waiting):
        inner = list(syntax.nodes(node))
        in_subqueries = {
            id(n) for each in inner if "subquery" in each for n in syntax.nodes(each["subquery"])
        }
        found |= {id(each): "in filter" for each in inner if id(each) not in in_subqueries}
    while waiting:
        if node := waiting.pop():
            waiting += node["children"] if node["class"] == "CONJUNCTION" else []
            found[id(node)] = "filter"
    return found


def read_blanks_as_empty(node: Node, kinds: Sequence[str]) -> None:
    """Gives a function of text its answer for empty text, in place of a missing value."""
    for argument, kind in zip(syntax.arguments_of(node), kinds, strict=True):
        if kind == "varchar" and text_of(argument) is None:
            become(argument, expression("coalesce(a, '')", a=argument))
    if function_of(node) == "||" and "varchar" in kinds:
        become(node, expression("nullif(a, '')", a=node))


def compare_with_blanks(node: Node, sides: list[Node]) -> bool:
    """Rewrites a comparison with a blank or padded constant. Returns whether it had a blank one."""
    for side in sides:
        if (text_of(side) or "").endswith(" ") and not is_blank(side):
            side["literal"]["text"] = side["literal"]["text"].rstrip(" ")
    value, *others = sorted(sides, key=is_blank) if len(sides) == 2 else sides
    if node["type"] not in _EQUALITIES or not any(map(is_blank, others)):
        return False
    found = expression("coalesce(a::VARCHAR, '') = ''", a=value)
    if rest := [other for other in others if not is_blank(other)]:
        among = node | {"type": "COMPARE_IN", "children": [value, *rest]}
        found = expression("a OR b", a=found, b=among)
    become(node, found if _EQUALITIES[node["type"]] else expression("NOT a", a=found))
    return True


def matches_text(node: Node) -> bool:
    return function_of(node) in _MATCHES or function_of(node) in NEGATED_MATCHES


def decide_for_blanks(node: Node, place: Place) -> None:
    """Makes a test of text true or false, never missing. Two blanks are equal."""
    kind = node["type"]
    if kind == "COMPARE_NOTEQUAL":
        node["type"] = "COMPARE_DISTINCT_FROM"
    elif kind == "COMPARE_NOT_IN" or function_of(node) in NEGATED_MATCHES:
        become(node, expression("coalesce(a, true)", a=node))
    elif kind == "COMPARE_EQUAL" and place == "value":
        node["type"] = "COMPARE_NOT_DISTINCT_FROM"
    elif place != "filter" and "DISTINCT" not in kind:
        become(node, expression("coalesce(a, false)", a=node))


def keep_unmatched(node: Node) -> None:
    """Rewrites NOT IN (SELECT …), since in SQL one NULL among the values empties the result."""
    if node.get("type") == "OPERATOR_NOT" and is_in_subquery(node["children"][0]):
        become(node, expression("NOT coalesce(a, false)", a=node["children"][0]))
