"""Runs a query: on empty tables to check it, or for real into its files."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sascsv.core.checksum import Checksum, Json, files_of
from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError, error_context, some_of
from sascsv.core.staging import staged, staging_area
from sascsv.engine.database import quoted, read_parquet
from sascsv.engine.errors import WrongGuess
from sascsv.engine.run.context import AGE_YEARS, Context, open_context
from sascsv.engine.run.data_names import without_data_names
from sascsv.engine.run.notices import COUNTS_ROUNDED, PRINTED, ROUNDED
from sascsv.engine.run.save_result import final_select, keep, keep_as_partitions
from sascsv.engine.run.scope import Scope
from sascsv.engine.tables.stack import Stack
from sascsv.engine.tables.table import Member, MemberFiles, Table, files_behind
from sascsv.formats.convert import write_unstaged
from sascsv.formats.journal import JOURNAL_FORMATS
from sascsv.formats.journal.table import JournalTable
from sascsv.formats.opening import open_source
from sascsv.formats.registry import Writer, writer_for
from sascsv.formats.source.base import Source
from sascsv.formats.source.from_arrow import columns_of
from sascsv.kinds.base import Query
from sascsv.kinds.codes.base import CodeQuery
from sascsv.kinds.journal import TOO_LARGE, JournalQuery
from sascsv.kinds.partitioned import PartitionedQuery
from sascsv.records.guard import SIGNATURE
from sascsv.records.recipe import Recipe
from sascsv.records.record import (
    REVISION,
    Record,
    record_path,
    required_record,
    write_record,
)
from sascsv.version import VERSION, library_versions

_NOT_COPIED = ("hits", "attrition", COUNTS_ROUNDED, PRINTED)  # notes for a file of their own
# Its name differs from run to run, and the .sql file should not.
_SCRATCH_FILE = re.compile(r"read_parquet\('[^']*/sascsv [^'/]*/[^'/]*")
_PROSE = re.compile(r'"(?:label|title)":"(?:[^"\\]|\\.)*"')  # in a query's JSON
_FILE_READ = re.compile(r"read_parquet\('(?:[^']|'')*', hive_partitioning = false\)")


def check_query(query: Query, context: Context) -> MemberFiles:
    """Checks a query, and returns its result's columns. The context must have stand-in tables."""
    context.tables.note_words(" ".join(query.expressions()))
    result = query.build(context)
    if query.has_fixed_columns:
        sql, known = final_select(context, query.completed(context, result), query.result_columns)
    else:
        sql, known = final_select(context, result, [])
    schema = context.connection.sql(sql).limit(0).to_arrow_table().schema
    return MemberFiles(columns_of(schema, known)[0], schema)


def suffixes_of(query: Query) -> list[str]:
    """Returns the suffixes of the files that a query writes under its name."""
    if query.intermediate:
        return []
    return [
        *(f".{name}" for name in query.result_formats),
        *query.count_tables,
        *query.count_figure_suffixes,
        ".sql",
        *query.also_writes,
    ]


