"""Makes views of a query's tables, and the SQL for users' conditions on them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from sascsv.core.columns import SOURCE_DATASET, Column, ColumnType, UnknownColumn
from sascsv.core.errors import SasCsvError, nearest, prefixed, some_of
from sascsv.core.options import Options, Partial
from sascsv.engine.code_lists.as_table import list_table, may_use_codes
from sascsv.engine.database import quoted
from sascsv.engine.errors import UnknownUntilRun
from sascsv.engine.run.notes import Notes
from sascsv.engine.run.session import Session
from sascsv.engine.run.workspace import Workspace
from sascsv.engine.sql.condition import Condition
from sascsv.engine.sql.determinism import depends_on_order
from sascsv.engine.sql.syntax import looks_like_path, words
from sascsv.engine.tables.casts import SQL_TYPES
from sascsv.engine.tables.files import (
    file_table,
    foreign_parquet,
    is_csv,
    is_foreign_parquet,
    names_files,
)
from sascsv.engine.tables.relation import ROW, Relation
from sascsv.engine.tables.stack import VALUE, Load, Stack
from sascsv.engine.tables.table import Member, MemberFiles, Table
from sascsv.formats.inputs import files_named
from sascsv.formats.opening import open_source
from sascsv.formats.parquet import pick
from sascsv.formats.parquet.chunks import ChunkReader
from sascsv.formats.source.shape import MISSING_CODE_SUFFIX


@dataclass(frozen=True)
class Origin:
    """What a view was made from."""

    stack: Stack
    whole: Relation  # with all its rows
    test: str = "true"  # the view's condition
    is_stored: bool = False  # in a table of DuckDB's, so that the view no longer reads its files
    picked: Mapping[Path, Path] = field(default_factory=dict)  # the rows that it reads of each file


class Views:
    def __init__(
        self,
        session: Session,
        notes: Notes,
        files: Workspace,
        threads: int,
        log: Callable[[str], None],
        stand_ins: Load | None,
    ) -> None:
        self._session, self._notes, self._files = session, notes, files
        self._threads, self._log, self._stand_ins = threads, log, stand_ins
        # In a scan of one dataset: that dataset, and the columns of all of them.
        self.partition: Table | None = None
        self.among: Sequence[Column] | None = None
        self.source_file_rows: Sequence[int] = ()  # in `from`: after any picking, before `where`
        self._exposed: dict[str, Relation] = {}
        self._file_starts: dict[str, MemberFiles] = {}
        self._words: set[str] = set()
        self._origins: dict[str, Origin] = {}
        self.reader: Callable[[Path], ChunkReader] = cache(ChunkReader)

    def relation(self, names: Sequence[str], where: str | None = None) -> Relation:
        """Returns the named tables, stacked, and filtered by the user's condition."""
        self.note_words(where or "")
        tables = [self.partition] if self.partition else [self.named(name) for name in names]
        relation = self.stacked(tables, self.among)
        self._notes.add_absences(relation)
        if not where:
            return relation
        with prefixed("where"), self._session.explained():
            test = self.test_of(condition := Condition(where), relation)
        # A kind may scan it several times, and must see the same rows each time.
        is_random = depends_on_order(condition.tree)
        view = self._session.define("where", f"FROM {relation.view} WHERE {test}", keep=is_random)
        origin = self.origin_of(relation)
        self._origins[view] = replace(origin, test=test, is_stored=origin.is_stored or is_random)
        shuffled = self._session.join_long_lists(condition.tree) or condition.has_subquery
        filtered = replace(relation, view=view, in_order=relation.in_order and not shuffled)
        self.note_outcome(condition, relation, view)
        return self.recheck_absences(filtered, condition.column_names())

    def origin_of(self, relation: Relation) -> Origin:
        return self._origins[relation.view]

    def can_pick_rows(self, relation: Relation) -> bool:
        """Tells whether it is possible, and worth the time, to pick rows from its files."""
        origin = self._origins.get(relation.view)
        if not origin or origin.is_stored or sum(relation.file_rows) < pick.WORTH_PICKING:
            return False
        paths = origin.stack.schemas_by_file()
        return bool(paths) and all(self.reader(path).is_ours for path in paths)

    def with_rows_picked(
        self,
        relation: Relation,
        wanted: Mapping[Path, Mapping[str, pick.ValueSet]],
        equivalent: str,
    ) -> Relation:
        """Returns only its rows in which some stored column has a value that is wanted there.

        They keep their order but get new values of ROW, so never join them with `relation` on it.
        """
        origin, folder = self.origin_of(relation), self._files.scratch()
        picks = {
            path: pick.Pick(
                self.reader(origin.picked.get(path, path)),
                schema.names,
                wanted.get(path, {}),
                folder / f"{number}.parquet",
            )
            for number, (path, schema) in enumerate(origin.stack.schemas_by_file().items())
        }
        rows = dict(zip(picks, pick.pick_rows([*picks.values()], self._threads), strict=True))
        picked = {path: own.target for path, own in picks.items()}
        sql = origin.stack.sql(origin.whole, self._add_parser, picked)
        view = self._session.define(
            "picked", f"FROM (\n{sql}\n) WHERE {origin.test}", equivalent=equivalent
        )
        self._origins[view] = replace(origin, picked=picked)
        return replace(relation, view=view, file_rows=tuple(rows[p] for p in origin.stack.paths()))

    def picked_by_key(
        self, rows: Relation, key: Column, others: Relation, partner: Column
    ) -> Relation | None:
        """Returns only its rows whose key is among those of `others`, if they can be picked."""
        if not self.can_pick_rows(rows) or rows.type_in_sql(key) != others.type_in_sql(partner):
            return None
        origin = self.origin_of(rows)
        stored = (origin.stack.stored_columns(origin.whole, [key]) or {}).get(key)
        if not stored or any(each.sql != VALUE for each in stored):
            return None
        ids = f"SELECT DISTINCT {quoted(partner.name)} FROM {others.view}"
        values = self._session.connection.sql(ids).to_arrow_table()[0]
        if {self.reader(c.path).schema.field(c.name).type for c in stored} != {values.type}:
            return None
        (wanted := pick.ValueSet(values.type)).add(values)
        equivalent = f"FROM {rows.view} WHERE {quoted(key.name)} IN ({ids})"
        return self.with_rows_picked(rows, {c.path: {c.name: wanted} for c in stored}, equivalent)

    def of_needed_people(self, rows: Relation) -> Relation:
        """Returns only the rows of the scope's `people`, if it has any."""
        scope = self._session.scope
        if not scope.people or self._session.checking:
            return rows
        name, people = scope.person or "", self.stacked([scope.people])
        own, theirs = rows.get(name), people.get(name)
        if not (own and theirs and rows.type_in_sql(own) == people.type_in_sql(theirs)):
            return rows  # the query that reads both will say what is wrong
        if picked := self.picked_by_key(rows, own, people, theirs):
            return picked
        ids = f"SELECT {quoted(theirs.name)} FROM {people.view}"
        sql = f"FROM {rows.view} WHERE {quoted(own.name)} IN ({ids})"
        view = self._session.define("people", sql, keep=True)
        self._origins[view] = replace(self.origin_of(rows), is_stored=True)
        return replace(rows, view=view, in_order=False)

    def test_of(self, condition: Condition, relation: Relation) -> str:
        """Returns the SQL for a user's condition on the relation's rows."""
        test = condition.sql(self._session.connection, relation, self.expose(condition.tables))
        if self._session.checking:
            # DuckDB casts a constant, such as the text in PAY = 'x', only when there is a row.
            self._session.fetch(f"SELECT {test} FROM (SELECT 1) LEFT JOIN {relation.view} ON false")
        self._session.make_repeatable(condition.tree)
        return test

    def value_of(self, expression: Condition, relation: Relation) -> str:
        self._session.make_repeatable(expression.tree)
        return expression.value_sql(
            self._session.connection, relation, self.expose(expression.tables)
        )

    def note_outcome(self, condition: Condition, rows: Relation, kept: str, step: str = "") -> None:
        """Counts the missing values that a condition met in `rows`, and those that it kept."""
        note = "missing_in_step" if step else "missing_in_where"
        for column in condition.ordered_columns(rows):
            name, is_missing = (
                column.name + (step and f" in {step}"),
                f"{quoted(column.name)} IS NULL",
            )
            if name not in self._notes.setdefault(note, {}):
                self._notes[note][name] = self._session.count(rows.view, is_missing)
                if self._notes[note][name] and (count := self._session.count(kept, is_missing)):
                    self._notes.setdefault(f"kept_{note}", {})[name] = count
        if zeros := [
            f"TRY({self.value_of(each, rows)}) = 0"
            for each in condition.divisors()
            if not each.has_subquery
        ]:
            count = self._session.count(rows.view, " OR ".join(zeros))
            self._notes["zero_divisors"] = self._notes.get("zero_divisors", 0) + count

    def recheck_absences(self, relation: Relation, tested: Collection[str]) -> Relation:
        """Updates which datasets lack each column, after a condition has been applied.

        A condition on a column, or on the dataset, may have removed the rows that lack it.
        """

        def renewed(column: Column) -> Column:
            if not column.absent_in or not {column.name.casefold(), SOURCE_DATASET} & set(tested):
                return column
            # Only the data can tell, so the job decides.
            return replace(
                column, absent_in={} if self._session.checking else self.lacking(relation, column)
            )

        return replace(relation, columns=list(map(renewed, relation.columns)))

    def lacking(self, relation: Relation, column: Column) -> dict[str, str]:
        """Returns the datasets that lack a column and may have rows in the relation."""
        if self._session.checking or not column.absent_in:
            return column.absent_in
        dataset = SOURCE_DATASET if relation.get(SOURCE_DATASET) else "NULL"
        missing = f"FROM {relation.view} WHERE {quoted(column.name)} IS NULL"
        found = {name for (name,) in self._session.fetch(f"SELECT DISTINCT {dataset} {missing}")}
        # A query's rows carry the names of their datasets, not its own.
        return {
            name: other
            for name, other in column.absent_in.items()
            if name in found or None in found or (found and name in self._session.scope.queries)
        }

    def stacked(self, tables: Sequence[Table], among: Sequence[Column] | None = None) -> Relation:
        stack = Stack(tables, self.load, among)
        relation = stack.relation("")
        numbers = (c.name for c in relation.columns if c.type != "text")
        wanted = {n for n in numbers if (n + MISSING_CODE_SUFFIX).casefold() in self._words}
        wanted = {name for name in wanted if not relation.get(name + MISSING_CODE_SUFFIX)}
        relation = replace(relation, with_missing_codes=relation.with_missing_codes | wanted)
        self._session.kept_as_numbers |= relation.kept_as_numbers
        # DuckDB binds a view again for each statement. A check has no rows, so a table is cheaper.
        sql = stack.sql(relation, self._add_parser)
        view = self._session.define("stack", sql, keep=self._session.checking)
        self._origins[view] = Origin(stack, relation := replace(relation, view=view))
        return relation

    def read(self, path: Path) -> Relation:
        """Returns a relation for a typed Parquet file that has a record."""
        return self.stacked(
            [Table(name=path.stem, members=[Member(name=path.stem, path=str(path))])]
        )

    def note_words(self, sql: str) -> None:
        """Records the words of the user's SQL.

        The SQL may name any numeric column's special missing codes, even if the data has none.
        """
        self._words |= words(sql)

    def expose(self, names: Sequence[str], sql: str | None = None) -> dict[str, Relation]:
        """Makes tables and files known by their names, for the user's SQL. Returns them, quoted.

        If that one statement is given, a file's other columns are not decoded.
        """
        known = self._session.scope.tables
        for name in (n for n in names if n.casefold() not in known and is_foreign_parquet(n)):
            select = foreign_parquet(self._session.connection, name)
            self._session.execute(f"CREATE TEMP VIEW IF NOT EXISTS {quoted(name)} AS {select}")
        names = [
            n for n in names if n.casefold() in known or names_files(n) or not looks_like_path(n)
        ]
        names = list({name.casefold(): name for name in names}.values())
        for name in names:
            if name.casefold() not in self._exposed:
                select, self._exposed[name.casefold()] = self._as_table(name, sql)
                self._session.execute(f"CREATE TEMP VIEW {quoted(name)} AS {select}")
        return {quoted(name): self._exposed[name.casefold()] for name in names}

    def _file_table(self, name: str, sql: str | None) -> Table:
        if not self._session.checking:
            self._session.script.append(
                f"-- {name!r} is read by sascsv's own readers, into scratch"
            )
            return file_table(
                name, sql, Options(threads=self._threads), self._files.scratch(), self._log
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
        lists = {key.casefold(): codes for key, codes in self._session.scope.codes.items()}
        if name.casefold() in self._session.scope.tables or name.casefold() not in lists:
            is_file = name.casefold() not in self._session.scope.tables and names_files(name)
            relation = self.stacked([self._file_table(name, sql) if is_file else self.named(name)])
            return f"SELECT * EXCLUDE ({ROW}) FROM {relation.view}", relation
        codes = lists[name.casefold()]
        if any(map(codes.pattern_of, codes.read())):
            plain = f"in SQL, the patterns of {name} are plain text. `exact` and `tag` apply them."
            if self._session.scope.tables and may_use_codes(codes, self._words):
                raise SasCsvError(
                    f"{plain} To match the plain text, name the list again with patterns: false."
                )
            self._notes.warnings.append(plain)
        select, columns = list_table(codes)
        return select, Relation(quoted(name), columns)

    def named(self, name: str) -> Table:
        tables, key = self._session.scope.tables, name.casefold()
        if key not in tables:
            raise SasCsvError(
                f"there is no table {name!r}.{nearest(name, self._session.scope.table_names)}"
            )
        return tables[key]

    def _add_parser(
        self,
        member: Member,
        stored: MemberFiles,
        column: str,
        wanted: ColumnType,
        partial: Partial | None,
    ) -> str:
        from sascsv.engine.tables.parse_text import TextParser

        name = self._session.new_name(f"sascsv_{wanted}")
        parser = TextParser(member, stored, column, wanted, partial)
        text, result = map(self._session.connection.sqltype, ("VARCHAR", SQL_TYPES[wanted]))
        settings: dict[str, Any] = {"type": "arrow", "null_handling": "special"}
        self._session.connection.create_function(name, parser.parse, [text], result, **settings)
        self._session.script.append(
            f"-- {name} reads text as a {wanted}, by the rules of CSV input"
        )
        return name

    def load(self, member: Member) -> MemberFiles:
        if self._stand_ins is None:
            stored = MemberFiles.read(Path(member.path), member.used)
            self._notes.data_names.update(stored.schema.names if member.named_by_data else ())
            return stored
        stored = self._file_starts.get(member.path) or self._stand_ins(member)
        self._session.connection.register(member.path, pa.Table.from_batches([], stored.schema))
        return stored

    def refuse_absent(self, table: Relation, columns: Iterable[Column]) -> None:
        """Raises if a whole dataset lacks one of the columns.

        Used as a key or a date, such a column would silently lose that dataset's rows.
        """
        for column in columns:
            if lacking := self.lacking(table, column):
                other = next(filter(None, lacking.values()), "ITS_OTHER_NAME")
                raise UnknownColumn(
                    f"{column.name} is not in {some_of(list(lacking))}, so those rows cannot be "
                    "matched or ordered by it. If it has another name there, give their table\n"
                    f"  columns: {{{column.name}: {{also: {other}}}}}\n"
                    f"To leave them out instead, filter with where: {column.name} IS NOT NULL"
                )
