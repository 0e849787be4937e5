"""Which tables are set against each other, to find the cells that a difference would give back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sascsv.queries.disclosure.comparison import Cell, Comparison, rows_per_person
from sascsv.queries.disclosure.groups import Rule
from sascsv.queries.disclosure.published import Published
from sascsv.queries.engine.context import Context
from sascsv.queries.engine.database import quoted
from sascsv.queries.tables.relation import listed

Tables = Sequence[Published]


def telling_cells(context: Context, rule: Rule, ours: Tables, earlier: Tables) -> set[Cell]:
    """Some cells to hide. Ask again once they are, until there are none.

    `ours` differ only in their rows, and the first of them matters most.
    """
    measured = ours[0].entry.measured
    alike = [table for table in earlier if table.entry.measured.casefold() == measured.casefold()]
    if all(table.is_own for table in alike):
        return set()
    for own, theirs, also in _what_is_counted(context, rule, ours, alike):
        for others in _one_variable_at_a_time(own[0], theirs):
            for identity, tables in _by_identity(context, rule, own, others, also).items():
                if found := set(Comparison(context, rule, own, tables, identity).telling()):
                    return found
    return set()


def _what_is_counted(
    context: Context, rule: Rule, ours: Tables, theirs: Tables
) -> Iterator[tuple[Tables, Tables, str]]:
    """The tables' rows, then other views of them. With each, a column that tells rows apart."""
    yield ours, theirs, ""

    def not_zero(table: Published) -> Published:
        view = f"(FROM {table.rows.view} WHERE {quoted(table.entry.measured)} <> 0)"
        return replace(table, rows=replace(table.rows, view=view))

    def has_repeats(table: Published) -> bool:
        return rows_per_person(context, rule, table.rows).most > 1

    def people(tables: Tables) -> Iterator[Published]:
        for table in tables:
            if (person := rule.person_of(table.rows)) and (
                table.entry.counts_people or not has_repeats(table)
            ):
                columns = [person, *filter(None, map(table.rows.get, table.entry.by))]
                view = (
                    f"(SELECT DISTINCT {listed(table.rows.fields(columns))} FROM {table.rows.view})"
                )
                yield replace(table, rows=replace(table.rows, view=view, columns=columns))

    if measured := ours[0].entry.measured:  # a sum rests only on the values that are not zero
        yield [*map(not_zero, ours)], [*map(not_zero, theirs)], measured
    elif any(table.entry.counts_people and has_repeats(table) for table in [*ours, *theirs]):
        own = list(people(ours))
        if len(own) == len(ours):
            yield own, list(people(theirs)), ""


def _one_variable_at_a_time(own: Published, others: Tables) -> Iterator[Tables]:
    """A description has a table for each variable. Together they would split everyone up."""
    rest = [table for table in others if not table.entry.is_variable]
    entries = [own.entry] if own.entry.is_variable else [table.entry for table in others]
    if not own.entry.is_variable:
        yield rest
    for keys in dict.fromkeys(entry.keys for entry in entries if entry.is_variable):
        yield rest + [t for t in others if t.entry.is_variable and t.entry.keys == keys]


def _by_identity(
    context: Context, rule: Rule, ours: Tables, others: Tables, also: str
) -> dict[tuple[str, ...], list[Published]]:
    """The other tables, under each set of columns that tells which of their rows are ours too."""
    names = [column.name for column in ours[0].rows.columns]
    person = [column.name for column in [rule.person_of(ours[0].rows)] if column]
    own = max(rows_per_person(context, rule, table.rows) for table in ours)
    found: dict[tuple[str, ...], list[Published]] = {}
    for table in others:
        its = rows_per_person(context, rule, table.rows)
        if min(own, its).most == 1 and max(own, its).mean > 2:
            continue  # the rows of one are people, and those of the other are their events
        shared = [name for name in names if table.rows.get(name)]
        is_by_person = own.most == 1 and person[0] in shared
        ways = [] if is_by_person or not shared else [shared]
        # The fewer columns, the better: a variant may compute any of them anew.
        if is_by_person or table.is_same_query:
            ways.append([*person, *(() if is_by_person else ours[0].entry.by), also])
        for identity in dict.fromkeys(tuple(n for n in shared if n in way) for way in ways):
            found.setdefault(identity, []).append(table)
    return {names: tables for names, tables in found.items() if not all(t.is_own for t in tables)}
