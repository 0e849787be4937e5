"""A control dataset, as PROC FORMAT writes with CNTLOUT or takes with CNTLIN: a row per range."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from sascsv.core.errors import SasCsvError
from sascsv.core.value_labels import Key, Range
from sascsv.formats.catalogs.definition import Definition, Nested, Unusable
from sascsv.formats.sas7bdat.display import DisplayFormat
from sascsv.formats.source.base import Source

MAX_ROWS = 5_000_000
_REQUIRED = ("FMTNAME", "START", "LABEL")
_READ = (*_REQUIRED, "END", "TYPE", "HLO", "SEXCL", "EEXCL", "FUZZ")
Row = dict[str, str]


def is_control(names: Sequence[str]) -> bool:
    return set(_REQUIRED) <= {name.upper() for name in names}


class ControlDataset:
    """The formats in a PROC FORMAT control dataset. Its source must give all columns as text."""

    def __init__(self, source: Source) -> None:
        source = source.narrowed(
            [i for i, c in enumerate(source.columns) if c.name.upper() in _READ]
        )
        names = [column.name.upper() for column in source.columns]
        self.entries: dict[str, list[Row]] = {}
        for arrays in source.batches():
            if source.rows_read > MAX_ROWS:
                raise SasCsvError(f"it has more than the limit, {MAX_ROWS:,} ranges.")
            for values in zip(*(array.to_pylist() for array in arrays), strict=True):
                row = dict(zip(names, values, strict=True))
                name, kind = row["FMTNAME"].strip(" .").upper(), row.get("TYPE", "").strip().upper()
                if kind not in ("I", "J") and not name.startswith("@"):  # those are informats
                    name = "$" + name.lstrip("$") if kind == "C" else name
                    self.entries.setdefault(name, []).append(row)

    def definition(self, name: str) -> Definition | None:
        if name not in self.entries:
            return None
        found = Definition()
        for row in self.entries[name]:
            marks = set(row.get("HLO", "").upper().replace(" ", ""))
            if row.get("TYPE", "").strip().upper() == "P":
                raise Unusable("a picture")
            if marks - set("LHOFNSM"):
                raise Unusable("a range of an unknown kind")
            label: str | Nested = row["LABEL"].rstrip()
            if "F" in marks:
                label = Nested(DisplayFormat.parse(row["LABEL"]).name)
            # Without the column HLO, PROC FORMAT takes LOW, HIGH and OTHER as words.
            words = [row[key].strip().upper() for key in ("START", "END") if key in row]
            if "HLO" not in row or not name.startswith("$"):
                said = {"LOW": "L", "HIGH": "H", "OTHER": "O", "**OTHER**": "O"}
                marks |= {said[word] for word in words if word in said}
            if "O" in marks:
                found.other = label
            elif "N" not in marks:
                found.ranges.append(_range(row, marks, name.startswith("$")))
                found.labels.append(label)
            if not name.startswith("$") and isinstance(fuzz := _number(row.get("FUZZ", "")), float):
                found.fuzz = abs(fuzz)
        return found


def _range(row: Row, marks: set[str], is_text: bool) -> Range:
    def key(text: str) -> Key:
        return text.rstrip() if is_text else _number(text)

    end = row["END"] if row.get("END", "").strip() else row["START"]
    return Range(
        None if "L" in marks else key(row["START"]),
        None if "H" in marks else key(end),
        "",
        *(row.get(column, "").strip().upper() == "Y" for column in ("SEXCL", "EEXCL")),
    )


def _number(text: str) -> Key:
    text = text.strip().upper()
    if re.fullmatch(r"\.?|\.?[A-Z_]", text):
        return "." + text.lstrip(".")
    try:
        if math.isfinite(number := float(text)):
            return number + 0.0
    except ValueError:
        pass
    raise Unusable("a format for numbers whose ranges are not numbers")
