"""The three functions that decide every rounded figure: `count`, `middle` and `total`.

Each takes arrays with an entry for every cell of a table, and gives NaN or null for a hidden one.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Quantile:
    value: pa.Array
    sharing: Array  # the people who have exactly that value


@dataclass(frozen=True)
class Parts:
    """Describes a sum by its parts. A part is all that one person adds to it."""

    sum: Array
    absolute: Array  # the sum of the parts' absolute values
    largest: Array  # of those absolute values
    median: Quantile  # of those that are not zero
    people: Array  # whose part is not zero


@dataclass(frozen=True)
class Bands:
    width: int  # also the most people that a small group has

    def count(self, counts: Array, step: Array | int | None = None) -> Array:
        """Gives the middle of each count's band. The lowest band, with zero, is hidden."""
        width = self.width if step is None else step
        return np.where(counts > width, _middle_of_band(counts, width), np.nan)

    def middle(self, quantile: Quantile) -> pa.Array:
        """Gives a value as it is if many people share it, and otherwise coarsely."""
        is_shared = quantile.sharing > self.width
        return pc.if_else(is_shared, quantile.value, _coarse(quantile.value))

    def total(self, parts: Parts) -> Array:
        """Gives the middle of each sum's band, unless the sum rests on a few people."""
        step = self.step(as_numbers(self.middle(parts.median)), parts.largest)
        is_shown = (parts.people > self.width) & (significant(parts.absolute / step) > 1)
        size = _middle_of_band(np.abs(parts.sum), step)
        return np.where(is_shown, np.where(parts.sum < 0, -size, size), np.nan)

    def step(self, typical: Array, largest: Array) -> Array:
        """Gives a band's width: as many typical parts as a small group has, and any one part."""
        step = significant(self.width * np.where(typical > 0, typical, np.nan))
        return np.where(largest > step, np.ldexp(1.0, np.frexp(largest)[1]), step)


def as_numbers(values: pa.Array) -> Array:
    return np.asarray(values.cast(pa.float64(), safe=False), np.float64)


def significant(values: Array, digits: int = 13) -> Array:
    """Rounds to significant digits. The default removes only the noise of binary fractions."""
    return np.array([float(f"{value:.{digits}g}") for value in values.tolist()], np.float64)


def _middle_of_band(sizes: Array, step: Array | int) -> Array:
    return significant((np.maximum(np.ceil(significant(sizes / step)), 1) - 0.5) * step)


def _coarse(values: pa.Array) -> pa.Array:
    """Rounds numbers to two digits, dates to the month and times to the hour. Text is hidden."""
    if pa.types.is_floating(values.type):
        return pa.array(significant(as_numbers(values), 2), from_pandas=True)
    if pa.types.is_temporal(values.type):
        return pc.floor_temporal(values, unit="hour" if pa.types.is_time(values.type) else "month")
    return pa.nulls(len(values), values.type)
