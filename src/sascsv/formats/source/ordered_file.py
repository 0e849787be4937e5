"""One file that many threads fill, in order."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeVar

from sascsv.core.checksum import Checksum
from sascsv.core.parallel import Sequencer, waiting
from sascsv.formats.source.base import Piece, Source

Result = TypeVar("Result")
_COPY_BYTES = 2**22


class OrderedFile:
    """A file to which several threads write their blocks in order.

    Only the choice of an offset is serial. Each thread writes the bytes that it has in
    cache.
    """

    def __init__(self, descriptor: int, seekable: bool, reserved: int = 0) -> None:
        """Wraps a file descriptor, leaving `reserved` bytes at the start for `put_first`."""
        self._descriptor, self._seekable, self._reserved = descriptor, seekable, reserved
        self._turns = Sequencer()
        self.checksum = Checksum()

    @classmethod
    @contextmanager
    def create(cls, path: Path, reserved: int = 0) -> Iterator[OrderedFile]:
        with path.open("wb", buffering=0) as file:
            yield cls(file.fileno(), True, reserved)

    def append(self, data: bytes) -> None:
        """Appends bytes to the file. It must not be called while a `fill` is running."""
        self._write(data, self.checksum.size)
        self.checksum += Checksum.of(data)

    def append_from(self, stream: BinaryIO, size: int) -> None:
        for start in range(0, size, _COPY_BYTES):
            self.append(stream.read(min(_COPY_BYTES, size - start)))

    def put_first(self, data: bytes) -> None:
        """Fills the reserved bytes. Nothing may be appended after that."""
        self._write(data, -self._reserved)
        self.checksum = Checksum.of(data) + self.checksum

    def fill(
        self,
        source: Source,
        encode: Callable[[Piece], tuple[bytes | memoryview, Result]],
        size: int,
    ) -> Iterator[tuple[int, Result]]:
        """Appends each piece's bytes. Yields their offset, and what else `encode` returned."""

        return source.map(lambda number, piece: self.place(number, partial(encode, piece)), size)

    def place(
        self, number: int, encode: Callable[[], tuple[bytes | memoryview, Result]]
    ) -> tuple[int, Result]:
        """Appends its bytes after those of all lower numbers."""
        with self._turns.expect(number):
            data, result = encode()
            checksum = Checksum.of(data)
            with waiting():
                with self._turns.take(number):
                    offset = self.checksum.size
                    self.checksum += checksum
                    if not self._seekable:
                        self._write(data, offset)
                if self._seekable:
                    self._write(data, offset)
        return offset, result

    def _write(self, data: bytes | memoryview, offset: int) -> None:
        done, offset = 0, offset + self._reserved
        with memoryview(data) as view:
            while done < len(view):
                if self._seekable:
                    done += os.pwrite(self._descriptor, view[done:], offset + done)
                else:
                    done += os.write(self._descriptor, view[done:])
