"""Value labels from a format catalog: kept with the columns, or put in place of the codes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyreadstat

from sascsv.columns import Column
from sascsv.errors import SasCsvError, about, explaining
from sascsv.formats.sas import readstat
from sascsv.formats.values.sas_numbers import MISSING, as_arrow
from sascsv.formats.values.text import numbers_as_text
from sascsv.options import Options
from sascsv.sas7bdat.display import DisplayFormat
from sascsv.sas7bdat.text import Codec, InvalidText

_ENCODING_BYTE = 70
_PLAIN = Column("", "number")


def with_value_labels(
    columns: Sequence[Column], options: Options
) -> tuple[list[Column], list[Column]]:
    """The columns as they are stored, and as they are written."""
    stored = list(columns)
    if options.catalog:
        catalog = read_catalog(Path(options.catalog), options.encoding)
        stored = [
            replace(c, value_labels=catalog.get(DisplayFormat.parse(c.format).name, c.value_labels))
            for c in columns
        ]
    if not options.value_labels:
        return stored, stored
    if not options.catalog and not any(column.value_labels for column in stored):
        raise SasCsvError("there are no value labels to write. Name their file with --catalog.")
    return stored, [Column(c.name, "text", c.label) if c.value_labels else c for c in stored]


def read_catalog(path: Path, encoding: str | None = None) -> dict[str, dict[str, str]]:
    """For each format, the label of each code. Codes are spelt as in CSV, without padding."""
    with about(path), explaining("read", path), path.open("rb") as file:
        start = file.read(164)
        if not start[156:].startswith(b"CATALOG"):
            raise SasCsvError("this is not a SAS format catalog (.sas7bcat).")
        codec = Codec.for_file(start[_ENCODING_BYTE], encoding, replace_invalid=False)
        file.seek(0)
        _, found = readstat.call(pyreadstat.read_sas7bcat, file, **readstat.RAW)

        @cache
        def decoded(text: str) -> str:
            try:
                return codec.decode(text.encode("latin_1").rstrip(), may_be_cut=True)[0]
            except InvalidText as error:
                raise SasCsvError(f"a value label {error}") from None

        def spelt(code: str | float | None, is_text: bool) -> str:
            if is_text:
                return decoded(str(code or ""))
            number = MISSING.get(code or "", MISSING[""]) if not isinstance(code, float) else code
            return numbers_as_text(as_arrow(np.array([number])), _PLAIN)[0]

        return {
            DisplayFormat.parse(name).name: {
                spelt(code, name.startswith("$")): decoded(label) for code, label in labels.items()
            }
            for name, labels in found.value_labels.items()
        }


def apply_labels(array: pa.Array, column: Column) -> pa.Array:
    """A code that has no label stays as it is."""
    if not column.value_labels:
        return array
    # As integers, the missing values differ from each other.
    keys = array if column.type == "text" else array.view(pa.int64())
    encoded = pc.dictionary_encode(keys)
    codes = encoded.dictionary.view(array.type)
    texts = codes.to_pylist() if column.type == "text" else numbers_as_text(codes, _PLAIN)
    labels = [column.value_labels.get(text, text) for text in texts]
    return pa.array(labels, pa.string()).take(encoded.indices)
