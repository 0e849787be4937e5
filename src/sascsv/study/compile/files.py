"""The files that a query reads beside its tables. Some may be outputs of the study itself."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from sascsv.engine.database import files_matching
from sascsv.study.steps.ownership import BESIDE_OUTPUTS


@dataclass(frozen=True)
class QueryFiles:
    plain: list[Path]
    made: list[Path]  # outputs of the study, whether or not they are there yet
    unmatched: Sequence[str] = ()  # globs that must match a file, and match none so far

    @property
    def is_empty(self) -> bool:
        return not (self.plain or self.made)


class Outputs:
    """The study's outputs, which can be looked up under any path that a user gives for them."""

    def __init__(self, paths: Iterable[Path]) -> None:
        folders: dict[Path, Path] = {}
        self._paths: Mapping[Path, Path] = {
            (folders.get(path.parent) or folders.setdefault(path.parent, _real(path.parent)))
            / path.name: path
            for path in paths
        }

    def resolve(self, patterns: Iterable[str]) -> QueryFiles:
        plain, made = set[Path](), set[Path]()
        for pattern in patterns:
            made.update(self._matching(pattern))
            for file in files_matching(pattern):
                if output := self._holding(_real(file)):
                    made.add(output)
                elif not any(part.startswith(".sascsv-") for part in file.parts):
                    plain.add(file)
        return QueryFiles(sorted(plain), sorted(made))

    def holds(self, file: Path) -> bool:
        return self._holding(_real(file)) is not None

    def _matching(self, pattern: str) -> list[Path]:
        if "\0" in pattern or len(pattern) > os.pathconf("/", "PC_PATH_MAX"):
            return []
        parts = _real(Path(os.path.expanduser(pattern))).parts
        if not glob.has_magic(pattern) and not os.path.isdir(pattern):
            return list(filter(None, [self._holding(Path(*parts))]))
        parts += ("**",) if os.path.isdir(pattern) else ()
        return [path for real, path in self._paths.items() if _may_match(parts, real.parts)]

    def _holding(self, file: Path) -> Path | None:
        """Returns the output that the file is, lies in, or is the record of."""
        owner = file.with_suffix("") if file.suffix in BESIDE_OUTPUTS else file
        names = (file, owner, file.parent)
        return next(filter(None, map(self._paths.get, names)), None)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _may_match(pattern: Sequence[str], parts: Sequence[str]) -> bool:
    """Tells whether a glob matches the path, or names it as a folder to look in."""
    if not pattern or not parts:
        return not pattern and not parts
    if pattern[0] == "**":
        return not pattern[1:] or _may_match(pattern[1:], parts) or _may_match(pattern, parts[1:])
    if pattern[0] == parts[0] and not parts[1:]:
        return True
    return fnmatchcase(parts[0], pattern[0]) and _may_match(pattern[1:], parts[1:])
