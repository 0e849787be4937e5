"""One SQL query on files, or on a study's tables and results, outside the workflow."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from sascsv.core.columns import UnknownColumn
from sascsv.core.errors import SasCsvError, nearest, wrap_os_errors
from sascsv.core.options import Options
from sascsv.core.parallel import allowed_threads
from sascsv.core.ranges import Ranges
from sascsv.core.staging import scratch_folder
from sascsv.engine.database import files_matching
from sascsv.engine.run.context import open_context
from sascsv.engine.run.notices import notices
from sascsv.engine.run.save_result import keep
from sascsv.engine.run.scope import Scope
from sascsv.engine.sql import syntax
from sascsv.engine.tables.files import file_table, names_files
from sascsv.formats.location import file_of
from sascsv.formats.source.base import Source
from sascsv.kinds.execute import open_result
from sascsv.kinds.sql import Sql
from sascsv.records.guard import Guard
from sascsv.records.record import write_record

if TYPE_CHECKING:
    from sascsv.study.config.model import Origin

_MEMORY_MB = 4000


@dataclass(frozen=True)
class Answer:
    stored: Path  # as Parquet
    scope: Scope
    guard: Guard  # for any file that it is written to

    @contextmanager
    def opened(self) -> Iterator[Source]:
        with open_result(self.stored, self.scope, allowed_threads()) as source:
            source.path, source.modified = Path("(sql)"), self.scope.modified or source.modified
            yield source


@contextmanager
def _suggesting(names: list[str]) -> Iterator[None]:
    """Adds the nearest of `names` to an error about an unknown column.

    DuckDB's own suggestions cover only the columns that were decoded.
    """
    try:
        yield
    except UnknownColumn as error:
        if typed := re.match("there is no column '(.*?)'", str(error)):
            advice = nearest(typed[1], names)
            raise (UnknownColumn(f"{typed[0]}.{advice}") if advice else error) from None
        raise


@contextmanager
def answer(
    sql: str, origin: Origin | None, options: Options, say: Callable[[str], None]
) -> Iterator[Answer]:
    """Runs the SQL, and yields its answer. `options` are for the files that it names."""
    query, tree = Sql(kind="sql", sql=sql), syntax.parse(sql)
    paths = list(filter(names_files, syntax.tables_or_quoted(sql, tree)))
    scope = Scope(name="sql", tables={}, codes={}, folder="")
    read = [file for pattern in query.files() for file in files_matching(pattern)]
    memory_mb = _MEMORY_MB
    if origin:
        from sascsv.commands.study_tables import tables_for

        study = tables_for(query, origin, say, without=paths)
        scope, read, memory_mb = study.scope, [*read, *study.files_read], study.memory_mb
    elif unknown := set(query.reads([])) - set(paths):
        raise SasCsvError(
            f"there is no file {min(unknown)!r}, and no study here to have such a table. Name a "
            "file in single quotes, or go to a study folder."
        )
    asked = {
        "writes_labels": scope.writes_labels or options.value_labels,
        "keeps_missing_codes": scope.keeps_missing_codes or options.special_missing == "keep",
        "xpt_version": options.xpt_version,
    }
    scope = scope.model_copy(update=asked)
    with scratch_folder() as scratch:
        names = []
        for number, path in enumerate(dict.fromkeys(paths)):
            if path.casefold() in scope.tables:
                raise SasCsvError(f"{path}: to SQL, names that differ only in letter case are one.")
            found = file_table(path, sql, options, scratch / str(number), say)
            scope.tables[path.casefold()] = found.table
            read += map(file_of, found.files)
            names += found.names
        with open_context(scope, allowed_threads(), memory_mb) as context:
            stored = scratch / "answer.parquet"
            with wrap_os_errors("write", "TMPDIR"), _suggesting(names), context.explained():
                write_record(stored, record := keep(context, query.build(context), [], stored))
            notes = {key: own for key, own in context.notes.items() if key != "absent_columns"}
            record = replace(record, notes=notes, warnings=context.notes.warnings)
            for notice in notices(record, Ranges(0), name_codes=True):
                say(notice)
        yield Answer(stored, scope, Guard(read))
