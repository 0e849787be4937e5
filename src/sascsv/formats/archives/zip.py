"""SAS7BDAT in a zip archive. One of several members is named as archive.zip/member.sas7bdat."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import ZipFile

from sascsv.errors import SasCsvError, nearest
from sascsv.formats.archives.unpack import open_packed, unpacking
from sascsv.formats.registry import archive_of
from sascsv.formats.source.base import Source
from sascsv.options import Options


def members(archive: Path) -> dict[str, tuple[str, int]]:
    """Each dataset's stored name and unpacked size, by a path that stays below the archive."""
    found: dict[str, tuple[str, int]] = {}
    with unpacking(), ZipFile(archive) as contents:
        for entry in contents.infolist():
            parts = PurePosixPath(entry.filename.replace("\\", "/").lstrip("/")).parts
            # macOS adds a ._name file, which is no dataset, beside each real one.
            if entry.filename.lower().endswith(".sas7bdat") and not parts[-1].startswith("._"):
                name = "/".join("__" if part == ".." else part for part in parts)
                if name in found:
                    raise SasCsvError(f"it holds {name!r} twice. Unpack it, and rename one.")
                found[name] = entry.filename, entry.file_size
    return found


def open_source(path: Path, options: Options, start_only: bool = False) -> Source:
    archive = archive_of(path) or path
    datasets = members(archive)
    name = path.relative_to(archive).as_posix()
    if not datasets:
        raise SasCsvError("the archive holds no .sas7bdat file.")
    if path == archive and len(datasets) > 1:
        raise SasCsvError(
            f"the archive holds {len(datasets)} datasets. Convert it into a folder with --to, "
            f"or name one, as in {archive / min(datasets)}."
        )
    if path != archive and name not in datasets:
        raise SasCsvError(f"the archive has no such dataset.{nearest(name, datasets)}")
    stored_name, _ = datasets[min(datasets) if path == archive else name]

    @contextmanager
    def open_member() -> Iterator[IO[bytes]]:
        with ZipFile(archive) as contents:
            try:
                stream = contents.open(stored_name)
            except RuntimeError:
                raise SasCsvError(
                    "it has a password, or a compression such as Deflate64. Unpack it with unzip."
                ) from None
            with stream:
                yield stream

    return open_packed(path, options, open_member, start_only)
