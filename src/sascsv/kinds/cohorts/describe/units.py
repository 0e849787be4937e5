"""What a `describe` counts: the rows of its input, or its people."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sascsv.core.columns import Column
from sascsv.engine.database import quoted
from sascsv.engine.run.aggregator import ROWS, Aggregator, Measure, same_keys
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import ROW, Relation, listed
from sascsv.kinds.pairs.keys import find_keys

_HAS_ROW = f"{ROW} IS NOT NULL"  # unlike a person who is only in the denominator


@dataclass(frozen=True)
class Units:
    keys: Sequence[str]  # the fields of a group
    whole: str  # a view with one row for each unit
    values: dict[Column, str]  # the expression over `whole` for each column of numbers
    fields: dict[Column, list[str]]  # of each counted column
    weight: str = ""
    # For people: a view with one row for each person and level of that column.
    with_level: dict[Column, str] | None = None

    def rows_for(self, column: Column) -> str:
        return self.with_level[column] if self.with_level else self.whole


def as_people(context: Context, rows: Units, person: str) -> Units:
    """Gives each person one row in each of their groups, with the mean of their values."""
    keys, named = [*rows.keys, person], f"(FROM {rows.whole} WHERE {person} IS NOT NULL)"
    names = {c: f"_${c.name}" if quoted(c.name) in keys else c.name for c in rows.values}
    values = {column: quoted(name) for column, name in names.items()}
    means = [Measure(names[column], "mean", value) for column, value in rows.values.items()]
    means += [Measure("_$weight", "mean", rows.weight) if rows.weight else ROWS]
    whole = context.define("people", Aggregator(context, None).cells(named, keys, means), keep=True)
    with_level = {}
    for column, fields in rows.fields.items():
        sql = f"SELECT DISTINCT {listed(dict.fromkeys([*keys, *fields]))} FROM {named}"
        sql += f" WHERE {_HAS_ROW}"
        if rows.weight:
            sql = f"SELECT l.*, _$weight FROM ({sql}) AS l JOIN {whole} AS r ON {same_keys(keys)}"
        with_level[column] = context.define("with_level", sql, keep=True)
    return Units(rows.keys, whole, values, rows.fields, rows.weight and "_$weight", with_level)


def within_denominator(
    context: Context,
    source: Relation,
    name: str,
    person: str,
    by: Sequence[str],
    weight: str | None,
) -> Relation:
    """Returns the rows of the denominator's people, and a row without ROW for each who has none.

    The groups and the weight come from the denominator. If `source` has a group's column too, a
    row counts only in its own group.
    """
    everyone = context.tables.relation([name])
    own = [partner for _, partner in find_keys(source, everyone, [person], name)]
    own += [column for column in everyone.find(by) if column not in own]
    context.tables.refuse_absent(everyone, own)
    shared = find_keys(source, everyone, [c.name for c in own if source.get(c.name)], name)
    own += [column for column in everyone.find([weight] if weight else []) if column not in own]
    (first, partner), *groups = (map(quoted, (a.name, b.name)) for a, b in shared)
    same = " AND ".join(
        [f"l.{first} = r.{partner}", *(f"l.{a} IS NOT DISTINCT FROM r.{b}" for a, b in groups)]
    )
    people = f"(SELECT DISTINCT {listed(everyone.fields(own))} FROM {everyone.view})"
    outside = f"(FROM {source.view} AS l ANTI JOIN {people} AS r ON {same})"
    context.notes["outside_denominator"] = context.count(outside)
    replaced = [source.get(column.name) for column in own]
    others = [column for column in source.columns if column not in replaced]
    fields = listed(["r.*", *(f"l.{field}" for field in [*source.fields(others), ROW])])
    joined = f"SELECT {fields} FROM {source.view} AS l RIGHT JOIN {people} AS r ON {same}"
    return source.beside(everyone, others, own, context.define("everyone", joined))