@dataclass(frozen=True)
class QueryRun:
    query: Query
    scope: Scope
    threads: int
    memory_mb: int
    log: Callable[[str], None]
    made_from: Callable[[], Recipe]  # it is asked for once all has been read

    @property
    def _partitioned(self) -> PartitionedQuery:
        assert isinstance(self.query, PartitionedQuery)
        return self.query

    def make_partition(
        self, partition: Table, among: Sequence[Column] | None, target: Path
    ) -> None:
        """Runs the query on one dataset, and writes that partition to `target`.

        `among` has the columns of all the datasets, if they were known during planning.
        """

        def make(context: Context) -> None:
            context.tables.partition, context.tables.among = partition, among
            if among is None:
                tables = [context.tables.named(name) for name in self.query.from_]
                columns = Stack(tables, context.tables.load).relation("").columns
                context.tables.among = self._partitioned.shared_with_partitions(columns)
            with staged(target) as path:
                record = self._partitioned.write_partition(context, path)
                script = [
                    *_script(context, partition.members),
                    f"-- Those rows are kept as {str(target)!r}.",
                ]
                write_record(path, replace(self._noted(context, record), script=script))

        self._attempt(make, list(map(str, files_behind(partition.members))))

    def make_result(self, partitions: Sequence[Member], stored: Path) -> None:
        """Writes the typed copy that later queries read, and all the result's other files.

        The files appear together.
        """

        def make(context: Context) -> None:
            with staged(Path(self.scope.folder, self.scope.name + ".sql")) as script:
                context.files.staging = script.parent
                with staged(stored) as path:
                    with TemporaryDirectory(dir=path.parent) as shared:
                        context.files.shared_scratch = Path(shared)
                        record = self._store(context, partitions, path, stored.parent)
                    statements = [f"-- {SIGNATURE}", *_script(context)]
                    if any("age_years" in statement.casefold() for statement in statements):
                        statements.insert(1, AGE_YEARS)
                    script.write_text("".join(map(_ended, statements)), "utf-8")
                    write_record(path, record)
                    self._publish(context, path, record, partitions)
                    write_record(path, replace(record, files=self._files(context)))

        self._attempt(make, _paths_read(partitions, stored))

    def make_intermediate(self, partitions: Sequence[Member], stored: Path) -> None:
        """Makes only the typed copy. Its record keeps the SQL."""

        def make(context: Context) -> None:
            with staged(stored) as path:
                with TemporaryDirectory(dir=path.parent) as shared:
                    context.files.shared_scratch = Path(shared)
                    record = self._store(context, partitions, path, stored.parent)
                write_record(path, replace(record, script=_script(context)))

        self._attempt(make, _paths_read(partitions, stored))

    def _attempt(self, make: Callable[[Context], None], paths: Sequence[str]) -> None:
        try:
            with self._context(paths, may_guess=True) as context:
                make(context)
        except WrongGuess:
            with self._context(paths, may_guess=False) as context:
                make(context)

    @contextmanager
    def _context(self, paths: Sequence[str], may_guess: bool) -> Iterator[Context]:
        files = [*self.query.files(), *paths]
        with (
            error_context(f"query {self.scope.name}"),
            open_context(
                self.scope, self.threads, self.memory_mb, files=files, log=self.log
            ) as context,
        ):
            context.may_guess = may_guess
            context.tables.note_words(" ".join(self.query.expressions()))
            try:
                with context.explained():
                    yield context
            except SasCsvError as error:
                raise type(error)(self._discreet(context, str(error))) from None

    def _discreet(self, context: Context, message: str) -> str:
        values = (value for codes in self.scope.codes.values() for value in codes.values_in_file())
        return without_data_names(message, {*context.notes.data_names, *values}, self.query.typed())

    def _store(
        self, context: Context, partitions: Sequence[Member], path: Path, home: Path
    ) -> Record:
        """Stores the result, and returns its record.

        `path` is where the result is staged before it moves to the folder `home`.
        """
        for member in partitions:
            _take_notes(context, member)
        result = (
            self._partitioned.gather(context, partitions)
            if partitions
            else self.query.build(context)
        )
        if not self.query.has_fixed_columns:
            context.notes.data_names.update(context.connection.sql(result.sql).columns)
        result = self.query.completed(context, result)
        if result.is_stack:
            record = keep_as_partitions(
                context, result, self.query.result_columns, path, partitions, home
            )
        else:
            record = keep(context, result, self.query.result_columns, path)
        if isinstance(self.query, CodeQuery):
            self.query.note_unmatched(context)
        if rounded := _rounded_inputs(self.scope):
            context.notes.setdefault(ROUNDED, {"note": f"It reads {rounded}, which is rounded."})
        rows = f"({result.sql})" if result.is_stack else read_parquet(path)
        names = [] if self.query.intermediate else [column.name for column in record.columns]
        people = _count_people(context, rows, names)
        return replace(
            self._noted(context, record),
            people=people,
            libraries=library_versions() | context.notes.libraries,
        )

    def _noted(self, context: Context, record: Record) -> Record:
        """Returns the record with the run's notes and warnings added.

        That a dataset lacks a column is noted only if the query names that column.
        """
        notes, typed = dict(context.notes), _PROSE.sub("", self.query.typed()).casefold()
        absent = {
            name: datasets
            for name, datasets in notes.pop("absent_columns", {}).items()
            if re.search(rf"(?<![\w-]){re.escape(name.casefold())}(?![\w-]|\":)", typed)
        }
        for key in (key for key in notes if "missing_" in key and isinstance(notes[key], dict)):
            counts = Counter[str]()  # by the names of columns, which may have come from the data
            for name, rows in notes[key].items():
                counts[without_data_names(name, context.notes.data_names, typed)] += rows
            notes[key] = dict(counts)
        warnings = [self._discreet(context, warning) for warning in context.notes.warnings]
        notes |= {"absent_columns": absent} if absent else {}
        return replace(
            record, notes=notes, warnings=warnings, made_from=self.made_from(), revision=REVISION
        )

    def _publish(
        self, context: Context, stored: Path, record: Record, partitions: Sequence[Member]
    ) -> None:
        def note_beside(suffix: str, written: Record, notes: Json) -> None:
            own = replace(
                written, source={"query": self.scope.name}, notes=notes, made_from=record.made_from
            )
            write_record(context.files.beside(suffix), own)

        def publish(source: Source, suffix: str, notes: Json, writer: Writer | None = None) -> None:
            written = write_unstaged(source, context.files.beside(suffix), writer=writer)
            note_beside(suffix, written, notes)

        notes = {key: value for key, value in record.notes.items() if key not in _NOT_COPIED}
        if self.query.is_protected:  # its record may be published with it
            notes = {ROUNDED: notes[ROUNDED]} if notes.get(ROUNDED) else {}
        if not record.partitions:
            context.connection.close()  # the writers need its memory
        printed = self._printed(stored, record)
        for extension in self.query.result_formats:
            if extension in JOURNAL_FORMATS:
                path = context.files.beside(f".{extension}")
                import_module(f"sascsv.formats.journal.{extension}").write(printed, path)
                note_beside(path.suffix, Record(Checksum.of_path(path), version=VERSION), notes)
                continue
            writer = partial(writer_for("xlsx"), first=printed) if extension == "xlsx" else None
            with self._rows(context, stored, record, partitions) as source:
                publish(source, f".{extension}", notes, writer)
        for suffix, drawing in self.query.count_figures(self.scope, record).items():
            context.files.beside(suffix).write_text(drawing, "utf-8")
        rounded = record.notes.get(COUNTS_ROUNDED)
        for suffix in self.query.count_tables:
            table = self.query.count_table(self.scope, record)
            publish(table, suffix, {ROUNDED: rounded} if rounded else {})

    def _printed(self, stored: Path, record: Record) -> JournalTable | None:
        """Returns the result as a journal prints it, if some format needs that."""
        documents = set(self.query.formats) & set(JOURNAL_FORMATS)
        if not (
            isinstance(self.query, JournalQuery) and (documents or "xlsx" in self.query.formats)
        ):
            return None
        if not (table := self.query.journal_table(self.scope, stored, record)) and documents:
            raise SasCsvError(TOO_LARGE)
        return table

    def _rows(
        self, context: Context, stored: Path, record: Record, partitions: Sequence[Member]
    ) -> AbstractContextManager[Source]:
        if not record.partitions:
            return open_result(stored, self.scope, self.threads)
        sql = self._partitioned.stack_partitions(context, partitions).select(record.columns)
        source = context.source_of(sql, record.columns)
        source.modified, source.total_rows = self.scope.modified, record.rows
        return source

    def _files(self, context: Context) -> dict[str, Checksum | None]:
        paths = [context.files.beside(suffix) for suffix in suffixes_of(self.query)]
        files = [file for path in paths for file in files_of(path) if file.suffix != ".json"]
        return {
            str(file.relative_to(context.files.staging)): (
                None if record_path(file).exists() else Checksum.of_path(file)
            )
            for file in files
        }


