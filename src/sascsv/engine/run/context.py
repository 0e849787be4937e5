"""What a query kind works with: a DuckDB connection, its tables, and a place for notes."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from sascsv.core.checksum import Json
from sascsv.core.columns import Column, ColumnType
from sascsv.core.errors import SasCsvError, nearest
from sascsv.core.options import Options, Partial
from sascsv.core.staging import scratch_folder
from sascsv.engine import database
from sascsv.engine.code_lists.as_table import list_table, may_use_codes
from sascsv.engine.database import quoted
from sascsv.engine.errors import UnknownUntilRun, reworded
from sascsv.engine.run.scope import Scope
from sascsv.engine.sql.condition import HOW_TO_WRITE, Condition
from sascsv.engine.sql.determinism import depends_on_order
from sascsv.engine.sql.syntax import Node, looks_like_path, nodes, words
from sascsv.engine.tables.casts import SQL_TYPES
from sascsv.engine.tables.files import (
    file_table,
    files_named,
    foreign_parquet,
    is_csv,
    is_foreign_parquet,
    names_files,
)
from sascsv.engine.tables.relation import ROW, SOURCE_DATASET, Relation, listed
from sascsv.engine.tables.stack import Load, Stack
from sascsv.engine.tables.table import Member, MemberFiles, Table, files_behind
from sascsv.formats.opening import open_source
from sascsv.formats.source.from_arrow import TypedSource
from sascsv.formats.source.shape import LETTER_SUFFIX

# Whoever was born on 29 February is a year older on 1 March of other years.
AGE_YEARS = (
    "CREATE TEMP MACRO age_years(born, today) AS year(today) - year(born) - "
    "(100 * month(today) + day(today) < 100 * month(born) + day(born))::INTEGER"
)
_LONG_LIST = 100
_PYTHON_MB = 300  # what the process needs beside DuckDB


class Context:
    """While `checking`, the tables are empty stand-ins, and nothing may be written."""

    def __init__(
        self,
        connection: database.Connection,
        scope: Scope,
        threads: int,
        memory_mb: int,
        scratch: Path,
        stand_ins: Load | None,
    ) -> None:
        self.connection, self.scope = connection, scope
        self.threads, self.memory_mb = threads, memory_mb
        self.checking = stand_ins is not None
        self.script: list[str] = []
        self.notes: Json = {}
        self.warnings: list[str] = []
        self.libraries: dict[str, str] = {}  # the versions of those that only this query uses
        self.log: Callable[[str], None] = lambda message: None
        # In a job for one dataset: that dataset, and the columns of all of them.
        self.portion: Table | None = None
        self.among: Sequence[Column] | None = None
        self.may_guess = False  # from the first rows, if a wrong guess raises WrongGuess
        self.source_file_rows: Sequence[int] = ()  # in `from`, before `where`
        self.data_names: set[str] = set()  # of columns that it read, which may be values
        self.staging = Path()  # where its files wait until all are written
        self.shared_scratch = Path()  # a folder that all nodes see, until the result is stored
        self._scratch, self._stand_ins = scratch, stand_ins
        self._names = 0
        self._defined: dict[str, str] = {}
        self._texts: dict[tuple[str, ...], str] = {}
        self._exposed: dict[str, Relation] = {}
        self._file_starts: dict[str, MemberFiles] = {}
        self._words: set[str] = set()
        self._kept_as_numbers: set[str] = set()

    def execute(self, sql: str) -> None:
        """Runs a statement, and keeps it for the .sql file."""
        self.script.append(sql)
        self.fetch(sql)

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql).fetchall()

    def define(self, hint: str, sql: str, keep: bool = False) -> str:
        """Names a SELECT: as a view, or with `keep` as a table that is computed once."""
        self._names += 1
        name = quoted(f"_{hint}_{self._names}")
        self.execute(f"CREATE TEMP {'TABLE' if keep else 'VIEW'} {name} AS\n{sql}")
        return name

    def define_once(self, hint: str, sql: str) -> str:
        """A table that all who need the same SELECT share."""
        if sql not in self._defined:
            self._defined[sql] = self.define(hint, sql, keep=True)
        return self._defined[sql]

    def adopt(self, hint: str, table: pa.Table) -> str:
        """Names a table that was computed outside SQL."""
        self._names += 1
        self.connection.register(name := f"_{hint}_{self._names}", table)
        self.script.append(f"-- {name} is computed outside SQL, from the views above")
        return quoted(name)

    def texts(self, values: Sequence[str]) -> str:
        """A table of them, as `text`. They may be data, which the .sql file must not list."""
        if (key := tuple(values)) not in self._texts:
            self._texts[key] = self.adopt("texts", pa.table({"text": pa.array(key, pa.string())}))
        return self._texts[key]

    def relation(self, names: Sequence[str], where: str | None = None) -> Relation:
        """The named tables, stacked, and filtered by the user's condition."""
        self.note_words(where or "")
        tables = [self.portion] if self.portion else [self.table(name) for name in names]
        relation = self.stacked(tables, self.among)
        self.note_absences(relation)
        if not where:
            return relation
        condition = Condition(where)
        test = self.test_of(condition, relation)
        # A kind may scan it several times, and must see the same rows each time.
        is_random = depends_on_order(condition.tree)
        view = self.define("where", f"FROM {relation.view} WHERE {test}", keep=is_random)
        shuffled = self.join_long_lists(condition.tree) or condition.has_subquery
        filtered = replace(relation, view=view, in_order=not shuffled)
        self.note_outcome(condition, relation, view)
        return self.recheck_absences(filtered, condition.column_names())

    def test_of(self, condition: Condition, relation: Relation) -> str:
        """The SQL for a user's condition on the relation's rows."""
        test = condition.sql(self.connection, relation, self.expose(condition.tables))
        if self.checking:
            # DuckDB casts a constant, such as the text in PAY = 'x', only when there is a row.
            try:
                with self.explained():
                    self.fetch(f"SELECT {test} FROM (SELECT 1) LEFT JOIN {relation.view} ON false")
            except SasCsvError as error:
                raise type(error)(f"{str(error).rstrip('.')}. {HOW_TO_WRITE}") from None
        self.make_repeatable(condition.tree)
        return test

    def value_of(self, expression: Condition, relation: Relation) -> str:
        self.make_repeatable(expression.tree)
        return expression.value_sql(self.connection, relation, self.expose(expression.tables))

    def make_repeatable(self, tree: Node | None) -> None:
        """SQL that is random, or depends on the order of rows, gets one thread and one seed."""
        if depends_on_order(tree):
            self.execute("SET threads = 1")
            self.execute("SELECT setseed(0)")

    def count(self, view: str, condition: str = "true") -> int:
        return int(self.fetch(f"SELECT count(*) FROM {view} WHERE {condition}")[0][0])

    def note_missing(
        self, note: str, relation: Relation, columns: Sequence[Column], table: str = ""
    ) -> None:
        """How many rows have no value in each column. Parquet's statistics often tell."""
        for column in columns:
            counts = self.notes.setdefault(note, {})
            if (name := f"{column.name} in {table}" if table else column.name) not in counts:
                counts[name] = self.count(relation.view, f"{quoted(column.name)} IS NULL")

    def note_outcome(self, condition: Condition, rows: Relation, kept: str, step: str = "") -> None:
        """Counts the missing values that a condition met in `rows`, and those that it kept."""
        note = "missing_in_step" if step else "missing_in_where"
        for column in condition.ordered_columns(rows):
            name, is_missing = (
                column.name + (step and f" in {step}"),
                f"{quoted(column.name)} IS NULL",
            )
            if name not in self.notes.setdefault(note, {}):
                self.notes[note][name] = self.count(rows.view, is_missing)
                if self.notes[note][name] and (count := self.count(kept, is_missing)):
                    self.notes.setdefault(f"kept_{note}", {})[name] = count
        if zeros := [
            f"TRY({self.value_of(each, rows)}) = 0"
            for each in condition.divisors()
            if not each.has_subquery
        ]:
            count = self.count(rows.view, " OR ".join(zeros))
            self.notes["zero_divisors"] = self.notes.get("zero_divisors", 0) + count

    def note_absences(self, relation: Relation) -> None:
        own = {*relation.own_names, SOURCE_DATASET}
        for column in relation.columns:
            if datasets := list(column.absent_in if column.name in own else relation.datasets):
                self.notes.setdefault("absent_columns", {})[column.name] = dict.fromkeys(datasets)

    def recheck_absences(self, relation: Relation, tested: Collection[str]) -> Relation:
        """A condition on a column, or on the dataset, may have left out the rows that lack it."""

        def renewed(column: Column) -> Column:
            if not column.absent_in or not {column.name.casefold(), SOURCE_DATASET} & set(tested):
                return column
            # Only the data can tell, so the job decides.
            return replace(
                column, absent_in={} if self.checking else self.lacking(relation, column)
            )

        return replace(relation, columns=list(map(renewed, relation.columns)))

    def lacking(self, relation: Relation, column: Column) -> dict[str, str]:
        """Of the datasets that lack a column, those whose rows may be in the relation."""
        if self.checking or not column.absent_in:
            return column.absent_in
        dataset = SOURCE_DATASET if relation.get(SOURCE_DATASET) else "NULL"
        missing = f"FROM {relation.view} WHERE {quoted(column.name)} IS NULL"
        found = {name for (name,) in self.fetch(f"SELECT DISTINCT {dataset} {missing}")}
        # A query's rows carry the names of their datasets, not its own.
        return {
            name: other
            for name, other in column.absent_in.items()
            if name in found or None in found or (found and name in self.scope.queries)
        }

    def join_long_lists(self, tree: Node | None) -> bool:
        """If an IN list is too long to try value by value, allows a join. Order is then lost."""
        lists = (n for n in nodes(tree) if n.get("type") in ("COMPARE_IN", "COMPARE_NOT_IN"))
        if found := any(len(node["children"]) > _LONG_LIST for node in lists):
            self.execute("RESET disabled_optimizers")
        return found

    def stacked(self, tables: Sequence[Table], among: Sequence[Column] | None = None) -> Relation:
        stack = Stack(tables, self.load, among)
        relation = stack.relation("")
        numbers = (c.name for c in relation.columns if c.type != "text")
        wanted = {n for n in numbers if (n + LETTER_SUFFIX).casefold() in self._words}
        wanted = {name for name in wanted if not relation.get(name + LETTER_SUFFIX)}
        relation = replace(relation, with_letters=relation.with_letters | wanted)
        self._kept_as_numbers |= relation.kept_as_numbers
        return replace(relation, view=self.define("stack", stack.sql(relation, self._add_parser)))

    def read(self, path: Path) -> Relation:
        """A typed Parquet file that has a record."""
        return self.stacked(
            [Table(name=path.stem, members=[Member(name=path.stem, path=str(path))])]
        )

    def note_words(self, sql: str) -> None:
        """Of the user's SQL. It may name any number's letters, whether or not the data has some."""
        self._words |= words(sql)

    def expose(self, names: Sequence[str], sql: str | None = None) -> dict[str, Relation]:
        """Makes tables and files known by their names, for the user's SQL. Returns them, quoted.

        If that one statement is given, a file's other columns are not decoded.
        """
        known = self.scope.tables
        for name in (n for n in names if n.casefold() not in known and is_foreign_parquet(n)):
            select = foreign_parquet(self.connection, name)
            self.execute(f"CREATE TEMP VIEW IF NOT EXISTS {quoted(name)} AS {select}")
        names = [
            n for n in names if n.casefold() in known or names_files(n) or not looks_like_path(n)
        ]
        names = list({name.casefold(): name for name in names}.values())
        for name in names:
            if name.casefold() not in self._exposed:
                select, self._exposed[name.casefold()] = self._as_table(name, sql)
                self.execute(f"CREATE TEMP VIEW {quoted(name)} AS {select}")
        return {quoted(name): self._exposed[name.casefold()] for name in names}

    def _file_table(self, name: str, sql: str | None) -> Table:
        if not self.checking:
            self.script.append(f"-- {name!r} is read by sascsv's own readers, into scratch")
            return file_table(
                name, sql, Options(threads=self.threads), self.scratch(), self.log
            ).table
        members = []
        for title, path in (paths := files_named(name)).items():
            with open_source(path, Options(), start_only=True) as source:
                if not source.types_are_certain or (paths.keys() - {name} and is_csv(path)):
                    raise UnknownUntilRun
                members.append(Member(name=title, path=f"start of {path}"))
                self._file_starts[members[-1].path] = MemberFiles.expected(source.columns)
        return Table(name=name, members=members, stacked=name not in paths)

    def _as_table(self, name: str, sql: str | None) -> tuple[str, Relation]:
        lists = {key.casefold(): codes for key, codes in self.scope.codes.items()}
        if name.casefold() in self.scope.tables or name.casefold() not in lists:
            is_file = name.casefold() not in self.scope.tables and names_files(name)
            relation = self.stacked([self._file_table(name, sql) if is_file else self.table(name)])
            return f"SELECT * EXCLUDE ({ROW}) FROM {relation.view}", relation
        codes = lists[name.casefold()]
        if any(map(codes.pattern_of, codes.read())):
            plain = f"in SQL, the patterns of {name} are plain text. `exact` and `tag` apply them."
            if self.scope.tables and may_use_codes(codes, self._words):
                raise SasCsvError(
                    f"{plain} To match the plain text, name the list again with patterns: false."
                )
            self.warnings.append(plain)
        select, columns = list_table(codes)
        return select, Relation(quoted(name), columns)

    def table(self, name: str) -> Table:
        tables, key = self.scope.tables, name.casefold()
        if key not in tables:
            raise SasCsvError(f"there is no table {name!r}.{nearest(name, self.scope.table_names)}")
        return tables[key]

    def source_of(self, sql: str, columns: Sequence[Column], is_output: bool = True) -> TypedSource:
        """Returns a SELECT's rows. Unless they are an output, codes and letters stay in place."""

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

    def scratch(self) -> Path:
        """A folder on the node that lasts until the query is done."""
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def beside(self, suffix: str) -> Path:
        """The path of a further output, such as ".svg"."""
        return self.staging / (self.scope.name + suffix)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """DuckDB's errors as ours. Those about the data quote it, so they are reworded."""
        try:
            yield
        except RuntimeError as error:
            if "interrupted" not in str(error):
                raise
            raise KeyboardInterrupt from None  # DuckDB has swallowed the signal's own exception
        except (duckdb.Error, OSError) as error:
            if getattr(error, "errno", None):
                raise
            name, kept = self.scope.name, sorted(self._kept_as_numbers)
            raise reworded(error, name, self.memory_mb, self.checking, kept) from None

    def _add_parser(
        self,
        member: Member,
        stored: MemberFiles,
        column: str,
        wanted: ColumnType,
        partial: Partial | None,
    ) -> str:
        from sascsv.engine.tables.parse_text import TextParser

        self._names += 1
        name, parser = (
            f"sascsv_{wanted}_{self._names}",
            TextParser(member, stored, column, wanted, partial),
        )
        text, result = map(self.connection.sqltype, ("VARCHAR", SQL_TYPES[wanted]))
        settings: dict[str, Any] = {"type": "arrow", "null_handling": "special"}
        self.connection.create_function(name, parser.parse, [text], result, **settings)
        self.script.append(f"-- {name} reads text as a {wanted}, by the rules of CSV input")
        return name

    def load(self, member: Member) -> MemberFiles:
        if self._stand_ins is None:
            stored = MemberFiles.read(Path(member.path), member.used)
            self.data_names.update(stored.schema.names if member.named_by_data else ())
            return stored
        stored = self._file_starts.get(member.path) or self._stand_ins(member)
        self.connection.register(member.path, pa.Table.from_batches([], stored.schema))
        return stored


@contextmanager
def open_context(
    scope: Scope,
    threads: int,
    memory_mb: int,
    stand_ins: Load | None = None,
    files: Sequence[str] | None = None,
) -> Iterator[Context]:
    """With `files`, which may be globs, DuckDB can read only those and the scope's tables."""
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
        context = Context(connection, scope, threads, memory_mb, scratch, stand_ins)
        with context.explained():
            yield context
