"""Which tables are set against each other, to find the cells that a difference would give back."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from sascsv.queries.disclosure.comparison import Cell, Comparison, nearly_whole, rows_per_person
from sascsv.queries.disclosure.groups import Rule
from sascsv.queries.disclosure.published import Entry, Published, Tables, cell_name
from sascsv.queries.disclosure.related import (
    mostly_equal_tables,
    nested_tables,
    tell_more_than_margins,
)
from sascsv.queries.engine.context import Context
from sascsv.queries.engine.database import quoted
from sascsv.queries.tables.relation import listed

# Ours, those that can be subtracted from them, and whether a row's value is part of it.
Match = tuple[Tables, Tables, bool]
_EVENTS_EACH = 2  # with more rows for each person, a table is of events, and no longer of people


def telling_cells(context: Context, rule: Rule, ours: Tables, earlier: Tables) -> set[Cell]:
    """Some cells to hide. Ask again once they are, until there are none.

    `ours` differ only in their rows, and the first of them matters most.
    """
    for own, others, by_value in _matches(context, rule, ours, earlier):
        for identity, tables in _by_identity(context, rule, own, others).items():
            if found := set(Comparison(context, rule, own, tables, identity, by_value).telling()):
                return found
    own, others = _people(context, rule, ours, [t for t in _counts(earlier) if t.result])
    return {
        Cell(place, name)
        for place, table in enumerate(own)
        for other in others
        for name in nearly_whole(context, rule, table, other)
    }


def _matches(context: Context, rule: Rule, ours: Tables, earlier: Tables) -> Iterator[Match]:
    results = [table for table in earlier if table.result]
    has_other_rows = not all(table.shares_margins for table in results)
    if has_other_rows or tell_more_than_margins(context, rule, ours[0], results):
        for own, theirs, by_value in _views(context, rule, ours, earlier):
            for others in _one_variable_at_a_time(context, rule, own[0], theirs):
                yield own, others, by_value
    for table in mostly_equal_tables(context, ours[0], earlier):
        yield [*map(_without_zeros, ours)], [_without_zeros(table)], True
    if nested := nested_tables(context, rule, ours[0], earlier):
        rest = [table for table in earlier if table.entry.column in ("", ours[0].entry.column)]
        yield _counts(ours), _counts([*rest, *nested]), False


def _views(context: Context, rule: Rule, ours: Tables, theirs: Tables) -> Iterator[Match]:
    """As rows, as sums, and as people."""
    entry, counts = ours[0].entry, _counts(theirs)
    if entry.measured:
        alike = _measuring(entry.measured, theirs)
        yield ours, alike, False
        # A sum rests only on the values that are not zero.
        yield [*map(_without_zeros, ours)], [*map(_without_zeros, alike)], True
        if entry.is_flag:
            yield _counts(ours), counts, False
        return
    yield ours, counts, False
    if all(people := _people(context, rule, ours, counts)):
        yield *people, False


def _people(context: Context, rule: Rule, ours: Tables, counts: Tables) -> tuple[Tables, Tables]:
    """Each person once in each cell. Nothing, if that tells no more than the rows do."""
    if ours[0].entry.measured or not counts:
        return [], []

    def has_repeats(table: Published) -> bool:
        return rows_per_person(context, rule, table.rows).most > 1

    def counts_people(table: Published) -> bool:
        return bool(rule.person) and table.entry.distinct.casefold() == str(rule.person).casefold()

    def people(tables: Tables) -> list[Published]:
        telling = (t for t in tables if counts_people(t) or not has_repeats(t))
        return [_as_people(rule, table) for table in telling if rule.person_of(table.rows)]

    adds_to_rows = any(counts_people(t) and has_repeats(t) for t in [*ours, *counts])
    if adds_to_rows and len(own := people(ours)) == len(ours):
        return own, people(counts)
    return [], []


def _measuring(column: str, tables: Tables) -> Tables:
    """Where a parameter names the column, the same query measures another one in its place."""
    measures = [table for table in tables if table.entry.measured]
    alike = [t for t in measures if t.entry.measured.casefold() == column.casefold()]
    results = {"", *(table.result for table in alike)}
    return alike + [t for t in measures if t.is_same_query and t.result not in results]


def _without_zeros(table: Published) -> Published:
    view = f"(FROM {table.rows.view} WHERE {quoted(table.entry.measured)} <> 0)"
    return replace(table, rows=replace(table.rows, view=view))


def _counts(tables: Tables) -> list[Published]:
    return [_as_counts(t) for t in tables if t.entry.is_flag or not t.entry.measured]


def _as_counts(table: Published) -> Published:
    """A flag's sum counts the rows that have it."""
    if not (entry := table.entry).measured:
        return table
    counts = Entry(entry.by, hidden=entry.hidden, variable=entry.measured)
    return replace(_without_zeros(table), entry=counts)


