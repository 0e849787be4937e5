"""Two ways to find each window's value. Both yield SELECTs of ROW and the cells' fields.

`rows` has ROW, the `keys`, and what the windows' ends refer to. `events` has the `keys`, and what
the cells refer to. A window with no event may have no row.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sascsv.engine.run.context import Context
from sascsv.engine.run.exact_sums import ExactSum
from sascsv.engine.tables.relation import ROW, listed
from sascsv.kinds.cohorts.intervals import disjoint

_BITS = 60


@dataclass(frozen=True)
class Cell:
    """The SQL for one new column. Days are represented as numbers."""

    field: str
    kind: str
    low: str  # of the window
    high: str
    start: str  # of an event
    end: str
    test: str
    group: tuple[str, int] | None = None  # with `each`: an event's group number, and its own
    total: ExactSum | None = None
    own_test: str = "true"  # `test`, as SQL on the events' own table

    @property
    def is_in_group(self) -> str:
        return "{} = {}".format(*self.group) if self.group else "true"


def by_pairs(rows: str, events: str, keys: Sequence[str], cells: Sequence[Cell]) -> Iterator[str]:
    """Tries every event of a key against each of its rows. Cells on dates share one scan."""
    joined = f"JOIN {rows} USING ({listed(keys)})"
    covering: dict[str, list[str]] = {}  # the cells on the same intervals share a scan too
    for cell in (cell for cell in cells if cell.kind == "days_covered"):
        days = f"least(_$end, {cell.high}) - greatest(_$start, {cell.low}) + 1"
        total = f"sum(greatest(0, {days})) AS {cell.field}"
        covering.setdefault(_blocks(rows, events, keys, cell), []).append(total)
    for blocks, totals in covering.items():
        yield f"SELECT {ROW}, {listed(totals)}\nFROM ({blocks}) {joined} GROUP BY {ROW}"
    if dated := [cell for cell in cells if cell.kind != "days_covered"]:
        tests = [f"{c.test} AND {c.start} BETWEEN {c.low} AND {c.high}" for c in dated]
        flags = {test: f"_$in{n}" for n, test in enumerate(dict.fromkeys(tests))}
        wanted = " OR ".join(dict.fromkeys(cell.test for cell in dated))
        values = (
            f"{_aggregate(cell, flags[test])} AS {cell.field}"
            for cell, test in zip(dated, tests, strict=True)
        )
        yield (
            f"SELECT {ROW}, {listed(values)}\n"
            f"FROM (SELECT *, {listed(f'{test} AS {flag}' for test, flag in flags.items())}\n"
            f"FROM (FROM {events} WHERE {wanted}) {joined})\n"
            f"WHERE {' OR '.join(flags.values())} GROUP BY {ROW}"
        )


def _aggregate(cell: Cell, inside: str) -> str:
    if cell.kind == "any" and cell.group:
        # The groups share one aggregate, with a bit for each.
        number, (word, bit) = cell.group[0], divmod(cell.group[1], _BITS)
        first = word * _BITS
        is_own = f"{inside} AND {number} BETWEEN {first} AND {first + _BITS - 1}"
        return f"bit_or(CASE WHEN {is_own} THEN 1::BIGINT << ({number} - {first}) END) >> {bit} & 1"
    inside = f"{inside} AND {cell.is_in_group}"
    day = f"CASE WHEN {inside} THEN {cell.start} END"
    if cell.total:
        return cell.total.of(f"sum(CASE WHEN {inside} THEN {t} END)" for t in cell.total.terms)
    return {
        "any": f"bool_or({inside})::INTEGER",
        "count": f"count({day})",
        "count_days": f"count(DISTINCT {day})",
        "first": f"min({day})",
        "last": f"max({day})",
        "spread": f"max({day}) - min({day})",
    }[cell.kind]


def by_sorting(
    context: Context, rows: str, events: str, keys: Sequence[str], cells: Sequence[Cell]
) -> Iterator[str]:
    """Yields SQL for each cell, by subtracting the running totals at a window's two ends.

    This method is for keys that have many rows.
    """
    events = context.define(
        "events", f"FROM {events} SEMI JOIN {rows} USING ({listed(keys)})", True
    )
    for cell in cells:
        places = range(len(cell.total.terms) if cell.total else 1)
        window = f"PARTITION BY {listed(keys)} ORDER BY _$start"
        running = listed(f"sum(_$own{n}) OVER ({window}) AS _$total{n}" for n in places)
        blocks = f"SELECT *, {running} FROM ({_weighted(rows, events, keys, cell)})"
        blocks = context.define("running", blocks, keep=True)
        totals = [f"(b._$total{n} - a._$total{n} + a._$own{n})" for n in places]
        outside = "greatest(0, _$low - a._$start) - greatest(0, b._$end - _$high)"
        value = {
            "any": "1",
            "sum": cell.total and cell.total.of(totals),
            "first": "a._$start",
            "last": "b._$start",
            "spread": "b._$start - a._$start",
            "days_covered": f"{totals[0]} - {outside}",
        }.get(cell.kind, totals[0])
        with_a, with_b = (" AND ".join(f"w.{k} = {side}.{k}" for k in keys) for side in "ab")
        found = (
            f"SELECT {ROW}, {value} AS {cell.field}\n"
            f"FROM (SELECT *, {cell.low} AS _$low, {cell.high} AS _$high FROM {rows}) AS w\n"
            f"ASOF JOIN {blocks} AS a ON {with_a} AND _$low <= a._$end\n"
            f"ASOF JOIN {blocks} AS b ON {with_b} AND _$high >= b._$start\n"
            "WHERE a._$start <= b._$start AND _$low <= _$high"
        )
        yield f"FROM {context.define('found', found, keep=True)}"
        context.execute(f"DROP TABLE {blocks}")


def _blocks(rows: str, events: str, keys: Sequence[str], cell: Cell) -> str:
    intervals = (
        f"SELECT {listed(keys)}, {cell.start} AS _$start, {cell.end} AS _$end FROM {events} "
        f"SEMI JOIN {rows} USING ({listed(keys)})\n"
        f"WHERE {cell.test} AND {cell.is_in_group} AND {cell.start} <= {cell.end}"
    )
    return disjoint(intervals, keys)


def _weighted(rows: str, events: str, keys: Sequence[str], cell: Cell) -> str:
    """Returns a SELECT of each key's days or disjoint intervals, with what each adds to a total."""
    if cell.kind == "days_covered":
        return f"SELECT *, _$end - _$start + 1 AS _$own0 FROM ({_blocks(rows, events, keys, cell)})"
    own = [f"coalesce(sum({term}), 0)" for term in cell.total.terms] if cell.total else []
    own = own or ["count(*)" if cell.kind == "count" else "1"]
    return (
        f"SELECT {listed(keys)}, {cell.start} AS _$start, {cell.start} AS _$end, "
        f"{listed(f'{value} AS _$own{n}' for n, value in enumerate(own))}\n"
        f"FROM {events} WHERE {cell.test} AND {cell.is_in_group} AND {cell.start} IS NOT NULL "
        f"GROUP BY {listed(keys)}, {cell.start}"
    )
