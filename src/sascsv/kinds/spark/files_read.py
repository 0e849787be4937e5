"""Refuses a query that reads a file whose change would not redo it."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlparse

from sascsv.core.errors import SasCsvError
from sascsv.kinds.spark.messages import Work


class FilesRead:
    """A context that tracks the files Python opens in the study's folder and the script's."""

    def __init__(self, work: Work) -> None:
        of_views = (path for view in work.views for files in view.files for path in files.paths)
        self._known = set(map(_real, [*work.known_files, *of_views]))
        self._folders = [Path.cwd(), _real(work.script or "x").parent]
        installed = [sys.prefix, *sys.path, os.environ["SPARK_HOME"]]
        self._installed = [p for p in map(_real, installed) if p not in self._folders]
        self._start, self._is_watching = time.time(), False
        self._unknown: list[Path] = []

    def __enter__(self) -> Self:
        self._is_watching = True
        sys.addaudithook(self._watch)
        return self

    def __exit__(self, *_: object) -> None:
        self._is_watching = False
        if self._unknown:
            raise self._refusal()

    def check_frame(self, addresses: Iterable[str]) -> None:
        """Raises if Spark itself is to read a file that the query does not declare."""
        for address in addresses:
            self._check(_real(unquote(urlparse(address).path)))

    def _watch(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not self._is_watching:
            return
        name, _, flags = arguments
        if isinstance(name, int) or flags & os.O_ACCMODE != os.O_RDONLY:
            return
        path = Path(os.path.abspath(os.fsdecode(name)))
        if path.parent.name == "__pycache__":
            path = path.parent.with_name(f"{path.name.partition('.')[0]}.py")
        below = (path.relative_to(f).parts for f in self._folders if path.is_relative_to(f))
        # Libraries keep their own settings under hidden names.
        is_near = any(not any(part.startswith(".") for part in parts) for parts in below)
        if is_near and not any(map(_real(path).is_relative_to, self._installed)):
            self._check(_real(path))

    def _check(self, path: Path) -> None:
        """Raises if the file is undeclared. A file newer than the job counts as the job's own."""
        if path not in self._known and path.is_file() and path.stat().st_mtime < self._start:
            self._unknown.append(path)
            raise self._refusal()

    def _refusal(self) -> SasCsvError:
        path = self._unknown[0]
        name = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        return SasCsvError(
            "it reads a file that is not under `inputs`, so a change to that file would go "
            f"unnoticed. Give the query\n  inputs: [{json.dumps(str(name))}]"
        )


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))
