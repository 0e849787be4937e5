"""What a user must know about a result, in words, from the notes in its record."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from sascsv.core.checksum import Json
from sascsv.core.errors import some_of
from sascsv.core.ranges import Ranges
from sascsv.records.record import Record

# The notes that say what is rounded in a result, and in the table of counts beside it.
ROUNDED, COUNTS_ROUNDED = "rounded", "counts_rounded"
PRINTED = "printed"  # the note that holds a result as a journal prints it
_CODES_NAMED = 20
_ROWS = {
    "missing_keys": "rows have a missing key, and so match nothing.",
    "other_missing_keys": "rows of the other table have a missing key, and so match nothing.",
    "rows_multiplied": "rows match several rows of the other table, and so appear more than once. "
    "Sums over them count double. For one copy of each, use how: semi.",
    "unknown_system": "rows have a code system that the list lacks, and so match nothing.",
    "zero_divisors": "rows have a divisor of 0 in a condition, and that quotient is missing.",
    "invalid_intervals": "rows have a missing date or end before they start, and are left out.",
    "outside_denominator": "rows are of people whom the denominator lacks, and are left out.",
    "cases_without_control": "cases have no control, and are left out.",
    "cases_with_fewer_controls": "cases have fewer controls than `ratio`.",
}
_ROWS_BY_COLUMN = {
    "missing_in_cases": "rows have no {}. Unless `cases` allows for that, they may be controls.",
    "missing_in_window": "rows have no {}, and so lie in no window.",
    "other_missing_in_window": "rows of the other table have no {}, and so lie in no window.",
    "missing_in_keys": "rows have no {}, and so match nothing.",
    "missing_person": "rows have no {}, and are left out.",
    "missing_index": "rows have no {}, so all their measures are missing.",
    "missing_in_sum": "rows have no {}, and so add nothing.",
    "missing_in_value": "rows have no {}. If one is the first or last, the value is missing.",
    "missing_computed": "rows have no {}, because a value in it is missing or a divisor is 0.",
    "reversed_intervals": "rows of {} end before they start, and so cover no day.",
    "missing_in_order": "rows have no {}, and so come last.",
}


def notices(record: Record, ranges: Ranges, name_codes: bool, least: int = 1) -> list[str]:
    """Notes on fewer rows than `least` are left out. A list's codes may be people's ids."""
    notes, found = record.notes, []
    if codes := _unmatched_codes(notes, ranges.least):
        named = f": {some_of(codes, _CODES_NAMED)}" if name_codes else ""
        few = f", or fewer than {ranges.least}" if ranges.threshold else ""
        found.append(f"{len(codes):,} of its {notes['codes']:,} codes match no row{few}{named}.")
    for key, sentence in _ROWS.items():
        if notes.get(key, 0) >= least:
            found.append(f"{ranges.rows(notes[key])} {sentence}")
    for key, sentence in _ROWS_BY_COLUMN.items():
        for column, rows in notes.get(key, {}).items():
            if rows >= least:
                found.append(f"{ranges.rows(rows)} {sentence.format(column)}")
    found += (f"{ranges.rows(rows)} {said}" for rows, said in _tested(notes) if rows >= least)
    for column, datasets in notes.get("absent_columns", {}).items():
        found.append(f"{column} is not in {some_of(list(datasets))}, so it is missing there.")
    return [*found, *record.warnings]


def rounded_tables(name: str, record: Record) -> dict[str, str]:
    """Returns a sentence for each of the query's tables that has rounded figures."""
    tables = {name: ROUNDED, f"{name}.attrition": COUNTS_ROUNDED}
    return {table: own["note"] for table, key in tables.items() if (own := record.notes.get(key))}


def _tested(notes: Json) -> Iterator[tuple[int, str]]:
    """Says what each condition did to the rows that lack a value which it tests."""
    for note in ("missing_in_where", "missing_in_step"):
        for name, rows in notes.get(note, {}).items():
            column, _, step = (
                name.partition(" in ") if note == "missing_in_step" else (name, "", "")
            )
            kept, test = (
                notes.get(f"kept_{note}", {}).get(name, 0),
                f"the step {step!r}" if step else "`where`",
            )
            advice = f"Add OR {column} IS NULL to keep them."
            yield rows - kept, f"rows have no {column}, and {test} left them out. {advice}"
            yield kept, f"rows have no {column}, and {test} kept them."


def _unmatched_codes(notes: Json, least: int) -> list[str]:
    """Returns the codes that matched nothing, or had fewer hits than `least`.

    The two are mixed so that no count can be read as exactly zero.
    """
    hits: Counter[str] = sum(map(Counter, notes.get("hits", {}).values()), Counter())
    codes = [*notes.get("unmatched_codes", []), *(code for code in hits if hits[code] < least)]
    return sorted(codes) if least > 1 else codes
