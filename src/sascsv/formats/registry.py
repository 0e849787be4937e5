"""All that is known of each format. A reader or writer is imported only when it is used."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from sascsv.formats.source.base import Source
from sascsv.records.record import Record, Written

Writer = Callable[..., Written]  # of a source and a path
Joiner = Callable[[Sequence[Path], Sequence[Record], Path], Written]


@dataclass(frozen=True)
class Format:
    """A file format, and the modules that read and write it.

    `reader` is a module with `open_source`. `writer` has `write`, and `join` for shards.
    """

    reader: str = ""
    writer: str = ""
    is_delimited: bool = False
    is_typed_by_record: bool = False
    is_slow: bool = False  # to write
    is_made_in_memory: bool = False
    share_of_csv: float = 1  # its size on the benchmark's claims; real ones shrink further
    # None if it has no `join`. Most are made as fast as their shards could be joined.
    shard_mb: float | None = None
    # Raise one when the same input and options would give other values. Studies then redo those.
    reader_version: int = 1
    writer_version: int = 1


_TEXT = Format(
    "csv.read",
    "csv.write",
    is_delimited=True,
    is_typed_by_record=True,
    shard_mb=math.inf,
    reader_version=2,
)
FORMATS = {
    "csv": _TEXT,
    "csv.gz": replace(_TEXT, writer="csv.write_gzip", share_of_csv=0.45, shard_mb=32_000),
    "csv.zst": replace(_TEXT, writer="csv.write_zstd", share_of_csv=0.42),
    "dta": Format(writer="statistics.stata", is_slow=True, is_made_in_memory=True),
    "parquet": Format(
        "parquet.read", "parquet.write", is_typed_by_record=True, share_of_csv=0.3, shard_mb=32_000
    ),
    "sas7bdat": Format("sas.read", "sas.write"),
    "sav": Format(writer="statistics.spss", is_slow=True, is_made_in_memory=True),
    "text": Format(reader="fixed_width.read"),  # any file that has a `layout`
    "tsv": _TEXT,
    "xlsx": Format(writer="xlsx", is_slow=True),
    "xpt": Format("xpt.read", "xpt.write", reader_version=2),
}


WRITTEN = [extension for extension, known in FORMATS.items() if known.writer]
_INPUT_NAME = re.compile(
    r"(?is)(.*?)(?:\.(sas7bdat|csv|tsv|parquet|xpt[58]?|xport|ssp|txt|psv|tab))?(?:\.(gz|bz2|zip|zst))?"
)


class InputName(NamedTuple):
    stem: str
    format: str | None
    compression: str
    is_text: bool  # it is read as CSV if the user names it, but a folder's notes are no data


def split_input(name: str) -> InputName:
    match = _INPUT_NAME.fullmatch(name)
    assert match
    said = (match[2] or "").lower()
    is_text = said in ("txt", "psv", "tab")
    known = said if said in FORMATS else "xpt" if said and not is_text else None
    return InputName(match[1], known, (match[3] or "").lower(), is_text)


def text_stem(name: str) -> str:
    """Returns the name of a text file without its ending, whatever that is."""
    return re.sub(r"(?i)(\.[a-z]\w{0,4})??(\.(gz|bz2|zip|zst))? *$", "", name, count=1)


def names_text(name: str) -> bool:
    """Tells whether a name ends as those of fixed-width files usually do."""
    return bool(re.search(r"(?i)\.(asc|ascii|dat|data|raw|txt)(\.(gz|bz2|zip|zst))? *$", name))


def written_format(name: str) -> str | None:
    plain = re.sub(r"(?<=\.xpt)[58]$", "", name.lower())
    return next((extension for extension in WRITTEN if plain.endswith(f".{extension}")), None)


def reader_for(extension: str) -> Callable[..., Source]:
    reader: Callable[..., Source] = _module(FORMATS[extension].reader).open_source
    return reader


def writer_for(extension: str) -> Writer:
    writer: Writer = _module(FORMATS[extension].writer).write
    return writer


def joiner_for(extension: str) -> Joiner:
    joiner: Joiner = _module(FORMATS[extension].writer).join
    return joiner


def _module(name: str) -> Any:
    return import_module(f"sascsv.formats.{name}")
