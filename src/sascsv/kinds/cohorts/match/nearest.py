"""Greedy matching within one stratum: each case in turn takes the nearest control that is left."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

Values = NDArray[np.float64]  # a row for each case or control, and a column for each limit
_FIRST_NEIGHBOURS = 12
_SLACK = 1e-6  # for the tree's rounding. The exact values decide.


def matches(
    cases: Values, controls: Values, ties: NDArray[np.uint64], limits: Values, ratio: int
) -> Iterator[tuple[int, int]]:
    """Yields the position of a case and of its control.

    Every case takes its first control before any takes a second. The controls must be sorted by
    their values and then by `ties`, of which the lowest wins among those that are equally near.
    """
    pool, waiting = _Pool(controls, ties, limits), list(enumerate(map(tuple, cases.tolist())))
    for _ in range(ratio):
        served = []
        for case, values in waiting:
            if (control := pool.take_nearest(values)) is not None:
                served.append((case, values))
                yield case, control
        if not (waiting := served):
            return


class _Pool:
    """Holds the controls as *points*, each a run of those that have the same values."""

    def __init__(self, controls: Values, ties: NDArray[np.uint64], limits: Values) -> None:
        is_first = np.r_[True, (controls[1:] != controls[:-1]).any(axis=1)]
        self._next = np.flatnonzero(is_first)  # each point's first control that is not taken
        self._stop = np.r_[self._next[1:], len(controls)]
        self._points, self._ties, self._limits = controls[is_first], ties, limits
        # For a case's values: the distances and points nearest to it, with the nearest last.
        self._near: dict[tuple[float, ...], list[tuple[float, int]]] = {}
        self._hopeless: set[tuple[float, ...]] = set()
        self._plant_tree()

    def take_nearest(self, values: tuple[float, ...]) -> int | None:
        near = self._near.get(values, [])
        while near and not self._has_control(near[-1][1]):
            near.pop()
        if not near and values not in self._hopeless:
            near = self._near[values] = self._search(np.array(values))
        if not near:
            self._hopeless.add(values)
            return None
        least, best = near[-1]
        for distance, point in reversed(near):
            if distance > least:
                break
            if self._has_control(point) and self._tie_of(point) < self._tie_of(best):
                best = point
        self._next[best] += 1
        return int(self._next[best]) - 1

    def _has_control(self, point: int) -> bool:
        return bool(self._next[point] < self._stop[point])

    def _tie_of(self, point: int) -> int:
        return int(self._ties[self._next[point]])

    def _plant_tree(self) -> None:
        self._in_tree = np.flatnonzero(self._next < self._stop)
        scaled = (self._points[self._in_tree] - self._points[0]) / self._limits
        self._tree = cKDTree(scaled, balanced_tree=False, compact_nodes=False)
        self._wasted = 0

    def _search(self, values: Values) -> list[tuple[float, int]]:
        """Returns all points up to some distance that are within the limits and have a control."""
        if self._wasted > len(self._in_tree):  # used-up points now cost more than a new tree
            self._plant_tree()
        scaled, count = (values - self._points[0]) / self._limits, _FIRST_NEIGHBOURS
        # As doubles, 7.2 and 7.1 are a little more than 0.1 apart.
        limits = self._limits + 4 * np.spacing(np.abs(values) + self._limits)
        while True:
            rough, found = self._tree.query(
                scaled, count, p=1, distance_upper_bound=len(values) + _SLACK
            )
            points = self._in_tree[found[found < len(self._in_tree)]]
            apart = np.abs(self._points[points] - values)
            distances = (apart / self._limits).sum(axis=1)
            is_left = self._next[points] < self._stop[points]
            # A point that was not returned may be as near as the last one that was.
            fits = is_left & (apart <= limits).all(axis=1)
            fits &= distances < rough[-1] * (1 - _SLACK)
            if fits.any() or len(points) < count:
                pairs = zip(distances[fits].tolist(), points[fits].tolist(), strict=True)
                return sorted(pairs, reverse=True)
            self._wasted += count - int(is_left.sum())
            count *= 4
