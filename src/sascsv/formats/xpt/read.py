"""SAS transport files, versions 5 and 8, through pyreadstat."""

from __future__ import annotations

import io
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyreadstat

from sascsv.columns import Column
from sascsv.errors import SasCsvError, explaining
from sascsv.formats.sas import readstat
from sascsv.formats.source.arrow import ArrowSource
from sascsv.formats.source.base import Source
from sascsv.formats.source.clock_formats import settle_clock_formats
from sascsv.formats.values.sas_numbers import as_arrow, as_numpy, missings_for
from sascsv.formats.values.unusual import Unusual
from sascsv.formats.xpt import transport
from sascsv.options import Options
from sascsv.sas7bdat.display import DisplayFormat
from sascsv.sas7bdat.header import FETCH_AGAIN
from sascsv.sas7bdat.text import Codec

_UTF_8 = 20  # XPT declares no encoding


def open_source(path: Path, options: Options, start_only: bool = False) -> Source:
    with path.open("rb") as file:
        source = XptSource(path, options, file, start_only)
    settle_clock_formats(source, may_read=not start_only)
    return source


class XptSource(ArrowSource):
    def __init__(self, path: Path, options: Options, file: BinaryIO, start_only: bool) -> None:
        self._codec = Codec.for_file(_UTF_8, options.encoding, options.invalid_text == "replace")
        self._header = transport.read_header(file)
        _, found = self._parse(b"")
        columns = [self._column(found, name) for name in found.column_names]
        super().__init__(path, options, columns)
        *self._offsets, self._row_size = accumulate((c.length for c in columns), initial=0)
        if not self._row_size:
            raise SasCsvError(f"the file has no columns. {FETCH_AGAIN}")
        self.label = self._text(found.file_label)
        self.total_rows = self._rows = 0 if start_only else self._count_rows(file)
        self.details = {"name": self._text(found.table_name), "encoding": self._codec.name}

    def read_batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        rows = min(rows, max(1, readstat.CELLS_PER_CALL // len(self._offsets)))
        with explaining("read", self.path), self.path.open("rb") as file:
            file.seek(len(self._header))
            for start in range(0, self._rows, rows):
                data = file.read(min(rows, self._rows - start) * self._row_size)
                yield self._batch(data)

    def decode(self, batch: pa.RecordBatch, unusual: Unusual) -> list[pa.Array]:
        return readstat.decode_batch(batch, self.stored_columns, self._codec, unusual)

    def _batch(self, data: bytes) -> pa.RecordBatch:
        count = len(data) // self._row_size
        # A last row of zeros keeps pyreadstat from taking blank rows for padding.
        values = list(self._parse(data + bytes(self._row_size))[0].values())
        arrays = []
        for position, column in zip(self.positions, self.stored_columns, strict=True):
            array = readstat.to_stored(values[position][:count], column)
            if column.type != "text":
                letters = np.frombuffer(data, np.uint8)[self._offsets[position] :: self._row_size]
                numbers = as_numpy(array)
                array = as_arrow(np.where(np.isnan(numbers), missings_for(letters), numbers))
            arrays.append(array)
        return pa.RecordBatch.from_arrays(arrays, [column.name for column in self.stored_columns])

    def _parse(self, rows: bytes) -> Any:
        small = io.BytesIO(self._header + rows + transport.padding(len(rows)))
        return readstat.call(
            pyreadstat.read_xport, small, disable_datetime_conversion=True, **readstat.RAW
        )

    def _count_rows(self, file: BinaryIO) -> int:
        """The rows end in up to 79 blanks of padding, which only a stated count tells from rows."""
        size, tail = 0, b""
        while block := file.read(transport.RECORD * 2**14):
            at = block.find(transport.MEMBER_START)
            if at >= 0 and at % transport.RECORD == 0:
                raise SasCsvError("the file holds several datasets. Ask for one file per dataset.")
            size, tail = size + len(block), block[1 - transport.RECORD :]
        content = size - (len(tail) - len(tail.rstrip(b" ")))
        rows = transport.stated_rows(self._header) or -(-content // self._row_size)
        if size % transport.RECORD or not content <= rows * self._row_size <= size:
            raise SasCsvError(f"the file is cut off, or its rows are damaged. {FETCH_AGAIN}")
        return rows

    def _column(self, found: Any, name: str) -> Column:
        shown = DisplayFormat.parse(found.original_variable_types[name] or "")
        return Column(
            name=self._text(name),
            type="text" if found.readstat_variable_types[name] == "string" else shown.type,
            label=self._text(found.column_names_to_labels[name]),
            format=str(shown),
            length=found.variable_storage_width[name],
            informat=str(DisplayFormat.parse(found.original_variable_informats[name] or "")),
        )

    def _text(self, undecoded: str | None) -> str:
        return self._codec.decode_leniently((undecoded or "").encode("latin_1"))
