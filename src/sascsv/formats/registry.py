"""All that is known of each format. A reader or writer is imported only when it is used."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from sascsv.errors import SasCsvError, about, explaining
from sascsv.formats.records.record import Record, Written
from sascsv.formats.source.base import Source
from sascsv.options import Options

Side = Literal["readers", "writers"]
Writer = Callable[[Source, Path], Written]
Joiner = Callable[[Sequence[Path], Sequence[Record], Path], Written]


@dataclass(frozen=True)
class Format:
    """`reader` is a module with `open_source`. `writer` has `write`, and for shards `join`."""

    reader: str = ""
    writer: str = ""
    is_delimited: bool = False
    is_typed_by_record: bool = False
    is_found_in_folders: bool = False
    usual_packing: int = 1
    share_of_csv: float = 1  # its size on the benchmark's claims; real ones shrink further
    # None if it has no `join`. Most are made as fast as their shards could be joined.
    shard_mb: float | None = None
    # Raise one when the same input and options would give other values. Studies then redo those.
    reader_version: int = 1
    writer_version: int = 1


_TEXT = Format(
    "csv.read", "csv.write", is_delimited=True, is_typed_by_record=True, shard_mb=math.inf
)
FORMATS = {
    "csv": _TEXT,
    "csv.gz": replace(
        _TEXT, writer="csv.write_gzip", usual_packing=4, share_of_csv=0.45, shard_mb=32_000
    ),
    "csv.zst": replace(_TEXT, writer="csv.write_zstd", usual_packing=4, share_of_csv=0.42),
    "parquet": Format(
        "parquet.read", "parquet.write", is_typed_by_record=True, share_of_csv=0.3, shard_mb=32_000
    ),
    "sas7bdat": Format("sas.read", "sas.write", is_found_in_folders=True),
    "sas7bdat.gz": Format("archives.gzip", is_found_in_folders=True),
    "tsv": _TEXT,
    "xlsx": Format(writer="xlsx"),
    "xpt": Format("xpt.read", "xpt.write"),
    "zip": Format("archives.zip", is_found_in_folders=True),
}


@cache
def extensions(side: Side) -> list[str]:
    return [key for key, f in FORMATS.items() if (f.reader if side == "readers" else f.writer)]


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
    reader = _module(FORMATS[extension].reader)
    with about(path), explaining("read", path):
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise SasCsvError("this is a pipe or a device. Save it as a file first.")
        if path.suffix.lower() in (".xlsx", ".xls"):
            raise SasCsvError("Excel files can be written, but not read. Save the sheet as CSV.")
        source: Source = reader.open_source(path, options, start_only)
    return source


def writer_for(extension: str) -> Writer:
    writer: Writer = _module(FORMATS[extension].writer).write
    return writer


def joiner_for(extension: str) -> Joiner:
    joiner: Joiner = _module(FORMATS[extension].writer).join
    return joiner


def _module(name: str) -> Any:
    return import_module(f"sascsv.formats.{name}")
