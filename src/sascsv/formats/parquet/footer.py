"""A Parquet file's footer. Field numbers and constants are those of parquet.thrift."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from struct import pack

from sascsv.core.columns import Column, ColumnType
from sascsv.formats.parquet.labels import label_entries
from sascsv.formats.parquet.row_groups import PLAIN, RLE, RLE_DICTIONARY, Chunk, RowGroup
from sascsv.formats.parquet.thrift import FALSE, Value, binary, i32, i64, list_of, struct
from sascsv.formats.source.shape import Shape
from sascsv.records.record import columns_to_json

MAGIC, METADATA_KEY = b"PAR1", b"sascsv"
WRITER = "sascsv version 1.0.0 (build 0)"  # the version of this layout, not of the package

_OPTIONAL, _ZSTD, _EMPTY = i32(1), i32(6), struct({})
_LOCAL_MICROS = struct({1: FALSE, 2: struct({2: _EMPTY})})
_PHYSICAL = {"number": i32(5), "date": i32(1), "datetime": i32(2), "time": i32(2), "text": i32(6)}
# The converted type, which old readers need, and the logical one.
_MEANING = {
    "number": {},
    "date": {6: i32(6), 10: struct({6: _EMPTY})},
    "datetime": {10: struct({8: _LOCAL_MICROS})},
    "time": {10: struct({7: _LOCAL_MICROS})},
    "text": {6: i32(0), 10: struct({1: _EMPTY})},
}
_ENCODINGS = list_of([PLAIN, RLE]), list_of([PLAIN, RLE, RLE_DICTIONARY])
_ZERO, _NEGATIVE_ZERO = pack("<d", 0.0), pack("<d", -0.0)


def footer(
    groups: Sequence[RowGroup], columns: Sequence[Column], shape: Shape, label: str
) -> bytes:
    """Returns the Parquet footer for row groups that lie back to back after MAGIC."""
    fields = shape.fields(columns)
    schema = [struct({4: binary(b"schema"), 5: i32(len(fields))})] + [
        struct({1: _PHYSICAL[kind], 3: _OPTIONAL, 4: binary(name.encode())} | _MEANING[kind])
        for name, kind in fields.items()
    ]
    described = json.dumps({"label": label, "columns": columns_to_json(columns)}).encode()
    entries = {METADATA_KEY: described} | label_entries(columns, label)
    _, data = struct(
        {
            1: i32(2),
            2: list_of(schema),
            3: i64(sum(group.rows for group in groups)),
            4: list_of(list(_row_groups(groups, columns, shape))),
            5: list_of(
                [struct({1: binary(key), 2: binary(text)}) for key, text in entries.items()]
            ),
            6: binary(WRITER.encode()),
            7: list_of([struct({1: _EMPTY})] * len(fields)),  # statistics follow each type's order
        }
    )
    return data + len(data).to_bytes(4, "little") + MAGIC


def _row_groups(
    groups: Sequence[RowGroup], columns: Sequence[Column], shape: Shape
) -> Iterator[Value]:
    fields = [(list_of([binary(n.encode())]), kind) for n, kind in shape.fields(columns).items()]
    offset = len(MAGIC)
    for group in groups:
        start, rows, listed = offset, i64(group.rows), []
        for column, (values, missing_codes) in zip(columns, group.chunks, strict=True):
            listed.append((values, offset))
            offset += values.size
            if missing_codes:
                listed += (
                    [(missing_codes, offset)] if column.name in shape.with_missing_codes else []
                )
                offset += missing_codes.size
        yield struct(
            {
                1: list_of([_chunk(*c, *f, rows) for c, f in zip(listed, fields, strict=True)]),
                2: i64(sum(chunk.unpacked_size for chunk, _ in listed)),
                3: rows,
                5: i64(start),
                6: i64(sum(chunk.size for chunk, _ in listed)),
            }
        )


def _chunk(chunk: Chunk, offset: int, path: Value, kind: ColumnType, rows: Value) -> Value:
    statistics = {3: i64(chunk.nulls)}
    if chunk.extremes:
        least, most = chunk.extremes
        if kind == "number":  # the format asks that a zero at either end admit both zeros
            least = _NEGATIVE_ZERO if least == _ZERO else least
            most = _ZERO if most == _NEGATIVE_ZERO else most
        statistics |= {5: binary(most), 6: binary(least)}
    described = {
        1: _PHYSICAL[kind],
        2: _ENCODINGS[bool(chunk.dictionary_size)],
        3: path,
        4: _ZSTD,
        5: rows,
        6: i64(chunk.unpacked_size),
        7: i64(chunk.size),
        9: i64(offset + chunk.dictionary_size),
    }
    if chunk.dictionary_size:
        described[11] = i64(offset)
    described[12] = struct(statistics)
    return struct({2: i64(0), 3: struct(described)})
