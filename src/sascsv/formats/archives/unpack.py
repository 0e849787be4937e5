"""A SAS7BDAT file inside an archive. Pages need random access, so it is unpacked to scratch."""

from __future__ import annotations

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from gzip import BadGzipFile
from pathlib import Path
from typing import IO, BinaryIO, cast

from isal import isal_zlib

from sascsv.errors import SasCsvError, StorageError, explaining
from sascsv.formats.sas.read import SasSource, open_file, source_of
from sascsv.formats.source.base import Source
from sascsv.formats.source.clock_formats import settle_clock_formats
from sascsv.options import Options
from sascsv.sas7bdat.header import FETCH_AGAIN, damaged
from sascsv.sas7bdat.metadata import read_metadata

OpenStream = Callable[[], AbstractContextManager[IO[bytes]]]

MAX_TRAILING_BYTES = 2**26
_BLOCK = 2**22
_ISAL_ERROR = cast(type[Exception], isal_zlib.error)


@contextmanager
def unpacking() -> Iterator[None]:
    try:
        yield
    except (EOFError, BadGzipFile, zipfile.BadZipFile, zlib.error, _ISAL_ERROR):
        raise SasCsvError(f"the archive is damaged or cut off. {FETCH_AGAIN}") from None


def open_packed(path: Path, options: Options, open_stream: OpenStream, start_only: bool) -> Source:
    with unpacking(), open_stream() as stream:

        def read(offset: int, size: int) -> bytes:
            stream.seek(offset)
            data = stream.read(size)
            if len(data) < size:
                raise SasCsvError(f"the packed file is cut off. {FETCH_AGAIN}")
            return data

        metadata = read_metadata(read, None, options.encoding, options.invalid_text == "replace")

    resources = ExitStack()

    def unpack() -> BinaryIO:
        # The file has no name, so it vanishes with the process, even after kill -9.
        scratch = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        _unpack(path, open_stream, scratch, metadata.header.file_size)
        return scratch

    source = (
        source_of(unpack(), path, options)
        if options.reader == "pyreadstat" and not start_only
        else SasSource(path, options, metadata, lambda: open_file(unpack(), path, options))
    )
    source.resources.push(resources)
    settle_clock_formats(source, may_read=not start_only)
    return source


def _unpack(path: Path, open_stream: OpenStream, scratch: BinaryIO, promised: int) -> None:
    folder = tempfile.gettempdir()
    if promised > (free := shutil.disk_usage(folder).free):
        raise StorageError(
            f"{path}: it unpacks to {promised:,} bytes, and {folder} has {free:,} free. "
            "Point TMPDIR at a larger disk."
        )
    with explaining(f"unpack it into {folder}", path), unpacking(), open_stream() as stream:
        while block := stream.read(_BLOCK):
            scratch.write(block)
            if scratch.tell() > promised + MAX_TRAILING_BYTES:
                raise damaged("it unpacks to far more than its header promises")
        scratch.flush()
