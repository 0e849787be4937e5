"""What is inside an archive, as a stream."""

from __future__ import annotations

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from gzip import BadGzipFile
from lzma import LZMAError
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast
from zipfile import BadZipFile, ZipFile

from isal import igzip, isal_zlib

from sascsv.core.errors import FETCH_AGAIN, SasCsvError

_ISAL_ERROR = cast(type[Exception], isal_zlib.error)


@dataclass(frozen=True)
class ZipEntry:
    """A file in a zip archive."""

    stored_name: str
    size: int


@contextmanager
def unpacking() -> Iterator[None]:
    try:
        yield
    except (
        EOFError,
        BadGzipFile,
        BadZipFile,
        LZMAError,
        zlib.error,
        _ISAL_ERROR,
        OSError,
    ) as error:
        if getattr(error, "errno", None):  # the system's, not a decompressor's
            raise
        raise SasCsvError(f"the archive is damaged or cut off. {FETCH_AGAIN}") from None


def entries_of(archive: Path) -> dict[str, ZipEntry]:
    """Returns the archive's files, keyed by paths that cannot lead outside the archive."""
    found: dict[str, ZipEntry] = {}
    with unpacking(), _zip_file(archive) as contents:
        for entry in contents.infolist():
            parts = PurePosixPath(entry.filename.replace("\\", "/").lstrip("/")).parts
            # macOS adds a ._name file, which is no dataset, beside each real one.
            if parts and not entry.is_dir() and not parts[-1].startswith("._"):
                name = "/".join("__" if part == ".." else part for part in parts)
                if name in found:
                    raise SasCsvError(f"it holds {name!r} twice. Unpack it, and rename one.")
                found[name] = ZipEntry(entry.filename, entry.file_size)
    return found


@contextmanager
def open_compressed(path: Path, compression: str, entry: ZipEntry | None) -> Iterator[IO[bytes]]:
    """Reads from it belong inside `unpacking`."""
    if entry:
        with _zip_file(path) as contents:
            try:
                stream = contents.open(entry.stored_name)
            except RuntimeError:
                raise SasCsvError(
                    "it has a password, or a compression such as Deflate64. Unpack it with unzip."
                ) from None
            with stream:
                yield stream
    else:
        with path.open("rb") as file, _decompressor(file, compression) as stream:
            yield stream


def _zip_file(path: Path) -> ZipFile:
    try:
        return ZipFile(path)
    except (NotImplementedError, UnicodeError):
        raise BadZipFile from None


def _decompressor(file: IO[bytes], compression: str) -> Any:
    if compression == "gz":
        return igzip.open(file, "rb")  # type: ignore[no-untyped-call]
    if compression == "bz2":
        import bz2

        return bz2.open(file)
    import pyarrow as pa

    # Unlike zstandard's reader, Arrow's notices a stream that is cut off.
    return io.BufferedReader(pa.CompressedInputStream(file, "zstd"))
