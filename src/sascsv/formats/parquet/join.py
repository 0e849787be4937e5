"""Joins Parquet shards into a folder with one schema. Nothing is decoded."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from functools import reduce
from operator import or_
from pathlib import Path
from struct import pack
from typing import BinaryIO

import pyarrow.parquet as pq

from sascsv.core.checksum import Checksum
from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError
from sascsv.formats.parquet.footer import MAGIC, footer
from sascsv.formats.parquet.row_groups import Chunk, Encoded, lay_out
from sascsv.formats.source.ordered_file import OrderedFile
from sascsv.formats.source.shape import MISSING_CODE_SUFFIX, Shape
from sascsv.records.record import Record, Written

_PACKED_AS = {"DOUBLE": "<d", "INT32": "<i", "INT64": "<q"}


def shape_of(path: Path, columns: Sequence[Column]) -> Shape:
    types = {field.name: field.physical_type for field in pq.read_metadata(path).schema}
    numbers = [column for column in columns if column.type != "text"]
    missing_codes = types.keys() - {column.name for column in columns}
    return Shape(
        frozenset(c.name for c in numbers if c.name + MISSING_CODE_SUFFIX in missing_codes),
        frozenset(c.name for c in numbers if c.type != "number" and types[c.name] == "DOUBLE"),
    )


def join_as_folder(parts: Sequence[Path], records: Sequence[Record], folder: Path) -> Written:
    """Joins the parts as a folder of Parquet files, by hard links where possible.

    A part is rewritten only if it lacks a column for another part's special missing codes.
    """
    columns, total = records[0].columns, Checksum()
    shapes = [shape_of(part, columns) for part in parts]
    shared = reduce(or_, shapes)
    folder.mkdir()
    for number, (part, record, shape) in enumerate(zip(parts, records, shapes, strict=True), 1):
        name = folder / f"part-{number:05}.parquet"
        if shape.kept_as_numbers != shared.kept_as_numbers:
            raise SasCsvError(f"{part}: its dates have other types than the other parts'.")
        if shape != shared:
            total += _reshape(part, columns, shared, record.label, name)
            continue
        try:
            os.link(part, name)
        except OSError:  # not every file system has hard links
            shutil.copyfile(part, name)
        total += record.checksum
    return Written(total)


def _reshape(
    part: Path, columns: Sequence[Column], shape: Shape, label: str, path: Path
) -> Checksum:
    """Copies the part, with the further columns that `shape` has."""
    found = pq.read_metadata(part)
    places = {name: place for place, name in enumerate(found.schema.names)}
    with part.open("rb") as file, OrderedFile.create(path) as out:

        def encoded(column: Column, group: pq.RowGroupMetaData) -> tuple[Encoded, Encoded | None]:
            missing_codes = column.name in shape.with_missing_codes and places.get(
                column.name + MISSING_CODE_SUFFIX
            )
            return (
                _read_chunk(file, group.column(places[column.name])),
                _read_chunk(file, group.column(missing_codes)) if missing_codes else None,
            )

        groups = []
        out.append(MAGIC)
        for old in map(found.row_group, range(found.num_row_groups)):
            data, group = lay_out(old.num_rows, columns, (encoded(c, old) for c in columns))
            out.append(data)
            groups.append(group)
        out.append(footer(groups, columns, shape, label))
    return out.checksum


def _read_chunk(file: BinaryIO, described: pq.ColumnChunkMetaData) -> Encoded:
    start, found = (
        described.dictionary_page_offset or described.data_page_offset,
        described.statistics,
    )
    extremes = None
    if found.has_min_max:
        least, most, form = found.min_raw, found.max_raw, _PACKED_AS.get(described.physical_type)
        extremes = (pack(form, least), pack(form, most)) if form else (least, most)
    file.seek(start)
    return file.read(described.total_compressed_size), Chunk(
        described.total_compressed_size,
        described.total_uncompressed_size,
        described.data_page_offset - start,
        found.null_count,
        extremes,
    )
