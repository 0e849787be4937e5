"""Which outputs of earlier versions are still right. They may be terabytes, so those are kept.

The records of version 0.1.0 have facts but no recipe, and get one if their output is kept.
"""

from __future__ import annotations

from pathlib import Path

from sascsv.errors import SasCsvError
from sascsv.formats.location import file_of
from sascsv.formats.opening import open_source
from sascsv.formats.records.recipe import Recipe, as_json
from sascsv.formats.records.record import Record, record_path
from sascsv.formats.registry import FORMATS, split_input
from sascsv.formats.source.base import Source
from sascsv.formats.xpt.header import has_long_format
from sascsv.options import Options, SpecialMissing

LETTERS_MOVE = "its special missing values are to move"
_HEADER_FACTS = ("name", "created", "modified", "pages", "page_size")


def needs_rewriting(record: Record, letters: SpecialMissing) -> str | None:
    """Says why an output must be written again although its recipe still holds."""
    kinds = {kind for kind, _ in +record.unusual}
    has_letters = FORMATS[record.format].is_delimited and "special_missing" in kinds
    if has_letters and letters != "blank" and bool(record.side_file) != (letters == "aside"):
        return LETTERS_MOVE
    if record.revision:
        return None
    # Such a file could be unreadable, and such a date could be written as YYYYMMDD.
    is_wrong = record.format == "xpt" and any(map(has_long_format, record.columns))
    declared = record.options.get("declare", {}).values()
    is_wrong |= "kept_as_number" in kinds and any(said["type"] == "date" for said in declared)
    return "an older sascsv made it" if is_wrong else None


def is_now_refused(record: Record, path: Path, options: Options) -> bool:
    """Tells whether an earlier version took a CSV input's units or totals for data."""
    if record.revision or record_path(path).exists():
        return False
    try:
        with open_source(path, options, start_only=True):
            return False
    except SasCsvError:
        return True


def is_still_right(record: Record, recipe: Recipe, path: Path) -> bool:
    """`path` is the input, and `recipe` what the output would be made from today."""
    said, options = record.source, Options.from_json(recipe.settings)
    try:
        status = file_of(path).stat()
        if (
            record.options != as_json(options.to_json())
            or (said.get("bytes"), said.get("mtime_ns")) != (status.st_size, status.st_mtime_ns)
            or set(recipe.versions.values()) != {1}
            or (options.catalog and options.value_labels)  # ranges were misread
            or record.format == "xlsx"  # it had 16 digits
        ):
            return False
        with open_source(path, options, start_only=True) as source:
            return _agrees(record, source)
    except (OSError, SasCsvError):
        return False


def _agrees(record: Record, source: Source) -> bool:
    said, columns = record.source, list(record.columns)
    dates = {name for name, kind in source.declared_types.items() if kind == "date"}
    if any(record.unusual["kept_as_number", name] for name in dates):
        return False  # a declared date now loses its fraction of a day
    is_foreign_parquet = split_input(source.path.name).format == "parquet" and (
        not record_path(source.path).exists()
    )
    if is_foreign_parquet and any(column.type == "datetime" for column in source.columns):
        return False  # far INT96 timestamps wrapped around
    if any(said.get(fact) != source.details.get(fact) for fact in _HEADER_FACTS):
        return False
    if not source.types_are_certain:
        return not any(c.format.startswith(("TOD", "TIMEAMPM")) for c in source.columns)
    now = [(column.type, column.value_labels) for column in source.columns]
    return now == [(column.type, column.value_labels) for column in columns]
