"""Numbers with the digits that a reader needs."""

from __future__ import annotations

import math
from collections.abc import Iterable
from decimal import ROUND_HALF_UP, Context, Decimal

NOT_SHOWN = "\N{EN DASH}"
_ROUNDING = Context(prec=700, rounding=ROUND_HALF_UP)


def places_for(values: Iterable[float | None], may_be_whole: bool = False) -> int:
    """Returns the decimal places for figures that are read together: one, for most."""
    sizes = [abs(value) for value in values if value and math.isfinite(value)]
    if may_be_whole and all(size % 1 == 0 for size in sizes):
        return 0
    largest = max(sizes, default=1)
    return 0 if largest >= 1000 else min(15, max(1, 1 - math.floor(math.log10(largest))))


def number(value: float | None, places: int = 0) -> str:
    """Rounds a half away from zero, as on paper."""
    if value is None or math.isnan(value):
        return NOT_SHOWN
    if math.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    rounded = _ROUNDING.quantize(Decimal(f"{value:.15g}"), Decimal(1).scaleb(-places))
    return f"{rounded or abs(rounded):,f}"


def percent(value: float | None) -> str:
    """Never prints 0.0 for a few, nor 100.0 for nearly all."""
    if value and (value < 0.05 or 99.95 <= value < 100):
        return "<0.1" if value < 0.05 else ">99.9"
    return number(value, 1)


def with_brackets(first: str, *others: str, between: str = ", ") -> str:
    is_alone = first == NOT_SHOWN or set(others) == {NOT_SHOWN}
    return first if is_alone else f"{first} ({between.join(others)})"
