"""SAS7BDAT, of any size in bounded memory."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sascsv.core.columns import Column
from sascsv.core.parallel import ordered_map
from sascsv.formats.sas.widths import fitting_batches, with_fitting_lengths
from sascsv.formats.sas7bdat.layout import Layout
from sascsv.formats.sas7bdat.limits import MAX_NAME, check_label, columns_for_sas, portable_name
from sascsv.formats.sas7bdat.writer import SasWriter
from sascsv.formats.source.base import Source
from sascsv.formats.values.sas_numbers import as_numpy, with_unix_missings
from sascsv.formats.values.text import text_buffers
from sascsv.records.record import Written

_BATCH_BYTES = 2**23


def write(source: Source, path: Path) -> Written:
    check_label(source.label, "the dataset")

    def write_with(columns: list[Column]) -> Written:
        layout = Layout(columns, source.label)
        batches = fitting_batches(source, columns, _BATCH_BYTES)
        with path.open("wb", buffering=2**20) as file:
            writer = SasWriter(file, layout)
            for rows in ordered_map(partial(_pack, columns, layout), batches, source.threads):
                writer.add(rows)
            writer.finish(portable_name(path.stem)[:MAX_NAME], source.modified)
        return Written(columns=columns)

    return with_fitting_lengths(source, columns_for_sas(source.columns), write_with)


def _pack(columns: Sequence[Column], layout: Layout, arrays: list[pa.Array]) -> memoryview:
    count = len(arrays[0])
    rows = np.zeros(count * layout.row_size, np.uint8)
    for array, column, offset in zip(arrays, columns, layout.offsets, strict=True):
        if column.type == "text":
            # Despite its name, this pads any text to a number of bytes.
            cells, _ = text_buffers(pc.ascii_rpad(array, column.length))
            start, step = 0, column.length
        else:
            cells, start, step = with_unix_missings(as_numpy(array)), 8 - column.length, 8
        cell = f"V{column.length}"
        in_rows = np.ndarray(count, cell, rows, offset, (layout.row_size,))
        in_rows[:] = np.ndarray(count, cell, cells, start, (step,))
    return rows.data
