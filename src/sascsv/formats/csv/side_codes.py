"""Puts the letters in a side file back into the rows of its CSV file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from sascsv.core.sas_values import MISSING_CODES
from sascsv.formats.values.sas_numbers import as_arrow, as_numpy, missings_for
from sascsv.records.side_file import FIRST_SKIP, blocks_of, cells_covered

_COVERED = np.array([cells_covered(byte) for byte in range(256)], np.int64)
_MISSING_CODES = np.frombuffer(MISSING_CODES.encode(), np.uint8)
_PREFIX = "letters of "


def with_missing_codes(batches: Iterable[pa.RecordBatch], csv: Path) -> Iterator[pa.RecordBatch]:
    """Adds a column of letters for each column of a batch that has some."""
    blocks, covered, start = blocks_of(csv), 0, 0
    cells, missing_codes = np.empty(0, np.int64), np.empty(0, np.uint8)
    for batch in batches:
        stop = start + len(batch) * batch.num_columns
        while covered < stop and (block := next(blocks, None)):
            codes = np.frombuffer(block, np.uint8)
            ends, has_missing_code = covered + np.cumsum(_COVERED[codes]), codes < FIRST_SKIP
            cells = np.concatenate([cells, ends[has_missing_code] - 1])
            missing_codes = np.concatenate(
                [missing_codes, _MISSING_CODES[codes[has_missing_code] // 8]]
            )
            covered = int(ends[-1])
        count = np.searchsorted(cells, stop)
        grid = np.zeros((len(batch), batch.num_columns), np.uint8)
        grid.ravel()[cells[:count] - start] = missing_codes[:count]
        cells, missing_codes, start = cells[count:], missing_codes[count:], stop
        places = np.flatnonzero(grid.any(axis=0))
        yield pa.record_batch(
            [*batch.columns, *(pa.array(grid[:, place]) for place in places)],
            [*batch.schema.names, *(f"{_PREFIX}{place}" for place in places)],
        )


def restore_missing_codes(numbers: pa.Array, batch: pa.RecordBatch, position: int) -> pa.Array:
    """Returns the decoded column at `position` with its special missing values."""
    if (place := batch.schema.get_field_index(f"{_PREFIX}{position}")) < 0:
        return numbers
    missing_codes, values = np.asarray(batch.column(place)), as_numpy(numbers)
    return as_arrow(
        np.where((missing_codes > 0) & np.isnan(values), missings_for(missing_codes), values)
    )
