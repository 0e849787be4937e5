"""Labels in place of values. Each distinct value is looked up once, and all of them together."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sascsv.core.columns import Column
from sascsv.core.value_labels import Range, ValueLabels
from sascsv.formats.values.sas_numbers import Flags, Integers, as_numpy, missing_codes_of
from sascsv.formats.values.text import numbers_as_text

_HIGHEST_TEXT = "\U0010ffff"


def as_text(array: pa.Array, column: Column, with_labels: bool) -> pa.Array:
    """Converts values to text, using their value labels if `with_labels`.

    A value that has no label is written as in CSV.
    """
    # As integers, the missing values differ from each other.
    encoded = pc.dictionary_encode(array if column.type == "text" else array.view(pa.int64()))
    distinct = encoded.dictionary.view(array.type)
    texts = distinct
    if column.type != "text":
        texts = pa.array(numbers_as_text(distinct, column), pa.string())
    if with_labels and column.value_labels:
        found = _lookup(column.value_labels, column.type == "text").labels(distinct)
        texts = pc.coalesce(found, texts)
    return texts.take(encoded.indices)


@lru_cache(2**12)
def _lookup(labels: ValueLabels, is_text: bool) -> _Lookup:
    return _Lookup(labels, is_text)


class _Lookup:
    def __init__(self, labels: ValueLabels, is_text: bool) -> None:
        self._is_text, self._fuzz = is_text, 0 if is_text else labels.fuzz
        missings = [r for r in labels.ranges if not is_text and isinstance(r.start, str)]
        low, high = ("", _HIGHEST_TEXT) if is_text else (-np.inf, np.inf)
        spans = [r for r in labels.ranges if is_text or not isinstance(r.start, str)]
        spans.sort(key=lambda r: (low if r.start is None else r.start, r.start_excluded))
        kind = object if is_text else np.float64
        self._starts = np.array([low if r.start is None else r.start for r in spans], kind)
        self._ends = np.array([high if r.end is None else r.end for r in spans], kind)
        self._open_start = np.array([r.start_excluded for r in spans], np.bool_)
        self._open_end = np.array([r.end_excluded for r in spans], np.bool_)

        # Each value gets a place among these. The last is for those in no range.
        self._labels = [*(r.label for r in (*spans, *missings)), labels.other]
        self._texts = pa.array(
            [x if isinstance(x, str) else None for x in self._labels], pa.string()
        )
        self._by_missing_code = np.full(256, len(self._labels) - 1)
        for place, one in enumerate(missings, len(spans)):
            self._by_missing_code[_missing_code(one)] = place

    def labels(self, values: pa.Array) -> pa.Array:
        """Returns each value's label, or null for a value that has none."""
        places = self._places(values)
        found = self._texts.take(places)
        for place in np.unique(places[np.asarray(found.is_null())]):
            if isinstance(nested := self._labels[place], ValueLabels):
                inner = _lookup(nested, self._is_text).labels(values.filter(places == place))
                found = pc.replace_with_mask(found, pa.array(places == place), inner)
        return found

    def _places(self, values: pa.Array) -> Integers:
        keys: NDArray[Any] = (
            np.array(values.to_pylist(), object) if self._is_text else as_numpy(values)
        )
        places = np.full(len(keys), len(self._labels) - 1)
        if len(self._starts):
            # A value lies in the last range that starts at or before it, or beside that one.
            last = np.searchsorted(self._starts, keys, side="right") - 1
            near = [np.clip(last + step, 0, len(self._starts) - 1) for step in (1, -1, 0)]
            for fuzz in dict.fromkeys((self._fuzz, 0)):  # an exact match comes last, and so wins
                for candidate in near:
                    places = np.where(self._holds(candidate, keys, fuzz), candidate, places)
        if self._is_text:
            return places
        return np.where(np.isnan(keys), self._by_missing_code[missing_codes_of(keys)], places)

    def _holds(self, ranges: Integers, keys: NDArray[Any], fuzz: float) -> Flags:
        starts, ends = self._starts[ranges], self._ends[ranges]
        low, high = (starts - fuzz, ends + fuzz) if fuzz else (starts, ends)
        with np.errstate(invalid="ignore"):
            holds: Flags = np.where(self._open_start[ranges], keys > starts, keys >= low)
            return holds & np.where(self._open_end[ranges], keys < ends, keys <= high)


def _missing_code(missing: Range) -> int:
    return ord(str(missing.start)[1:] or "\0")
