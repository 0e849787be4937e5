"""The few forms of Thrift's compact protocol that Parquet needs. Each is a type and its bytes."""

from __future__ import annotations

from collections.abc import Sequence

Value = tuple[int, bytes]
FALSE: Value = (2, b"")
STRUCT = 12


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def i32(count: int) -> Value:
    return 5, varint(count << 1)


def read_i32(encoded: bytes) -> int:
    """Decodes the bytes of `i32`."""
    return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(encoded)) >> 1


def i64(count: int) -> Value:
    return 6, varint(count << 1)


def binary(data: bytes) -> Value:
    return 8, varint(len(data)) + data


def list_of(items: Sequence[Value]) -> Value:
    kind, count = items[0][0] if items else STRUCT, len(items)
    header = bytes([count << 4 | kind]) if count < 15 else bytes([0xF0 | kind]) + varint(count)
    return 9, header + b"".join(data for _, data in items)


def struct(fields: dict[int, Value]) -> Value:
    """Encodes a Thrift struct. The field numbers must rise in steps of at most 15."""
    encoded, last = bytearray(), 0
    for number, (kind, data) in fields.items():
        encoded.append((number - last) << 4 | kind)
        encoded += data
        last = number
    return STRUCT, bytes(encoded + b"\0")
