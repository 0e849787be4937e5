"""Checksums of files, and of outputs that are folders."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from isal.isal_zlib import crc32, crc32_combine

Json = dict[str, Any]


@dataclass(frozen=True)
class Checksum:
    """The size and CRC-32 of some bytes.

    CRC-32 is used because threads and shards can each checksum their own bytes.
    """

    size: int = 0
    crc: int = 0

    @classmethod
    def of(cls, data: bytes | memoryview) -> Checksum:
        return cls(len(data), crc32(data))

    @classmethod
    def of_path(cls, path: Path) -> Checksum:
        total, buffer = cls(), memoryview(bytearray(2**20))
        for name in files_of(path):
            with name.open("rb", buffering=0) as file:
                while size := file.readinto(buffer):
                    total += cls.of(buffer[:size])
        return total

    @classmethod
    def of_stream(cls, stream: IO[bytes]) -> Checksum:
        return sum(map(cls.of, iter(lambda: stream.read(2**20), b"")), cls())

    @classmethod
    def from_json(cls, stated: Json) -> Checksum:
        return cls(stated["bytes"], int(stated["checksum"].removeprefix("crc32:"), 16))

    def __add__(self, later: Checksum) -> Checksum:
        return Checksum(self.size + later.size, crc32_combine(self.crc, later.crc, later.size))

    def to_json(self) -> Json:
        return {"bytes": self.size, "checksum": f"crc32:{self.crc:08x}"}


def files_of(output: Path) -> list[Path]:
    """Returns the output itself or, if it is a folder, its files sorted by name."""
    if output.is_dir():
        return sorted(path for path in output.iterdir() if not path.name.startswith("."))
    return [output]


def size_of(output: Path) -> int:
    return sum(path.stat().st_size for path in files_of(output))
