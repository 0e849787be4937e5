"""A table's turn: it hides cells until none tells beside the results before it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sascsv.queries.disclosure.counts import any_near
from sascsv.queries.disclosure.differences import telling_cells
from sascsv.queries.disclosure.groups import Rule
from sascsv.queries.disclosure.margins import Table, Test, hidden_cells, union
from sascsv.queries.disclosure.published import (
    Entry,
    Published,
    cell_name,
    earlier_tables,
    known_totals,
    own_tables,
)
from sascsv.queries.tables.relation import SOURCE_DATASET


def hidden_in_turn(
    table: Table, rule: Rule, entry: Entry, test: Test, anyway: str, totals: bool = False
) -> str:
    """As `hidden_cells`, with those that a difference would give back. Notes what is left."""
    context, name = table.context, cell_name(table.source, table.by)
    if context.checking:
        return hidden_cells(table, test, anyway, totals)
    own, known = own_tables(context, table.source), known_totals(context)
    earlier = earlier_tables(context) + own
    # A description asks for the sizes of its groups again with each mean.
    done = [each.entry for each in own if each.entry.subject == entry.subject]
    names = {name for each in done for name in each.hidden}
    while True:
        chosen = names and f"{name} IN (FROM {context.texts(sorted(names))})"
        more = f"SELECT __group FROM {table.cells} WHERE {chosen}" if chosen else None
        hidden = hidden_cells(table, test, union([anyway, more]), totals)
        if done:
            return hidden
        found = context.fetch(f"SELECT {name} FROM {table.cells} WHERE __group IN (FROM {hidden})")
        sums = [] if entry.measured else _totals(table, hidden)
        entry = replace(entry, hidden=sorted(n for (n,) in found), totals=[n for n, _ in sums])
        near = {smallest for rows, smallest in sums if any_near([rows], known, rule.threshold)}
        ours = [Published(entry, table.source)]
        if not (near := near or {c.name for c in telling_cells(context, rule, ours, earlier)}):
            entry.note(context)
            return hidden
        names |= near


def _totals(table: Table, hidden: str) -> Sequence[tuple[int, str]]:
    """Those that the shown cells add up to, in all and by dataset. Each with its smallest cell."""
    by_dataset = f"ROLLUP ({SOURCE_DATASET})" if SOURCE_DATASET in table.by else "()"
    smallest = f"first({cell_name(table.source, table.by)} ORDER BY __rows, __group)"
    return table.context.fetch(
        f"SELECT sum(__rows), {smallest} FROM {table.cells} GROUP BY {by_dataset}\n"
        f"HAVING sum(__rows) > 0 AND NOT bool_or(__group IN (FROM {hidden})) ORDER BY ALL"
    )
