"""Numbered migrations for the records of stored studies. Only this file knows older releases.

Outputs may be terabytes, so a migration keeps those that are still right. It is applied when a
record is read, and the next run saves the result. To add one, append it and raise REVISION.
"""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from sascsv.core.errors import SasCsvError
from sascsv.core.options import Options
from sascsv.formats.location import file_of
from sascsv.formats.opening import open_source
from sascsv.formats.registry import FORMATS, split_input
from sascsv.formats.source.base import Source
from sascsv.formats.xpt.header import has_long_format
from sascsv.records.recipe import Recipe, as_json
from sascsv.records.record import Record, read_record, record_path
from sascsv.study.plan import Plan, leading_to
from sascsv.study.steps.base import Step
from sascsv.study.steps.conversions import Conversion

if TYPE_CHECKING:
    from sascsv.study.steps.queries import QueryStep

WRONG = Recipe({"outdated by a migration": 1}, {}, {})  # no step has this recipe
_HEADER_FACTS = ("name", "created", "modified", "pages", "page_size")
_CHANGED_SQL = re.compile(
    r"[/%|]|\b(round|f?mod|f?div|select|(str)?len|char_len|instr|strpos|position)"
)


def migrated(record: Record, step: Step, recipe: Recipe, plan: Plan) -> Record:
    """Returns the record as today's version would have it, or the same one if it needs nothing."""
    if isinstance(step, Conversion) or step.is_query:
        for number, migration in enumerate(MIGRATIONS, 1):
            if _revision(record) < number:
                record = replace(migration(record, step, recipe, plan), revision=number)
    return record


def _revision(record: Record) -> int:
    return record.revision or int(record.made_from is not None)


def _add_recipe(record: Record, step: Step, recipe: Recipe, plan: Plan) -> Record:
    """Adds a recipe to the record of a correct conversion from version 0.1.0 (migration 1).

    That version recorded only facts and a stamp.
    """
    if not (record.stamp and isinstance(step, Conversion)):
        return record
    said, options = record.source, Options.from_json(recipe.settings)
    try:
        status = file_of(step.dataset.path).stat()
        if (
            record.options != as_json(options.to_json())
            or (said.get("bytes"), said.get("mtime_ns")) != (status.st_size, status.st_mtime_ns)
            or set(recipe.versions.values()) != {1}
            or (options.catalog and options.value_labels)  # ranges were misread
            or record.format == "xlsx"  # it had 16 digits
        ):
            return record
        with open_source(step.dataset.path, options, start_only=True) as source:
            is_right = _agrees(record, source)
    except (OSError, SasCsvError):
        return record
    return replace(record, stamp=None, made_from=recipe) if is_right else record


def _agrees(record: Record, source: Source) -> bool:
    dates = {name for name, kind in source.declared_types.items() if kind == "date"}
    if any(record.unusual["kept_as_number", name] for name in dates):
        return False  # a declared date now loses its fraction of a day
    is_foreign_parquet = split_input(source.path.name).format == "parquet" and (
        not record_path(source.path).exists()
    )
    if is_foreign_parquet and any(column.type == "datetime" for column in source.columns):
        return False  # far INT96 timestamps wrapped around
    if any(record.source.get(fact) != source.details.get(fact) for fact in _HEADER_FACTS):
        return False
    if not source.types_are_certain:
        return not any(c.format.startswith(("TOD", "TIMEAMPM")) for c in source.columns)
    now = [(column.type, column.value_labels) for column in source.columns]
    return now == [(column.type, column.value_labels) for column in record.columns]


def _outdate_wrong_outputs(record: Record, step: Step, recipe: Recipe, plan: Plan) -> Record:
    """Marks as out of date what version 0.2.0 may have got wrong (migration 2).

    Everything that was made from such an output is marked too.
    """
    if not record.made_from:
        return record
    is_wrong = any(
        _was_converted_wrongly(each)
        if isinstance(each, Conversion)
        else _had_another_meaning(cast("QueryStep", each))
        for each in leading_to([step], plan.by_output)
    )
    return replace(record, made_from=WRONG) if is_wrong else record


def _was_converted_wrongly(step: Conversion) -> bool:
    if not (record := read_record(step.output)) or _revision(record) >= 2:
        return False
    if record.format == "xpt" and any(map(has_long_format, record.columns)):
        return True  # such a file could be unreadable
    has_numbers = any(kind == "kept_as_number" for kind, _ in +record.unusual)
    if has_numbers and any(said.type == "date" for said in step.options.declare.values()):
        return True  # such a date could be written as YYYYMMDD
    if FORMATS[step.dataset.format].is_delimited and not record_path(step.dataset.path).exists():
        try:
            with open_source(step.dataset.path, step.options, start_only=True):
                pass
        except SasCsvError:
            return True  # its units or totals were taken for data
    return False


def _had_another_meaning(step: QueryStep) -> bool:
    query, stated = step.query, step.settings
    sql = re.sub("'.*?'", "", " ".join(query.expressions()).casefold())
    settings = [own for table in stated["tables"] for own in table["columns"].values()]
    lists = [stated, *stated["study"].get("codes", {}).values()]
    return bool(
        query.kind == "sql"
        or any(own.get("patterns") and "ignore_dots" not in own for own in lists)
        or _CHANGED_SQL.search(sql)
        or stated.keys() & {"compute", "steps", "stockpile", "length"}
        or any("also" in own or own.get("type") in ("date", "datetime") for own in settings)
        or "xpt" in query.formats
        or step.made_files  # special missing values were in their cells
    )


MIGRATIONS = (_add_recipe, _outdate_wrong_outputs)
