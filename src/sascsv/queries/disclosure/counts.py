"""Counts outside the results: in tables of hits, in the report and on the terminal.

A total less the cells that are shown is a hidden cell, and so is a small step between two counts.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise


@dataclass(frozen=True)
class Counts:
    """Whether a count is a range depends on its value alone, so no other table can show it."""

    threshold: int  # the study's largest, or 0
    exact: frozenset[int] = frozenset()  # by default none is

    @classmethod
    def of_report(
        cls, threshold: int, hides: bool, counts: Iterable[int], sums: Iterable[Sequence[int]]
    ) -> Counts:
        """`hides` if any result does. `sums` has the parts of each total that a reader can add."""
        groups = [{*parts, sum(parts)} for parts in sums]
        ordered = sorted({0, *counts, *(count for group in groups for count in group)})
        blurred = {
            count for pair in pairwise(ordered) if pair[1] - pair[0] < threshold for count in pair
        }
        blurred.discard(0)
        while touched := [group for group in groups if group & blurred]:
            groups = [group for group in groups if not group & blurred]
            blurred = blurred.union(*touched) - {0}
        return cls(threshold, frozenset() if hides else frozenset(ordered) - blurred)

    def shown(self, count: int) -> str:
        if not (self.threshold and count) or count in self.exact:
            return f"{count:,}"
        if count < self.threshold:
            return f"<{self.threshold}"
        low, high = range_of(count, self.threshold)
        return f"{low} to {high}" if low else f"<{high + 1}"


def range_of(count: int, threshold: int) -> tuple[int, int]:
    """Several thresholds wide, so that its difference from an exact count is not exact."""
    step = 10 ** len(str(2 * threshold))
    return count // step * step, count // step * step + step - 1


def any_near(counts: Iterable[int], others: Collection[int], threshold: int) -> bool:
    """Whether one less another may be a small group."""
    return any(0 < abs(count - other) < threshold for count in counts for other in others)
