"""The base of the kinds whose result can be printed as a journal's table.

A printed table is made from the published figures alone, so it needs no protection of its own.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from sascsv.core.columns import Column, matching_columns
from sascsv.core.options import Options
from sascsv.core.ranges import band_width
from sascsv.core.settings import Names
from sascsv.engine.run.levels import printed_values
from sascsv.engine.run.notices import ROUNDED
from sascsv.engine.run.scope import Scope
from sascsv.formats.journal import JOURNAL_FORMATS
from sascsv.formats.journal.numbers import NOT_SHOWN, number, places_for
from sascsv.formats.journal.table import MAX_COLUMNS, MAX_ROWS, JournalTable, Row
from sascsv.formats.opening import open_source
from sascsv.kinds.protected import ProtectedQuery
from sascsv.records.record import Record

Numbers = dict[str, list[float]]  # by the column's name
Printed = dict[str, tuple[str, list[str]]]  # each column's head and cells, by its name


class JournalQuery(ProtectedQuery):
    may_be_exact: ClassVar[bool] = True
    own_formats: ClassVar[tuple[str, ...]] = JOURNAL_FORMATS

    by: Names = Field(default_factory=list)
    """The columns that make a group. Without any, the result is one row."""
    title: str = ""
    """The title of the printed table; the query's name by default."""

    def journal_table(self, scope: Scope, stored: Path, record: Record) -> JournalTable | None:
        """Returns the stored result as it is printed, or None if it is too large for that."""
        if record.rows > MAX_ROWS or not (table := self.printed(stored, record)).fits_a_document:
            return None
        return table.finished(self.title or scope.name, list(_privacy_notes(scope, record, table)))

    def printed(self, stored: Path, record: Record) -> JournalTable:
        """Prints each column of the result. A subclass may then combine some in `combine`."""
        columns, numbers = Printed(), Numbers()
        keys = matching_columns([column.name for column in record.columns], self.by)
        with open_source(stored, Options(threads=1)) as source:
            batches = list(source.batches())
        for place, column in enumerate(source.columns):
            arrays = [batch[place] for batch in batches]
            if column.name in keys or column.type != "number" or column.value_labels:
                missing = "Missing" if column.name in keys else NOT_SHOWN
                texts = [text or missing for a in arrays for text in printed_values(a, column)]
            else:
                numbers[column.name] = values = [x for array in arrays for x in array.to_pylist()]
                places = places_for(values, may_be_whole=True)
                texts = [number(value, places) for value in values]
            columns[column.name] = self.head_of(column), texts
        footnotes = self.combine(columns, numbers)
        heads = [head.split("\n") for head, _ in columns.values()]
        rows = zip(*(cells for _, cells in columns.values()), strict=True)
        return JournalTable("", heads, list(map(Row, rows)), footnotes, len(keys))

    def head_of(self, column: Column) -> str:
        return column.label or column.name

    def combine(self, columns: Printed, numbers: Numbers) -> list[str]:
        """Merges the columns that are printed as one, and returns any footnotes."""
        return []


TOO_LARGE = (
    f"a printed table may have at most {MAX_ROWS:,} rows and {MAX_COLUMNS} columns, and this one "
    f"has more. Remove {', '.join(JOURNAL_FORMATS)} from its `formats`."
)


def _privacy_notes(scope: Scope, record: Record, table: JournalTable) -> Iterator[str]:
    if scope.threshold and scope.disclosure == "bands":
        width = band_width(scope.threshold)
        yield (
            f"To protect privacy, groups of {width} people or fewer are not shown, and each count "
            f"is the middle of a band of at least {width} values. All other figures are rounded "
            "to match, so they need not add up."
        )
    elif scope.threshold:
        yield (
            f"To protect privacy, figures that rest on fewer than {scope.threshold} people are "
            "not shown." + " Some others are rounded." * bool(record.notes.get(ROUNDED))
        )
    elif record.notes.get(ROUNDED):
        yield "The figures are computed from rounded ones."
    if any(NOT_SHOWN in row.cells for row in table.rows):
        yield f"{NOT_SHOWN} {'Not shown, or not' if scope.threshold else 'Not'} defined."
