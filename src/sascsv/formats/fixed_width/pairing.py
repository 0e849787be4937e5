"""Finds the text files of a delivery, and the program that loads each of them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from sascsv.core.errors import SasCsvError, some_of
from sascsv.formats.archives.streams import entries_of
from sascsv.formats.fixed_width.layout import file_named_in
from sascsv.formats.inputs import walk
from sascsv.formats.location import is_folder, locate
from sascsv.formats.programs.program import read_program
from sascsv.formats.registry import names_text, split_input, text_stem

# What the names of a program and its data differ by, as in x_read_v8.sas and x_001.dat.
_AFFIXES = re.compile(
    r"""^(sas)?load[_-]    # HCUP's SASload_x.sas
    | ^[ds]a(?=\d)         # ICPSR's sa1234.sas and da1234.txt
    | (?<=\d)su$           # MEPS's h201su.txt
    | ([_-](read(_v\d)?|load|setup|input|data|sas|0\d\d))+$  # a role, or the number of a part
    """,
    re.VERBOSE,
)
_NOTE = re.compile(r"(?i)read_?me|notes?\b|licen[cs]e|codebook")


@dataclass
class Pairing:
    layouts: dict[Path, Path] = field(default_factory=dict)  # the program of each text file
    catalogs: list[Path] = field(default_factory=list)  # programs that only define formats
    findings: list[str] = field(default_factory=list)


def pair(entry: Path, matches: Sequence[Path]) -> Pairing:
    """`matches` are the files or folders that one input stands for."""
    files = [path for match in matches for path in _files(match)]
    beside = {match.parent for match in matches if not is_folder(match)}
    sources = [*files, *(path for folder in sorted(beside) for path in sorted(folder.iterdir()))]
    found, programs, refused = Pairing(), dict[Path, list[str]](), set[Path]()
    for path in dict.fromkeys(filter(_names_program, sources)):
        try:
            if (program := read_program(path, None)).steps:
                programs[path] = list(map(file_named_in, program.steps))
            elif program.has_formats:
                found.catalogs.append(path)
        except SasCsvError as error:
            found.findings.append(str(error))
            refused.add(path)
    texts = [p for p in files if names_text(p.name) and not (_names_program(p) or _is_sas_file(p))]
    # A refused program competes too, so that its data does not get the next best one.
    candidates = {path: programs.get(path, []) for path in (*programs, *refused)}
    for path in texts:
        if (best := _best_program(path, candidates)) and best in programs:
            found.layouts[path] = best
    if len(texts) == len(programs) == 1 and not (found.layouts or refused):
        [path], [only] = texts, programs
        if not _NOTE.match(path.name) and not _numbers_differ(path, only, with_names=True):
            found.layouts[path] = only
            found.findings.append(
                f"{path.name} is read with {only.name}, the only program, although their names "
                "differ. Check that they belong together."
            )
    # A .txt file is more often a note than data.
    notes = () if programs.keys() - set(found.layouts.values()) else (".txt",)
    if left := [p.name for p in texts if p not in found.layouts and p.suffix.lower() not in notes]:
        found.findings.append(
            f"No load program was found for {some_of(left, 20)}. To read such a file, name its "
            "program under `datasets`, as in {NAME: {layout: PROGRAM.sas}}."
        )
    unused = [path.name for path in programs if path not in found.layouts.values()]
    if unused and is_folder(entry):
        found.findings.append(f"No data file was found for {some_of(unused, 20)}.")
    return found


def _files(match: Path) -> Iterator[Path]:
    for path in walk(match, set()) if is_folder(match) else [match]:
        if split_input(path.name).compression != "zip":
            yield path
            continue
        with suppress(SasCsvError, OSError):
            yield from (path / name for name in entries_of(path))


def _is_sas_file(path: Path) -> bool:
    with suppress(SasCsvError, OSError):
        return locate(path, any_entry=True).true_format() in ("sas7bdat", "xpt")
    return False


def _names_program(path: Path) -> bool:
    """MEPS calls its programs h201su.txt and so on."""
    return bool(re.search(r"(?i)\.sas$|\dsu\.txt$", path.name))


def _best_program(path: Path, programs: dict[Path, list[str]]) -> Path | None:
    """Goes by the program's name, then by the files that it names, and then by its nearness."""
    stem = text_stem(path.name).casefold()

    def rank(program: Path) -> tuple[int, int, bool]:
        own, named = program.stem.casefold(), programs[program]
        tests = [
            stem in (own, _AFFIXES.sub("", own)),
            any(fnmatchcase(stem, name) for name in named if name.strip("*?")),
            _AFFIXES.sub("", stem) in (_AFFIXES.sub("", name) for name in (own, *named)),
        ]
        return [*tests, True].index(True), -len(_shared(path, program).parts), own.endswith("_v6")

    ranks = sorted((rank(p), p) for p in programs if not _numbers_differ(path, p, with_names=False))
    is_clear = ranks and ranks[0][0][0] < 3 and (not ranks[1:] or ranks[0][0] != ranks[1][0])
    return ranks[0][1] if is_clear else None


def _shared(path: Path, program: Path) -> Path:
    return Path(os.path.commonpath([path.absolute().parent, program.absolute().parent]))


def _numbers_differ(path: Path, program: Path, with_names: bool) -> bool:
    """Tells whether the two lie in folders, or have names, of different years or editions."""
    own, other = (
        set(re.findall(r"\d{2,}", str(end if with_names else end.parent)))
        for end in (p.absolute().relative_to(_shared(path, program)) for p in (path, program))
    )
    return bool(own - other and other - own)
