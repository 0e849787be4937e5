"""Figures of two columns can be subtracted too, if a reader can tell how the columns go together.

So it is with states and their regions, a strict flag and a loose one, or an amount and its cap.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from sascsv.columns import Column
from sascsv.queries.disclosure.groups import Rule
from sascsv.queries.disclosure.published import Entry, Published, plain_values
from sascsv.queries.engine.context import Context
from sascsv.queries.engine.database import quoted
from sascsv.queries.tables.relation import listed


def nested_tables(
    context: Context, rule: Rule, own: Published, tables: Sequence[Published]
) -> list[Published]:
    """Those with a level that is not small and lies wholly in one of ours, or the reverse."""
    counts = [table for table in tables if table.entry.has_levels and own.entry.has_levels]

    def level(column: Column) -> str:
        return f"hash({listed(plain_values(own.rows, [column.name]))})"

    is_whole = " OR ".join(
        f"count(*) = sum(count(*)) OVER (PARTITION BY place, {side})" for side in ("ours", "theirs")
    )
    test = f"GROUP BY place, ours, theirs QUALIFY count(*) >= {rule.threshold} AND ({is_whole})"
    return _passing(context, own, counts, level, test)


def mostly_equal_tables(
    context: Context, own: Published, tables: Sequence[Published]
) -> list[Published]:
    """Those that give the sum of a column with most of our values, zeros aside."""
    # Two flags are nested instead.
    others = (
        t for t in tables if t.entry.column and not (t.entry.has_levels and own.entry.is_flag)
    )
    sums = [t for t in map(_as_sum, others) if own.entry.measured and _is_of_numbers(t)]

    def number(column: Column) -> str:
        return f"try_cast({quoted(column.name)} AS DOUBLE)"

    test = "WHERE ours <> 0 GROUP BY place HAVING 2 * count_if(ours = theirs) > count(*)"
    return _passing(context, own, sums, number, test)


def _is_of_numbers(table: Published) -> bool:
    column = table.rows.get(table.entry.column)
    return column is not None and column.type == "number"


def _as_sum(table: Published) -> Published:
    """The counts of a number's levels give its sum."""
    entry = table.entry
    return replace(table, entry=Entry(entry.by[:-1], entry.variable)) if entry.variable else table


def _passing(
    context: Context,
    own: Published,
    tables: Sequence[Published],
    value: Callable[[Column], str],
    test: str,
) -> list[Published]:
    """Those whose column passes the test. One that our rows lack may be related too."""
    others = {table.entry.column for table in tables} - {own.entry.column}
    names = sorted(filter(own.rows.get, others))
    found = others.difference(names)
    if names:
        ours, *theirs = map(value, filter(None, map(own.rows.get, [own.entry.column, *names])))
        pairs = (  # so that one scan does for all
            f"SELECT {ours} AS ours, unnest(range({len(names)})) AS place,\n"
            f"unnest([{listed(theirs)}]) AS theirs FROM {own.rows.view}"
        )
        places = context.define_once("related", f"SELECT place FROM ({pairs})\n{test}")
        found |= {names[place] for (place,) in context.fetch(f"FROM {places}")}
    return [replace(t, is_related=True) for t in tables if t.entry.column in found]
