"""Cells that differ by a few from what earlier summaries, over other rows, already show.

Rows are told apart by the values that both inputs have, so this sees through filters and stacks.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sascsv.queries.disclosure.margins import Table
from sascsv.queries.engine.database import quoted
from sascsv.queries.tables.relation import Relation, listed

_TOGETHER = -1  # stands for all the summaries that each cover just part of a cell


def near_others(table: Table, threshold: int, person: str | None) -> Iterator[str]:
    """SELECTs of the cells to hide. `person` is that column's name."""
    by_shared: dict[tuple[str, ...], list[tuple[Relation, list[str]]]] = {}
    for rival in (rival for rival in table.rivals if rival.from_):
        other = table.context.relation(rival.from_, rival.where, with_notes=False)
        shared = tuple(c.name for c in table.source.columns if other.get(c.name))
        by_shared.setdefault(shared, []).append((other, other.fields(other.matching(rival.by))))
    for shared, others in by_shared.items():
        if shared:
            who = quoted(person) if person and person in shared else None
            yield _risky(table, threshold, _members(table, shared, who, others), bool(who))


def _members(
    table: Table,
    shared: Sequence[str],
    who: str | None,
    others: Sequence[tuple[Relation, list[str]]],
) -> str:
    """How many rows of each content, `unit`, each `cell` of each summary `q` has. Ours is 0."""
    same = [f"r.{key} IS NOT DISTINCT FROM c.{key}" for key in table.fields(table.by)]
    own = f"{table.source.view} AS r JOIN {table.cells} AS c ON {' AND '.join(same) or 'true'}"
    cells = [("c.__group::UBIGINT", own)]
    cells += [(f"hash({listed(keys) or 0})", f"{other.view} AS r") for other, keys in others]
    unit = f"hash({listed(f'r.{quoted(name)}::VARCHAR' for name in shared)})"
    selects = (
        f"SELECT {q} AS q, {cell} AS cell, {unit} AS unit, "
        f"hash({f'r.{who}' if who else 0}) AS who, count(*) AS n FROM {rows} GROUP BY ALL"
        for q, (cell, rows) in enumerate(cells)
    )
    return table.context.define("members", "\nUNION ALL\n".join(selects), keep=True)


def _risky(table: Table, threshold: int, members: str, by_people: bool) -> str:
    """Sets each cell against the cells that lie mostly inside it: a reader would subtract those."""
    define = table.context.define
    people = "count(DISTINCT who)" if by_people else "sum(abs(n))"
    sizes = define(
        "sizes",
        f"SELECT q, cell, sum(n) AS rows FROM {members}\n"
        f"GROUP BY ALL HAVING {people} >= {threshold}",
        keep=True,
    )
    inside = define(
        "inside",
        "SELECT x.q AS xq, x.cell AS xc, y.q, y.cell, s.rows\n"
        f"FROM {members} AS x JOIN {members} AS y ON x.unit = y.unit AND x.q <> y.q\n"
        f"JOIN {sizes} AS s ON (s.q, s.cell) = (y.q, y.cell)\n"
        "GROUP BY ALL HAVING 2 * sum(least(x.n, y.n)) > s.rows",
        keep=True,
    )
    covers = define(
        "covers",
        f"SELECT q AS way, * FROM {inside} UNION ALL\n"
        f"SELECT {_TOGETHER}, i.* FROM {inside} AS i\n"
        f"JOIN {sizes} AS s ON (s.q, s.cell) = (xq, xc)\n"
        "QUALIFY sum(i.rows) OVER (PARTITION BY xq, xc, i.q) < s.rows",
        keep=True,
    )
    ways = f"(SELECT DISTINCT way, xq AS q, xc AS cell FROM {covers})"
    balance = (
        f"SELECT way, q AS xq, cell AS xc, unit, who, n\n"
        f"FROM {ways} JOIN {members} USING (q, cell)\n"
        f"UNION ALL SELECT way, xq, xc, unit, who, -n FROM {covers} JOIN {members} USING (q, cell)"
    )
    differing = f"SELECT way, xq, xc, unit, who, sum(n) AS n FROM ({balance}) GROUP BY ALL"
    few = define(
        "few",
        f"SELECT way, xq, xc FROM ({differing}) WHERE n <> 0\n"
        f"GROUP BY ALL HAVING {people} < {threshold}",
        keep=True,
    )
    return (
        f"SELECT xc::BIGINT AS __group FROM {few} WHERE xq = 0 UNION\n"
        f"SELECT first(cell ORDER BY rows, cell)::BIGINT FROM {covers} JOIN {few} "
        "USING (way, xq, xc) WHERE q = 0 GROUP BY way, xq, xc"
    )
