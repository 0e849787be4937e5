"""Intervals of days, as SQL: rows with keys, and with the day numbers `__start` and `__end`."""

from __future__ import annotations

from collections.abc import Sequence

from sascsv.queries.tables.relation import listed

_EARLIER = "ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"


def with_latest_end(rows: str, keys: Sequence[str]) -> str:
    """Adds `__latest`: the last day that the key's earlier rows cover, or NULL."""
    window = f"PARTITION BY {listed(keys)} ORDER BY __start {_EARLIER}"
    return f"SELECT *, max(__end) OVER ({window}) AS __latest\nFROM ({rows})"


def stockpiled(rows: str, keys: Sequence[str]) -> str:
    """The same, with each row moved to start after the one before it.

    The earlier rows end once all have been used up from some row's own start, without a break.
    """
    each, length = f"PARTITION BY {listed(keys)}", "(__end - __start + 1)"
    used = f"coalesce(sum({length}) OVER ({each} ORDER BY __start {_EARLIER}), 0)::BIGINT"
    latest = f"__used - 1 + max(__start - __used) OVER ({each} ORDER BY __used {_EARLIER})"
    start = "greatest(__start, __latest + 1)"
    return (
        f"SELECT {listed(keys)}, {start} AS __start, {start} + {length} - 1 AS __end, __latest\n"
        f"FROM (SELECT *, {latest} AS __latest\nFROM (SELECT *, {used} AS __used FROM ({rows})))"
    )


def disjoint(rows: str, keys: Sequence[str]) -> str:
    """Intervals that cover the same days, and each of them once."""
    return (
        f"SELECT {listed(keys)}, greatest(__start, __latest + 1) AS __start, __end\n"
        f"FROM ({with_latest_end(rows, keys)}) WHERE __latest IS NULL OR __end > __latest"
    )
