"""What a query kind works with: a SQL session, with its tables, its notes and its folders."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from sascsv.core.columns import Column
from sascsv.core.staging import scratch_folder
from sascsv.engine import database
from sascsv.engine.database import quoted
from sascsv.engine.run.notes import Notes
from sascsv.engine.run.scope import Scope
from sascsv.engine.run.session import Session
from sascsv.engine.run.views import Views
from sascsv.engine.run.workspace import Workspace
from sascsv.engine.tables.relation import listed
from sascsv.engine.tables.stack import Load
from sascsv.engine.tables.table import files_behind
from sascsv.formats.source.from_arrow import TypedSource

# Whoever was born on 29 February is a year older on 1 March of other years.
AGE_YEARS = (
    "CREATE TEMP MACRO age_years(born, today) AS year(today) - year(born) - "
    "(100 * month(today) + day(today) < 100 * month(born) + day(born))::INTEGER"
)
_PYTHON_MB = 300  # what the process needs beside DuckDB


class Context(Session):
    def __init__(
        self,
        connection: database.Connection,
        scope: Scope,
        threads: int,
        memory_mb: int,
        scratch: Path,
        stand_ins: Load | None,
        log: Callable[[str], None],
    ) -> None:
        super().__init__(connection, scope, memory_mb, checking=stand_ins is not None)
        self.threads, self.log = threads, log
        self.may_guess = False  # from the first rows, if a wrong guess raises WrongGuess
        self.notes, self.files = Notes(self), Workspace(scope.name, scratch)
        self.tables = Views(self, self.notes, self.files, threads, log, stand_ins)

    def source_of(self, sql: str, columns: Sequence[Column], is_output: bool = True) -> TypedSource:
        """Returns a SELECT's rows. Only an output gets the study's labels and missing values."""

        def read(names: list[str], rows: int) -> Iterator[pa.RecordBatch]:
            with self.explained():
                select = f"SELECT {listed(map(quoted, names))} FROM ({sql}\n)"
                yield from self.connection.sql(select).to_arrow_reader(rows)

        schema = self.connection.sql(sql).limit(0).to_arrow_table().schema
        name = Path(f"query {self.scope.name}")
        options = self.scope.output_options(columns, self.threads)
        if not is_output:
            options = replace(options, value_labels=False, special_missing="keep")
        return TypedSource(name, options, schema, read, [replace(c, absent_in={}) for c in columns])


@contextmanager
def open_context(
    scope: Scope,
    threads: int,
    memory_mb: int,
    stand_ins: Load | None = None,
    files: Sequence[str] | None = None,
    log: Callable[[str], None] = lambda message: None,
) -> Iterator[Context]:
    """Opens a DuckDB connection, and yields the context in which a query runs.

    With `files`, which may be globs, DuckDB can read only those and the scope's tables.
    """
    # DuckDB's limit covers its buffers, and it needs a good deal more beside them.
    buffers_mb = max(200, int(0.6 * (memory_mb - _PYTHON_MB)))
    with scratch_folder() as scratch, database.connect(threads, buffers_mb) as connection:
        connection.execute(AGE_YEARS)
        connection.execute("SET max_expression_depth = 100000")
        # It turns IN (1, 2, ...) into a join, which loses the order of the rows.
        connection.execute("SET disabled_optimizers = 'in_clause'")
        if files is not None:
            paths = [] if stand_ins else files_behind(scope.members)
            database.restrict(connection, [scratch, *paths], files)
        context = Context(connection, scope, threads, memory_mb, scratch, stand_ins, log)
        with context.explained():
            yield context
