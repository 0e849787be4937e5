"""TOD and TIMEAMPM show the clock of a time or of a datetime, so only the values can tell which."""

from __future__ import annotations

from dataclasses import replace

from sascsv.formats.sas7bdat.display import DisplayFormat
from sascsv.formats.source.base import Source
from sascsv.formats.source.sample import sample

_LONGEST_DURATION = 366 * 86_400
_PLACES = 16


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

    # The sample is the same whichever part or rows were asked for, so that all parts agree.
    view = source.narrowed(places)
    view.options = replace(view.options, rows=None)
    for arrays in sample(view, _PLACES, view.has_parts):
        for place, array in zip(places, arrays, strict=True):
            if (abs(as_numpy(array)) > _LONGEST_DURATION).any():
                column = source.stored_columns[place]
                source.stored_columns[place] = replace(column, type="datetime")
    source.set_columns(source.stored_columns)
