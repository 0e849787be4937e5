"""The columns by which two tables' rows are matched."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Annotated

from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError
from sascsv.core.settings import ONE_OR_MORE
from sascsv.engine.database import quoted
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import Relation, listed

# Each is a name on both sides, or {its name here: its name there}.
KeyNames = Annotated[list[str | dict[str, str]], ONE_OR_MORE]
Keys = list[tuple[Column, Column]]


def find_keys(left: Relation, right: Relation, names: KeyNames, other: str) -> Keys:
    keys = []
    for column, name in _named(left, names):
        try:
            partner = right.get(name) or right.find_one(name)
        except SasCsvError as error:
            raise type(error)(
                f"in {other}, {error} For two names, write keys: {{{column.name}: ITS_NAME}}."
            ) from None
        if (here := left.type_in_sql(column)) != (there := right.type_in_sql(partner)):
            raise SasCsvError(
                f"the key {column.name} is {here} in `from`, and {there} in {other}. Settle it in "
                f"their tables' settings, as in\n  columns: {{{column.name}: {{type: text}}}}"
            )
        keys.append((column, partner))
    if not keys:
        raise SasCsvError("`keys` names no column.")
    return list(dict.fromkeys(keys))


def _named(left: Relation, names: KeyNames) -> Iterator[tuple[Column, str]]:
    for entry in names:
        if isinstance(entry, dict):
            yield from ((left.find_one(own), other) for own, other in entry.items())
        else:
            yield from ((column, column.name) for column in left.find([entry]))


def has_key(names: KeyNames, name: str) -> bool:
    """Tells whether that column must be equal on both sides, under its own name."""
    return any(isinstance(entry, str) and entry.casefold() == name.casefold() for entry in names)


def on(keys: Keys, comparison: str = "=") -> str:
    return " AND ".join(f"l.{quoted(a.name)} {comparison} r.{quoted(b.name)}" for a, b in keys)


def most_per_key(context: Context, table: Relation, keys: Sequence[Column]) -> int:
    names = [quoted(column.name) for column in keys]
    present = " AND ".join(f"{name} IS NOT NULL" for name in names)
    sizes = f"SELECT count(*) AS n FROM {table.view} WHERE {present} GROUP BY {listed(names)}"
    return context.fetch(f"SELECT max(n) FROM ({sizes})")[0][0] or 0
