"""Random access to a compressed file. It is unpacked into scratch, as far as it has been read."""

from __future__ import annotations

import math
import shutil
import tempfile
import threading
from pathlib import Path
from typing import IO

from sascsv.core.errors import SasCsvError, StorageError, damaged, wrap_os_errors
from sascsv.core.file_bytes import FileBytes
from sascsv.formats.archives.streams import unpacking

MAX_TRAILING_BYTES = 2**26
# Blank padding packs a few hundred times, and only a file built to fill a disk packs further.
MAX_RATIO, ANY_RATIO_BYTES = 5000, 2**28
_BLOCK = 2**20


class UnpackedBytes(FileBytes):
    """The bytes of a compressed file, decompressed into `scratch` as they are needed.

    `scratch` should have no name, so that it vanishes even after kill -9.
    """

    def __init__(
        self, stream: IO[bytes], scratch: IO[bytes], path: Path, compressed_size: int
    ) -> None:
        super().__init__(scratch, path)
        self._stream, self._lock = stream, threading.Lock()
        self._most = ANY_RATIO_BYTES + MAX_RATIO * compressed_size
        self._promised: int | None = None
        self._size, self._has_ended = 0, False
        self._failure: SasCsvError | None = None

    def expect(self, size: int) -> None:
        folder, self._promised = tempfile.gettempdir(), size
        if size - self._size > (free := shutil.disk_usage(folder).free):
            raise StorageError(
                f"{self.path}: it unpacks to {size:,} bytes, and {folder} has {free:,} free. "
                "Point TMPDIR at a larger disk."
            )

    def size_up_to(self, limit: float) -> int:
        if self._size < limit:
            with self._lock:
                while self._size < limit and not self._has_ended:
                    self._unpack_more()
        return int(min(limit, self._size))

    def check(self, to_the_end: bool) -> None:
        """Reads the rest of the archive if `to_the_end`, since its checksum is at its end."""
        if to_the_end:
            self.size_up_to(math.inf)

    def _read_into(self, buffer: memoryview, offset: int) -> None:
        self.size_up_to(offset + len(buffer))
        super()._read_into(buffer, offset)

    def _unpack_more(self) -> None:
        if self._failure:  # another thread met it, and the stream is of no more use
            raise self._failure
        try:
            with wrap_os_errors(f"unpack it into {tempfile.gettempdir()}", self.path), unpacking():
                self.file.write(block := self._stream.read(_BLOCK))
                self.file.flush()
            self._size, self._has_ended = self._size + len(block), not block
            if self._promised and self._size > self._promised + MAX_TRAILING_BYTES:
                raise damaged("it unpacks to far more than its header promises")
            if self._size > self._most:
                raise SasCsvError(
                    f"it unpacks to more than the limit, {MAX_RATIO:,} times its size. If it is "
                    "sound, unpack it yourself."
                )
        except SasCsvError as failure:
            self._failure = failure
            raise
