"""Copies the rows of a Parquet file that hold certain values, in order and with their numbers.

Polars decodes the other columns only for those rows. That is several times as fast as a join.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from sascsv.core.errors import wrap_os_errors

ROW_NUMBER = "file_row_number"  # DuckDB's name for it
WORTH_PICKING = 500_000  # on fewer rows, importing Polars would cost more than it saves
_KEPT_TYPES = (pa.float64(), pa.string(), pa.date32(), pa.timestamp("us"))


def can_pick_from(schema: pa.Schema) -> bool:
    """Tells whether Polars writes these columns with the types that it read."""
    return all(field.type in _KEPT_TYPES for field in schema)


def pick_rows(
    source: Path, columns: Sequence[str], wanted: Mapping[str, pa.Array], target: Path
) -> None:
    """Writes those columns of each row in which any column of `wanted` has one of its values."""
    import polars as pl
    from polars.selectors import by_name

    rows = pl.scan_parquet(source.absolute(), glob=False, hive_partitioning=False)
    if ROW_NUMBER not in rows.collect_schema():
        rows = rows.with_row_index(ROW_NUMBER)
    tests = [
        by_name(name).as_expr().is_in(pl.Series(values).implode())
        for name, values in wanted.items()
        if len(values)
    ]
    rows = rows.filter(pl.any_horizontal(tests)) if tests else rows.clear()
    with wrap_os_errors("write", "TMPDIR"):
        rows.select(by_name(*columns, ROW_NUMBER)).sink_parquet(
            target, compression="uncompressed", statistics=False
        )
