"""What each result has published. Its record in .work says so, to the results that come later."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from sascsv.formats.records.record import required_record
from sascsv.queries.engine.context import Context
from sascsv.queries.engine.database import quoted
from sascsv.queries.engine.scope import RivalRows
from sascsv.queries.tables.casts import SQL_TYPES
from sascsv.queries.tables.relation import Relation, listed

PUBLISHED = "published"  # the note's name


@dataclass(frozen=True)
class Entry:
    """A table of counts, or of one column's measures. Without `by`, it is a total."""

    by: Sequence[str] = ()
    measured: str = ""
    hidden: Sequence[str] = ()  # cells, by `cell_name`
    rows: int | None = None  # their total, if it gives that
    counts_people: bool = False
    is_variable: bool = False  # of a description
    steps: int = 0  # for a line of an attrition table, those before it

    @property
    def keys(self) -> frozenset[str]:
        return frozenset(name.casefold() for name in self.by)

    def note(self, context: Context) -> None:
        context.notes.setdefault(PUBLISHED, []).append(asdict(self))


@dataclass(frozen=True)
class Published:
    entry: Entry
    rows: Relation
    is_own: bool = True
    is_same_query: bool = True  # in whichever analysis


def own_entries(context: Context) -> list[Entry]:
    """So far."""
    return [Entry(**note) for note in context.notes.get(PUBLISHED, [])]


def earlier_tables(context: Context) -> list[Published]:
    """Those of the results that this one has waited for, if their rows can be read."""
    return [
        Published(entry, context.rival_relation(rival, entry.steps), False, rival.is_same_query)
        for rival in context.scope.yields_to
        if rival.from_
        for entry in _entries(context, rival)
    ]


def known_totals(context: Context) -> set[int]:
    """Of the other results that this one yields to: profiles, and those that are made later."""
    totals: set[int] = set()
    for rival in () if context.checking else context.scope.yields_to:
        if not rival.from_:
            totals.update(entry.rows for entry in _entries(context, rival) if entry.rows)
        elif not rival.result:
            totals.add(context.count(context.rival_relation(rival).view))
    return totals


def _entries(context: Context, rival: RivalRows) -> list[Entry]:
    if context.checking or not rival.result:
        return []
    return [Entry(**note) for note in required_record(Path(rival.result)).notes.get(PUBLISHED, [])]


def plain_values(rows: Relation, names: Iterable[str]) -> list[str]:
    """The columns' values and letters, in types that are the same for every result."""
    found = []
    for column in filter(None, map(rows.get, sorted(names, key=str.casefold))):
        kind = SQL_TYPES[rows.type_in_sql(column)]
        found += [f"{quoted(column.name)}::{kind}", rows.letters(column)]
    return found


def cell_name(rows: Relation, by: Iterable[str]) -> str:
    """An expression."""
    return f"[{listed(f'{value}::VARCHAR' for value in plain_values(rows, by))}]::VARCHAR"
