"""The cells of an Excel workbook, as the text that Excel shows."""

from __future__ import annotations

import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from sascsv.core.errors import SasCsvError

MAX_UNPACKED_BYTES = 2**28
# A part of a number format: a digit's place, a literal, or what shows nothing that we keep.
_PART = re.compile(
    r'(?P<place>[0#.])|\\(?P<escaped>.)|"(?P<quoted>[^"]*)"|(?P<plain>[-/ ()])|[_*].|\[[A-Za-z]+\]'
)
_AS_TEXT = "Type it again in a cell that is formatted as text."


class Unreadable(str):
    """A placeholder for a cell's text, which says why the cell cannot be read.

    Such a cell is an error only in the column of codes.
    """


def read_sheets(path: Path) -> dict[str, dict[int, list[str]]]:
    """Returns the non-empty rows of each sheet, by row number."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise SasCsvError(
                    f"it unpacks to more than the limit, {MAX_UNPACKED_BYTES:,} bytes."
                )
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            values, formulas = (
                openpyxl.load_workbook(file, read_only=True, data_only=only).worksheets
                for only in (True, False)
            )
            return {s.title: _rows(s, typed) for s, typed in zip(values, formulas, strict=True)}
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError):
        raise SasCsvError("this is not an .xlsx workbook. Save it as one, or as CSV.") from None


def _rows(sheet: Any, as_typed: Any) -> dict[int, list[str]]:
    for view in (sheet, as_typed):
        view.reset_dimensions()  # some programs state them wrongly
    pairs = zip(sheet.iter_rows(), as_typed.iter_rows(), strict=True)
    rows = {number: list(map(_shown, *pair)) for number, pair in enumerate(pairs, 1)}
    width = max(map(len, rows.values()), default=0)
    return {n: cells + [""] * (width - len(cells)) for n, cells in rows.items() if any(cells)}


def _shown(cell: Any, as_typed: Any) -> str:
    value = cell.value

    def unreadable(cause: str) -> Unreadable:
        return Unreadable(f"cell {as_typed.coordinate} {cause}")

    if value is None:
        if as_typed.data_type == "f" and cell.data_type != "str":
            return unreadable("has a formula but no stored value. Open it in Excel, and save it.")
        return ""
    if cell.data_type == "e":
        return unreadable("holds an error. Fix its formula.")
    if isinstance(value, str | bool):
        return str(value)
    if not isinstance(value, int | float):
        return unreadable(f"holds a date or time, which Excel may have made of a code. {_AS_TEXT}")
    if abs(value) >= 1e15 or "E+" in cell.number_format:
        return f"{value:.3E}"  # digits are lost, or were never typed
    if cell.number_format.lower() in ("general", "@"):
        return f"{value:.15g}"
    return _formatted(value, cell.number_format) or unreadable(
        f"has the format {cell.number_format}, so its code is in doubt. {_AS_TEXT}"
    )


def _formatted(value: float, number_format: str) -> str | None:
    """Returns a number as its Excel format shows it, or None if that cannot be done.

    A number formatted as 00000\\-0000 or 0.00 is shown, and meant, with those zeros.
    """
    layout = number_format.partition(";")[0]
    layout = layout.replace("#,#", "##") if value < 1000 else layout  # no separator shows
    parts = list(_PART.finditer(layout))
    places = "".join(part["place"] or "" for part in parts)
    whole_places, _, decimals = places.partition(".")
    is_understood = sum(len(part[0]) for part in parts) == len(layout) and "." not in decimals
    if not (is_understood and whole_places) or value < 0:
        return None
    text = f"{value:.{len(decimals)}f}"
    if float(text) != float(f"{value:.15g}"):
        return None  # it shows fewer digits than it holds
    whole, _, fraction = text.partition(".")
    whole = whole.lstrip("0").zfill(len(whole_places.lstrip("#")))
    fraction = fraction.rstrip("0").ljust(len(decimals.rstrip("#")), "0")
    # The first place takes all the digits that the others have no room for.
    cut = max(0, len(whole) - len(whole_places) + 1)
    digits = [whole[:cut], *whole[cut:].rjust(len(whole_places) - 1)]
    filling = iter([*digits, ".", *fraction.ljust(len(decimals))])
    shown = (
        next(filling).strip() if p["place"] else p["escaped"] or p["quoted"] or p["plain"] or ""
        for p in parts
    )
    return "".join(shown).strip()
