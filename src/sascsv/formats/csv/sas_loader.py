"""A SAS program that loads one of our CSV files."""

from __future__ import annotations

from datetime import date
from pathlib import Path

import pyarrow.compute as pc

from sascsv.core.columns import Column, new_names
from sascsv.core.errors import SasCsvError
from sascsv.core.sas_values import MISSING_CODES
from sascsv.formats.sas.widths import measured, refuse
from sascsv.formats.sas7bdat.limits import MAX_NAME, MAX_TEXT, columns_for_sas, portable_name
from sascsv.formats.source.base import Piece, Source
from sascsv.formats.values.sas_numbers import as_numpy, flags
from sascsv.records.guard import SIGNATURE

# With DSD, SAS ends a row at any line break (on Windows, the file at Ctrl-Z), takes an opening
# apostrophe for a quote, and cannot be relied on to keep leading blanks.
_MISREAD_TEXT = r"^[ ']|[\n\x1a]"
_FIRST_YEAR = 1582  # that SAS's date informats accept
_FIRST_DAY = (date(_FIRST_YEAR, 1, 1) - date(1960, 1, 1)).days
_EARLIEST = {"date": _FIRST_DAY, "datetime": _FIRST_DAY * 86_400}
_OTHER_ROADS = "Write SAS7BDAT or XPT instead."

# How a cell's text becomes its number. A bare number or a missing value is taken as it stands.
_IS_NUMBER = "prxmatch('/^(-?[0-9.]+(e[-+][0-9]+)?|[.][A-Z_])? *$/', {cell})"
_CLOCK = (
    "(3600 * abs(input(scan({clock}, 1, ':'), best32.))\n"
    "      + 60 * input(scan({clock}, 2, ':'), best32.) + input(scan({clock}, 3, ':'), best32.))"
)
_PARSERS = {
    "date": "input({cell}, yymmdd10.)",
    "datetime": "86400 * input({cell}, yymmdd10.) + " + _CLOCK.format(clock="substr({cell}, 12)"),
    "time": "ifn({cell} =: '-', -1, 1) * " + _CLOCK.format(clock="{cell}"),
}


def write_program(source: Source, csv: Path, extension: str) -> None:
    if extension not in ("csv", "tsv") or source.options.part:
        raise SasCsvError("the SAS program reads only a whole, plain CSV or TSV file.")
    _refuse_what_sas_misreads(source)
    columns = measured(source, columns_for_sas(source.columns, any_names=False))
    [cell] = new_names(columns, ["_cell_"])
    longest_line = sum(2 * column.length + 43 for column in columns)
    longest_line = max(longest_line, sum(2 * len(c.name.encode()) + 3 for c in source.columns))
    label = f" (label={_text(source.label)})" if source.label else ""
    delimiter = "'09'x" if extension == "tsv" else "','"
    lines = [
        f"/* {SIGNATURE} Run it in the folder of the data file, in a UTF-8 session. */",
        "options nofmterr;",
        f"missing {' '.join(MISSING_CODES)};",
        f"data {portable_name(csv.stem)[:MAX_NAME]}{label};",
        f"  infile {_text(csv.name)} dsd dlm={delimiter} firstobs=2 truncover",
        f"    encoding='utf-8' termstr=lf lrecl={max(MAX_TEXT, longest_line)};",
        *map(_attributes, columns),
        f"  length {cell} $40;",
        f"  drop {cell};",
        *(_input(column, cell) for column in columns),
        "run;",
    ]
    csv.with_suffix(".sas").write_text("\n".join(lines) + "\n", "utf-8")


def _refuse_what_sas_misreads(source: Source) -> None:
    if any("\n" in column.name for column in source.columns):
        raise SasCsvError(f"SAS cannot skip a header that holds a line break. {_OTHER_ROADS}")

    def check(_: int, piece: Piece) -> None:
        for array, column in zip(source.arrays(piece), source.columns, strict=True):
            if column.type == "text":
                cause = (
                    "SAS's CSV reader changes text that starts with a blank or an apostrophe, or "
                    f"holds a line break or Ctrl-Z. {_OTHER_ROADS}"
                )
                refuse(flags(pc.match_substring_regex(array, _MISREAD_TEXT)), column, cause)
            elif column.type in _EARLIEST:
                cause = f"SAS reads no date before {_FIRST_YEAR} from CSV. {_OTHER_ROADS}"
                refuse(as_numpy(array) < _EARLIEST[column.type], column, cause)

    for _ in source.map(check, 2**21):
        pass


def _attributes(column: Column) -> str:
    parts = [f"length={'$' if column.type == 'text' else ''}{column.length}"]
    parts += [f"{key}={value}" for key in ("format", "informat") if (value := getattr(column, key))]
    if column.label:
        parts.append(f"label={_text(column.label)}")
    return f"  attrib {column.name} {' '.join(parts)};"


def _input(column: Column, cell: str) -> str:
    if column.type == "text":
        return f"  input {column.name} :$char{column.length}. @;"
    if column.type == "number":
        return f"  input {column.name} :best32. @;"
    return (
        f"  input {cell} :$40. @;\n"
        f"  if {_IS_NUMBER.format(cell=cell)}\n"
        f"    then {column.name} = input({cell}, best32.);\n"
        f"    else {column.name} = {_PARSERS[column.type].format(cell=cell)};"
    )


def _text(text: str) -> str:
    """Returns text as a SAS string constant.

    SAS expands no macros in single quotes. Control characters need a hexadecimal constant.
    """
    if text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return f"'{text.encode().hex()}'x"
