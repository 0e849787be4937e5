"""Intervals of days, as SQL: rows with keys, and with the day numbers `_$start` and `_$end`."""

from __future__ import annotations

from collections.abc import Sequence

from sascsv.engine.tables.relation import listed

_EARLIER = "ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"


def with_latest_end(rows: str, keys: Sequence[str]) -> str:
    """Adds `_$latest`: the last day that the key's earlier rows cover, or NULL."""
    window = f"PARTITION BY {listed(keys)} ORDER BY _$start {_EARLIER}"
    return f"SELECT *, max(_$end) OVER ({window}) AS _$latest\nFROM ({rows})"


def stockpiled(rows: str, keys: Sequence[str]) -> str:
    """Returns a SELECT of the intervals, each moved to start after the one before it.

    The earlier rows end when all of them have been used up without a break, counting from
    some row's own start.
    """
    each, length = f"PARTITION BY {listed(keys)}", "(_$end - _$start + 1)"
    used = f"coalesce(sum({length}) OVER ({each} ORDER BY _$start {_EARLIER}), 0)::BIGINT"
    latest = f"_$used - 1 + max(_$start - _$used) OVER ({each} ORDER BY _$used {_EARLIER})"
    start = "greatest(_$start, _$latest + 1)"
    return (
        f"SELECT {listed(keys)}, {start} AS _$start, {start} + {length} - 1 AS _$end, _$latest\n"
        f"FROM (SELECT *, {latest} AS _$latest\nFROM (SELECT *, {used} AS _$used FROM ({rows})))"
    )


def disjoint(rows: str, keys: Sequence[str]) -> str:
    """Intervals that cover the same days, and each of them once."""
    return (
        f"SELECT {listed(keys)}, greatest(_$start, _$latest + 1) AS _$start, _$end\n"
        f"FROM ({with_latest_end(rows, keys)}) WHERE _$latest IS NULL OR _$end > _$latest"
    )
