"""What a user must know about a result, in words, from the notes in its record."""

from __future__ import annotations

from sascsv.errors import some_of
from sascsv.formats.records.record import Record
from sascsv.queries.disclosure.counts import Counts

_CODES_NAMED = 20
_ROWS = {
    "missing_keys": "rows have a missing key, and so match nothing.",
    "other_missing_keys": "rows of the other table have a missing key, and so match nothing.",
    "rows_multiplied": "rows match several rows of the other table, and so appear more than once. "
    "Sums over them count double. For one copy of each, use how: semi.",
    "unknown_system": "rows have a code system that the list lacks, and so match nothing.",
    "invalid_intervals": "rows have a missing date or end before they start, and are left out.",
}
_ROWS_BY_COLUMN = {
    "missing_in_window": "rows have no {}, and so lie in no window.",
    "other_missing_in_window": "rows of the other table have no {}, and so lie in no window.",
    "missing_in_keys": "rows have no {}, and so match nothing.",
    "missing_person": "rows have no {}, and are left out.",
    "missing_index": "rows have no {}, so all their measures are missing.",
    "missing_in_sum": "rows have no {}, and so add nothing.",
    "missing_in_steps": "rows have no {}, which a step tests.",
    "reversed_intervals": "rows of {} end before they start, and so cover no day.",
    "missing_in_order": "rows have no {}, and so come last.",
    "missing_in_where": "rows have no {0}, which `where` tests. Add OR {1} IS NULL to keep them.",
}


def notices(record: Record, counts: Counts, name_codes: bool) -> list[str]:
    """Codes are not for a page that is published: a list may hold people's ids."""
    notes, found = record.notes, []
    if codes := notes.get("unmatched_codes"):
        named = f": {some_of(codes, _CODES_NAMED)}" if name_codes else ""
        found.append(f"{len(codes):,} of its {notes['codes']:,} codes match no row{named}.")
    for key, sentence in _ROWS.items():
        if notes.get(key):
            found.append(f"{counts.shown(notes[key])} {sentence}")
    for key, sentence in _ROWS_BY_COLUMN.items():
        for column, rows in notes.get(key, {}).items():
            if rows:
                found.append(
                    f"{counts.shown(rows)} {sentence.format(column, column.partition(' in ')[0])}"
                )
    for column, datasets in notes.get("absent_columns", {}).items():
        found.append(f"{column} is not in {some_of(list(datasets))}, so it is missing there.")
    return [*found, *record.warnings]
