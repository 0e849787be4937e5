"""What was unusual in a conversion, in words, with the remedy where there is one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from sascsv.core.errors import some_of

Unusual = Counter[tuple[str, str]]  # by kind and column; "" for the whole file

MEANINGS = {
    "kept_as_number": "values that are no valid date or time, kept as numbers",
    "replaced_text": "values with invalid bytes, written with U+FFFD",
    "cut_characters": "characters that SAS cut in half, written as U+FFFD",
    "rounded_down_to_day": "dates with a fraction of a day, rounded down",
    "rounded_to_microsecond": "values rounded to the microsecond",
    "names_with_replaced_text": "names with invalid bytes, written with U+FFFD",
    "labels_with_replaced_text": "labels with invalid bytes, written with U+FFFD",
    "dataset_label_only_in_record": "dataset label too long for XPT, kept in the record",
    "written_as_xpt_version_8": "file in XPT version 8, since version 5 cannot hold this table",
    "format_not_applied": "format(s) that cannot be applied exactly, so values stay as they are",
    "short_lines": "lines with too few fields, whose last values are missing",
    "bytes_after_last_page": "bytes after the last page, ignored",
    "special_missing": "special missing values (.A to .Z, ._)",
    "deleted_rows": "rows deleted in SAS, left out",
    "empty_rows": "empty rows, left out",
    "stray_rows": "rows of units, totals or notes, left out",
    "lines_above_header": "lines above the header, left out",
}
_REMEDIES = {
    "kept_as_number": "To drop fractions of a day, give --type {column}=date (in a config: "
    "options: {{declare: {{{column}: {{type: date}}}}}}).",
    "written_as_xpt_version_8": "SAS opens it with %XPT2LOC, not with the XPORT engine.",
    "replaced_text": "Check --encoding.",
    "names_with_replaced_text": "Check --encoding.",
    "labels_with_replaced_text": "Check --encoding.",
    "rounded_to_microsecond": "--raw keeps the stored numbers.",
}


def describe_unusual(
    unusual: Unusual, shown: Callable[[int], str] = "{:,}".format
) -> dict[str, str]:
    """Returns a sentence for each kind of unusual value, the most serious first.

    `shown` formats a count.
    """
    sentences = {}
    for kind, meaning in MEANINGS.items():
        counts = {column: n for (found, column), n in unusual.items() if found == kind and n}
        if not counts:
            continue
        columns = [column for column in counts if column]
        place = f", in {some_of(columns)}" if columns else ""
        remedy = _REMEDIES.get(kind, "").format(column=next(iter(counts)))
        sentences[kind] = f"{shown(sum(counts.values()))} {meaning}{place}. {remedy}".rstrip()
    return sentences
