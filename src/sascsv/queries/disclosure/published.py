"""What each result has published. Its record in .work says so, to the results that come later."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from sascsv.checksum import Json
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
    totals: Sequence[int] = ()  # the rows of its whole input and of each dataset, if it gives them
    distinct: str = ""  # the column whose distinct values it counts too, quoted
    is_flag: bool = False  # what it measures is always 0 or 1
    has_spread: bool = False
    variable: str = ""  # of a description, whose levels it counts
    steps: int = 0  # for a line of an attrition table, those before it

    @property
    def keys(self) -> frozenset[str]:
        return frozenset(name.casefold() for name in self.by)

    @property
    def subject(self) -> tuple[frozenset[str], str, str]:
        """The same for two of a result's entries if they are one table."""
        return self.keys, self.measured, self.distinct

    @property
    def column(self) -> str:
        """The one that it is about, if any."""
        return (self.variable or self.measured).casefold()

    @property
    def has_levels(self) -> bool:
        return bool(self.variable) or self.is_flag

    def note(self, context: Context) -> None:
        context.notes.setdefault(PUBLISHED, []).append(asdict(self))


@dataclass(frozen=True)
class Published:
    entry: Entry
    rows: Relation
    result: str = ""  # its name, unless it is ours
    is_same_query: bool = True  # in whichever analysis
    shares_margins: bool = False  # it is another query's table of our very rows
    is_related: bool = False  # it is about another column, which goes together with ours


Tables = Sequence[Published]


def entries_in(notes: Json) -> list[Entry]:
    return [Entry(**note) for note in notes.get(PUBLISHED, [])]


def own_tables(context: Context, rows: Relation) -> list[Published]:
    """Those that this result has noted so far."""
    return [Published(entry, rows) for entry in entries_in(context.notes)]


def earlier_tables(context: Context) -> list[Published]:
    """Those of the results that this one has waited for, if their rows can be read."""
    return [
        Published(
            entry,
            context.rival_relation(rival, entry.steps),
            rival.name,
            rival.is_same_query,
            rival.is_same_rows and not (rival.is_same_query or rival.steps),
        )
        for rival in context.scope.yields_to
        if rival.from_
        for entry in _entries(context, rival)
    ]


def known_totals(context: Context) -> set[int]:
    """For where rows cannot be matched: with a profile, or a result that is made later."""
    totals: set[int] = set()
    for rival in () if context.checking else context.scope.yields_to:
        if not rival.from_:
            totals.update(rows for entry in _entries(context, rival) for rows in entry.totals)
        elif not rival.result:
            totals.add(context.count(context.rival_relation(rival).view))
    return totals


def _entries(context: Context, rival: RivalRows) -> list[Entry]:
    if context.checking or not rival.result:
        return []
    return entries_in(required_record(Path(rival.result)).notes)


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
