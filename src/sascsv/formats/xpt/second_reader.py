"""A transport file through pyreadstat, which is shown one member and some rows at a time."""

from __future__ import annotations

import io
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyreadstat

from sascsv.core.options import Options
from sascsv.core.unusual import Unusual
from sascsv.formats.sas import readstat
from sascsv.formats.source.arrow import ArrowSource
from sascsv.formats.values.sas_numbers import MISSING, as_arrow, as_numpy, missings_for
from sascsv.formats.xpt.dataset import XptDataset
from sascsv.formats.xpt.members import LIBRARY_BYTES, padded


class SecondReader(ArrowSource):
    def __init__(self, dataset: XptDataset, options: Options) -> None:
        super().__init__(dataset.data.path, options, dataset.columns)
        dataset.describe(self)
        self._dataset, member = dataset, dataset.member
        own = dataset.data.read(member.start, member.rows_start - member.start)
        self._header = dataset.data.read(0, LIBRARY_BYTES) + own
        if any(c.type != "text" and c.length == 2 for c in self.stored_columns):
            raise readstat.not_checked(self.path, "pyreadstat misreads numbers of 2 bytes.")

    def read_batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        dataset = self._dataset
        rows = min(rows, max(1, readstat.CELLS_PER_CALL // max(1, len(dataset.columns))))
        for start in range(0, dataset.rows, rows):
            count = min(rows, dataset.rows - start)
            yield self._batch(dataset.data.read(*dataset.span(start, count)), count)

    def decode(self, batch: pa.RecordBatch, unusual: Unusual) -> list[pa.Array]:
        return readstat.decode_batch(batch, self.stored_columns, self._dataset.codec, unusual)

    def _batch(self, data: bytes, count: int) -> pa.RecordBatch:
        width = len(data) // count
        # A last row of zeros keeps pyreadstat from taking blank rows for padding.
        small = self._header + padded(data + bytes(width))
        settings = {"disable_datetime_conversion": True, **readstat.RAW}
        found, _ = readstat.read(self.path, pyreadstat.read_xport, io.BytesIO(small), **settings)
        values, arrays = list(found.values()), []
        offsets = np.cumsum([0, *(column.length for column in self._dataset.columns)])
        for position, column in zip(self.positions, self.stored_columns, strict=True):
            array = readstat.to_stored(values[position][:count], column)
            if column.type != "text":
                # pyreadstat drops the letters, and takes a zero with a sign for missing.
                firsts = np.frombuffer(data, np.uint8)[offsets[position] :: width]
                is_missing = np.isin(firsts, [ord(missing_code or ".") for missing_code in MISSING])
                numbers = as_numpy(array)
                meant = np.where(is_missing, missings_for(firsts), 0.0)
                array = as_arrow(np.where(np.isnan(numbers), meant, numbers))
            arrays.append(array)
        return pa.RecordBatch.from_arrays(arrays, [column.name for column in self.stored_columns])
