"""Where a dataset is: in a file, perhaps compressed, and perhaps as one member of several."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING

from sascsv.core.checksum import Checksum
from sascsv.core.errors import SasCsvError, error_context, nearest, wrap_os_errors
from sascsv.core.file_bytes import FileBytes
from sascsv.formats.registry import names_text, split_input

if TYPE_CHECKING:
    from sascsv.formats.archives.streams import ZipEntry

_STARTS = {b"HEADER RECORD*******LIB": "xpt", bytes(12) + b"\xc2\xea\x81\x60": "sas7bdat"}


@dataclass(frozen=True)
class Location:
    path: Path  # as the user names it, such as delivery.zip/trial.xpt/AE
    file: Path  # on the disk
    format: str | None  # as its name says
    compression: str = ""
    entry: ZipEntry | None = None
    member: str = ""  # of a transport file

    @property
    def entry_path(self) -> Path:
        """Returns a path that ends in the name of the file, even if that is in an archive."""
        return Path(self.entry.stored_name) if self.entry else self.file

    @contextmanager
    def open_stream(self) -> Iterator[IO[bytes]]:
        """Opens a stream of the uncompressed bytes, from the start."""
        if not self.compression:
            with self.file.open("rb") as file:
                yield file
            return
        from sascsv.formats.archives.streams import open_compressed, unpacking

        with unpacking(), open_compressed(self.file, self.compression, self.entry) as stream:
            yield stream

    @contextmanager
    def open_bytes(self) -> Iterator[FileBytes]:
        with self.open_stream() as stream:
            if not self.compression:
                yield FileBytes(stream, self.path)
                return
            from sascsv.formats.archives.unpack import UnpackedBytes

            with tempfile.TemporaryFile() as scratch:
                yield UnpackedBytes(stream, scratch, self.path, self.file.stat().st_size)

    def reader_format(self, has_delimiter: bool = False) -> str:
        """Returns the format whose reader should open the file.

        An unknown file goes to the SAS7BDAT reader, which can say what it really is.
        """
        is_text = has_delimiter or split_input(self.entry_path.name).is_text
        return self.true_format() or ("csv" if is_text else "sas7bdat")

    def true_format(self) -> str | None:
        """Returns the file's format, or None if it is unknown.

        SAS's own files are identified by their first bytes, since they come under any name.
        """
        if self.format in (None, "sas7bdat", "xpt"):
            with suppress(SasCsvError, OSError), self.open_stream() as stream:
                start = stream.read(80)
                return next((f for s, f in _STARTS.items() if start.startswith(s)), self.format)
        return self.format


def is_folder(path: Path) -> bool:
    """A folder named x.parquet is one dataset, so it does not count."""
    return path.is_dir() and path.suffix != ".parquet"


def file_of(path: Path) -> Path:
    """Returns the file that `path` names, or that contains the member which `path` names."""
    return path if path.exists() else next(filter(Path.is_file, path.parents), path)


def locate(path: Path, member: str | None = None, any_entry: bool = False) -> Location:
    """With `any_entry`, a file in a zip archive may have any name, as text files do."""
    file = file_of(path)
    inside = "/".join(filter(None, [*path.relative_to(file).parts, member]))
    name = split_input(file.name)
    if name.compression != "zip":
        return Location(path, file, name.format, name.compression, member=inside)
    datasets = entries_in_zip(file) if any_entry else datasets_in_zip(file, bool(inside))
    if any_entry and not inside:
        datasets = {key: own for key, own in datasets.items() if names_text(key)} or datasets
    if not datasets:
        raise SasCsvError("the archive holds no file in a format that sascsv reads.")
    if not inside and len(datasets) > 1:
        raise SasCsvError(
            f"the archive holds {len(datasets)} datasets. Convert it into a folder with --to, "
            f"or name one, as in --member {min(datasets)}."
        )
    entry, rest = _find_entry(list(datasets), inside)
    return replace(datasets[entry], path=path, member=rest)


def entries_in_zip(archive: Path) -> dict[str, Location]:
    from sascsv.formats.archives.streams import entries_of

    return {
        name: Location(archive / name, archive, split_input(name).format, "zip", entry)
        for name, entry in entries_of(archive).items()
        if not split_input(name).compression
    }


def datasets_in_zip(archive: Path, everything: bool = False) -> dict[str, Location]:
    """Returns the SAS7BDAT files in a zip archive.

    If it has none, or with `everything`, returns all the files that we can read.
    """
    found = entries_in_zip(archive)
    plain = {name: place for name, place in found.items() if place.format == "sas7bdat"}
    if plain and not everything:
        return plain
    return {
        name: place
        for name, place in found.items()
        if place.format
        or place.true_format()
        or (everything and names_a_catalog(place.path))
        or (everything and split_input(name).is_text)
    }


def names_a_catalog(path: Path) -> bool:
    return path.suffix.lower() == ".sas7bcat"


def _find_entry(names: list[str], inside: str) -> tuple[str, str]:
    """Returns the entry that `inside` names, and the rest of `inside`, which names a member."""
    above, _, last = inside.rpartition("/")
    for wanted, rest in ((inside, ""), (above, last)):
        if wanted in names:
            return wanted, rest
        found = [name for name in names if wanted.casefold() in _spellings(name.casefold())]
        if len(found) > 1:
            raise SasCsvError(f"{wanted} could be {' or '.join(found[:3])}. Give its whole name.")
        if found or (not wanted and len(names) == 1):
            return (found or names)[0], rest
    raise SasCsvError(f"the archive has no such dataset.{nearest(inside, names)}")


def _spellings(name: str) -> list[str]:
    return [s for own in (name, name.rpartition("/")[2]) for s in (own, split_input(own).stem)]


def content_checksum(path: Path) -> Checksum:
    """Returns the checksum of an input's uncompressed content, by a separate read."""
    with error_context(path), wrap_os_errors("read", path):
        if path.is_dir():
            return Checksum.of_path(path)
        with locate(path).open_stream() as stream:
            return Checksum.of_stream(stream)
