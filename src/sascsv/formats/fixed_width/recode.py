"""Applies a program's IF statements to whole columns."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sascsv.core.sas_values import stored
from sascsv.core.value_labels import Key
from sascsv.formats.programs.recodes import Assignment, Branch, Comparison, Recode, Test
from sascsv.formats.values.sas_numbers import Flags, Numbers, as_arrow, as_numpy, missing_codes_of

_FUNCTIONS = {"EQ": "equal", "NE": "not_equal", "LT": "less", "LE": "less_equal", "GT": "greater"}
_FUNCTIONS |= {"GE": "greater_equal"}


def recode(arrays: dict[str, pa.Array], recodes: Sequence[Recode], rows: Flags) -> None:
    """Changes those `rows` of the arrays, which are by the names of their columns."""
    for each in recodes if rows.any() else ():
        if isinstance(each, Assignment):
            old = arrays[each.variable]
            if pa.types.is_string(old.type):
                arrays[each.variable] = pc.if_else(rows, each.constant, old)
            else:
                new = np.where(rows, _number(each.constant), as_numpy(old))
                arrays[each.variable] = as_arrow(new)
        elif isinstance(each, Branch):
            holds = _holds(arrays, each.test, len(rows))
            recode(arrays, each.then, rows & holds)
            recode(arrays, each.otherwise, rows & ~holds)
        else:
            recode(arrays, each.parts, rows)


def _holds(arrays: dict[str, pa.Array], test: Test, count: int) -> Any:
    if isinstance(test, Comparison):
        array = arrays[test.variable]
        if pa.types.is_string(array.type):
            return np.asarray(pc.call_function(_FUNCTIONS[test.operator], [array, test.constant]))
        compare = getattr(operator, test.operator.lower())
        return compare(_in_order(as_numpy(array)), _in_order(_number(test.constant)))
    parts = np.array([_holds(arrays, part, count) for part in test.parts], bool).reshape(-1, count)
    return {"OR": parts.any(0), "AND": parts.all(0), "NOT": ~parts.all(0)}[test.operator]


def _number(constant: Key) -> Numbers:
    return np.frombuffer(stored(constant), np.float64)


def _in_order(numbers: Numbers) -> Numbers:
    """Puts the missing values below all numbers, in SAS's order: ._ and . and then .A to .Z."""
    codes = missing_codes_of(numbers).astype(np.float64)
    ranks = np.where(codes == ord("_"), -1, codes)
    return np.where(np.isnan(numbers), -1.79e308 + ranks * 1e300, numbers)
