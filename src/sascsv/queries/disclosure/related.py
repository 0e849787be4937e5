"""Figures of two columns can be subtracted too, if a reader can tell how the columns go together.

So it is with states and their regions, a strict flag and a loose one, or an amount and its cap.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from sascsv.queries.disclosure.groups import Rule
from sascsv.queries.disclosure.published import Entry, Published, Tables, plain_values
from sascsv.queries.engine.context import Context
from sascsv.queries.tables.relation import Relation, listed

# Given `ours` beside `theirs` and its `place`, these keep the places that are related.
_MOSTLY_EQUAL = "WHERE ours <> 0 GROUP BY place HAVING 2 * count_if(ours = theirs) > count(*)"
_NESTED = """GROUP BY place, ours, theirs QUALIFY count(*) >= {} AND count(*) IN
(sum(count(*)) OVER (PARTITION BY place, ours), sum(count(*)) OVER (PARTITION BY place, theirs))"""


def nested_tables(context: Context, rule: Rule, own: Published, tables: Tables) -> Tables:
    """Those with a level that is not small and lies wholly in one of ours, or the reverse."""
    counts = [table for table in tables if table.entry.has_levels and own.entry.has_levels]
    test = _NESTED.format(rule.threshold)
    return _related(context, own, counts, lambda name: _cell(own.rows, [name]), test)


def mostly_equal_tables(context: Context, own: Published, tables: Tables) -> Tables:
    """Those that give the sum of a column with most of our values, zeros aside."""
    if not own.entry.measured:
        return []

    def number(name: str) -> str:
        return f"try_cast({plain_values(own.rows, [name])[0]} AS DOUBLE)"

    # Two flags are nested instead.
    others = (table for table in tables if not (table.entry.has_levels and own.entry.is_flag))
    sums = list(filter(_is_of_numbers, map(_as_sum, others)))
    return _related(context, own, sums, number, _MOSTLY_EQUAL)


def tell_more_than_margins(context: Context, rule: Rule, own: Published, tables: Tables) -> bool:
    """For tables of our own rows. Mostly they do not, which spares matching the rows up."""
    keys = own.entry.keys
    for entry in (table.entry for table in tables):
        if entry.measured.casefold() in keys or own.entry.measured.casefold() in entry.keys:
            return True
    across = (t.entry.keys for t in tables if t.entry.keys - keys and keys - t.entry.keys)
    cells = [_cell(own.rows, keys), *sorted({_cell(own.rows, each) for each in across})]
    return bool(_passing(context, own.rows, cells, _NESTED.format(rule.threshold)))


def _cell(rows: Relation, names: Iterable[str]) -> str:
    return f"hash({listed(plain_values(rows, names)) or 0})"


def _is_of_numbers(table: Published) -> bool:
    column = table.rows.get(table.entry.column)
    return column is not None and column.type == "number"


def _as_sum(table: Published) -> Published:
    """The counts of a number's levels give its sum."""
    entry = table.entry
    return replace(table, entry=Entry(entry.by[:-1], entry.variable)) if entry.variable else table


def _related(
    context: Context, own: Published, tables: Tables, value: Callable[[str], str], test: str
) -> Tables:
    """Those whose column passes the test. One that our rows lack may be related too."""
    if not (others := {table.entry.column for table in tables} - {own.entry.column}):
        return []
    names = sorted(filter(own.rows.get, others))
    places = _passing(context, own.rows, [*map(value, [own.entry.column, *names])], test)
    found = others.difference(names) | {names[place] for place in places}
    return [replace(table, is_related=True) for table in tables if table.entry.column in found]


def _passing(context: Context, rows: Relation, values: Sequence[str], test: str) -> set[int]:
    """Tests the first value against each of the others, in one scan."""
    if not (theirs := values[1:]):
        return set()
    pairs = (
        f"SELECT {values[0]} AS ours, unnest(range({len(theirs)})) AS place,\n"
        f"unnest([{listed(theirs)}]) AS theirs FROM {rows.view}"
    )
    places = context.define_once("related", f"SELECT DISTINCT place FROM ({pairs})\n{test}")
    return {place for (place,) in context.fetch(f"FROM {places}")}
