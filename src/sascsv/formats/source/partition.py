"""Groups a source's rows by one column's value, in one pass and bounded memory.

Each bufferful is grouped in memory and appended to one scratch file, so no global sort is needed
and only that file is open.
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sascsv.core.errors import SasCsvError, wrap_os_errors
from sascsv.core.parallel import ordered_map
from sascsv.core.unusual import Unusual
from sascsv.formats.source.arrow import ArrowSource
from sascsv.formats.source.base import Source
from sascsv.formats.values.sas_numbers import as_numpy
from sascsv.formats.values.text import numbers_as_text

Run = tuple[int, int, int]  # offset and size in the scratch file, and rows
_MOST_THREADS = 2  # each holds a few bufferfuls
_BUFFER_ROWS = 2**19  # a longer column would not stay in the CPU's cache while it is shuffled


class Partitions:
    def __init__(self, source: Source, key: int, max_values: int, buffer_bytes: int) -> None:
        self.origin, self._key = source, key
        self._max_values, self._buffer_bytes = max_values, buffer_bytes
        self._runs: dict[str, list[Run]] = {}
        self._numbers: dict[str, float] = {}
        self.schema = pa.schema(
            (str(i), pa.string() if column.type == "text" else pa.float64())
            for i, column in enumerate(source.columns)
        )

    def __enter__(self) -> Self:
        with wrap_os_errors("write", "TMPDIR"):
            self._scratch = self.origin.resources.enter_context(tempfile.TemporaryFile())
            try:
                threads = min(self.origin.threads, _MOST_THREADS)
                for groups in ordered_map(self._grouped, self._bufferfuls(), threads):
                    self._append(groups)
                self._scratch.flush()
            except BaseException:
                self.__exit__()
                raise
        return self

    def __exit__(self, *error: object) -> None:
        self.origin.resources.close()

    def values(self) -> list[str]:
        """Returns the values as CSV writes them, sorted by value, with missing values last."""
        return sorted(
            self._runs, key=lambda text: (self._numbers.get(text, 0 if text else np.inf), text)
        )

    def source(self, value: str) -> Source:
        return _Partition(self, self._runs[value])

    def read(self, run: Run) -> pa.RecordBatch:
        data = os.pread(self._scratch.fileno(), run[1], run[0])
        return pa.ipc.read_record_batch(pa.py_buffer(data), self.schema)

    def _bufferfuls(self) -> Iterator[list[pa.RecordBatch]]:
        held, size = [], 0
        for arrays in self.origin.batches():
            held.append(pa.RecordBatch.from_arrays(arrays, schema=self.schema))
            size += held[-1].get_total_buffer_size()
            if size >= self._buffer_bytes // 4 or sum(map(len, held)) >= _BUFFER_ROWS:
                yield held
                held, size = [], 0
        if held:
            yield held

    def _grouped(self, held: list[pa.RecordBatch]) -> list[tuple[str, pa.RecordBatch]]:
        batch, column = pa.concat_batches(held), self.origin.columns[self._key]
        held.clear()
        keys = batch.column(self._key)
        # As integers, the missing values differ from each other.
        encoded = pc.dictionary_encode(keys if column.type == "text" else keys.view(pa.int64()))
        self._check_count(len(distinct := encoded.dictionary.view(keys.type)))
        if column.type == "text":
            texts = distinct.to_pylist()
        else:
            texts = numbers_as_text(distinct, column)
            self._numbers |= zip(
                texts, np.nan_to_num(as_numpy(distinct), nan=np.inf).tolist(), strict=True
            )
        # Two stored values can share one text, as 0 and -0 do.
        places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        codes = np.array([places[text] for text in texts], np.uint16)[np.asarray(encoded.indices)]
        batch = batch.take(np.argsort(codes, kind="stable"))
        ends = np.cumsum(np.bincount(codes)).tolist()
        return [(text, batch[a:b]) for text, a, b in zip(places, [0, *ends], ends, strict=False)]

    def _append(self, groups: list[tuple[str, pa.RecordBatch]]) -> None:
        offset = self._scratch.tell()
        for text, batch in groups:
            size = self._scratch.write(batch.serialize())
            self._runs.setdefault(text, []).append((offset, size, len(batch)))
            offset += size
        self._check_count(len(self._runs))

    def _check_count(self, values: int) -> None:
        if values > self._max_values:
            raise SasCsvError(
                f"column {self.origin.columns[self._key].name} has more than {self._max_values:,} "
                "values, the most that a split makes files for. Split by a coarser column."
            )


class _Partition(ArrowSource):
    def __init__(self, partitions: Partitions, runs: list[Run]) -> None:
        origin = partitions.origin
        options = replace(origin.options, threads=1, value_labels=False)  # those are applied
        super().__init__(origin.path, options, origin.columns)
        self._partitions, self._runs = partitions, runs
        self.total_rows, self.modified = sum(run[2] for run in runs), origin.modified

    def read_batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        held, count = [], 0
        for run in self._runs:
            held.append(self._partitions.read(run))
            count += run[2]
            if count >= rows or run is self._runs[-1]:
                yield pa.concat_batches(held)
                held, count = [], 0

    def decode(self, batch: pa.RecordBatch, unusual: Unusual) -> list[pa.Array]:
        return [batch.column(position) for position in self.positions]
