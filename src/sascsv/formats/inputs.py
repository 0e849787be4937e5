"""From folders, globs and files to named datasets."""

from __future__ import annotations

import glob
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sascsv.core.errors import PlacedError, SasCsvError, wrap_os_errors
from sascsv.formats.location import Location, datasets_in_zip, file_of, is_folder, locate
from sascsv.formats.registry import names_text, split_input, text_stem
from sascsv.formats.sas7bdat.header import HEADER_BYTES, parse_header
from sascsv.formats.xpt.listing import member_sizes
from sascsv.records.record import is_from_a_study

_USUAL_COMPRESSION_RATIO = 4
_USUAL_NAME = re.compile(r"(?is).*\.(sas7bdat|sas7bdat\.gz|zip)")  # what a folder stands for
_FILE_NAME = re.compile(r".*\.(?:[A-Za-z]{1,5}|bz2|sas7b[a-z]{3})")


class NoDatasets(PlacedError):
    pass


@dataclass(frozen=True)
class Dataset:
    name: str
    path: Path
    format: str
    size: int  # once decompressed
    mtime_ns: int
    is_compressed_file: bool = False


def find_datasets(
    inputs: Iterable[str],
    output: Path | None = None,
    may_be_absent: bool = False,
    has_layout: Callable[[str], bool] = lambda name: False,
) -> dict[str, Dataset]:
    """Datasets by name, sorted. What was written to the `output` folder is not among them.

    With `may_be_absent`, a file that is named outright need not be there yet. `has_layout` tells
    whether a dataset of that name would be fixed-width text.
    """
    skipped = os.path.realpath(output) if output else None
    found: dict[str, Dataset] = {}
    for entry in inputs:
        with wrap_os_errors("read", entry):
            datasets = []
            for path, base, is_named in _files(os.path.expanduser(entry), skipped):
                if text := _text_dataset(path, base, is_named, has_layout):
                    datasets.append(text)
                elif _is_data(path, entry, is_named):
                    found_there = datasets_in(path, base, may_be_absent)
                    datasets += (d for d in found_there if is_named or d.format == "sas7bdat")
        if not datasets:
            raise NoDatasets(
                f"{entry}: there is no .sas7bdat file there. Check the path. "
                'Other formats are given by file or glob, such as "incoming/*.csv", and '
                "fixed-width text needs a `layout`."
            )
        for dataset in datasets:
            # Queries ignore case, and so do some file systems.
            other = found.setdefault(dataset.name.casefold(), dataset)
            if other.path != dataset.path and other.path.absolute() != dataset.path.absolute():
                raise SasCsvError(
                    f"{other.path} and {dataset.path} would both be the dataset {dataset.name!r}. "
                    "Rename one, or leave it out. If their folders differ, give the one above both."
                )
    return {dataset.name: dataset for _, dataset in sorted(found.items())}


def files_named(name: str) -> dict[str, Path]:
    """Returns the datasets that a glob matches, or the one file of that name."""
    path = Path(os.path.expanduser(name))
    if not glob.has_magic(name) or file_of(path).is_file():
        return {name: path}
    return {dataset.name: dataset.path for dataset in find_datasets([name]).values()}


def dataset_name(relative_stem: str) -> str:
    name = re.sub(r"[^\w./-]", "_", unicodedata.normalize("NFC", relative_stem))
    return "/".join(part if part.strip(".") else "_" for part in name.split("/"))


def _files(entry: str, output: str | None) -> Iterator[tuple[Path, Path, bool]]:
    """Yields the files of one input entry.

    Each comes with the folder that its name is relative to, and whether the entry itself
    names the file.
    """
    path = Path(entry)
    if os.path.exists(entry) or not glob.has_magic(entry):
        if not is_folder(path):
            yield path, file_of(path).parent, True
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
        is_named = not is_folder(match)
        for file in [match] if is_named else walk(match, skipped):
            if not (start == output and made_by_study(file)):
                yield file, base, is_named


def _is_data(file: Path, entry: str, is_named: bool) -> bool:
    if not is_named:
        return bool(_USUAL_NAME.fullmatch(file.name))
    is_glob = glob.has_magic(entry) and not os.path.exists(entry)
    return not is_glob or split_input(entry).is_text or holds_data(file)


def text_dataset_name(path: Path, base: Path) -> str:
    file = file_of(path)
    parts = [file.relative_to(base), *([path.relative_to(file)] if path != file else [])]
    return dataset_name("/".join(text_stem(part.as_posix()) for part in parts))


