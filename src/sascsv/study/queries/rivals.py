"""The other published results that a query must take into account when it hides its own.

Of two that could give each other away, one yields: it reads the other's rows. That is mostly the
later one. The main analysis comes first, and then each variant.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from sascsv.queries.engine.scope import Rival, RivalRows
from sascsv.queries.model import Query
from sascsv.queries.sql.condition import Condition
from sascsv.queries.tables.table import Table
from sascsv.queries.tables.used_columns import ALL
from sascsv.study.queries.definitions import Definitions


@dataclass(frozen=True)
class RivalRead:
    """A rival's rows, and what it takes to read them."""

    rows: RivalRows
    tables: dict[str, Table] = field(default_factory=dict)
    lists: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Result:
    known: Definitions  # the analysis that makes it
    name: str

    @property
    def query(self) -> Query:
        return self.known.queries[self.name]

    @cached_property
    def turn(self) -> tuple[int, bool, int]:
        """Filters go before tables where they can, so that editing a table redoes no cohort."""
        known = self.known
        names = known.queries_behind([self.name], by_files=True)
        behind = (query for name, query in known.queries.items() if name in names)
        is_late = any(query.threshold and not query.step_conditions for query in behind)
        return known.analyses.index(known), is_late, list(known.queries).index(self.name)

    @property
    def rows(self) -> object:
        """All that decides which they are."""
        query, tables = self.query, self.known.inputs[self.name]
        return query.from_, query.where, query.step_conditions, tables

    def can_read(self, other: _Result) -> bool:
        """Only if the other reads no files, and its input is made before this one's turn."""
        inputs = other.known.queries.keys() & other.known.queries_read_by(other.name)
        made = (_Result(other.known, name).turn < self.turn for name in inputs)
        return other.known.files[other.name].is_empty and all(made)


def rivals_of(known: Definitions, name: str, query: Query) -> list[Rival]:
    """How the others group their rows, whatever their turn."""
    found: list[Rival] = []
    for other in _overlapping(known, name) if query.has_cells and query.threshold else ():
        # The same table in another analysis has no total that this one lacks.
        if other.name != name or other.query.as_rivals() != query.as_rivals():
            found += [rival for rival in other.query.as_rivals() if rival not in found]
    return found


def rivals_to_read(known: Definitions, name: str, query: Query) -> list[RivalRead]:
    if not (known.threshold if query.step_conditions else query.threshold):
        return []
    own = _Result(known, name)
    return [read for other in _overlapping(known, name) if (read := _yielding(own, other))]


def _overlapping(known: Definitions, name: str) -> Iterator[_Result]:
    """The other published results over any of the same datasets, in turn."""
    datasets = known.datasets_behind([name])
    for each in known.analyses:
        for key, query in each.queries.items():
            is_other = each.is_own(key) and (each, key) != (known, name)
            if is_other and query.as_rivals() and datasets & each.datasets_behind([key]):
                yield _Result(each, key)


def _yielding(own: _Result, other: _Result) -> RivalRead | None:
    if own.turn > other.turn:
        return _read(own, other, waits=True)
    # An attrition table's lines are the easiest to merge, so it makes way for later totals too.
    is_total = other.known is own.known and other.query.stacks and not other.query.step_conditions
    if own.query.step_conditions and is_total and own.can_read(other):
        return _read(own, other, waits=False)
    return None


def _read(own: _Result, other: _Result, waits: bool) -> RivalRead:
    known, query = other.known, other.query
    rows = RivalRows(
        name=f"{known.places(other.name).name}/{other.name}",
        is_same_query=own.name == other.name,
        is_same_rows=own.rows == other.rows,
        result=str(known.stored(other.name)) if waits else None,
    )
    if not (own.query.stacks and query.stacks):
        return RivalRead(rows)  # the totals in its record will do
    tables = known.inputs[other.name]
    # Where a name stands for another result in its analysis than in ours, it needs a new one.
    names = {
        key: f"{table.name} ({known.places(table.name).name})"
        for key, table in tables.items()
        if known.is_result(table.members[0]) and table.members[0].path not in own.known.query_at
    }

    def renamed(text: str) -> str:
        condition = Condition(text)
        return condition.with_tables(names) if condition.tables and names else text

    stated = {
        "from_": [names.get(name.casefold(), name) for name in query.from_],
        "where": query.where and renamed(query.where),
        "steps": list(map(renamed, query.step_conditions)),
        "files": query.files(),
    }
    # Two tables' rows are told apart by all their values, unless it is known how they pair up.
    is_paired = rows.is_same_query or rows.is_same_rows
    needs_all = own.query.has_cells and query.has_cells and not is_paired
    return RivalRead(
        rows.model_copy(update=stated),
        {names.get(key, key).casefold(): table for key, table in tables.items()},
        known.lists_read_by(query),
        [ALL] if needs_all else query.columns_used(""),
    )
