"""`cut` and `levels`: SQL that turns values into ordered, named categories."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from datetime import date
from itertools import pairwise
from typing import Any

from sascsv.core.columns import ColumnType
from sascsv.core.errors import SasCsvError
from sascsv.engine.database import literal
from sascsv.engine.errors import fail


def cut(
    value: str, held_as: ColumnType, at: Sequence[str], labels: Sequence[str]
) -> tuple[str, list[str]]:
    """Returns the SQL and the categories' names. Each category includes its lower end."""
    if held_as not in ("number", "date", "datetime"):
        raise SasCsvError(f"`cut` needs numbers or dates, and this is {held_as}.")
    points = [_constant(text, held_as, "at") for text in at]
    if not all(low < high for (low, _), (high, _) in pairwise(points)):
        raise SasCsvError("the values of `at` must rise.")
    between = (f"{low} to <{high}" for low, high in pairwise(at))
    names = list(labels) or [f"<{at[0]}", *between, f"{at[-1]}+"]
    below = zip(points, names, strict=False)
    cases = " ".join(f"WHEN {value} < {sql} THEN {literal(name)}" for (_, sql), name in below)
    is_known = f"NOT isnan({value})" if held_as == "number" else f"{value} IS NOT NULL"
    return f"CASE {cases} WHEN {is_known} THEN {literal(names[-1])} END", names


def named(
    value: str, held_as: ColumnType, levels: Mapping[str, str], column: str
) -> tuple[str, list[str]]:
    """Returns the SQL and the categories' names. Several values may share a name."""
    constants = [_constant(text, held_as, "levels") for text in levels]
    if len({key for key, _ in constants}) < len(levels):
        raise SasCsvError("`levels` lists a value twice.")
    pairs = zip(constants, levels.values(), strict=True)
    cases = " ".join(f"WHEN {value} = {sql} THEN {literal(name)}" for (_, sql), name in pairs)
    unlisted = fail(
        f"compute.{column}: it has a value that `levels` does not list. To see its values, use a "
        "`unique` query or `sascsv sql`."
    )
    known = f"nullif({value}, '')" if held_as == "text" else value
    sql = f"CASE {cases} WHEN {known} IS NOT NULL THEN {unlisted} END"
    return sql, list(dict.fromkeys(levels.values()))


def _constant(text: str, held_as: ColumnType, key: str) -> tuple[Any, str]:
    """Returns a value that can be compared with the others, and its SQL."""
    if held_as == "text":
        return text.rstrip(" "), literal(text.rstrip(" "))
    try:
        if held_as != "number":
            day = date.fromisoformat(text)
            return day.toordinal(), f"DATE '{day}'"
        if math.isfinite(number := float({"true": "1", "false": "0"}.get(text.lower(), text))):
            return number, f"'{number!r}'::DOUBLE"
    except ValueError:
        pass
    wanted = "number" if held_as == "number" else "date such as 2015-10-01"
    raise SasCsvError(f"`{key}` has {text!r}, which is not a {wanted}.")
