"""TOD and TIMEAMPM show the clock of a time or of a datetime, so only the values can tell which."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

from sascsv.formats.sas7bdat.display import DisplayFormat
from sascsv.formats.source.base import Source

if TYPE_CHECKING:
    import pyarrow as pa

_LONGEST_DURATION = 366 * 86_400
_PLACES, _BYTES_PER_PLACE = 16, 2**19


def settle_clock_formats(source: Source, may_read: bool) -> None:
    """Makes a datetime of each such column that has values past any duration."""
    places = [
        place
        for place, column in enumerate(source.stored_columns)
        if column.type == "time"
        and DisplayFormat.parse(column.format).shows_clock
        and source.declared_types.get(column.name, "text") == "text"
    ]
    if not places or not may_read:
        source.types_are_certain = not places
        return
    from sascsv.formats.values.sas_numbers import as_numpy

    for arrays in _sample(source.narrowed(places)):
        for place, array in zip(places, arrays, strict=True):
            if (abs(as_numpy(array)) > _LONGEST_DURATION).any():
                column = source.stored_columns[place]
                source.stored_columns[place] = replace(column, type="datetime")
    source.set_columns(source.stored_columns)


def _sample(view: Source) -> Iterator[list[pa.Array]]:
    """Yields a sample of rows from the whole dataset.

    The sample is the same whichever part or rows were asked for, so that all parts agree.
    """
    parts = [(n, _PLACES) for n in range(1, _PLACES + 1)] if view.has_parts else [None]
    for part in parts:
        view.options = replace(view.options, part=part, rows=None)
        size = _BYTES_PER_PLACE * (1 if part else _PLACES)
        with closing(view.pieces(size)) as pieces:
            for piece, _ in pieces:
                yield piece.to_arrays()
                break
