"""Sums that come out the same in any order, and so on any number of threads.

Floating-point addition is not associative, but integer addition is. So a column is summed as
decimals if all its values have few places, and otherwise as exact 62-bit slices of its doubles.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sascsv.core.errors import SasCsvError
from sascsv.engine.errors import WrongGuess, fail
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import listed

_SLICE_BITS = 62
_FIRST_ROWS = 50_000


@dataclass(frozen=True)
class ExactSum:
    terms: dict[str, str]  # each an integer to be summed, and how its total is then scaled

    def of(self, totals: Iterable[str]) -> str:
        scaled = zip(totals, self.terms.values(), strict=True)
        return f"({' + '.join(f'{total}::DOUBLE {scale}' for total, scale in scaled)})"


def exact_sums(context: Context, view: str, values: Sequence[str]) -> list[str]:
    """Returns an aggregate that gives the exact sum of each expression over `view`."""
    sums = plan_sums(context, view, values)
    return [each.of(f"sum({term})" for term in each.terms) for each in sums]


def plan_sums(context: Context, view: str, values: Sequence[str]) -> list[ExactSum]:
    if not values:
        return []
    tests = listed(f"bool_and({_is_short(value)})" for value in values)
    rows = f"(FROM {view} LIMIT {_FIRST_ROWS})" if context.may_guess else view
    [are_short] = context.fetch(f"SELECT {tests} FROM {rows}")
    return [
        _sliced_sum(context, view, value) if short is False else _decimal_sum(value)
        for value, short in zip(values, are_short, strict=True)
    ]


def refuse_infinite_sum(value: str, largest: float) -> None:
    if not math.isfinite(largest):
        raise SasCsvError(
            f"{value} holds an infinite value, so it has no sum. Exclude it with `where`."
        )


def _is_short(value: str) -> str:
    # Adding 1.5 * 2^52 rounds to a whole number, and far faster than round() does.
    rounded = f"(({value} * 1e4 + 6755399441055744e0) - 6755399441055744e0)"
    return f"{rounded} / 1e4 = {value} AND abs({value}) < 1e11"


def _decimal_sum(value: str) -> ExactSum:
    scaled = f"CASE WHEN NOT ({_is_short(value)}) THEN {fail(WrongGuess.__name__)} ELSE {value} END"
    return ExactSum({f"({scaled} * 1e4)::BIGINT": "/ 1e4"})


def _sliced_sum(context: Context, view: str, value: str) -> ExactSum:
    size = f"abs({value}::DOUBLE)"
    [(least, most)] = context.fetch(f"SELECT min({size}), max({size}) FROM {view} WHERE {size} > 0")
    refuse_infinite_sum(value, most)
    top, last_bit = math.frexp(most)[1], max(math.frexp(least)[1] - 53, -1074)
    slices, rest = {}, f"{value}::DOUBLE"
    while top > last_bit:
        top = max(top - _SLICE_BITS, last_bit)
        unit = f"pow(2, {top})"
        slices[f"trunc({rest} / {unit})::BIGINT"] = f"* {unit}"
        # A value too large to divide has no bits this low.
        cut = f"trunc({value} / {unit}) * {unit}"
        rest = (
            f"CASE WHEN {size} < pow(2, {top + 53}) THEN {value} - {cut} WHEN {size} > 0 THEN 0 END"
        )
    return ExactSum(slices)
