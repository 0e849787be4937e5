"""SAS transport files through pyreadstat: version 5 if all fits its limits, and otherwise 8."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyreadstat

from sascsv.columns import Column
from sascsv.errors import SasCsvError
from sascsv.formats.records.record import Written
from sascsv.formats.sas import readstat
from sascsv.formats.sas.widths import fitting_batches, refuse, with_fitting_lengths
from sascsv.formats.source.base import Source
from sascsv.formats.values.sas_numbers import as_numpy, letters_of
from sascsv.formats.xpt import transport
from sascsv.sas7bdat.display import DisplayFormat
from sascsv.sas7bdat.limits import MAX_NAME, columns_for_sas, portable_name

_MAX_COLUMNS = 9999
_MAX_SHORT_LABEL = 40
_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split()  # noqa: SIM905


def write(source: Source, path: Path) -> Written:
    if len(source.columns) > _MAX_COLUMNS:
        raise SasCsvError(f"XPT takes at most {_MAX_COLUMNS:,} columns. Write SAS7BDAT instead.")
    columns = [
        column if column.type == "text" else replace(column, length=8)
        for column in columns_for_sas(source.columns, any_names=False)
    ]
    return with_fitting_lengths(source, columns, lambda fitted: _write(source, path, fitted))


def _write(source: Source, path: Path, columns: list[Column]) -> Written:
    def check(arrays: list[pa.Array]) -> None:
        for array, column in zip(arrays, source.columns, strict=True):
            if column.type != "text":
                size = np.abs(as_numpy(array))
                cause = "XPT holds sizes from 1e-78 to 1e74 only. Write SAS7BDAT instead."
                refuse((size > 1e74) | ((size < 1e-78) & (size > 0)), column, cause)
            elif (has_nul := pl.Series(array).str.contains("\0", literal=True)).any():
                refuse(has_nul.to_numpy(), column, "XPT cannot hold a NUL. Write SAS7BDAT instead.")

    written = Written(columns=columns)
    label = source.label
    if len(label.encode()) > _MAX_SHORT_LABEL:
        label = ""
        written.unusual["dataset_label_only_in_record", ""] = 1
    if not _fits_version_5(columns):
        written.unusual["written_as_xpt_version_8", ""] = 1
    encoder = _Encoder(path, columns, label)
    with path.open("wb") as file:
        file.write(header := encoder.encode([])[0])
        for arrays in fitting_batches(source, columns, 8 * readstat.CELLS_PER_CALL, check):
            file.write(encoder.encode(arrays)[1])
        file.write(transport.padding(file.tell()))
        file.seek(0)
        file.write(transport.with_row_count(_dated(header, source.modified), source.rows_read))
    return written


class _Encoder:
    def __init__(self, path: Path, columns: Sequence[Column], label: str) -> None:
        self._scratch, self._columns = path.with_name(".batch"), columns
        self._row_size = sum(column.length for column in columns)
        version = 5 if _fits_version_5(columns) else 8
        self._settings = {
            "file_format_version": version,
            "table_name": portable_name(path.stem).upper()[: 8 if version == 5 else MAX_NAME],
            "file_label": label,
            "column_labels": [column.label or None for column in columns],
            "variable_format": {c.name: c.format for c in columns if c.format},
            "variable_informat": {c.name: c.informat for c in columns if c.informat},
        }
        # pyreadstat sizes columns by their values, so each batch starts with a full-width row.
        self._widest = pl.DataFrame(
            {c.name: ["x" * c.length if c.type == "text" else 0.0] for c in columns}
        )

    def encode(self, arrays: list[pa.Array]) -> tuple[bytes, bytes]:
        """The header and the rows."""
        frame = self._widest
        if arrays:
            batch = pl.DataFrame(dict(zip(frame.columns, arrays, strict=True)))
            frame = pl.concat([frame, batch.fill_nan(None)])
        readstat.call(pyreadstat.write_xport, frame, self._scratch, **self._settings)
        with self._scratch.open("rb") as file:
            header = transport.read_header(file)
            data = bytearray(file.read(len(frame) * self._row_size))
        self._scratch.unlink()

        rows, offset = np.frombuffer(data, np.uint8).reshape(len(frame), self._row_size)[1:], 0
        for array, column in zip(arrays, self._columns, strict=False):
            if column.type != "text":
                letters = letters_of(as_numpy(array))
                rows[letters != 0, offset] = letters[letters != 0]
            offset += column.length
        return header, rows.tobytes()


def _fits_version_5(columns: Sequence[Column]) -> bool:
    # Version 5 states no row count, so a short, blank last row could pass for padding.
    countable = sum(c.length for c in columns) >= 80 or any(c.type != "text" for c in columns)
    return countable and all(
        len(column.name) <= 8
        and column.length <= 200
        and len(column.label.encode()) <= _MAX_SHORT_LABEL
        and all(len(DisplayFormat.parse(f).name) <= 8 for f in (column.format, column.informat))
        for column in columns
    )


def _dated(header: bytes, unix_time: float) -> bytes:
    moment = time.gmtime(unix_time)
    stamp = time.strftime(f"%d{_MONTHS[moment.tm_mon - 1]}%y:%H:%M:%S", moment).encode()
    return re.sub(rb"\d\d[A-Z]{3}\d\d(:\d\d){3}", stamp, header, count=4)
