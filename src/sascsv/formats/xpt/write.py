"""SAS transport files, of any size in bounded memory: version 5 if the table fits it, or 8."""

from __future__ import annotations

import threading
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa

from sascsv import _kernel
from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError
from sascsv.core.parallel import ordered_map
from sascsv.formats.sas.widths import fitting_batches, refuse, with_fitting_lengths
from sascsv.formats.sas7bdat.fields import pack_fields
from sascsv.formats.sas7bdat.limits import columns_for_sas, portable_name
from sascsv.formats.source.base import Source
from sascsv.formats.source.ordered_file import OrderedFile
from sascsv.formats.values.sas_numbers import as_numpy
from sascsv.formats.values.text import kernel_buffers, text_buffers
from sascsv.formats.xpt.header import SHORT_LABEL, header, past_version_5
from sascsv.formats.xpt.members import RECORD
from sascsv.records.record import Written

_MAX_COLUMNS = 9999
_BATCH_BYTES = 2**22
_BLANK_ROW = "a last row that is all blank, which readers would take for padding"


def write(source: Source, path: Path) -> Written:
    if len(source.columns) > _MAX_COLUMNS:
        raise SasCsvError(f"XPT takes at most {_MAX_COLUMNS:,} columns. Write SAS7BDAT instead.")
    columns = [
        column if column.type == "text" else replace(column, length=8)
        for column in columns_for_sas(source.columns, any_names=False)
    ]
    return with_fitting_lengths(source, columns, partial(_write, source, path))


def _write(source: Source, path: Path, columns: list[Column]) -> Written:
    written, label, wanted = Written(columns=columns), source.label, source.options.xpt_version
    causes = list(past_version_5(columns))
    if len(label.encode()) > SHORT_LABEL:
        causes += [f"a dataset label over {SHORT_LABEL} bytes"] * (wanted == 5)
        label, written.unusual["dataset_label_only_in_record", ""] = "", 1
    _check_version(wanted, causes)
    start = partial(header, name=portable_name(path.stem).upper(), label=label, columns=columns)
    packer, ends_blank = _Packer(columns), False
    with OrderedFile.create(path, len(start(8, rows=0, unix_time=0))) as file:

        def place(batch: tuple[int, list[pa.Array]]) -> bool:
            return file.place(batch[0], partial(packer.rows, batch[1]))[1]

        batches = fitting_batches(source, columns, _BATCH_BYTES, partial(_check_values, source))
        for ends_blank in ordered_map(place, enumerate(batches), source.threads):  # noqa: B007
            pass
        file.append(b" " * (-file.checksum.size % RECORD))
        causes += [_BLANK_ROW] * ends_blank
        _check_version(wanted, causes)
        if causes and not wanted:
            written.unusual["written_as_xpt_version_8", ""] = 1
        version = wanted or (8 if causes else 5)
        file.put_first(start(version, rows=source.rows_read, unix_time=source.modified))
    return replace(written, checksum=file.checksum)


def _check_version(wanted: int | None, causes: list[str]) -> None:
    if wanted == 5 and causes:
        raise SasCsvError(
            f"XPT version 5 cannot hold {'; '.join(causes)}. Change that, or write version 8 with "
            "--xpt-version 8 (in a config: xpt_version)."
        )


def _check_values(source: Source, arrays: list[pa.Array]) -> None:
    for array, column in zip(arrays, source.columns, strict=True):
        if column.type != "text":
            size = np.abs(as_numpy(array))
            cause = "XPT holds sizes from 1e-78 to 1e74 only. Write SAS7BDAT instead."
            refuse((size > 1e74) | ((size < 1e-78) & (size > 0)), column, cause)
            continue
        values, offsets = text_buffers(array)
        if not (text := np.frombuffer(values, np.uint8)[offsets[0] : offsets[-1]]).all():
            has_nul = offsets[1:] > offsets[0] + text.argmin()
            refuse(has_nul, column, "XPT cannot hold a NUL. Write SAS7BDAT instead.")


class _Packer(threading.local):
    """An encoder of XPT rows. Each thread reuses its own buffer."""

    def __init__(self, columns: list[Column]) -> None:
        *offsets, self._row_size = accumulate((column.length for column in columns), initial=0)
        self._columns, self._fields = columns, pack_fields(columns, offsets, raw=True)
        self._buffer = bytearray()

    def rows(self, arrays: list[pa.Array]) -> tuple[memoryview, bool]:
        """Returns the rows, and whether the last one could pass for padding."""
        count, buffers = len(arrays[0]), kernel_buffers(arrays, self._columns)
        size = count * self._row_size
        if len(self._buffer) < size:
            self._buffer = bytearray(size)
        _kernel.arrow_to_transport(self._fields, buffers, count, self._row_size, self._buffer)
        last = self._buffer[size - self._row_size : size]
        return memoryview(self._buffer)[:size], len(last) < RECORD and not last.strip(b" ")
