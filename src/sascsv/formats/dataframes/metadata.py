"""Carries labels and formats from `scan` to `write`. Polars has no place for them.

A scan puts a mark into its frame's query plan, where it stays through filters and selections.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from sascsv.core.columns import Column


@dataclass(frozen=True)
class Metadata:
    columns: tuple[Column, ...] = ()
    label: str = ""


_NUMBERS: dict[Metadata, int] = {}


def remember(columns: Sequence[Column], label: str = "") -> str:
    """Returns the mark for the query plan."""
    return f"sascsv columns {_NUMBERS.setdefault(Metadata(tuple(columns), label), len(_NUMBERS))}"


def recall(frame: pl.LazyFrame) -> Metadata:
    """Returns the metadata of the scans behind a frame. Where they differ, the first one counts."""
    known, marks = (
        list(_NUMBERS),
        re.findall(r"sascsv columns (\d+)", frame.explain(optimized=False)),
    )
    found = [known[int(mark)] for mark in marks if int(mark) < len(known)]
    columns = {column.name: column for each in reversed(found) for column in each.columns}
    return Metadata(tuple(columns.values()), found[0].label if found else "")
