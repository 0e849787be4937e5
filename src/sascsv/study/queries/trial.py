"""Runs every query on empty tables, so that its faults show before any data is read."""

from __future__ import annotations

import glob
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sascsv.columns import ColumnFinder, UnknownColumn
from sascsv.errors import SasCsvError
from sascsv.queries.code_lists.match import CodeQuery
from sascsv.queries.engine.context import open_context
from sascsv.queries.engine.errors import UnknownUntilRun
from sascsv.queries.engine.run import check_query
from sascsv.queries.model import Query
from sascsv.queries.tables.stack import Load, Stack
from sascsv.queries.tables.table import Member, MemberFiles
from sascsv.study.queries.definitions import Definitions
from sascsv.study.queries.scopes import scope_of

_MEMORY_MB = 2000
_WIDE = 500  # columns


class Trial:
    """Adds what it finds to the definitions's faults."""

    def __init__(self, definitions: Definitions, main: Trial | None = None) -> None:
        """A variant's takes over what the trial of the `main` analysis has found."""
        self._definitions = definitions
        self._stand_ins: dict[str, MemberFiles | None] = main._stand_ins if main else {}
        # Members whose types will show only in their values.
        self._guessed: set[str] = main._guessed if main else set()
        self._narrow_ones: dict[str, MemberFiles] = {}

    def run_queries(self) -> None:
        """DuckDB's time grows faster than the columns, so wide tables are first tried narrowed."""
        faults = list(self._definitions.faults)
        self._run_queries(self._narrowed)
        if self._narrow_ones and self._definitions.faults != faults:
            self._definitions.faults = faults
            self._run_queries(self._load)

    def _run_queries(self, load: Load) -> None:
        for name, query in self._definitions.queries.items():
            members = [
                m for table in self._definitions.inputs[name].values() for m in table.members
            ]
            if self._definitions.is_own(name):
                with self._definitions.noting(f"queries.{name}"), suppress(UnknownUntilRun):
                    self._try(name, query, members, load)

    def stack_unused_tables(self) -> None:
        used = {key for tables in self._definitions.inputs.values() for key in tables}
        for name in self._definitions.study.config.tables:
            if name.casefold() not in used and name in self._definitions.table_names():
                table = self._definitions.table(name)
                with (
                    self._definitions.noting(f"tables.{name}"),
                    suppress(UnknownUntilRun),
                    self._trusting(table.members),
                ):
                    Stack([table], self._load)

    @contextmanager
    def _trusting(self, members: list[Member]) -> Iterator[None]:
        """Where types are only guessed, just the faults in names count."""
        try:
            yield
        except SasCsvError as error:
            if isinstance(error, UnknownColumn) or self._guessed.isdisjoint(
                m.path for m in members
            ):
                raise

    def _try(self, name: str, query: Query, members: list[Member], load: Load) -> None:
        scope = scope_of(self._definitions, name, query, self._definitions.inputs[name])
        tables = [scope.tables[table.casefold()] for table in query.sources]
        result = str(self._definitions.stored(name))
        files = self._definitions.files[name]
        if files.made or not all(path.exists() for path in files.plain):
            raise UnknownUntilRun  # a rule is still to make them
        if isinstance(query, CodeQuery):
            query.read_codes(scope)  # even if its tables' columns are not known yet
        with (
            self._trusting(scope.members),
            open_context(scope, 1, _MEMORY_MB, load, query.files()) as context,
        ):
            if not query.stacks:
                one = {"members": tables[0].members[:1], "stacked": False}
                context.portion, context.among = tables[0].model_copy(update=one), []
            stored = check_query(query, context)
            self._stand_ins[result] = stored if query.has_fixed_columns else None
        if any(member.path in self._guessed for member in members):
            self._guessed.add(result)

    def _narrowed(self, member: Member) -> MemberFiles:
        """With only its first columns, and those that the config may mean."""
        stored = self._load(member)
        if len(stored.columns) <= _WIDE or member.path in self._definitions.query_at:
            return stored
        if member.path not in self._narrow_ones:
            config = self._definitions.study.config
            texts = [query.typed() for query in self._definitions.queries.values()]
            typed = " ".join(
                [*texts, json.dumps([config.tables, config.person], ensure_ascii=False)]
            )
            meant = _meant(typed.casefold(), [column.name.casefold() for column in stored.columns])
            kept = [c for n, c in enumerate(stored.columns) if n < _WIDE // 10 or n in meant]
            self._narrow_ones[member.path] = MemberFiles.expected(kept)
        return self._narrow_ones[member.path]

    def _load(self, member: Member) -> MemberFiles:
        if member.path not in self._stand_ins and member.path not in self._definitions.query_at:
            self._stand_ins[member.path] = self._dataset(member)
        if (stored := self._stand_ins.get(member.path)) is None:
            raise UnknownUntilRun
        return stored

    def _dataset(self, member: Member) -> MemberFiles | None:
        stored, is_sure = self._definitions.starts.of(member) or (None, True)
        if is_sure:
            return stored
        if not self._definitions.maker(Path(member.path)).outdated():
            return MemberFiles.expected(MemberFiles.read(Path(member.path)).columns)
        self._guessed.add(member.path)
        return stored


def _meant(typed: str, names: list[str]) -> set[int]:
    """The places of the names that are in the text, and of the families that its globs touch."""
    finder, stems = ColumnFinder(names), [re.sub(r"\d+", "", name) for name in names]
    globs = filter(glob.has_magic, set(re.findall(r'"([^"\s]+)"', typed)))
    touched = {stems[place] for pattern in globs for place in finder.matching(pattern)}
    return {p for p, name in enumerate(names) if stems[p] in touched or name in typed}
