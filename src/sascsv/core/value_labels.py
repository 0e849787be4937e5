"""A user's SAS format: which label each value gets."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

DEFAULT_FUZZ = 1e-12
# Text, a number, or in a format for numbers a missing value such as "." or ".A".
Key = str | float


@dataclass(frozen=True)
class Range:
    start: Key | None  # None is LOW
    end: Key | None  # None is HIGH
    label: Label
    start_excluded: bool = False
    end_excluded: bool = False

    @property
    def is_single(self) -> bool:
        is_closed = not (self.start_excluded or self.end_excluded)
        return self.start is not None and self.start == self.end and is_closed

    def __str__(self) -> str:
        """Returns the range as PROC FORMAT writes it."""
        start = "LOW" if self.start is None else spelt(self.start)
        end = "HIGH" if self.end is None else spelt(self.end)
        dash = f"{'<' * self.start_excluded}-{'<' * self.end_excluded}"
        return start if self.is_single else f"{start} {dash} {end}"


@dataclass(frozen=True, eq=False)
class ValueLabels:
    """The labels for a column's values, as ranges that do not overlap.

    With no ranges and no `other`, each value stays as it is.
    """

    ranges: Sequence[Range] = ()
    other: Label | None = None
    fuzz: float = DEFAULT_FUZZ  # a number this near to a range is in it, if it is in no other

    def __bool__(self) -> bool:
        return bool(self.ranges) or self.other is not None

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, ValueLabels) and self._as_json == other._as_json)

    def __hash__(self) -> int:
        return len(self.ranges)

    @property
    def singles(self) -> dict[Key, str]:
        """Returns the labels of single values, which are all that most other programs can hold."""
        return {
            one.start: one.label
            for one in self.ranges
            if one.is_single and one.start is not None and isinstance(one.label, str)
        }

    @property
    def unshared(self) -> set[str]:
        """Returns the labels that belong to exactly one value."""
        uses = Counter([self.other, *(one.label for one in self.ranges)])
        return {label for label in self.singles.values() if uses[label] == 1}

    def examples(self, is_text: bool) -> list[Key]:
        """Returns values among which every label occurs, with the starts of the ranges first."""
        ranges = list(self._all_ranges())
        kind = str if is_text else float
        starts: list[Any] = sorted(r.start for r in ranges if isinstance(r.start, kind))
        ends: list[Any] = sorted(r.end for r in ranges if isinstance(r.end, kind))
        borders = sorted({*starts, *ends}, reverse=True)
        if is_text:
            return list(dict.fromkeys([*starts, *ends, *(text + "!" for text in borders), "!"]))
        missing = sorted(r.start for r in ranges if isinstance(r.start, str))
        beside = [value + step for step in (1, -1) for value in borders]
        middles = [(high + low) / 2 for high, low in pairwise(borders)]
        return list(dict.fromkeys([*starts, *ends, *missing, *beside, *middles, 0.0]))

    def _all_ranges(self) -> Iterator[Range]:
        yield from self.ranges
        for label in (self.other, *(one.label for one in self.ranges)):
            if isinstance(label, ValueLabels):
                yield from label._all_ranges()

    def lines(self) -> list[tuple[str, str]]:
        """Returns each range and its label as readable text."""
        pairs = [(str(r), r.label) for r in self.ranges]
        pairs += [] if self.other is None else [("OTHER", self.other)]
        return [(key, _described(label)) for key, label in pairs]

    def to_json(self) -> dict[str, Any]:
        """Returns the labels as JSON, with keys that are merged into a column's own."""
        return self._as_json

    @cached_property
    def _as_json(self) -> dict[str, Any]:
        singles, ranges = {}, []
        for one in self.ranges:
            if one.is_single and isinstance(one.label, str):
                assert one.start is not None
                singles[spelt(one.start)] = one.label
            else:
                ranges.append(vars(one) | {"label": _label_to_json(one.label)})
        stated = {"value_labels": singles, "value_ranges": ranges}
        stated = {key: value for key, value in stated.items() if value}
        other = {} if self.other is None else {"other_label": _label_to_json(self.other)}
        return stated | other | ({} if self.fuzz == DEFAULT_FUZZ else {"fuzz": self.fuzz})

    @classmethod
    def from_json(cls, stated: dict[str, Any], is_text: bool) -> ValueLabels:
        def key(code: str) -> Key:
            return code if is_text else float(code) if code[-1:].isdigit() else code or "."

        def label(said: Any) -> Label:
            return said if isinstance(said, str) else cls.from_json(said, is_text)

        ranges = [Range(key(c), key(c), text) for c, text in stated.get("value_labels", {}).items()]
        ranges += [
            Range(**r | {"label": label(r["label"])}) for r in stated.get("value_ranges", [])
        ]
        other = label(stated["other_label"]) if "other_label" in stated else None
        return cls(ranges, other, stated.get("fuzz", DEFAULT_FUZZ))


Label = str | ValueLabels  # the second is a nested format, which then labels the value
NO_LABELS = ValueLabels()


def spelt(key: Key) -> str:
    return key if isinstance(key, str) else repr(key).removesuffix(".0")


def agreed(versions: Sequence[ValueLabels]) -> ValueLabels:
    """Merges the value labels of stacked datasets.

    A code whose meaning differs between the datasets gets no label.
    """
    versions = list(dict.fromkeys(filter(None, versions)))
    if len(versions) == 1:
        return versions[0]
    if any(labels.to_json().keys() != {"value_labels"} for labels in versions):
        return NO_LABELS
    meanings: dict[Key | None, set[Range]] = {}
    for one in (one for labels in versions for one in labels.ranges):
        meanings.setdefault(one.start, set()).add(one)
    return ValueLabels([one for found in meanings.values() if len(found) == 1 for one in found])


def _label_to_json(label: Label) -> Any:
    return label if isinstance(label, str) else label.to_json()


def _described(label: Label) -> str:
    if isinstance(label, str):
        return label
    return f"[{'; '.join(f'{key} = {text}' for key, text in label.lines()) or 'the value itself'}]"
