"""The guards of our other SQL that Spark SQL needs too, against wrong answers with no error."""

from __future__ import annotations

import json
from typing import Any

from sascsv.core.errors import SasCsvError
from sascsv.kinds.spark.plans import (
    Plan,
    frame_of,
    items,
    parser,
    plan_of,
    replacing,
    singleton,
)

_NUMBERS = {"byte", "short", "integer", "long", "float", "double", "decimal"}
DIGITS = "sascsv.digits"  # in a column's metadata: up to how many it gets leading zeros
_AS_TEXT = """CASE WHEN a % 1 <> 0 OR NOT abs(a) < 1e18 THEN CAST(a AS STRING)
    WHEN a >= 0 AND a < 1e{0} THEN lpad(CAST(CAST(a AS BIGINT) AS STRING), {0}, '0')
    ELSE CAST(CAST(a AS BIGINT) AS STRING) END"""


def guarded(frame: Any) -> Any:
    return frame_of(_rewritten_plan(plan_of(frame)), frame)


def _rewritten_plan(plan: Plan) -> Plan:
    if plan.nodeName() == "View":  # one of ours
        return plan
    plan = plan.mapChildren(replacing((c, _rewritten_plan(c)) for c in items(plan.children())))
    return plan.mapExpressions(replacing((e, _rewritten(e)) for e in items(plan.expressions())))


def _rewritten(node: Any) -> Any:
    kind = node.nodeName()
    if kind == "Cast":
        _refuse_text_as_number(node)
    node = node.mapChildren(replacing((c, _rewritten(c)) for c in items(node.children())))
    sides = items(node.children())
    if kind in ("ScalarSubquery", "ListQuery", "Exists", "LateralSubquery"):
        return node.withNewPlan(_rewritten_plan(node.plan()))
    if kind == "Cast" and (_type(sides[0]), _type(node)) == ("double", "string"):
        return _as_text(sides[0])
    if kind in ("EqualTo", "In"):
        return _without_blanks(node, sides)
    if kind == "Not" and sides[0].nodeName() == "InSubquery":  # one NULL would empty the result
        return _expression("NOT coalesce(a, false)", sides[0])
    return node


def _as_text(number: Any) -> Any:
    """Returns an expression that formats a number as it is written in CSV.

    Spark would write an id as 2.9085743763E10.
    """
    facts = (
        json.loads(number.metadata().json()) if number.nodeName() == "AttributeReference" else {}
    )
    return _expression(_AS_TEXT.format(facts.get(DIGITS) or 1), number)


def _without_blanks(comparison: Any, sides: list[Any]) -> Any:
    """Rewrites a comparison with a text constant that is blank or ends in blanks.

    Blank text is NULL in our tables, and SAS ignores trailing blanks.
    """
    constants = (side for side in sides if side.nodeName() == "Literal" and _type(side) == "string")
    texts = [str(side.value().toString()) for side in constants if side.value() is not None]
    has_blank = any(not text.strip(" ") for text in texts)
    if not has_blank and not any(text.endswith(" ") for text in texts):
        return comparison
    template = "rtrim(coalesce(a, ''))" if has_blank else "rtrim(a)"
    return comparison.mapChildren(replacing((side, _expression(template, side)) for side in sides))


def _refuse_text_as_number(cast: Any) -> None:
    text, typed = cast.child(), cast.getTagValue(singleton("Cast").USER_SPECIFIED_CAST())
    is_implied = _type(text) == "string" and not text.foldable() and typed.isEmpty()
    if is_implied and _type(cast) in _NUMBERS:
        raise SasCsvError(
            f"it takes the text {text.sql()} for a number, so 0389 would equal 389. "
            "Put the number beside it in single quotes, or give both one type with CAST."
        )


def _expression(template: str, value: Any) -> Any:
    parse = parser().parseExpression
    return parse(template).transformUp(replacing([(parse("a"), value)]))


def _type(node: Any) -> str:
    """Returns a node's type, or "" for a rewritten node that Spark has not yet analysed again."""
    return str(node.dataType().typeName()).partition("(")[0] if node.resolved() else ""
