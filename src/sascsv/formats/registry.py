"""Finds a file's reader or writer by its extension, and imports only that one."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Literal

from sascsv.errors import SasCsvError, about, explaining
from sascsv.formats.record import Written
from sascsv.formats.source import Source
from sascsv.options import Options

Side = Literal["readers", "writers"]
Writer = Callable[[Source, Path], Written]


@cache
def extensions(side: Side) -> list[str]:
    modules = os.listdir(Path(__file__).with_name(side))
    return sorted(
        name[:-3].replace("_", ".") for name in modules if re.match(r"[a-z].*\.py$", name)
    )


def split_extension(name: str, side: Side = "readers") -> tuple[str, str | None]:
    """A file name's stem, and its format if this side knows it."""
    plain = re.sub(r"(?<=\.xpt)[58]$", "", name.lower())
    for extension in extensions(side):
        if plain.endswith(f".{extension}"):
            return name[: len(plain) - len(extension) - 1], extension
    return name, None


def archive_of(path: Path) -> Path | None:
    """The zip file, if `path` names one or a member of one: delivery.zip/claims.sas7bdat."""
    if ".zip" not in str(path).lower():
        return None
    zips = (p for p in (path, *path.parents) if p.suffix.lower() == ".zip" and p.is_file())
    return next(zips, None)


def open_source(path: Path, options: Options, start_only: bool = False) -> Source:
    """With `start_only` it is good for its columns alone, and little of the file is read."""
    # The SAS7BDAT reader takes unknown extensions, since it can say what such a file really is.
    extension = "zip" if archive_of(path) else split_extension(path.name)[1] or "sas7bdat"
    reader = import_module(f"{__package__}.readers.{extension.replace('.', '_')}")
    with about(path), explaining("read", path):
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise SasCsvError("this is a pipe or a device. Save it as a file first.")
        if path.suffix.lower() in (".xlsx", ".xls"):
            raise SasCsvError("Excel files can be written, but not read. Save the sheet as CSV.")
        source: Source = reader.open_source(path, options, start_only)
    return source


def writer_for(extension: str) -> Writer:
    writer: Writer = import_module(f"{__package__}.writers.{extension.replace('.', '_')}").write
    return writer
