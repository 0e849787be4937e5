"""Intervals of days, as SQL: rows with keys, and with the day numbers `_$start` and `_$end`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sascsv.engine.database import read_parquet
from sascsv.engine.run.context import Context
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


def with_neighbours_merged(context: Context, rows: str) -> str:
    """Merges each interval into the row before it, if it starts the next day with the same keys.

    `_$rows` counts the rows that went into each. That is right in any order, and in a file that is
    sorted it leaves a fraction of the rows to be sorted again.
    """
    batches = context.connection.sql(rows).to_arrow_reader(2**20)
    schema = batches.schema.append(pa.field("_$rows", pa.int64()))
    path = context.files.scratch() / "merged.parquet"
    with pq.ParquetWriter(path, schema, compression="none", use_dictionary=False) as writer:
        for batch in filter(len, batches):
            writer.write_batch(pa.record_batch(_merged(batch), schema=schema))
    unmerged = f"SELECT *, 1::BIGINT AS _$rows FROM ({rows})"
    return f"FROM {context.define('merged', f'FROM {read_parquet(path)}', equivalent=unmerged)}"


def _merged(batch: pa.RecordBatch) -> list[pa.Array]:
    *keys, starts, ends = batch.columns
    continues = pc.equal(starts[1:], pc.add(ends[:-1], 1))
    for key in keys:
        continues = pc.and_(continues, pc.equal(key[1:], key[:-1]).fill_null(False))
    firsts = np.flatnonzero(np.r_[True, ~continues.to_numpy(zero_copy_only=False)])
    stops = np.r_[firsts[1:], len(batch)]
    own = [column.take(firsts) for column in (*keys, starts)]
    return [*own, ends.take(stops - 1), pa.array(stops - firsts)]