@contextmanager
def open_result(stored: Path, scope: Scope, threads: int) -> Iterator[Source]:
    """Opens a stored result as a source, in the form in which it is written out."""
    options = scope.output_options(MemberFiles.read(stored).columns, threads)
    with open_source(stored, options) as source:
        source.path, source.modified = Path(f"query {scope.name}"), scope.modified
        source.columns = [replace(column, absent_in={}) for column in source.columns]
        yield source


def _paths_read(partitions: Sequence[Member], stored: Path) -> list[str]:
    return [*(partition.path for partition in partitions), f"{staging_area(stored)}{os.sep}"]


def _take_notes(context: Context, partition: Member) -> None:
    record = required_record(Path(partition.path))
    # Each partition's views have the same names, so its script stands in a transaction of its own.
    context.script += ["BEGIN", *record.script, "ROLLBACK"]
    context.notes.update(_added(dict(context.notes), record.notes))
    context.notes.warnings += [w for w in record.warnings if w not in context.notes.warnings]


def _added(total: Any, more: Any) -> Any:
    if isinstance(more, dict):
        return (total or {}) | {
            key: _added((total or {}).get(key), value) for key, value in more.items()
        }
    return more + (total or 0) if isinstance(more, int) else more


def _rounded_inputs(scope: Scope) -> str:
    """Names the results that the query reads, and whose figures are rounded."""
    results = (member for member in scope.members if member.name in scope.queries)
    return some_of([m.name for m in results if required_record(Path(m.path)).notes.get(ROUNDED)])


def _count_people(context: Context, rows: str, names: list[str]) -> int | None:
    for name in names:
        if name.casefold() == (context.scope.person or "").casefold():
            return int(context.fetch(f"SELECT count(DISTINCT {quoted(name)}) FROM {rows}")[0][0])
    return None


def _script(context: Context, more: Sequence[Member] = ()) -> list[str]:
    """Returns the SQL that was run, without the paths that depend on earlier runs."""
    outputs = {
        read_parquet(Path(member.path)): read_parquet(Path(member.stands_for))
        for member in (*context.scope.members, *more)
        if member.stands_for
    }
    lines = (_FILE_READ.sub(lambda m: outputs.get(m[0], m[0]), line) for line in context.script)
    return [_SCRATCH_FILE.sub("read_parquet('(scratch)", line) for line in lines]


def _ended(statement: str) -> str:
    return statement + ("\n\n" if statement.startswith("--") else ";\n\n")
