"""SAS7BDAT packed with gzip."""

from __future__ import annotations

from pathlib import Path

from isal import igzip

from sascsv.formats.archives.unpack import open_packed
from sascsv.formats.source.base import Source
from sascsv.options import Options


def open_source(path: Path, options: Options, start_only: bool = False) -> Source:
    return open_packed(path, options, lambda: igzip.open(path, "rb"), start_only)  # type: ignore[no-untyped-call]
