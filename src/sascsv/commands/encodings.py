"""Whether a dataset's text is in the encoding that it is read with, judged by a sample."""

from __future__ import annotations

import codecs
import json
from dataclasses import dataclass, replace
from itertools import chain

import pyarrow.compute as pc

from sascsv.core.errors import some_of
from sascsv.core.options import Options
from sascsv.formats.inputs import Dataset
from sascsv.formats.opening import open_source
from sascsv.formats.source.sample import sample

_PLACES = 8


@dataclass(frozen=True)
class Doubt:
    cause: str
    likeliest: str
    stops_the_run: bool = False


def doubt_about(dataset: Dataset, options: Options) -> Doubt | None:
    """Returns a reason to doubt the encoding that a dataset is read with, or None.

    A file whose encoding the user has specified is not checked.
    """
    if dataset.format not in ("sas7bdat", "xpt") or options.encoding:
        return None
    plain = Options(member=options.member, columns=options.columns, rows=options.rows, threads=1)
    with open_source(dataset.path, replace(plain, invalid_text="replace"), start_only=True) as own:
        encoding, is_assumed = own.encoding, own.details["encoding_assumed"]
    cells = _other_than_ascii(dataset, replace(plain, encoding="latin-1"))
    is_utf_8 = bool(cells) and all(_is_valid(cell, "utf-8") for cell in cells)
    likeliest = "utf-8" if is_utf_8 else "cp1252"
    if encoding != "cp1252" and not all(
        _is_valid(cell, encoding, not is_assumed) for cell in cells
    ):
        return Doubt(
            f"the text is not valid {encoding}", likeliest, options.invalid_text == "error"
        )
    if is_utf_8 and encoding != "utf-8" and any(_is_valid(c, "utf-8", False) for c in cells):
        return Doubt(f"the text is read as {encoding}, and looks like utf-8", likeliest)
    if is_assumed and dataset.format == "sas7bdat":
        return Doubt(f"no encoding is declared, so the text is read as {encoding}", encoding)
    return None


def sentence(names: list[str], doubt: Doubt) -> str:
    entries = (
        f"{json.dumps(n, ensure_ascii=False)}: {{encoding: {doubt.likeliest}}}" for n in names
    )
    return (
        f"{some_of(names)}: {doubt.cause}. Name the true encoding in the config. The likeliest is\n"
        f"  datasets: {{{', '.join(entries)}}}"
    )


def _other_than_ascii(dataset: Dataset, options: Options) -> set[bytes]:
    is_spread = dataset.format == "sas7bdat" and not dataset.is_compressed_file and not options.rows
    options = options if is_spread else replace(options, rows=options.rows or (0, 10_000))
    with open_source(dataset.path, options) as source:
        texts = source.narrowed([i for i, c in enumerate(source.columns) if c.type == "text"])
        found = [source.label, *(text for c in source.columns for text in (c.name, c.label))]
        texts.options = options
        for array in chain.from_iterable(sample(texts, _PLACES, is_spread)):
            found += pc.unique(array.filter(pc.invert(pc.string_is_ascii(array)))).to_pylist()
    return {text.encode("latin_1") for text in found if not text.isascii()}


def _is_valid(cell: bytes, encoding: str, may_be_cut: bool = True) -> bool:
    try:
        codecs.getincrementaldecoder(encoding)().decode(cell, final=not may_be_cut)
    except UnicodeError:
        return False
    return True
