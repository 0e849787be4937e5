"""SAS's data model, which the whole library shares: a column holds numbers or text."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Literal, NamedTuple

from sascsv.core.errors import SasCsvError, nearest
from sascsv.core.value_labels import NO_LABELS, ValueLabels

SOURCE_DATASET = "source_dataset"  # the column that names each row's dataset, in a stack
ColumnType = Literal["number", "date", "datetime", "time", "text"]

PORTABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_NUMBERED = re.compile(r"(.*?)([0-9]{1,9})([^0-9]*)")
_RANGE = re.compile(
    r"(?P<stem>.+?)(?P<first>[0-9]{1,9})(?P<suffix>[^0-9]*?) *[-\u2013] *"
    r"(?P=stem)(?P<last>[0-9]{1,9})(?P=suffix)"
)
_BRACKETS = re.compile(r"\[.*?\]")


class Weight(NamedTuple):
    """What one group of a code list adds to a score."""

    group: str
    points: str  # a decimal number
    replaces: tuple[str, ...]  # the groups that do not count when this one occurs


@dataclass(frozen=True)
class Column:
    """Dates, datetimes and times are numbers too: days or seconds, counted as SAS counts them."""

    name: str
    type: ColumnType
    label: str = ""
    format: str = ""
    length: int = 0  # bytes in SAS; 0 if unknown
    informat: str = ""
    original_name: str = ""  # where the name had to change
    named_in_sas: bool = False  # SAS itself allowed this name, though it is not portable
    value_labels: ValueLabels = NO_LABELS
    groups: tuple[str, ...] = ()  # all of its code list, if it holds one's groups
    weights: tuple[Weight, ...] = ()  # of those groups, if the list has any
    levels: tuple[str, ...] = ()  # its categories in their order, if `cut` or `levels` made it
    # In a query: each dataset that lacks the column, and its likeliest other name there.
    absent_in: dict[str, str] = field(default_factory=dict, hash=False)


def merged_categories(columns: Sequence[Column]) -> dict[str, Any]:
    """Returns the groups, weights and levels of a column that stacks these."""
    weights = tuple(dict.fromkeys(weight for column in columns for weight in column.weights))
    return {
        "groups": tuple(dict.fromkeys(group for column in columns for group in column.groups)),
        "weights": weights if len({weight.group for weight in weights}) == len(weights) else (),
        "levels": tuple(dict.fromkeys(level for column in columns for level in column.levels)),
    }


def matches_any(name: str, patterns: Iterable[str]) -> bool:
    """Tells whether a name equals a pattern or matches it as a glob, ignoring case."""
    folded = name.casefold()
    return any(folded == p.casefold() or fnmatchcase(folded, p.casefold()) for p in patterns)


class UnknownColumn(SasCsvError):
    """An error that follows from the column names alone, whatever the columns' types."""


class ColumnFinder:
    """Finds columns by a name, a glob or a numbered range such as DX1-DX15, ignoring case."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            self._positions.setdefault(name.casefold(), []).append(position)

    def find(self, pattern: str) -> list[int]:
        """Returns the positions of the columns that match, and raises if there are none.

        A glob must match either all of a family of numbered columns, or none of it.
        """
        found = self.matching(pattern)
        if not found:
            raise UnknownColumn(f"there is no column {pattern!r}.{nearest(pattern, self._names)}")
        if pattern.casefold() not in self._positions and glob.has_magic(pattern):
            self._refuse_split_family(pattern, found)
        return found

    def matching(self, pattern: str) -> list[int]:
        folded = pattern.casefold()
        if folded in self._positions:
            return self._positions[folded]
        if ends := _RANGE.fullmatch(folded):
            family = self._families.get((ends["stem"], ends["suffix"]), [])
            first, last = int(ends["first"]), int(ends["last"])
            inside = [p for number, p in family if min(first, last) <= number <= max(first, last)]
            return inside if first <= last else inside[::-1]
        if not glob.has_magic(folded):
            return []
        return [p for p, name in enumerate(self._names) if fnmatchcase(name.casefold(), folded)]

    @cached_property
    def _families(self) -> dict[tuple[str, str], list[tuple[int, int]]]:
        """Groups the numbered columns by the text before and after a name's last number.

        Each group is a sorted list of (number, position) pairs.
        """
        families: dict[tuple[str, str], list[tuple[int, int]]] = {}
        for position, name in enumerate(self._names):
            if parts := _NUMBERED.fullmatch(name.casefold()):
                families.setdefault((parts[1], parts[3]), []).append((int(parts[2]), position))
        return {key: sorted(members) for key, members in families.items()}

    def _refuse_split_family(self, pattern: str, found: list[int]) -> None:
        taken, spelt_out = set(found), tuple(re.findall(r"\d+", _BRACKETS.sub("?", pattern)))
        for family in self._families.values():
            numbers = [f"{number:09}" for number, position in family if position in taken]
            left = [self._names[position] for _, position in family if position not in taken]
            # A glob that spells out how the number ends, as *_2014 does, chooses on purpose.
            if left and not all(number.endswith(spelt_out) for number in numbers):
                whole = f"{self._names[family[0][1]]}-{self._names[family[-1][1]]}"
                raise UnknownColumn(
                    f"{pattern!r} leaves out {left[0]}, and takes others of its family. "
                    f"Write {whole} for all of them, or a shorter range."
                )


def find_columns(names: Sequence[str], patterns: Iterable[str]) -> list[int]:
    """Positions of the columns that the patterns ask for, in that order."""
    finder = ColumnFinder(names)
    return list(dict.fromkeys(p for pattern in patterns for p in finder.find(pattern)))


def matching_columns(names: Sequence[str], patterns: Iterable[str]) -> set[str]:
    """Returns the names that match any of the patterns.

    A pattern need not match anything, since the names may be of one dataset among several.
    """
    finder = ColumnFinder(names)
    return {names[p] for pattern in patterns for p in finder.matching(pattern)}


def new_names(beside: Sequence[Column], wanted: Iterable[str]) -> list[str]:
    """Names for columns that are added to others."""
    return unique_names([*(column.name for column in beside), *wanted])[len(beside) :]


def unique_names(names: Iterable[str], limit: int | None = None) -> list[str]:
    """Returns the names, cut to `limit` and numbered as needed to be unique ignoring case."""
    wanted = list(names)
    # A name that is fine as it stands is never given away to an earlier column.
    reserved = {name.casefold() for name in wanted if name == name[:limit]}
    counters: dict[str, int] = {}
    taken: set[str] = set()
    result = []
    for name in wanted:
        stem = candidate = name[:limit]
        while candidate.casefold() in taken or (
            candidate != name and candidate.casefold() in reserved
        ):
            number = counters[stem.casefold()] = counters.get(stem.casefold(), 1) + 1
            suffix = f"_{number}"
            candidate = stem[: limit and limit - len(suffix)] + suffix
        taken.add(candidate.casefold())
        result.append(candidate)
    return result


def unique_new_names(old: Sequence[str], new: Sequence[str], limit: int) -> list[str]:
    """Makes `new` unique. A name that is the same in `old` is never lost to one that changed."""
    order = sorted(range(len(new)), key=lambda n: new[n] != old[n])
    names = dict(zip(order, unique_names([new[n] for n in order], limit), strict=True))
    return [names[n] for n in range(len(new))]
