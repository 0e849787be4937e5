"""Sets our cells against the shown cells of other tables. What remains is tested as a cell is."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from sascsv.queries.disclosure.groups import Rule
from sascsv.queries.disclosure.margins import union
from sascsv.queries.disclosure.published import Published, cell_name, plain_values
from sascsv.queries.disclosure.remainders import Remainder, remainders
from sascsv.queries.engine.context import Context
from sascsv.queries.engine.database import quoted
from sascsv.queries.tables.relation import Relation, listed

_MOST_TIMES = 3  # that a remainder is expected to count one row


class Cell(NamedTuple):
    table: int  # its place among ours
    name: str


class RowsPerPerson(NamedTuple):
    """Both are 0 without rows, or without people."""

    most: int = 0
    mean: float = 0


def rows_per_person(context: Context, rule: Rule, rows: Relation) -> RowsPerPerson:
    if not (person := rule.person_of(rows)):
        return RowsPerPerson()
    each = f"SELECT count(*) AS n FROM {rows.view} GROUP BY {quoted(person.name)}"
    found = f"SELECT coalesce(max(n), 0), coalesce(avg(n), 0) FROM ({each})"
    return RowsPerPerson(*context.fetch(f"FROM {context.define_once('per_person', found)}")[0])


def nearly_whole(context: Context, rule: Rule, own: Published, other: Published) -> list[str]:
    """Our cells whose people are those of one of the other's, but for a few.

    It is for a table that splits the other's cells. A person may then be in many of the parts,
    and `Comparison` pairs up only one of them.
    """
    coarse, fine = sorted([own.entry.keys, other.entry.keys], key=len)
    if not coarse < fine:
        return []

    def members(table: Published) -> str:
        person = [column.name for column in [rule.person_of(table.rows)] if column]
        who = listed(plain_values(table.rows, [*person, *coarse]))
        rows = f"SELECT hash({who}) AS who, {cell_name(table.rows, table.entry.by)} AS name"
        return (
            f"(SELECT *, count(*) OVER (PARTITION BY name) AS n FROM ({rows} FROM "
            f"{table.rows.view}) WHERE name NOT IN (FROM {context.texts(table.entry.hidden)}))"
        )

    found = context.fetch(
        f"SELECT a.name FROM {members(own)} AS a JOIN {members(other)} AS b USING (who)\n"
        "GROUP BY a.name, b.name, a.n, b.n\n"
        f"HAVING a.n + b.n - 2 * count(*) BETWEEN 1 AND {rule.threshold - 1}"
    )
    return [name for (name,) in found]


class Comparison:
    """Rows of two tables are the same if they agree in the columns of `identity`.

    With `by_value`, the tables have no zeros, and rows must agree in what is measured too.
    """

    def __init__(
        self,
        context: Context,
        rule: Rule,
        ours: Sequence[Published],
        others: Sequence[Published],
        identity: Sequence[str],
        by_value: bool,
    ) -> None:
        self._by_value = by_value
        self._context, self._tables, self._own = context, [*ours, *others], len(ours)
        self._person = [name for name in identity if quoted(name) == rule.person]
        self._rule = Rule(rule.threshold, "who" if self._person else None)
        self._most = [
            rows_per_person(context, rule, table.rows).most if self._person else 0
            for table in self._tables
        ]
        self._units = [self._units_of(place, identity) for place in range(len(self._tables))]
        selects = (
            f"SELECT hash(part, {place}) AS cell, unit, who, value FROM {rows}"
            for place, (rows, _) in enumerate(self._units)
        )
        self._members = "(" + "\nUNION ALL ".join(selects) + ")"

    def telling(self) -> Iterator[Cell]:
        """Of each remainder that fails, the smallest of our cells in the last of our tables."""
        ours = {
            cell: (-place, rows, name)
            for place in range(self._own)
            for cell, name, rows in self._context.fetch(
                f"SELECT hash(part, {place}), name, rows FROM {self._units[place][1]}"
            )
        }
        found = [each for each in remainders(self._overlaps(), ours) if self._may_fail(each)]
        for (failing,) in self._context.fetch(self._tests(found)) if found else ():
            place, _, name = min(ours[cell] for cell in found[failing].cells if cell in ours)
            yield Cell(-place, name)

    def _units_of(self, place: int, identity: Sequence[str]) -> tuple[str, str]:
        """The rows of a table's shown cells, and those cells.

        A row has the same `unit` in every table. Rows that are alike are numbered for that.
        """
        context, table = self._context, self._tables[place]
        rows, measured = table.rows, table.rows.get(table.entry.measured)
        content, who = (listed(plain_values(rows, n)) or 0 for n in (identity, self._person))
        name = cell_name(rows, table.entry.by)
        value = f"{quoted(measured.name)}::DOUBLE" if measured else "0"
        content = f"{content}, {value}" if self._by_value else content
        plain = f"SELECT hash({name}) AS part, hash({content}) AS content,\n"
        plain += f"hash({who}) AS who, {value} AS value FROM {rows.view}"
        number = "row_number() OVER (PARTITION BY content ORDER BY part, value)"
        unit = f"hash(content, {'1::BIGINT' if self._most[place] == 1 else number})"
        units = context.define_once(
            "units", f"SELECT {unit} AS unit, part, who, value FROM ({plain})"
        )
        is_shown = f"part NOT IN (SELECT hash(text) FROM {context.texts(table.entry.hidden)})"
        cells = f"SELECT {name} AS name, hash(name) AS part, count(*) AS rows FROM {rows.view}"
        cells = f"({cells} GROUP BY ALL)"
        return f"(FROM {units} WHERE {is_shown})", f"(FROM {cells} WHERE {is_shown})"

    def _overlaps(self) -> list[tuple[int, int, int]]:
        """The rows that each two cells share. One unit stands for all in the same cells."""
        kinds = f"SELECT unit, bit_xor(hash(cell)) AS kind FROM {self._members} GROUP BY unit"
        chosen = f"SELECT min(unit) AS unit, count(*) AS n FROM ({kinds}) GROUP BY kind"
        few = f"SELECT unit, cell, n FROM {self._members} JOIN ({chosen}) USING (unit)"
        return self._context.fetch(
            f"WITH few AS MATERIALIZED ({few}) SELECT x.cell, y.cell, sum(x.n)\n"
            "FROM few AS x JOIN few AS y USING (unit) GROUP BY ALL ORDER BY ALL"
        )

    def _may_fail(self, remainder: Remainder) -> bool:
        """A cell by itself has passed already, and a count is safe if it is large."""
        is_large = remainder.size >= self._rule.threshold * max(1, *self._most) * _MOST_TIMES**2
        return len(remainder.cells) > 1 and bool(self._tables[0].entry.measured or not is_large)

    def _tests(self, found: Sequence[Remainder]) -> str:
        """Selects the places of those that fail."""
        terms = [
            {"__group": place, "cell": cell, "times": times}
            for place, each in enumerate(found)
            for cell, times in each.cells.items()
        ]
        schema = pa.schema({"__group": pa.int64(), "cell": pa.uint64(), "times": pa.int64()})
        taken = self._context.adopt("remainders", pa.Table.from_pylist(terms, schema))
        rule, entry = self._rule, self._tables[0].entry

        def left(value: str) -> str:
            """What does not cancel out, as rows with that value."""
            fields = f"cell, {rule.person or 'unit'} AS who, {value} AS value"
            return self._context.define(
                "left",
                f"SELECT __group, who, value FROM {taken}\n"
                f"JOIN (SELECT {fields} FROM {self._members}) USING (cell)\n"
                "GROUP BY ALL HAVING sum(times) <> 0",
                keep=True,
            )

        if not entry.measured:
            return rule.small(left("0"))
        if self._by_value:  # the other tests need the zeros too
            return rule.small(left("value"))
        # Many values may differ, and yet the number who have or lack one by only a few.
        lacking = left("value IS NULL")
        sizes = (rule.small(f"(FROM {lacking} WHERE {test})") for test in ("value", "NOT value"))
        values = left("value")
        third = rule.has_rare_third(values, "value") if entry.has_spread else None
        return union([rule.about_few(values, "value"), third, *sizes])