def _as_people(rule: Rule, table: Published) -> Published:
    rows = table.rows
    columns = list(filter(None, [rule.person_of(rows), *map(rows.get, table.entry.by)]))
    present = f"{rows.view} WHERE {rule.person} IS NOT NULL"
    view = f"(SELECT DISTINCT {listed(rows.fields(columns))} FROM {present})"
    return replace(table, rows=replace(rows, view=view, columns=columns))


def _one_variable_at_a_time(
    context: Context, rule: Rule, own: Published, others: Tables
) -> Iterator[Tables]:
    """A description has a table for each variable. Together they would split everyone up."""
    variables: dict[str, list[Published]] = {}
    for table in others:
        variables.setdefault(table.entry.variable.casefold(), []).append(table)
    rest = variables.pop("", []) + variables.pop(own.entry.variable.casefold(), [])
    yield rest
    if not own.entry.variable:
        yield from (rest + tables for tables in variables.values())
        return

    def sizes(table: Published) -> list[int]:
        cells = f"SELECT count(*) FROM {table.rows.view} GROUP BY "
        cells += cell_name(table.rows, table.entry.by)
        return [rows for (rows,) in context.fetch(f"FROM {context.define_once('sizes', cells)}")]

    # Under another name it may still be nearly the same variable. Its sizes then are, too.
    few = rule.threshold * max(1, rows_per_person(context, rule, own.rows).most)
    close = {rows // few + step for rows in sizes(own) for step in (-1, 0, 1)}
    named = (table for tables in variables.values() for table in tables if table.result)
    if alike := [t for t in named if any(rows // few in close for rows in sizes(t))]:
        yield rest + alike


def _by_identity(
    context: Context, rule: Rule, ours: Tables, others: Tables
) -> dict[tuple[str, ...], list[Published]]:
    """The other tables, under each set of columns that tells which of their rows are ours too."""
    names = [column.name for column in ours[0].rows.columns]
    person = [column.name for column in [rule.person_of(ours[0].rows)] if column]
    own = max(rows_per_person(context, rule, table.rows) for table in ours)
    found: dict[tuple[str, ...], list[Published]] = {}
    for table in others:
        its = rows_per_person(context, rule, table.rows)
        if min(own, its).most == 1 and max(own, its).mean > _EVENTS_EACH:
            continue
        shared = [name for name in names if table.rows.get(name)]
        is_by_person = own.most == 1 and person[0] in shared
        ways = [] if is_by_person or not shared else [shared]
        # The fewer columns, the better: a variant may compute any of them anew.
        if is_by_person or (table.is_same_query and not table.is_related):
            ways.append(person if is_by_person else [*person, *ours[0].entry.by])
        for identity in dict.fromkeys(tuple(n for n in shared if n in way) for way in ways):
            found.setdefault(identity, []).append(table)
    # Our own tables about the same column were made safe together.
    return {
        names: tables
        for names, tables in found.items()
        if any(table.result or table.is_related for table in tables)
    }
