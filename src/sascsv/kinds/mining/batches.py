"""Numbers in source order and in batches of one size, so that their sums never vary.

Products over a batch use `einsum`, because BLAS splits a sum by the number of its threads.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import ROW, Relation, listed

Array = NDArray[np.float64]

BATCH_ROWS = 8192


def batches(
    context: Context, source: Relation, values: Sequence[str], condition: str = "true"
) -> Iterator[Array]:
    """Arrays with a line for each expression. Missing is NaN."""
    fields = listed(f"({value})::DOUBLE AS v{i}" for i, value in enumerate(values))
    order = "" if source.in_order else f" ORDER BY {ROW}"
    sql = f"SELECT {fields} FROM {source.view} WHERE {condition}{order}"
    waiting = np.empty((len(values), 0))
    for batch in context.connection.sql(sql).to_arrow_reader(BATCH_ROWS):
        block = np.stack([column.to_numpy(zero_copy_only=False) for column in batch.columns])
        waiting = np.hstack([waiting, block]) if waiting.size else block
        while waiting.shape[1] >= BATCH_ROWS:
            yield np.ascontiguousarray(waiting[:, :BATCH_ROWS])
            waiting = waiting[:, BATCH_ROWS:]
    if waiting.size:
        yield np.ascontiguousarray(waiting)


def cross(left: Array, right: Array) -> Array:
    """Returns the dot product of each row of `left` with each row of `right`."""
    product: Array = np.einsum("in,jn->ij", left, right)
    return product
