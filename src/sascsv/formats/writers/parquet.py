"""Parquet, with a row group encoded on each thread."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sascsv.formats.in_order import OrderedFile
from sascsv.formats.parquet_footer import MAGIC, Footer, split_file
from sascsv.formats.record import Written, columns_to_json
from sascsv.formats.source import Piece, Source
from sascsv.formats.stored import as_numpy
from sascsv.formats.typed import Shape, ShapeTooNarrow, survey, typed_arrays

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
