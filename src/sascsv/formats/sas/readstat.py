"""Calls to pyreadstat, and its results as stored values."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyreadstat

from sascsv.core.columns import Column
from sascsv.core.errors import FETCH_AGAIN, CellError, NotChecked, PlacedError, SasCsvError
from sascsv.core.unusual import Unusual
from sascsv.formats.sas7bdat.text import Codec, InvalidText
from sascsv.formats.values.sas_numbers import MISSING, as_arrow

# Latin-1 hands over each byte unchanged, so that every reader decodes text by the same rules.
RAW = {"encoding": "ISO-8859-1", "output_format": "dict"}
# pyreadstat makes a Python object of every cell, so it gets about this many at a time.
CELLS_PER_CALL = 1_000_000


def call(function: Callable[..., Any], *args: Any, **settings: Any) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            return function(*args, **settings)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise SasCsvError(f"pyreadstat cannot handle it: {str(error).rstrip('.')}.") from None
    except (ValueError, OverflowError, LookupError, TypeError):
        raise SasCsvError(f"pyreadstat cannot handle its metadata. {FETCH_AGAIN}") from None


def read(path: Path, function: Callable[..., Any], *args: Any, **settings: Any) -> Any:
    """Calls a pyreadstat function on a file that our own reader has already opened."""
    try:
        # pyreadstat drops an exception that is raised while it reads, as a signal's would be.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(call, function, *args, **settings).result()
    except PlacedError:
        raise
    except SasCsvError as error:
        raise not_checked(path, str(error).removesuffix(FETCH_AGAIN).strip()) from None


def not_checked(path: Path, cause: str) -> NotChecked:
    return NotChecked(f"{path}: not checked, for the second reader cannot open it: {cause}")


def to_stored(values: Sequence[Any], column: Column) -> pa.Array:
    """Converts pyreadstat's values to an array of stored values.

    Text is still undecoded: see `decode_batch`.
    """
    if column.type == "text":
        return pa.array([value or "" for value in values], pa.string())
    numbers = [value if type(value) is float else MISSING[value or ""] for value in values]
    return as_arrow(np.array(numbers, np.float64))


def _decode_text(array: pa.Array, column: Column, codec: Codec, unusual: Unusual) -> pa.Array:
    texts = []
    for row, undecoded in enumerate(array.to_pylist()):
        raw = undecoded.encode("latin_1").rstrip(b" \0")
        try:
            text, finding = codec.decode(raw, len(raw) == column.length)
        except InvalidText as error:
            raise CellError(row, column.name, f"the text {error}") from None
        if finding:
            unusual[finding, column.name] += 1
        texts.append(text)
    return pa.array(texts, pa.string())


def decode_batch(
    batch: pa.RecordBatch, columns: Sequence[Column], codec: Codec, unusual: Unusual
) -> list[pa.Array]:
    return [
        _decode_text(array, column, codec, unusual) if column.type == "text" else array
        for array, column in zip(batch.columns, columns, strict=True)
    ]
