"""A format as its file defines it, and what it takes to apply one exactly."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import pairwise

from sascsv.core.sas_values import MISSINGS
from sascsv.core.value_labels import DEFAULT_FUZZ, NO_LABELS, Key, Label, Range, ValueLabels

_MAX_DEPTH, _MAX_RANGES = 8, 5_000_000


class Unusable(Exception):
    """Says what a format is, if it cannot be applied exactly."""


@dataclass(frozen=True)
class Nested:
    name: str


@dataclass
class Definition:
    """One format's definition, as read from a catalog.

    The ranges' own labels are empty; their labels are at the same positions in `labels`.
    """

    ranges: list[Range] = field(default_factory=list)
    labels: list[str | Nested] = field(default_factory=list)
    other: str | Nested | None = None
    fuzz: float = DEFAULT_FUZZ


Catalog = Callable[[str], Definition | None]  # by a name in upper case, with its $


class Resolver:
    """Makes value labels of one format, and of those that it nests."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._ranges = catalog, 0
        self.lacking: list[str] = []  # nested formats that the catalog lacks, such as SAS's own

    def labels(self, name: str, depth: int = 0) -> ValueLabels:
        if depth > _MAX_DEPTH:
            raise Unusable("nested in itself")
        if (found := self._catalog(name)) is None:
            self.lacking += [name] if depth else []
            return NO_LABELS
        self._ranges += len(found.ranges) + 1
        if self._ranges > _MAX_RANGES:
            raise Unusable(f"more than {_MAX_RANGES:,} ranges")

        def label(said: str | Nested) -> Label:
            if isinstance(said, str):
                return said
            if said.name.startswith("$") != name.startswith("$"):
                raise Unusable("nests a format of the other type")
            return self.labels(said.name, depth + 1)

        ranges = [
            replace(r, label=label(x)) for r, x in zip(found.ranges, found.labels, strict=True)
        ]
        if not name.startswith("$"):
            ranges = [part for one in ranges for part in _with_missings_apart(one)]
        other = None if found.other is None else label(found.other)
        return ValueLabels(_in_order(ranges, name.startswith("$")), other, found.fuzz)


def _with_missings_apart(one: Range) -> list[Range]:
    """Splits a range into the single missing values that it spans, and its numeric part.

    Missing values sort below all numbers, so a range may span some of them.
    """
    if not isinstance(one.start, str):
        if isinstance(one.end, str):
            raise Unusable("a range that ends in a missing value")
        return [one]
    first = MISSINGS.index(one.start) + one.start_excluded
    stop = MISSINGS.index(one.end) + (not one.end_excluded) if isinstance(one.end, str) else None
    numbers = [] if isinstance(one.end, str) else [replace(one, start=None, start_excluded=False)]
    return [*(Range(key, key, one.label) for key in MISSINGS[first:stop]), *numbers]


def _in_order(ranges: list[Range], is_text: bool) -> list[Range]:
    def place(key: Key | None, if_open: int) -> tuple[int, Key]:
        if key is None:
            return if_open, 0
        return (0, MISSINGS.index(key)) if isinstance(key, str) and not is_text else (2, key)

    ranges = sorted(
        dict.fromkeys(ranges), key=lambda r: (place(r.start, 1), r.start_excluded, place(r.end, 3))
    )
    if any(place(r.start, 1) > place(r.end, 3) for r in ranges):
        raise Unusable("a range that ends before it starts")
    result = ranges[:1]
    for before, one in pairwise(ranges):
        end, start = place(before.end, 3), place(one.start, 1)
        is_shared = end == start and not (before.end_excluded or one.start_excluded)
        if end > start or (is_shared and one.is_single):
            raise Unusable("overlapping ranges")
        # Where two ranges meet, SAS gives the value to the first.
        result.append(replace(one, start_excluded=True) if is_shared else one)
    return result
