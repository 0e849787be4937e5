"""Files in an input folder that the inputs do not take, and the entries that would."""

from __future__ import annotations

import glob
import json
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from sascsv.core.errors import SasCsvError, some_of
from sascsv.formats.inputs import (
    Dataset,
    NoDatasets,
    datasets_in,
    find_datasets,
    holds_data,
    made_by_study,
    walk,
)
from sascsv.formats.location import datasets_in_zip, file_of, is_folder, names_a_catalog
from sascsv.formats.registry import split_input

_UNREADABLE = re.compile(
    r"(?i).*\.(xlsx?|sav|zsav|dta|rds|rdata|sd2|sd7|ssd\d*|sas7bvew|sashdat|cpt|cport|stc|7z|xz|rar|tar|tgz|tar\.\w+)"
)
_FIXED_WIDTH = re.compile(r"(?i).*\.(asc|dat)(\.(gz|bz2|zst))?")
NO_LAYOUT = "no `layout` names the SAS program that loads them"


@dataclass
class LeftOut:
    files: list[Path] = field(default_factory=list)  # those that `entries` take
    entries: list[str] = field(default_factory=list)
    refused: dict[Path, str] = field(default_factory=dict)  # each with the reason
    catalogs: list[Path] = field(default_factory=list)

    def sentences(self, inputs: Sequence[str]) -> Iterator[str]:
        if self.files:
            yield (
                f"{len(self.files):,} data file(s) in the input are left out: "
                f"{some_of([file.name for file in self.files])}. To take them:\n"
                f"  input: {json.dumps([*inputs, *self.entries], ensure_ascii=False)}"
            )
        for reason in dict.fromkeys(self.refused.values()):
            names = [file.name for file, why in self.refused.items() if why == reason]
            yield f"{len(names):,} file(s) are left out, as {reason}: {some_of(names)}."


def left_out(
    inputs: Sequence[str],
    taken: Collection[Dataset],
    ignored: Collection[Path] = (),
    can_read: Callable[[Dataset], bool] = lambda _: True,
) -> LeftOut:
    """Finds the files of a delivery that are not among the datasets `taken`.

    `ignored` are files and folders that are not part of the delivery.
    """
    found, skipped = LeftOut(), set(map(os.path.realpath, ignored))
    names = {dataset.name.casefold() for dataset in taken}
    paths = {
        os.path.abspath(p) for d in taken for p in (d.path, *d.path.parents[:2], file_of(d.path))
    }

    def takes(path: Path, base: Path) -> bool:
        try:
            datasets = list(datasets_in(path, base))
        except OSError:
            return False
        own = {dataset.name.casefold() for dataset in datasets}
        if own & names:
            found.refused[path] = "another dataset has the same name"
        elif not all(map(can_read, datasets)):
            found.refused[path] = "`sascsv info` cannot open them as they are"
        else:
            found.refused.pop(path, None)
            names.update(own)
        return path not in found.refused

    for entry in inputs:
        top, groups = Path(os.path.expanduser(entry)), dict[str, list[Path]]()
        for file in _candidates(top, skipped):
            if names_a_catalog(file):
                found.catalogs.append(file)
            elif os.path.abspath(file) in paths:
                for path in (p for p in _in_zip(file) if os.path.abspath(p) not in paths):
                    (found.catalogs if names_a_catalog(path) else groups.setdefault("", [])).append(
                        path
                    )
            elif os.path.realpath(file) in skipped:
                continue
            elif _UNREADABLE.fullmatch(file.name) or _is_unreadable_zip(file):
                found.refused[file] = "sascsv cannot read their format"
            elif _FIXED_WIDTH.fullmatch(file.name) and not holds_data(file):
                found.refused[file] = NO_LAYOUT
            elif holds_data(file) and not made_by_study(file):
                ending = file.name.removeprefix(split_input(file.name).stem) or file.suffix
                groups.setdefault(ending, []).append(file)
        for ending, files in groups.items():
            before, pattern = set(names), os.path.join(glob.escape(entry), "**", f"*{ending}")
            if (
                ending
                and all(takes(file, top) for file in files)
                and _matches_only(pattern, files, paths)
            ):
                found.entries.append(pattern)
            else:
                names.intersection_update(before)
                files = [file for file in files if takes(file, file_of(file).parent)]
                found.entries += map(str, files)
            found.files += files
    return found


def _candidates(top: Path, skipped: set[str]) -> Iterator[Path]:
    if is_folder(top):
        for file in walk(top, skipped):
            if file.parent.suffix != ".parquet" or file.parent == top:
                yield file
            elif file.name == min(name for name in os.listdir(file.parent) if name[0] != "."):
                yield file.parent  # its parts are one dataset
    elif top.is_file():
        yield top


def _in_zip(file: Path) -> list[Path]:
    with suppress(SasCsvError, OSError):
        if split_input(file.name).compression == "zip":
            usual = datasets_in_zip(file)
            return [p.path for name, p in datasets_in_zip(file, True).items() if name not in usual]
    return []


def _is_unreadable_zip(file: Path) -> bool:
    with suppress(SasCsvError, OSError):
        return split_input(file.name).compression == "zip" and not datasets_in_zip(file)
    return False


def _matches_only(pattern: str, files: list[Path], taken: set[str]) -> bool:
    wanted = taken | set(map(os.path.abspath, files))
    matches = glob.glob(os.path.expanduser(pattern), recursive=True)
    return all(
        os.path.abspath(match) in wanted
        or made_by_study(Path(match))
        or not holds_data(Path(match))
        for match in matches
    )


def taking_all(
    inputs: Sequence[str],
    ignored: Collection[Path] = (),
    can_read: Callable[[Dataset], bool] = lambda _: True,
) -> tuple[list[str], LeftOut]:
    """Inputs that take every data file in these folders, and what is still left out."""
    usual = []
    for entry in inputs:
        # A folder alone stands only for its SAS7BDAT files, and it may have none.
        with suppress(*[NoDatasets] * is_folder(Path(entry))):
            find_datasets([entry])
            usual.append(entry)
    others = left_out(inputs, find_datasets(usual).values(), ignored, can_read)
    return [*usual, *others.entries] or list(inputs), replace(others, files=[])
