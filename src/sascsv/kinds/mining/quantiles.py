"""Exact quantiles from a sort that can spill to disk, which DuckDB's own quantiles cannot."""

from __future__ import annotations

from collections.abc import Sequence


def ranked(counts: str, groups: Sequence[str] = ()) -> str:
    """Adds `upto` and `total` to a SELECT that has a `value` and its number of `rows`."""
    partition = f"PARTITION BY {', '.join(groups)}" if groups else ""
    return (
        f"SELECT *, sum(rows) OVER ({partition} ORDER BY value ROWS UNBOUNDED PRECEDING) AS upto, "
        f"sum(rows) OVER ({partition}) AS total FROM ({counts})"
    )


def percentile(percent: int, is_number: bool = True) -> str:
    """Returns an aggregate over `ranked` for a percentile, by SAS's default definition.

    Dates are not averaged.
    """
    lower = f"min(value) FILTER (upto * 100 >= total * {percent})"
    if not is_number or percent in (0, 100):
        return lower
    return f"({lower} / 2 + min(value) FILTER (upto * 100 > total * {percent}) / 2)"
