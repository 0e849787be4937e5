"""The base of every source whose library yields Arrow batches."""

from __future__ import annotations

from abc import abstractmethod
from collections import Counter
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from sascsv.core.unusual import Unusual
from sascsv.formats.source.base import Piece, Source
from sascsv.formats.values.text import arrays_to_csv, arrays_to_row_group

if TYPE_CHECKING:
    from sascsv._kernel import RowGroup


class ArrowSource(Source):
    @abstractmethod
    def read_batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        """Yields the whole file, about `rows` rows at a time."""

    @abstractmethod
    def decode(self, batch: pa.RecordBatch, unusual: Unusual) -> list[pa.Array]:
        """Converts a batch to stored values, one array for each of `stored_columns`.

        It may run on any thread.
        """

    def pieces(self, size: int) -> Generator[tuple[Piece, float]]:
        row_size = sum(max(8, column.length) for column in self.stored_columns)
        # Python's cost is per array, so even a wide table moves many rows at once.
        rows = max(size // max(1, row_size), min(4096, 2**24 // max(1, row_size)), 1)
        start, stop = self.options.rows or (0, None)
        seen = 0
        for batch in self.read_batches(rows):
            wanted = batch[max(0, start - seen) : None if stop is None else stop - seen]
            seen += len(batch)
            if len(wanted):
                yield _BatchPiece(self, wanted), seen / max(seen, self.total_rows or 2 * seen)
            if stop is not None and seen >= stop:
                return


class _BatchPiece:
    def __init__(self, source: ArrowSource, batch: pa.RecordBatch) -> None:
        self._source, self._batch = source, batch
        self.rows, self.missing_codes = len(batch), (b"", 0)
        self.unusual: Unusual = Counter()

    def to_arrays(self) -> list[pa.Array]:
        return self._source.decode(self._batch, self.unusual)

    def to_csv(self, delimiter: bytes, keep_missing_codes: bool, out: bytearray) -> int:
        columns, raw = self._source.stored_columns, self._source.options.raw
        size, self.missing_codes = arrays_to_csv(
            self.to_arrays(), columns, raw, delimiter, keep_missing_codes, out, self.unusual
        )
        return size

    def to_row_group(self, group: RowGroup) -> None:
        arrays_to_row_group(self.to_arrays(), self._source.stored_columns, group, self.unusual)
