"""What was unusual in a conversion, in words, with the remedy where there is one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from sascsv.core.errors import some_of

Unusual = Counter[tuple[str, str]]  # by kind and column; "" for the whole file

MEANINGS = {
    "kept_as_number": "values that are no valid date or time, kept as numbers",
    "replaced_text": "values with invalid bytes, written with U+FFFD",
    "invalid_numbers": "fields that are not valid for their informat, read as missing",
    "rounded_integers": "whole numbers with too many digits for a number, rounded as in SAS",
    "long_lines": "lines that go on past LRECL, whose rest is ignored as in SAS",
    "special_as_plain_missing": "special missing values, written as plain ones",
    "underscore_as_plain_missing": "values of ._, which Stata lacks, written as .",
    "special_as_user_missing": "special missing values, written as user-missing numbers",
    "renamed_columns": "name(s) that this format does not allow, changed as the record says",
    "shortened_labels": "label(s) too long for this format, cut short but whole in the record",
    "value_labels_left_out": "value label(s) that this format cannot hold, only in the record",
    "inactive_code": "program with formats or recodes inside comments, which are not applied",
    "assumed_informats": "columns whose informats the program does not define, read as HCUP's",
    "padded_lines": "short lines, whose last fields are blank or missing",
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
    "rounded_integers": "If they are ids, keep their digits with --type {column}=text.",
    "long_lines": "Check that the program is the one for this file.",
    "inactive_code": "To apply them, remove the comment marks.",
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
