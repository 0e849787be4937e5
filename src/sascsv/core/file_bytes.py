"""An open input's bytes, at any offset and on any thread."""

from __future__ import annotations

import math
import os
import threading
from pathlib import Path
from typing import IO

from sascsv import _kernel
from sascsv.core.checksum import Checksum
from sascsv.core.errors import FETCH_AGAIN, SasCsvError, wrap_os_errors
from sascsv.core.parallel import waiting
from sascsv.core.shared_reads import Sharer

_BLOCK = 2**22


class FileBytes:
    """Random access to the bytes of an open file. `path` is the file's name in messages."""

    def __init__(self, file: IO[bytes], path: Path) -> None:
        self.file, self.path = file, path
        self._opened_as = self._size_and_time()
        self._buffers = threading.local()
        self.sums: dict[int, Checksum] | None = None  # if wanted: of the spans read, by offset

    def size_up_to(self, limit: float) -> int:
        """Returns the file's size, or `limit` if that is less.

        Finding the full size may mean decompressing the whole file.
        """
        return int(min(limit, self._opened_as[0]))

    def read(self, offset: int, size: int) -> bytes:
        buffer = bytearray(size)
        self._read_into(memoryview(buffer), offset)
        return bytes(buffer)

    def read_for_kernel(self, offset: int, size: int, sharer: Sharer | None = None) -> bytearray:
        """Reads bytes into a buffer that has spare bytes at its end for the kernel.

        The same thread's next call may overwrite the buffer.
        """

        def filled(buffer: bytearray) -> bytearray:
            self._read_into(memoryview(buffer)[:size], offset)
            return buffer

        with waiting():
            if sharer:
                found = sharer.read(offset, size, lambda: filled(bytearray(size + _kernel.SLACK)))
            else:
                if len(getattr(self._buffers, "held", b"")) < size + _kernel.SLACK:
                    self._buffers.held = bytearray(size + _kernel.SLACK)
                found = filled(self._buffers.held)
        if self.sums is not None:
            self.sums[offset] = Checksum.of(memoryview(found)[:size])
        return found

    def checksum(self, start: int = 0, stop: int | None = None) -> Checksum:
        """Returns the checksum of a range of bytes.

        It reads only the bytes that the kernel has not been given, usually the header.
        """
        stop = self.size_up_to(math.inf) if stop is None else stop
        total, known = Checksum(), self.sums or {}
        for offset in [*sorted(at for at in known if start <= at < stop), stop]:
            while (at := start + total.size) < offset:
                total += Checksum.of(self.read(at, min(offset - at, _BLOCK)))
            if at == offset < stop:
                total += known[offset]
        return total

    def expect(self, size: int) -> None:
        """Announces that the whole file will be read, and that its header gives this size."""

    def check(self, to_the_end: bool) -> None:
        """Raises if what was read cannot be trusted."""
        if self._size_and_time() != self._opened_as:
            raise SasCsvError("the file changed while it was read. Run again once it is complete.")

    def _size_and_time(self) -> tuple[int, int]:
        status = os.fstat(self.file.fileno())
        return status.st_size, status.st_mtime_ns

    def _read_into(self, buffer: memoryview, offset: int) -> None:
        with wrap_os_errors("read", self.path):
            while buffer:
                count = os.preadv(self.file.fileno(), [buffer], offset)
                if count == 0:
                    raise SasCsvError(f"the file is cut off at byte {offset:,}. {FETCH_AGAIN}")
                buffer, offset = buffer[count:], offset + count
