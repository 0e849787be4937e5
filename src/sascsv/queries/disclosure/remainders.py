"""The smallest groups that a reader can get by adding and subtracting published cells.

Whenever most of one known group lies inside another, it is taken out of that one, and what remains
is known too. All that this needs is how many rows each two cells share.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Remainder:
    cells: dict[int, int]  # how many times it takes each, which may be below zero
    size: int  # its rows. One that it counts n times, either way, adds n squared.


def remainders(overlaps: Iterable[tuple[int, int, int]], new: Collection[int]) -> list[Remainder]:
    """Those that take any of the `new` cells. `overlaps` has each pair both ways, and each cell."""
    groups = _Groups(overlaps)
    old = [cell for cell in groups.sums if cell not in new]
    # In this order, a new cell that tells nothing new comes to nothing, and is in no sum.
    groups.reduce(old)
    groups.reduce([*(cell for cell in groups.sums if cell in new), *old])
    found = (
        Remainder({cell: times for cell, times in cells.items() if times}, groups.size(group))
        for group, cells in groups.sums.items()
    )
    return [each for each in found if each.size and any(cell in new for cell in each.cells)]


class _Groups:
    """Each starts as one cell, whose number it keeps."""

    def __init__(self, overlaps: Iterable[tuple[int, int, int]]) -> None:
        self._shared: dict[int, dict[int, int]] = defaultdict(dict)
        for one, other, rows in overlaps:
            self._shared[one][other] = rows
        self.sums = {cell: Counter({cell: 1}) for cell in self._shared}

    def size(self, group: int) -> int:
        return self._shared[group].get(group, 0)

    def reduce(self, groups: list[int]) -> None:
        """Until none gets smaller by another."""
        among = set(groups)
        while sum(self._shrink(group, among) for group in groups):
            pass

    def _shrink(self, group: int, among: set[int]) -> bool:
        shared, before = self._shared[group], self.size(group)

        def gain(part: int) -> int:
            return 2 * abs(shared.get(part, 0)) - self.size(part)

        parts = [part for part in shared if part != group and part in among and gain(part) > 0]
        for part in sorted(parts, key=gain, reverse=True):
            if gain(part) > 0:
                self._add(group, part, -1 if shared[part] > 0 else 1)
        return self.size(group) < before

    def _add(self, group: int, part: int, sign: int) -> None:
        own = self._shared[group]
        size = self.size(group) + 2 * sign * own[part] + self.size(part)
        for other, rows in list(self._shared[part].items()):
            if other != group:
                own[other] = self._shared[other][group] = own.get(other, 0) + sign * rows
                if not own[other]:
                    del own[other], self._shared[other][group]
        own[group] = size
        self.sums[group].update({cell: sign * times for cell, times in self.sums[part].items()})
