"""From folders, globs and files to named datasets."""

from __future__ import annotations

import glob
import gzip
import os
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sascsv.errors import PlacedError, SasCsvError, explaining
from sascsv.formats.records.record import is_from_a_study
from sascsv.formats.registry import FORMATS, split_extension
from sascsv.sas7bdat.header import HEADER_BYTES, parse_header

_FOUND_IN_FOLDERS = [key for key, known in FORMATS.items() if known.is_found_in_folders]
_FILE_NAME = re.compile(r".*\.(?:[A-Za-z]{1,5}|sas7b[a-z]{3})")


@dataclass(frozen=True)
class Dataset:
    name: str
    path: Path
    format: str
    size: int  # once unpacked
    mtime_ns: int


def find_datasets(
    inputs: Iterable[str], output: Path | None = None, may_be_absent: bool = False
) -> dict[str, Dataset]:
    """Datasets by name, sorted. What was written to the `output` folder is not among them.

    With `may_be_absent`, a file that is named outright need not be there yet.
    """
    skipped = os.path.realpath(output) if output else None
    found: dict[str, Dataset] = {}
    for entry in inputs:
        with explaining("read", entry):
            datasets = [
                dataset
                for path, base in _files(os.path.expanduser(entry), skipped)
                for dataset in _datasets(path, base, may_be_absent)
            ]
        if not datasets:
            raise PlacedError(
                f"{entry}: there is no .sas7bdat file there. Check the path. "
                'Other formats are given by file or glob, such as "incoming/*.csv".'
            )
        for dataset in datasets:
            # Queries ignore case, and so do some file systems.
            other = found.setdefault(dataset.name.casefold(), dataset)
            if other.path != dataset.path and other.path.absolute() != dataset.path.absolute():
                raise SasCsvError(
                    f"{other.path} and {dataset.path} would both be the dataset {dataset.name!r}. "
                    "Rename one, or give their common folder as the input."
                )
    return {dataset.name: dataset for _, dataset in sorted(found.items())}


def dataset_name(relative_stem: str) -> str:
    name = re.sub(r"[^\w./-]", "_", unicodedata.normalize("NFC", relative_stem))
    return "/".join(part if part.strip(".") else "_" for part in name.split("/"))


def _files(entry: str, output: str | None) -> Iterator[tuple[Path, Path]]:
    """Each file, and the folder that its name starts from."""
    path = Path(entry)
    if os.path.exists(entry) or not glob.has_magic(entry):
        if not _is_folder(path):
            yield path, path.parent
            return
        base, matches = path, [path]
    else:
        base = next(folder for folder in path.parents if not glob.has_magic(str(folder)))
        _refuse_broken_links_on_the_way(path)
        matches = [Path(match) for match in sorted(glob.glob(entry, recursive=True))]
    start = os.path.realpath(base)
    # Inputs are sought in the output folder only if the user pointed there.
    skipped = {output} if output and not _is_inside(start, output) else set()
    for match in matches:
        if any(_is_inside(os.path.realpath(match), folder) for folder in skipped):
            continue
        files = _walk(match, skipped) if _is_folder(match) else [match]
        for file in files:
            if split_extension(file.name)[1] and not (start == output and _made_by_study(file)):
                yield file, base


def _walk(folder: Path, skipped: set[str]) -> Iterator[Path]:
    skipped = skipped | {os.path.realpath(folder)}  # a link may lead back up
    with explaining("read", folder), os.scandir(folder) as listing:
        entries = [entry for entry in listing if not entry.name.startswith(".")]
    for entry in sorted(entries, key=lambda entry: entry.name):
        if entry.is_dir():
            if os.path.realpath(entry) not in skipped:
                yield from _walk(Path(entry), skipped)
        elif split_extension(entry.name)[1] in _FOUND_IN_FOLDERS:
            yield Path(entry)
        elif entry.is_symlink():
            _refuse_broken_link(Path(entry))


def _refuse_broken_links_on_the_way(pattern: Path) -> None:
    for folder in pattern.parents:
        # By itself, ** finds only folders, and a broken link is none.
        step = folder / "*" if folder.name == "**" else folder
        if glob.has_magic(str(folder)):
            for match in glob.glob(str(step), recursive=True):
                _refuse_broken_link(Path(match))
    if not pattern.suffix:
        for match in glob.glob(str(pattern), recursive=True):
            _refuse_broken_link(Path(match))


def _refuse_broken_link(path: Path) -> None:
    """It may stand for a whole year of data, unless it is plainly the name of a file."""
    if path.is_symlink() and not path.exists() and not _FILE_NAME.fullmatch(path.name):
        raise PlacedError(
            f"{path}: this link leads to {os.readlink(path)}, which is not there. "
            "Mount that folder, or remove the link."
        )


def _is_folder(path: Path) -> bool:
    return path.is_dir() and path.suffix != ".parquet"


def _is_inside(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder.rstrip(os.sep) + os.sep)


def _made_by_study(file: Path) -> bool:
    whole = file.parent if file.parent.suffix == ".parquet" else file
    with suppress(SasCsvError):
        for output in (whole, file.parent.with_name(f"{file.parent.name}.csv")):  # or a split's
            if is_from_a_study(output):
                return True
    return False


def _datasets(path: Path, base: Path, may_be_absent: bool) -> Iterator[Dataset]:
    stem, extension = split_extension(path.relative_to(base).as_posix())
    if may_be_absent and extension and not os.path.lexists(path):
        yield Dataset(dataset_name(stem), path, extension, 0, 0)
        return
    # A broken link is a dataset that fails in its own job, not a reason to stop the others.
    status = path.lstat() if path.is_symlink() and not path.exists() else path.stat()
    if path.is_dir():
        status = max((part.stat() for part in (path, *path.iterdir())), key=lambda s: s.st_mtime_ns)
    size = status.st_size * FORMATS[extension or "sas7bdat"].usual_packing
    if extension == "sas7bdat.gz":
        with suppress(SasCsvError, OSError, EOFError, zlib.error), gzip.open(path) as file:
            size = parse_header(file.read(HEADER_BYTES), None).file_size
    if extension == "zip":
        from sascsv.formats.archives.zip import members

        stem = split_extension(stem)[0]
        with suppress(SasCsvError, OSError):
            inside = members(path)
            if len(inside) != 1:
                for member, (_, size) in inside.items():
                    name = dataset_name(f"{stem}/{split_extension(member)[0]}")
                    yield Dataset(name, path / member, "zip", size, status.st_mtime_ns)
                return
            [(_, size)] = inside.values()
    yield Dataset(dataset_name(stem), path, extension or "sas7bdat", size, status.st_mtime_ns)
