"""Figures of two columns can be subtracted too, if a reader can tell how the columns go together.

So it is with states and their regions, a strict flag and a loose one, or an amount and its cap.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from sascsv.columns import Column
from sascsv.queries.disclosure.groups import Rule
from sascsv.queries.disclosure.published import Published, plain_values
from sascsv.queries.engine.context import Context
from sascsv.queries.engine.database import quoted
from sascsv.queries.tables.relation import listed


def nested_tables(
    context: Context, rule: Rule, own: Published, tables: Sequence[Published]
) -> list[Published]:
    """A level of their column lies wholly in one of ours, or the reverse, and it is not small."""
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
    """They measure a column that has most of our values, zeros aside. Two flags are only nested."""
    sums = [table for table in tables if table.entry.measured and own.entry.measured]
    sums = [table for table in sums if not (table.entry.is_flag and own.entry.is_flag)]

    def number(column: Column) -> str:
        return f"try_cast({quoted(column.name)} AS DOUBLE)"

    test = "WHERE ours <> 0 GROUP BY place HAVING 2 * count_if(ours = theirs) > count(*)"
    return _passing(context, own, sums, number, test)


def _passing(
    context: Context,
    own: Published,
    tables: Sequence[Published],
    value: Callable[[Column], str],
    test: str,
) -> list[Published]:
    """In one scan of our rows, `test` sees `ours` beside `theirs`, and that column's `place`."""
    others = {table.entry.column for table in tables} - {own.entry.column}
    if not (names := sorted(filter(own.rows.get, others))):
        return []
    ours, *theirs = map(value, filter(None, map(own.rows.get, [own.entry.column, *names])))
    pairs = (
        f"SELECT {ours} AS ours, unnest(range({len(names)})) AS place,\n"
        f"unnest([{listed(theirs)}]) AS theirs FROM {own.rows.view}"
    )
    places = context.define_once("related", f"SELECT place FROM ({pairs})\n{test}")
    found = {names[place] for (place,) in context.fetch(f"FROM {places}")}
    return [replace(t, is_same_query=False) for t in tables if t.entry.column in found]
