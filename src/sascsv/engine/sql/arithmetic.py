"""Arithmetic in users' SQL, as a researcher means it. Each function rewrites a node in place."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sascsv.engine.sql.syntax import Node, arguments_of, become, expression, function_of, nodes

TypesOf = Callable[[Sequence[Node]], list[str]]

SMALL_INTEGERS = {"tinyint", "smallint", "integer", "utinyint", "usmallint"}
INTEGERS = SMALL_INTEGERS | {"uinteger", "bigint", "ubigint", "hugeint"}
NUMBERS = INTEGERS | {"decimal", "float", "double"}
_DIVISIONS = ("/", "//", "%", "mod", "divide", "fdiv", "fmod")
# The arguments that DuckDB takes only as integers, although SAS has no such type.
_WHOLE_ARGUMENTS = {"make_date": slice(3), "make_time": slice(2), "make_timestamp": slice(5)}
_WHOLE_ARGUMENTS |= dict.fromkeys(("to_days", "to_weeks", "to_months", "to_years"), slice(1))
_WHOLE_ARGUMENTS |= dict.fromkeys(("left", "right", "lpad", "rpad", "repeat"), slice(1, 2))
_WHOLE_ARGUMENTS |= dict.fromkeys(("substr", "substring", "round"), slice(1, 3))


def rewrite_arithmetic(node: Node, types_of: TypesOf) -> None:
    function, arguments = function_of(node), arguments_of(node)
    if whole := arguments[_WHOLE_ARGUMENTS.get(function, slice(0))]:
        for argument, kind in zip(whole, types_of(whole), strict=True):
            if kind in NUMBERS - INTEGERS:
                become(argument, expression("trunc(a)::INTEGER", a=argument))
    if function in ("+", "-") and len(arguments) == 2:
        _add_days(function, arguments, types_of(arguments))
    elif function in _DIVISIONS and len(arguments) == 2:
        _divide(node, arguments, types_of)
    elif function == "round" and arguments and types_of(arguments[:1]) == ["double"]:
        _round_as_on_paper(*arguments[:2])


def divisors(tree: Any) -> Iterator[Node]:
    """Yields each divisor that may be zero, except in a subquery or a lambda."""
    if isinstance(tree, dict):
        if function_of(tree) in _DIVISIONS:
            yield from filter(_may_be_zero, arguments_of(tree)[1:])
        if tree.get("class") not in ("SUBQUERY", "LAMBDA"):
            yield from divisors(list(tree.values()))
    elif isinstance(tree, list):
        for child in tree:
            yield from divisors(child)


def _add_days(sign: str, sides: list[Node], kinds: list[str]) -> None:
    """Casts days added to or subtracted from a date to INTEGER, as DuckDB requires."""
    for place, days in enumerate(sides):
        if kinds[1 - place] == "date" and kinds[place] in NUMBERS - SMALL_INTEGERS:
            become(days, expression(f"{'floor' if sign == '+' else 'ceil'}(a)::INTEGER", a=days))


def _divide(node: Node, sides: list[Node], types_of: TypesOf) -> None:
    """Rewrites a division so that a zero divisor gives a missing value.

    It also makes `//` round down whatever the operands' types.
    """
    floors = function_of(node) in ("//", "divide")
    are_integers = floors and set(types_of(sides)) <= INTEGERS
    a, b = sides
    if _may_be_zero(b):
        become(b, expression("nullif(b, 0)", b=b))
    if are_integers:
        become(node, expression("a // b - (sign(a % b) = -sign(b))::INTEGER", a=a, b=b))
    elif floors:  # as in SAS, a quotient within 1e-12 of a whole number counts as that number
        become(node, expression("floor(a / b + 1e-12)", a=a, b=b))


def _round_as_on_paper(value: Node, places: Node | None = None) -> None:
    """Moves a value a few bits away from zero, so that it rounds as it would on paper.

    For example, 42.65 is stored as slightly less than 42.65.
    """
    if not any(function_of(node) == "random" for node in nodes(value)):
        nudged = "CASE WHEN abs(x) < pow(10, 13 - d) THEN x * (1 + pow(2, -50)) ELSE x END"
        become(value, expression(nudged, x=value, d=places or expression("0")))


def _may_be_zero(node: Node) -> bool:
    is_number = node["class"] == "CONSTANT" and node["literal"]["kind"] != "STRING"
    return not (is_number and str(node["literal"].get("text", "")).strip("0.-"))
