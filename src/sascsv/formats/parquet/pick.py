"""Copies the rows of our Parquet files that hold certain values, in their order.

Each entry of a dictionary is tested once, and the rows are then found by their entries' numbers.
That is several times as fast as a join, or as a filter in DuckDB or Polars.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sascsv import _kernel
from sascsv.core.columns import Column
from sascsv.core.errors import wrap_os_errors
from sascsv.core.parallel import ordered_map
from sascsv.formats.parquet.chunks import COLUMN_TYPES, ChunkReader
from sascsv.formats.parquet.footer import MAGIC, footer
from sascsv.formats.parquet.row_groups import Compressors, RowGroup, encode, lay_out
from sascsv.formats.sas7bdat.fields import TYPE_CODES
from sascsv.formats.source.shape import Shape

WORTH_PICKING = 500_000  # on fewer rows, DuckDB is as fast


class ValueSet:
    """The distinct values of one type. Numbers are told apart by their bits."""

    def __init__(self, kind: pa.DataType) -> None:
        self._kind, self.handle = kind, _kernel.new_value_set(TYPE_CODES[COLUMN_TYPES[kind]])

    def add_dictionaries(self, file: ChunkReader, name: str) -> None:
        try:
            for group in range(len(file.group_rows)):
                _kernel.add_values(self.handle, file.dictionary(group, name))
        except _kernel.PageError:
            raise file.damaged() from None

    def add(self, values: pa.ChunkedArray) -> None:
        """Adds the values. A zero stands for both 0 and -0, as it does in SQL."""
        for chunk in filter(len, values.drop_null().cast(self._kind).chunks):
            _kernel.add_values(self.handle, _plain(chunk))
            if self._kind == pa.float64() and not np.asarray(chunk).all():
                _kernel.add_values(self.handle, np.array([0.0, -0.0]).data)

    def to_arrow(self) -> pa.Array:
        data, offsets = map(pa.py_buffer, _kernel.values_of(self.handle))
        buffers = [offsets, data] if self._kind == pa.string() else [data]
        return pa.Array.from_buffers(self._kind, offsets.size // 4 - 1, [None, *buffers])


def _plain(values: pa.Array) -> pa.Buffer:
    """Returns the values in Parquet's PLAIN encoding, which puts each text after its length."""
    if values.type != pa.string():
        width = values.type.byte_width
        return values.buffers()[1].slice(values.offset * width, len(values) * width)
    lengths = pc.binary_length(values)
    prefixes = lengths.view(pa.binary(4)).cast(pa.binary())
    joined = pc.binary_join_element_wise(prefixes, values.cast(pa.binary()), b"")
    return joined.buffers()[2].slice(0, 4 * len(values) + pc.sum(lengths).as_py())


@dataclass(frozen=True)
class Pick:
    source: ChunkReader
    names: Sequence[str]  # of the columns to copy
    wanted: Mapping[str, ValueSet]  # a row is copied if any of these columns has such a value
    target: Path

    @property
    def columns(self) -> list[Column]:
        return [Column(name, self.source.type_of(name)) for name in self.names]


def pick_rows(picks: Sequence[Pick], threads: int) -> list[int]:
    """Writes each target, and returns their row counts."""
    tasks = [(pick, number) for pick in picks for number in range(len(pick.source.group_rows))]
    counts = []
    with closing(ordered_map(lambda task: _picked(*task), tasks, threads)) as results:
        for pick in picks:
            groups = []
            with wrap_os_errors("write", "TMPDIR"), pick.target.open("wb") as file:
                file.write(MAGIC)
                for data, group in filter(None, islice(results, len(pick.source.group_rows))):
                    file.write(data)
                    groups.append(group)
                file.write(footer(groups, pick.columns, Shape(), ""))
            counts.append(sum(group.rows for group in groups))
    return counts


def _picked(pick: Pick, group: int) -> tuple[bytes, RowGroup] | None:
    """Returns what is picked from one row group, or None if that is no row."""
    source, columns, compressors = pick.source, pick.columns, Compressors(is_quick=True)
    mask = np.zeros(source.group_rows[group], np.bool_)
    tested = {name: source.chunk(group, name) for name in pick.wanted}
    try:
        for name, chunk in tested.items():
            _kernel.mark_rows(chunk, pick.wanted[name].handle, mask.data)
        if not len(rows := np.flatnonzero(mask).astype(np.uint32)):
            return None
        chunks = (tested.get(name) or source.chunk(group, name) for name in pick.names)
        pages = [_kernel.copy_rows(chunk, len(mask), rows.data) for chunk in chunks]
    except _kernel.PageError:
        raise source.damaged() from None
    return lay_out(len(rows), columns, ((encode(own, compressors), None) for own in pages))
