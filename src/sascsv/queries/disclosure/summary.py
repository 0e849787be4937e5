"""Which of a summary's values may be shown."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from sascsv.columns import Column, matching_columns
from sascsv.errors import SasCsvError
from sascsv.queries.disclosure.groups import Rule
from sascsv.queries.disclosure.margins import (
    Table,
    range_tells_all,
    union,
)
from sascsv.queries.disclosure.published import Entry, entries_in
from sascsv.queries.disclosure.turns import hidden_in_turn
from sascsv.queries.engine.context import Context
from sascsv.queries.engine.database import quoted
from sascsv.queries.engine.scope import Rival
from sascsv.queries.tables.relation import Relation, listed

_ORDER_STATISTICS = ("min", "max", "median")


@dataclass(frozen=True)
class Measure:
    kind: str  # "rows", or the key that asked for it
    of: Column | None
    field: str = ""  # quoted, in the summary


def suppressed(
    context: Context,
    rule: Rule,
    source: Relation,
    by: Sequence[Column],
    measures: Sequence[Measure],
    summary: str,
    rivals: Sequence[Rival],
    is_rounded: bool,
) -> str:
    """The SELECT `summary`, with NULL for each value that may not be shown.

    With `is_rounded`, the caller rounds each mean and spread where a few lack a value.
    """
    if rule.person in [quoted(column.name) for column in by]:
        raise SasCsvError("`by` has the person's column, so suppression would leave only the ids.")
    table = _table(context, rule, source, by, measures, summary, rivals)
    # A column whose distinct values are counted may be the only sign of who is who.
    counted = [
        Rule(rule.threshold, quoted(m.of.name)) for m in measures if m.kind == "distinct" and m.of
    ]
    people = [rule] if rule.person or not counted else counted

    def is_small(rows: str) -> str:
        return union([each.small(rows) for each in dict.fromkeys([rule, *counted])])

    # A description's first table has the sizes of its groups.
    is_level = any(len(by) > len(sizes.by) for sizes in entries_in(context.notes)[:1])
    distinct = people[0].person if people[0] in counted else None
    entry = Entry(table.by, distinct=distinct or "", variable=by[-1].name if is_level else "")
    totals = range_tells_all(table, rule, is_small(table.rows))
    cells = hidden_in_turn(table, people[0], entry, is_small, "SELECT 0 WHERE false", totals)

    @cache
    def about_few(column: str) -> str:
        def test(rows: str) -> str:
            return union([each.about_few(rows, quoted(column)) for each in people])

        is_flag = not context.count(table.rows, f"{quoted(column)} NOT IN (0, 1)")
        spread = any(m.kind == "std" and m.of and m.of.name == column for m in measures)
        entry = Entry(table.by, column, is_flag=is_flag, has_spread=spread)
        return hidden_in_turn(table, people[0], entry, test, f"FROM {cells}")

    def tells_its_size(measure: Measure) -> bool:
        """A fraction's digits give how many values it rests on. So does a sum over its mean."""
        if measure.of is None or measure.kind not in ("mean", "std"):
            return False
        summed = [pattern for rival in rivals for pattern in rival.sums]
        return not is_rounded or bool(matching_columns([measure.of.name], summed))

    def hiding(measure: Measure) -> list[str]:
        if measure.of is None:
            return [f"FROM {cells}"]
        value = quoted(measure.of.name)
        if measure.kind == "distinct":
            own = Rule(rule.threshold, value)
            return [f"FROM {cells if value == distinct else _hidden_distinct(table, own, cells)}"]
        if value == rule.person:
            return [f"SELECT __group FROM {table.cells}"]
        if measure.kind in _ORDER_STATISTICS:
            return [f"FROM {cells}", *(_outside(table, each, value, measure) for each in people)]
        found = [f"FROM {about_few(measure.of.name)}"]
        if measure.kind == "std":
            found += [each.has_rare_third(table.rows, value) for each in people]
        if rivals and tells_its_size(measure):  # another result counts all of the cell's rows
            found.append(people[0].small(f"(FROM {table.rows} WHERE {value} IS NULL)"))
        return found

    hidden = {m: context.define("hidden", union(hiding(m)), keep=True) for m in measures}
    _hide_telling_sizes(table, people[0], hidden, list(filter(tells_its_size, measures)))
    anything = union([f"FROM {name}" for name in hidden.values()])
    context.hides = bool(context.fetch(f"FROM ({anything}) LIMIT 1"))
    fields = [
        f"CASE WHEN __group NOT IN (FROM {hidden[m]}) THEN {m.field} END AS {m.field}"
        for m in measures
    ]
    return f"SELECT {listed(source.fields(by) + fields)}\nFROM {table.cells}"