def _text_dataset(
    path: Path, base: Path, is_named: bool, has_layout: Callable[[str], bool]
) -> Dataset | None:
    """In a folder, only files with the usual endings can be text, and a SAS file never is."""
    compression = split_input((file := file_of(path)).name).compression
    may_be_text = (
        path.suffix.lower() != ".sas" if is_named else names_text(path.name) or compression == "zip"
    )
    if not (may_be_text and has_layout(name := text_dataset_name(path, base))):
        return None
    if not file.exists():
        return Dataset(name, path, "text", 0, 0, bool(compression)) if is_named else None
    with suppress(SasCsvError):
        if locate(path, any_entry=True).true_format() in ("sas7bdat", "xpt"):
            return None
    size = _likely_size(file.stat().st_size, compression)
    return Dataset(name, path, "text", size, file.stat().st_mtime_ns, bool(compression))


def _likely_size(file_size: int, compression: str) -> int:
    return file_size * _USUAL_COMPRESSION_RATIO if compression else file_size


def walk(folder: Path, skipped: set[str]) -> Iterator[Path]:
    skipped = skipped | {os.path.realpath(folder)}  # a link may lead back up
    with wrap_os_errors("read", folder), os.scandir(folder) as listing:
        entries = [entry for entry in listing if not entry.name.startswith(".")]
    for entry in sorted(entries, key=lambda entry: entry.name):
        if entry.is_dir():
            if os.path.realpath(entry) not in skipped:
                yield from walk(Path(entry), skipped)
        else:
            if entry.is_symlink():
                _refuse_broken_link(Path(entry))
            yield Path(entry)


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
    """Raises if the path is a broken link, unless its name is clearly that of a file.

    A link to a folder may stand for a whole year of data.
    """
    if path.is_symlink() and not path.exists() and not _FILE_NAME.fullmatch(path.name):
        raise PlacedError(
            f"{path}: this link leads to {os.readlink(path)}, which is not there. "
            "Mount that folder, or remove the link."
        )


def _is_inside(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder.rstrip(os.sep) + os.sep)


def made_by_study(file: Path) -> bool:
    whole = file.parent if file.parent.suffix == ".parquet" else file
    with suppress(SasCsvError):
        for output in (whole, file.parent.with_name(f"{file.parent.name}.csv")):  # or a split's
            if is_from_a_study(output):
                return True
    return False


def holds_data(file: Path) -> bool:
    name = split_input(file.name)
    if name.format or name.compression == "zip":
        return True
    return file.is_file() and bool(Location(file, file, None, name.compression).true_format())


def datasets_in(path: Path, base: Path, may_be_absent: bool = False) -> Iterator[Dataset]:
    """Yields the datasets in a file.

    An unreadable file counts as one dataset, which fails in its own job and stops no other.
    """
    file = file_of(path)
    name, stem = split_input(file.name), _stem(file.relative_to(base))
    if may_be_absent and name.format and not os.path.lexists(file):
        yield Dataset(dataset_name(stem), path, name.format, 0, 0, bool(name.compression))
        return
    status = file.lstat() if file.is_symlink() and not file.exists() else file.stat()
    if file.is_dir():
        status = max((part.stat() for part in (file, *file.iterdir())), key=lambda s: s.st_mtime_ns)
    found = [(path, name.format or "sas7bdat", status.st_size)]
    if file.is_file() and (name.compression or name.format in (None, "xpt") or path != file):
        with suppress(SasCsvError, OSError):
            found = _inside(path, status.st_size)
    for own, extension, size in found:
        title = "/".join([stem, *map(_stem, map(Path, own.relative_to(file).parts))])
        yield Dataset(
            dataset_name(title), own, extension, size, status.st_mtime_ns, bool(name.compression)
        )


def _stem(path: Path) -> str:
    return split_input(path.as_posix()).stem


def _inside(path: Path, file_size: int) -> list[tuple[Path, str, int]]:
    """Returns the path, format and uncompressed size of each dataset in a file."""
    is_whole_zip = split_input(path.name).compression == "zip" and path.is_file()
    places = list(datasets_in_zip(path).values()) if is_whole_zip else [locate(path)]
    found = []
    for place in places:
        extension = place.reader_format()
        own = place.path if places[1:] else path
        size = place.entry.size if place.entry else _likely_size(file_size, place.compression)
        members: dict[str, int] = {}
        with suppress(SasCsvError):
            if extension == "xpt" and not place.member:
                members = member_sizes(place)
            elif extension == "sas7bdat" and place.compression and not place.entry:
                with place.open_stream() as stream:
                    size = parse_header(stream.read(HEADER_BYTES), None).file_size
        if len(members) > 1:
            found += [(own / name, extension, size) for name, size in members.items()]
        else:
            found.append((own, extension, sum(members.values()) or size))
    return found
