"""Joins the footers of separately encoded Parquet row groups.

PyArrow encodes a file on one thread. So each thread encodes its rows as a small file of their
own, and the files' bodies are laid end to end. Only the offsets in the footer need to change.
Field numbers are those of parquet.thrift.
"""

from __future__ import annotations

from typing import Any

from thrift.protocol.TCompactProtocol import TCompactProtocol
from thrift.Thrift import TType
from thrift.transport.TTransport import TMemoryBuffer

MAGIC = b"PAR1"

Struct = dict[int, list[Any]]  # field number: [type, value]

_NUM_ROWS, _ROW_GROUPS = 3, 4  # in FileMetaData
_COLUMNS, _GROUP_OFFSET, _ORDINAL = 1, 5, 7  # in RowGroup
_CHUNK_OFFSET, _CHUNK_METADATA = 2, 3  # in ColumnChunk
_PAGE_OFFSETS = (9, 10, 11)  # in ColumnMetaData: data, index and dictionary pages
_SCALARS = {
    TType.BOOL: "Bool",
    TType.BYTE: "Byte",
    TType.I16: "I16",
    TType.I32: "I32",
    TType.I64: "I64",
    TType.DOUBLE: "Double",
    TType.STRING: "Binary",
}


def split_file(file: memoryview) -> tuple[memoryview, bytes]:
    """A Parquet file's row data and its footer."""
    start = len(file) - 8 - int.from_bytes(file[-8:-4], "little")
    return file[len(MAGIC) : start], bytes(file[start:-8])


class Footer:
    def __init__(self, of_empty_file: bytes) -> None:
        self._file = _parse(of_empty_file)
        self._groups: list[bytes] = []
        self._rows = 0

    def add(self, footer: bytes, offset: int) -> None:
        """Takes in a small file whose row data now starts at `offset`."""
        file, shift = _parse(footer), offset - len(MAGIC)
        self._rows += file[_NUM_ROWS][1]
        for group in file[_ROW_GROUPS][1][1]:
            group.pop(_ORDINAL, None)
            _shift(group, (_GROUP_OFFSET,), shift)
            for chunk in group[_COLUMNS][1][1]:
                _shift(chunk, (_CHUNK_OFFSET,), shift)
                _shift(chunk[_CHUNK_METADATA][1], _PAGE_OFFSETS, shift)
            self._groups.append(_serialise(group))

    def to_bytes(self) -> bytes:
        self._file[_NUM_ROWS][1] = self._rows
        self._file[_ROW_GROUPS][1] = (TType.STRUCT, self._groups)
        footer = _serialise(self._file)
        return footer + len(footer).to_bytes(4, "little") + MAGIC


def _shift(struct: Struct, fields: tuple[int, ...], by: int) -> None:
    for number in fields:
        if number in struct and struct[number][1]:
            struct[number][1] += by


def _parse(data: bytes) -> Struct:
    protocol = TCompactProtocol(TMemoryBuffer(data))

    def read(kind: int) -> Any:
        if kind == TType.LIST:
            item_kind, count = protocol.readListBegin()
            items = [read(item_kind) for _ in range(count)]
            protocol.readListEnd()
            return item_kind, items
        if kind != TType.STRUCT:
            return getattr(protocol, f"read{_SCALARS[kind]}")()
        struct = {}
        protocol.readStructBegin()
        while (field := protocol.readFieldBegin())[1] != TType.STOP:
            struct[field[2]] = [field[1], read(field[1])]
            protocol.readFieldEnd()
        protocol.readStructEnd()
        return struct

    parsed: Struct = read(TType.STRUCT)
    return parsed


def _serialise(struct: Struct) -> bytes:
    buffer = TMemoryBuffer()
    protocol = TCompactProtocol(buffer)

    def write(kind: int, value: Any) -> None:
        if kind == TType.LIST:
            protocol.writeListBegin(value[0], len(value[1]))
            for item in value[1]:
                write(value[0], item)
            protocol.writeListEnd()
        elif kind != TType.STRUCT:
            getattr(protocol, f"write{_SCALARS[kind]}")(value)
        elif isinstance(value, bytes):
            buffer.write(value)
        else:
            protocol.writeStructBegin("")
            for number, (field_kind, field) in value.items():
                protocol.writeFieldBegin("", field_kind, number)
                write(field_kind, field)
                protocol.writeFieldEnd()
            protocol.writeFieldStop()
            protocol.writeStructEnd()

    write(TType.STRUCT, struct)
    return bytes(buffer.getvalue())
