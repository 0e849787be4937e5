"""Parquet, with a row group encoded on each thread."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sascsv.formats.parquet.footer import MAGIC, Footer, split_file
from sascsv.formats.records.checksum import Checksum
from sascsv.formats.records.record import Record, Written, columns_to_json
from sascsv.formats.source.base import Piece, Source
from sascsv.formats.source.ordered_file import OrderedFile
from sascsv.formats.source.to_arrow import Shape, ShapeTooNarrow, survey, typed_arrays
from sascsv.formats.values.sas_numbers import as_numpy

METADATA_KEY = b"sascsv"
_GROUP_BYTES, _MOST_GROUP_BYTES, _GROUP_ROWS = 2**25, 2**28, 2**14
_SAMPLE = 1024


def write(source: Source, path: Path, shape: Shape | None = None) -> Written:
    """Parts must share one schema, so a part needs the `shape` of the whole file, or finds it."""
    if shape or source.options.part:
        return _write(source, path, shape or survey(source))
    try:
        # Most files need nothing special, and are read just once.
        return _write(source, path, Shape())
    except ShapeTooNarrow:
        return _write(source, path, survey(source))


def join(parts: Sequence[Path], records: Sequence[Record], folder: Path) -> Written:
    """The parts become a folder, with no copy."""
    folder.mkdir()
    for number, part in enumerate(parts, 1):
        name = folder / f"part-{number:05}.parquet"
        try:
            os.link(part, name)
        except OSError:  # not every file system has hard links
            shutil.copyfile(part, name)
    return Written(sum((record.checksum for record in records), Checksum()))


def row_group_bytes(columns: int) -> int:
    """The footer has an entry for each column of each group, so a wide table needs large groups."""
    return min(max(_GROUP_BYTES, 8 * columns * _GROUP_ROWS), _MOST_GROUP_BYTES)


def _write(source: Source, path: Path, shape: Shape) -> Written:
    schema = shape.schema(source.columns)
    described = {"label": source.label, "columns": columns_to_json(source.columns)}
    empty = pa.Table.from_batches([], schema.with_metadata({METADATA_KEY: json.dumps(described)}))
    footer = Footer(_encode(empty)[1])

    def encode(piece: Piece) -> tuple[bytes | memoryview, bytes]:
        arrays = typed_arrays(source, piece, shape)
        if not (arrays and piece.rows):
            return b"", b""
        return _encode(pa.Table.from_arrays(arrays, schema=schema))

    size = row_group_bytes(len(source.columns))
    if size > _GROUP_BYTES:
        source.threads = min(source.threads, _MOST_GROUP_BYTES // size)
    with OrderedFile.create(path) as file:
        file.append(MAGIC)
        for offset, its_footer in file.fill(source, encode, size):
            if its_footer:
                footer.add(its_footer, offset)
        file.append(footer.to_bytes())
    return Written(file.checksum)


def _repeats(column: pa.ChunkedArray) -> bool:
    """Ids and amounts would only overflow a dictionary, at a third of the cost of encoding them."""
    if column.type != pa.float64() or len(column) < _SAMPLE:
        return True
    sample = as_numpy(column.chunk(0))[:_SAMPLE]
    sample = np.sort(sample[~np.isnan(sample)])
    return bool(np.count_nonzero(sample[1:] == sample[:-1]) > len(sample) // 10)


def _encode(table: pa.Table) -> tuple[memoryview, bytes]:
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        compression="zstd",
        compression_level=3,
        use_dictionary=[name for name in table.column_names if _repeats(table[name])],
        dictionary_pagesize_limit=2**17,
        write_batch_size=8192,
        write_statistics=[field.name for field in table.schema if field.type != pa.string()],
        write_page_index=False,  # Footer does not move one
    )
    return split_file(memoryview(sink.getvalue()).cast("B"))
