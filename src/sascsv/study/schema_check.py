"""Runs queries on empty tables, so that their errors show before any data is read."""

from __future__ import annotations

import glob
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from sascsv.core.columns import ColumnFinder, UnknownColumn
from sascsv.core.errors import SasCsvError
from sascsv.engine.errors import UnknownUntilRun
from sascsv.engine.run.context import open_context
from sascsv.engine.tables.stack import Load, Stack
from sascsv.engine.tables.table import Member, MemberFiles
from sascsv.kinds.codes.base import CodeQuery
from sascsv.kinds.execute import check_query
from sascsv.kinds.partitioned import PartitionedQuery
from sascsv.study.freshness import Freshness
from sascsv.study.steps.queries import QueryResult

_MEMORY_MB = 2000
_WIDE = 500  # columns


class SchemaCheck:
    def __init__(self, freshness: Freshness) -> None:
        self._freshness, self._plan = freshness, freshness.plan
        self._schemas: dict[str, MemberFiles | None] = {}  # by path; None if only a run can tell
        self._narrow_schemas: dict[str, MemberFiles] = {}
        self._guessed: set[str] = set()  # the paths of those whose types only their values decide

    def errors_in(self, results: Sequence[QueryResult]) -> list[tuple[str, str]]:
        """Returns each error with its variant. A result must come after those that it reads."""
        # DuckDB's time grows faster than the columns, so wide tables are first tried narrowed.
        errors = list(self._errors_in(results, self._load_narrowed))
        if errors and self._narrow_schemas:
            return list(self._errors_in(results, self._load))
        return errors

    def errors_in_unused_tables(self) -> Iterator[str]:
        for table in self._plan.unused_tables:
            try:
                with self._allowing_for_guesses(table.members):
                    Stack([table], self._load)
            except UnknownUntilRun:
                pass
            except SasCsvError as error:
                yield f"tables.{table.name}: {error}"

    def _errors_in(self, results: Sequence[QueryResult], load: Load) -> Iterator[tuple[str, str]]:
        for result in results:
            self._schemas[str(result.output)] = None
            try:
                self._check(result, load)
            except UnknownUntilRun:
                pass
            except SasCsvError as error:
                yield result.variant, f"queries.{result.scope.name}: {error}"

    @contextmanager
    def _allowing_for_guesses(self, members: list[Member]) -> Iterator[None]:
        """Ignores all errors but those in column names, if any member's types are guessed."""
        try:
            yield
        except SasCsvError as error:
            is_guess = any(member.path in self._guessed for member in members)
            if isinstance(error, UnknownColumn) or not is_guess:
                raise

    def _check(self, result: QueryResult, load: Load) -> None:
        query, scope = result.query, result.scope
        if result.made_files or not all(file.path.exists() for file in result.files.values()):
            raise UnknownUntilRun  # a rule is still to make them
        if isinstance(query, CodeQuery):
            query.read_codes(scope)  # even if its tables' columns are not known yet
        with (
            self._allowing_for_guesses(scope.members),
            open_context(scope, 1, _MEMORY_MB, load, query.files()) as context,
        ):
            if isinstance(query, PartitionedQuery) and not query.stacks:
                first = scope.tables[query.sources[0].casefold()]
                one = {"members": first.members[:1], "stacked": False}
                context.tables.partition, context.tables.among = first.model_copy(update=one), []
            schema = check_query(query, context)
            self._schemas[str(result.output)] = schema if query.has_fixed_columns else None
        if any(member.path in self._guessed for member in scope.members):
            self._guessed.add(str(result.output))

    def _load(self, member: Member) -> MemberFiles:
        if member.path not in self._schemas:
            self._schemas[member.path] = self._schema_of(member)
        if (schema := self._schemas[member.path]) is None:
            raise UnknownUntilRun
        return schema

    def _schema_of(self, member: Member) -> MemberFiles | None:
        step = self._plan.by_output[Path(member.path)]
        if isinstance(step, QueryResult):
            if not step.query.has_fixed_columns or member.named_by_data:
                return None
            if self._freshness.reason(step):  # the same query, but for other people
                return self._schema_by_checking(step)
            stored = MemberFiles.read(step.output)
            return MemberFiles([replace(c, absent_in={}) for c in stored.columns], stored.schema)
        if not (header := self._plan.headers.of(step)):
            return None
        if not header.types_are_certain:
            if record := self._freshness.current_record(step):
                return MemberFiles.expected(list(record.columns))
            self._guessed.add(member.path)
        return MemberFiles.expected(header.columns)

    def _schema_by_checking(self, result: QueryResult) -> MemberFiles | None:
        list(self._errors_in([result], self._load))  # they are reported for the query itself
        return self._schemas[str(result.output)]

    def _load_narrowed(self, member: Member) -> MemberFiles:
        """Gives a wide dataset only its first columns, and those that the config may mean."""
        schema = self._load(member)
        if len(schema.columns) <= _WIDE or self._plan.by_output[Path(member.path)].is_query:
            return schema
        if member.path not in self._narrow_schemas:
            meant = _meant(self._config_text, [c.name.casefold() for c in schema.columns])
            kept = [c for n, c in enumerate(schema.columns) if n < _WIDE // 10 or n in meant]
            self._narrow_schemas[member.path] = MemberFiles.expected(kept)
        return self._narrow_schemas[member.path]

    @cached_property
    def _config_text(self) -> str:
        config = self._plan.study.config
        texts = [result.query.typed() for result in self._plan.results.values()]
        texts.append(json.dumps([config.tables, config.person], ensure_ascii=False))
        return " ".join(texts).casefold()


def _meant(typed: str, names: list[str]) -> set[int]:
    """Returns the places of the names in the text, and of the families that its globs touch."""
    finder, stems = ColumnFinder(names), [re.sub(r"\d+", "", name) for name in names]
    globs = filter(glob.has_magic, set(re.findall(r'"([^"\s]+)"', typed)))
    touched = {stems[place] for pattern in globs for place in finder.matching(pattern)}
    return {p for p, name in enumerate(names) if stems[p] in touched or name in typed}
