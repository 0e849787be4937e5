"""What SAS can store. Names are made to fit; all else that does not fit is refused."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

from sascsv.core.columns import PORTABLE_NAME, Column, unique_new_names
from sascsv.core.errors import SasCsvError
from sascsv.formats.sas7bdat.display import DEFAULT_FORMATS, DisplayFormat

MAX_COLUMNS = MAX_TEXT = 32_767
MAX_NAME = 32
MAX_LABEL = 256
_RESERVED = {"_N_", "_ERROR_", "_ALL_", "_NUMERIC_", "_CHARACTER_"}


def portable_name(name: str) -> str:
    if not PORTABLE_NAME.fullmatch(name):
        characters = (
            c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c)
        )
        name = re.sub(r"[^A-Za-z0-9_]+", "_", "".join(characters)).strip("_") or "COLUMN"
    return f"_{name}" if name[0].isdigit() or name.upper() in _RESERVED else name


def columns_for_sas(columns: Sequence[Column], any_names: bool = True) -> list[Column]:
    """Returns the columns adjusted to SAS's limits, or raises if they cannot be.

    With `any_names`, a name that came from SAS stays, even if it needs VALIDVARNAME=ANY.
    """
    if not 1 <= len(columns) <= MAX_COLUMNS:
        raise SasCsvError(
            f"it has {len(columns):,} columns, and SAS takes 1 to {MAX_COLUMNS:,}. "
            "Choose some with --columns."
        )

    def allowed(column: Column) -> str:
        keeps = any_names and column.named_in_sas and 0 < len(column.name.encode()) <= MAX_NAME
        return column.name if keeps else portable_name(column.name)

    names = unique_new_names([c.name for c in columns], list(map(allowed, columns)), MAX_NAME)
    return list(map(_fit, columns, names))


def check_label(label: str, owner: str) -> None:
    if (size := len(label.encode())) > MAX_LABEL:
        raise SasCsvError(
            f"the label of {owner} takes {size} bytes, and SAS allows {MAX_LABEL}. "
            "Shorten it with --label, or in the record."
        )


def _fit(column: Column, name: str) -> Column:
    check_label(column.label, f"column {column.name}")
    for text in (column.format, column.informat):
        shown = DisplayFormat.parse(text)
        valid_name = re.fullmatch(r"\$?([A-Z_][A-Z0-9_]*)?", shown.name) and len(shown.name) <= 32
        if not valid_name or max(shown.width, shown.decimals) > MAX_TEXT:
            raise SasCsvError(
                f"column {column.name} has the format {text!r}, which SAS does not allow. "
                "Give it another with --format."
            )
    # SAS knows a date only by its format.
    if column.type in DEFAULT_FORMATS and not DisplayFormat.parse(column.format).suits(column.type):
        column = replace(column, format=DEFAULT_FORMATS[column.type])
    if name != column.name:
        column = replace(column, name=name, original_name=column.name, named_in_sas=False)
    if not column.label and len(column.original_name.encode()) <= MAX_LABEL:
        column = replace(column, label=column.original_name)
    return column