def _table(
    context: Context,
    rule: Rule,
    source: Relation,
    by: Sequence[Column],
    measures: Sequence[Measure],
    summary: str,
    rivals: Sequence[Rival],
) -> Table:
    keys = source.fields(by)
    order = f"ORDER BY {listed(keys)}" if keys else ""
    numbered = f"SELECT *, {measures[0].field} AS __rows, row_number() OVER ({order}) AS __group"
    cells = context.define("cells", f"{numbered} FROM ({summary})", keep=True)
    needed = dict.fromkeys([rule.person, *(quoted(m.of.name) for m in measures if m.of)])
    fields = listed(["__group", *(f"r.{name}" for name in needed if name)])
    same = " AND ".join(f"r.{key} IS NOT DISTINCT FROM c.{key}" for key in keys) or "true"
    rows = f"SELECT {fields} FROM {source.view} AS r JOIN {cells} AS c ON {same}"
    return Table(
        context,
        source,
        tuple(c.name for c in by),
        cells,
        context.define("rows", rows, True),
        rivals,
    )


def _hidden_distinct(table: Table, counted: Rule, cells: str) -> str:
    """For the count of a further column's values. The hidden `cells` see to the margins."""
    entry, alone = Entry(table.by, distinct=counted.person or ""), replace(table, rivals=())
    return hidden_in_turn(alone, counted, entry, counted.small, f"FROM {cells}")


def _outside(table: Table, rule: Rule, value: str, measure: Measure) -> str:
    """The cells whose least, greatest or middle value has too few at or beyond it."""
    return (
        f"SELECT __group FROM {table.cells} AS c JOIN ({rule.safe_range(table.rows, value)}) AS r "
        f"USING (__group)\nWHERE NOT coalesce(c.{measure.field} BETWEEN r.low AND r.high, false)\n"
        f"UNION {rule.sparse(table.rows, value)}"
    )


def _hide_telling_sizes(
    table: Table, rule: Rule, hidden: dict[Measure, str], telling: Sequence[Measure]
) -> None:
    """Each of `telling` counts the rows with a value. No two shown sizes may differ by a few."""
    values = {m: quoted(m.of.name) for m in telling if m.of}
    gappy = [m for m in values if table.context.count(table.rows, f"{values[m]} IS NULL")]

    def hide(measure: Measure, beside: Measure, differs: str) -> None:
        few = table.context.define_once("few", rule.small(f"(FROM {table.rows} WHERE {differs})"))
        table.context.execute(
            f"INSERT INTO {hidden[measure]} FROM {few} EXCEPT FROM {hidden[beside]}"
        )

    for place, measure in enumerate(gappy):
        lacks = f"{values[measure]} IS NULL"
        for whole in (m for m in values if m not in gappy):
            hide(measure, whole, lacks)
        for earlier in gappy[:place]:
            hide(measure, earlier, f"({lacks}) <> ({values[earlier]} IS NULL)")
        for size in (m for m in hidden if m.kind in ("rows", "distinct")):
            hide(size, measure, lacks)
