"""A study's table, or the answer to SQL, as a Polars frame."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from sascsv.commands.sql import answer
from sascsv.commands.study_tables import tables_for
from sascsv.core.errors import wrap_os_errors
from sascsv.core.options import Options
from sascsv.core.parallel import allowed_threads
from sascsv.engine.database import quoted
from sascsv.engine.run.context import open_context
from sascsv.engine.tables.relation import ROW, listed
from sascsv.formats.dataframes.metadata import remember
from sascsv.kinds.base import Query
from sascsv.study.config.model import DEFAULT_FILE, Origin

_BATCH_ROWS = 2**17


def frame_of_sql(sql: str, folder: Path | None) -> pl.DataFrame:
    with wrap_os_errors("read", folder or "."), chdir(folder or "."):
        origin = Origin() if folder or DEFAULT_FILE.exists() else None
        with answer(sql, origin, Options(), partial(print, file=sys.stderr)) as found:
            return pl.read_parquet(found.stored, glob=False)


def scan_table(name: str, folder: Path) -> pl.LazyFrame:
    with wrap_os_errors("read", folder), chdir(folder):
        query = Query.model_validate({"kind": "", "from": [name]})
        study = tables_for(query, Origin(), partial(print, file=sys.stderr))
        scope = study.scope
        table = scope.tables[name.casefold()]
        members = [m.model_copy(update={"path": os.path.abspath(m.path)}) for m in table.members]
        scope.tables[name.casefold()] = table.model_copy(update={"members": members})

    def batches(
        wanted: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        with open_context(scope, allowed_threads(), study.memory_mb) as context:
            fields = listed(map(quoted, wanted)) if wanted else f"* EXCLUDE ({ROW})"
            rows = context.connection.sql(
                f"SELECT {fields} FROM {context.tables.relation([name]).view}"
            )
            reader = (rows if limit is None else rows.limit(limit)).to_arrow_reader(_BATCH_ROWS)
            yield pl.DataFrame(reader.schema.empty_table())
            for frame in map(pl.DataFrame, reader):
                yield frame if predicate is None else frame.filter(predicate)

    [empty] = batches(None, None, 0, None)
    with open_context(scope, 1, study.memory_mb) as context:
        columns = [
            replace(column, absent_in={}) for column in context.tables.relation([name]).columns
        ]
    return register_io_source(batches, schema=empty.schema, explain_detail=remember(columns))
