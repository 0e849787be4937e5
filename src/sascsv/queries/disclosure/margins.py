"""Cells that are safe by themselves, but not beside the study's other suppressed results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from sascsv.queries.disclosure.counts import range_of
from sascsv.queries.disclosure.groups import Rule
from sascsv.queries.engine.context import Context
from sascsv.queries.engine.scope import Rival
from sascsv.queries.tables.relation import Relation, listed

Keys = tuple[str, ...]  # names of some `by` columns, in the summary's own order
# Given rows with a `__group`, selects the groups that may not be shown.
Test = Callable[[str], str]


@dataclass(frozen=True)
class Table:
    """A summary's `cells`, each with its `__group` and `__rows`, and the `rows` in them."""

    context: Context
    source: Relation
    by: Keys
    cells: str
    rows: str
    rivals: Sequence[Rival]

    def fields(self, keys: Keys) -> list[str]:
        return self.source.fields([column for name in keys if (column := self.source.get(name))])

    def lines(self, keys: Keys) -> str:
        """For each cell, the `__line` that it has in a table by these keys only."""
        partition = f"PARTITION BY {listed(self.fields(keys))}" if keys else ""
        lines = (
            f"SELECT __group, __rows, min(__group) OVER ({partition}) AS __line FROM {self.cells}"
        )
        return self.context.define_once("lines", lines)

    def margins(self, keys: Keys) -> list[Keys]:
        """The coarser tables that a reader has, or can add up from another result."""
        found: set[Keys] = set()
        for rival in self.rivals:
            shared = rival.shared(keys)
            found |= {(), shared} | {(key,) for key in shared if rival.by_each}
        return sorted(found - {keys})


def hidden_cells(table: Table, test: Test, anyway: str, totals: bool = False) -> str:
    """The cells that fail the test or are hidden `anyway`, and those that would give them back.

    `totals` says that the grand total is known, even if no other result has it.
    """

    @cache
    def hidden_by(keys: Keys) -> str:
        """What a table by these keys hides, as the cells of ours that make it up."""
        margins = table.margins(keys) or ([()] if totals and keys else [])
        failing = test(_pooled(table, keys, table.cells))
        selects = [f"SELECT __group FROM {table.lines(keys)} WHERE __line IN ({failing})"]
        # What a coarser table hides, this one must not add up to.
        selects += [f"FROM {hidden_by(margin)}" for margin in margins]
        selects += [anyway] if keys == table.by else []
        hidden = table.context.define("hidden", union(selects), keep=True)
        size, most = f"SELECT count(*) FROM {hidden}", 1
        while margins:
            before = table.context.fetch(size)
            for margin in margins:
                _hide_more(table, test, keys, margin, hidden, most)
            if table.context.fetch(size) == before:
                break
            most *= 2  # so that few rounds are needed
        return hidden

    return hidden_by(table.by)


def _hide_more(table: Table, test: Test, keys: Keys, margin: Keys, hidden: str, most: int) -> None:
    """A line's hidden cells must be several, and together pass the test, or more are hidden."""
    own = table.lines(keys)
    both = (
        "(SELECT __group, a.__rows, a.__line AS cell, b.__line\n"
        f"FROM {own} AS a JOIN {table.lines(margin)} AS b USING (__group))"
    )
    alone = f"FROM {both} SEMI JOIN {hidden} USING (__group)"
    alone = f"SELECT __line {alone} GROUP BY __line HAVING min(cell) = max(cell)"
    exposed = union([test(_pooled(table, margin, hidden)), alone])
    smallest = (
        f"SELECT cell FROM {both} ANTI JOIN {hidden} USING (__group)\n"
        f"WHERE __line IN ({exposed}) GROUP BY __line, cell\n"
        f"QUALIFY row_number() OVER (PARTITION BY __line ORDER BY sum(__rows), cell) <= {most}"
    )
    chosen = f"SELECT __group FROM {own} WHERE __line IN ({smallest})"
    table.context.execute(f"INSERT INTO {hidden} {chosen}")


def _pooled(table: Table, keys: Keys, cells: str) -> str:
    """The rows of these cells, with a group for each line."""
    rows = f"(FROM {table.rows} SEMI JOIN {cells} USING (__group))"
    joined = f"{rows} AS r JOIN {table.lines(keys)} USING (__group)"
    return f"(SELECT r.* REPLACE (__line AS __group) FROM {joined})"


def range_tells_all(table: Table, rule: Rule, small: str) -> bool:
    """Whether the total's range, which the report gives, leaves the small cells only one size."""
    [(total, cells, rows)] = table.context.fetch(
        f"SELECT sum(__rows), count(*) FILTER (is_small), sum(__rows) FILTER (is_small) "
        f"FROM (SELECT __rows, __group IN ({small}) AS is_small FROM {table.cells})"
    )
    if not cells:
        return False
    low, high = range_of(total, max(rule.threshold, table.context.scope.threshold))
    at_most = not rule.person and rows == cells * (rule.threshold - 1)
    return bool((total == high and rows == cells) or (total == low and at_most))


def union(selects: Sequence[str | None]) -> str:
    return "\nUNION\n".join(f"({select})" for select in selects if select)
