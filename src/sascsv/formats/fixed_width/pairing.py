"""Finds the text files of a delivery, and the program that loads each of them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from sascsv.core.errors import SasCsvError, some_of
from sascsv.formats.archives.streams import entries_of
from sascsv.formats.fixed_width.layout import file_named_in
from sascsv.formats.inputs import is_folder, walk
from sascsv.formats.location import file_of, locate
from sascsv.formats.programs.program import Program, read_program
from sascsv.formats.registry import names_text, split_input, text_stem

# What the names of a program and its data differ by, as in x_read_v8.sas and x_001.dat.
_AFFIXES = re.compile(r"^(sas)?load[_-]|([_-](read(_v\d)?|load|setup|input|data|sas|\d{3}))+$")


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
    found, programs = Pairing(), dict[Path, Program]()
    for path in dict.fromkeys(path for path in sources if path.suffix.lower() == ".sas"):
        try:
            if (program := read_program(path, None)).steps:
                programs[path] = program
            elif program.has_formats:
                found.catalogs.append(path)
        except SasCsvError as error:
            found.findings.append(str(error))
    texts = [path for path in files if names_text(path.name) and not _is_sas_file(path)]
    for path in texts:
        if best := _best_program(path, programs, is_alone=len(texts) == 1):
            found.layouts[path] = best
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
        if split_input(path.name).packing != "zip":
            yield path
            continue
        with suppress(SasCsvError, OSError):
            yield from (path / name for name in entries_of(path))


def _is_sas_file(path: Path) -> bool:
    with suppress(SasCsvError, OSError):
        return locate(path, any_entry=True).true_format() in ("sas7bdat", "xpt")
    return False


def _best_program(path: Path, programs: dict[Path, Program], is_alone: bool) -> Path | None:
    """Goes by the program's name, then by its INFILE, and then by the nearness of its folder."""
    stem = text_stem(path.name).casefold()

    def rank(program: Path) -> tuple[int, int, bool]:
        own, named = program.stem.casefold(), [file_named_in(s) for s in programs[program].steps]
        plain = _AFFIXES.sub("", stem)
        tests = [
            stem == own or stem == _AFFIXES.sub("", own),
            stem in named,
            plain in (_AFFIXES.sub("", name) for name in (own, *named)),
            is_alone and len(programs) == 1,
        ]
        shared = os.path.commonpath([file_of(path).absolute(), file_of(program).absolute()])
        return [*tests, True].index(True), -len(shared), own.endswith("_v6")

    ranks = sorted((rank(program), program) for program in programs)
    is_clear = ranks and ranks[0][0][0] < 4 and (not ranks[1:] or ranks[0][0] != ranks[1][0])
    return ranks[0][1] if is_clear else None
