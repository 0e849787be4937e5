"""A study's tables, code lists and queries: what each name stands for, and what is wrong."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from sascsv.core.columns import unique_names
from sascsv.core.errors import SasCsvError, nearest, prefixed
from sascsv.core.params import Params, filled
from sascsv.core.validation import validated
from sascsv.engine.code_lists.read import CodeList
from sascsv.engine.tables.table import Member, Table
from sascsv.formats.inputs import dataset_name
from sascsv.kinds.base import Query, parse_query
from sascsv.kinds.execute import suffixes_of
from sascsv.study.compile.copies import Copies
from sascsv.study.compile.datasets import Datasets, TableSetting
from sascsv.study.compile.files import Outputs, QueryFiles
from sascsv.study.config.folder import Study
from sascsv.study.config.layout import QueryFolders
from sascsv.study.config.model import known_formats

# A query's name becomes a file's name, and must not be that of another query's further output.
_QUERY_NAME = re.compile(r"[^./\\\x00-\x1f][^/\\\x00-\x1f]{0,99}(?<!\.hits)(?<!\.csv)(?<!\.sql)")


@dataclass(frozen=True)
class Variant:
    name: str
    params: Params
    changed: frozenset[str]  # the queries whose results these values change
    main: Definitions


class Definitions:
    """Errors are collected, not raised, so that the user sees all of them at once."""

    def __init__(self, study: Study, variant: Variant | None = None) -> None:
        self.study, self.variant = study, variant
        self.variant_name = variant.name if variant else ""
        # The main one, and then each variant as it is made.
        self.analyses: list[Definitions] = variant.main.analyses if variant else []
        self.analyses.append(self)
        self.errors: list[str] = []
        self.codes: dict[str, CodeList] = {}
        self.queries: dict[str, Query] = {}  # each after those that it reads
        self.inputs: dict[str, dict[str, Table]] = {}  # of each query, by case-folded name
        self.query_at: dict[str, str] = {}  # by the path of its stored result
        self.files: dict[str, QueryFiles] = {}  # of each query
        self.query_writing: dict[Path, str] = {}  # by the path of each of its files
        self.copies: Copies = variant.main.copies if variant else Copies(study)
        self._datasets = Datasets(study, self.copies)
        self._tables = {
            name.casefold(): _single(name, self._datasets.member(name, {}))
            for name in study.datasets
        }
        self._broken: set[str] = set()
        self._read_config()
        self._resolve_queries()
        safe_names = unique_names(map(dataset_name, self.queries))
        self.safe_names = dict(zip(self.queries, safe_names, strict=True))  # for their steps

    @contextmanager
    def noting(self, place: str = "") -> Iterator[None]:
        try:
            yield
        except SasCsvError as error:
            self.errors.append(f"{place}: {error}" if place else str(error))

    def is_own(self, query: str) -> bool:
        """Tells whether a query belongs to this analysis.

        A variant shares its unchanged queries with the main analysis.
        """
        return not self.variant or query in self.variant.changed

    def folders(self, query: str) -> QueryFolders:
        return QueryFolders(self.study.output, self.variant_name if self.is_own(query) else "")

    def stored(self, query: str) -> Path:
        folders, known = self.folders(query), self.queries.get(query)
        return (folders.intermediate if known and known.intermediate else folders.stored)(query)

    def table(self, name: str) -> Table:
        if name.casefold() in self._tables:
            return self._tables[name.casefold()]
        if glob.has_magic(name):
            return Table(name=name, members=self._datasets.matching([name], {}), stacked=True)
        raise SasCsvError(f"there is no table {name!r}.{nearest(name, self.table_names())}")

    def table_names(self) -> list[str]:
        return [table.name for table in self._tables.values()]

    def tables_read_by(self, query: Query) -> list[str]:
        """Returns the tables that a query reads, apart from its sources."""
        names = query.reads([*self.table_names(), *self.study.config.codes])
        return [name for name in names if not self._list_named(name)]

    def lists_read_by(self, query: Query) -> list[str]:
        """Returns the code lists that a query reads, as codes or as tables in its SQL."""
        named = map(self._list_named, query.reads(list(self.study.config.codes)))
        return list(dict.fromkeys([*query.code_lists(), *filter(None, named)]))

    def _list_named(self, name: str) -> str | None:
        lists = {key.casefold(): key for key in self.study.config.codes}
        return None if name.casefold() in self._tables else lists.get(name.casefold())

    def tables_of(self, query: Query) -> dict[str, Table]:
        names = [*query.sources, *self.tables_read_by(query)]
        tables = {name.casefold(): self.table(name) for name in names}
        seen = set()
        for member in (m for name in query.sources for m in tables[name.casefold()].members):
            if member.name in seen:
                raise SasCsvError(
                    f"`from` includes {member.name} twice, so its rows would be doubled."
                )
            seen.add(member.name)
        return tables

    def unused_tables(self) -> list[Table]:
        used = {key for tables in self.inputs.values() for key in tables}
        names = (name.casefold() for name in self.study.config.tables)
        return [self._tables[key] for key in names if key in self._tables and key not in used]

    def code_files(self) -> list[Path]:
        """Returns the files of all code lists, used or not, except any that the study makes."""
        files = [glob.escape(codes.file) for codes in self.codes.values() if codes.file]
        return self._all_outputs.resolve(files).plain

    def result_read_by(self, name: str) -> Table | None:
        """Returns the query's `from`, if that is one other query's result."""
        tables = [self.inputs[name][source.casefold()] for source in self.queries[name].sources]
        return tables[0] if len(tables) == 1 and self.is_result(tables[0].members[0]) else None

    def queries_read_by(self, name: str) -> list[str]:
        members = (member for table in self.inputs[name].values() for member in table.members)
        return [self.query_at[member.path] for member in members if member.path in self.query_at]

    @property
    def threshold(self) -> int:
        """Returns the largest `suppress_below` in the study, or 0."""
        queries = (query for each in self.analyses for query in each.queries.values())
        return max((query.threshold for query in queries), default=0)

    def is_result(self, member: Member) -> bool:
        """Tells whether a member is the result of a query, in any analysis."""
        return any(member.path in each.query_at for each in self.analyses)

    def datasets_behind(self, queries: Iterable[str]) -> set[str]:
        """Returns the datasets that the queries read, directly or indirectly."""
        tables = (t for name in self.queries_behind(queries) for t in self.inputs[name].values())
        return {m.name for table in tables for m in table.members if m.path not in self.query_at}

    def queries_behind(self, queries: Iterable[str], by_files: bool = False) -> set[str]:
        """Returns the queries themselves, and all queries that they read as tables.

        With `by_files`, queries whose files they read are included too.
        """
        found, waiting = set[str](), list(queries)
        while waiting:
            if (name := waiting.pop()) not in found and name in self.inputs:
                found.add(name)
                waiting += self.waits_for(name) if by_files else self.queries_read_by(name)
        return found

    def _read_config(self) -> None:
        config = self.study.config
        for name, settings in config.codes.items():
            with self.noting():
                self.codes[name] = validated(CodeList, settings, ("codes", name))
        for name, settings in config.tables.items():
            self._broken.add(name.casefold())
            with self.noting():
                setting = validated(TableSetting, settings, ("tables", name))
                with self.noting(f"tables.{name}"):
                    members = self._datasets.matching(setting.datasets, setting.columns)
                    table = Table(name=name, members=members, columns=setting.columns, stacked=True)
                    self._tables[name.casefold()] = table
                    self._broken.remove(name.casefold())
        for name, settings in config.queries.items():
            if name.casefold() in self._tables:
                self.errors.append(
                    f"queries.{name}: a table, dataset or query has that name already."
                )
            elif not _QUERY_NAME.fullmatch(name):
                self.errors.append(
                    f"queries.{name}: that cannot be a file's name. Use letters, digits and _."
                )
            else:
                with self.noting():
                    params = self.variant.params if self.variant else config.params
                    self.queries[name] = read_query(name, settings, params)
                path = str(self.stored(name))
                self.query_at[path] = name
                self._tables[name.casefold()] = _single(name, Member(name=name, path=path))

    def _resolve_queries(self) -> None:
        self._all_outputs = outputs = self._outputs()
        for name, query in self.queries.items():
            with self.noting(f"queries.{name}"):
                query.check_syntax()
                for key in set(query.code_lists()) - self.study.config.codes.keys():
                    raise SasCsvError(f"there is no code list {key!r}.{nearest(key, self.codes)}")
                # One error is reported once, not again by every query that it affects.
                named = {table.casefold() for table in [*query.sources, *query.reads([])]}
                if not named & self._broken and set(self.lists_read_by(query)) <= self.codes.keys():
                    tables = self.tables_of(query)
                    self.files[name] = self._files_of(query, outputs)
                    self.inputs[name] = tables
        graph = {name: self.waits_for(name) for name in self.inputs}
        while True:
            try:
                order = list(TopologicalSorter(graph).static_order())
                break
            except CycleError as error:
                cycle = error.args[1]
                self.errors.append(
                    f"queries.{cycle[0]}: queries read each other in a cycle: {' -> '.join(cycle)}."
                )
                graph = {name: needs for name, needs in graph.items() if name not in cycle}
        self.queries = {name: self.queries[name] for name in order if name in graph}
        self._mark_names_from_data()

    def _outputs(self) -> Outputs:
        study = self.study
        for name, query in self.queries.items():
            for path in (
                self.folders(name).results / (name + suffix) for suffix in suffixes_of(query)
            ):
                if (other := self.query_writing.setdefault(path, name)) != name:
                    self.errors.append(f"queries.{name}: {other} writes {path} too. Rename one.")
        formats = dict.fromkeys([*study.config.formats, "parquet"])
        converted = (study.output_of(name, key) for name in study.datasets for key in formats)
        of_main = self.variant.main.query_writing if self.variant else {}
        return Outputs([*self.query_writing, *of_main, *converted])

    def _files_of(self, query: Query, outputs: Outputs) -> QueryFiles:
        lists = [file for key in self.lists_read_by(query) if (file := self.codes[key].file)]
        found = outputs.resolve([*query.files(), *map(glob.escape, lists)])
        # One that is not there yet may come from a rule of the user's.
        absent = [name for name in query.needed_files() + lists if outputs.resolve([name]).is_empty]
        paths = [Path(name).expanduser() for name in absent if not glob.has_magic(name)]
        return QueryFiles([*found.plain, *paths], found.made, list(filter(glob.has_magic, absent)))

    def link_files_of_variants(self, outputs: Outputs) -> None:
        """Makes each query wait for the variants' outputs that it reads, once those are known."""
        for name, files in self.files.items():
            if query := self.queries.get(name):
                made = outputs.resolve(
                    [*query.files(), *(glob.escape(str(p)) for p in files.plain)]
                ).made
                plain = [path for path in files.plain if not outputs.holds(path)]
                self.files[name] = QueryFiles(plain, sorted({*files.made, *made}))
                for pattern in (p for p in files.unmatched if not outputs.resolve([p]).made):
                    self.errors.append(
                        f"queries.{name}: there is no file that matches {pattern!r}."
                    )

    def waits_for(self, name: str) -> list[str]:
        made = (path for path in self.files[name].made if path in self.query_writing)
        return [*self.queries_read_by(name), *(self.query_writing[path] for path in made)]

    def _mark_names_from_data(self) -> None:
        marked: set[str] = set()
        for name, query in self.queries.items():
            tables = self.inputs[name]
            for key, table in tables.items():
                if self.query_at.get(table.members[0].path) in marked:
                    member = table.members[0].model_copy(update={"named_by_data": True})
                    tables[key] = _single(table.name, member)
            lists = (self.codes[key] for key in self.lists_read_by(query))
            has_made_groups = self.files[name].made and any(codes.group for codes in lists)
            if (
                not query.has_fixed_columns
                or has_made_groups
                or marked & set(self.queries_read_by(name))
            ):
                marked.add(name)


def read_query(name: str, settings: Any, params: Params) -> Query:
    with prefixed(f"queries.{name}"):
        settings = filled(settings, params)
    query = parse_query(name, settings).with_params(params)
    try:
        formats = known_formats(query.formats, more=query.own_formats)
        return query.model_copy(update={"formats": formats})
    except ValueError as error:
        raise SasCsvError(f"queries.{name}: {error}") from None


def _single(name: str, member: Member) -> Table:
    return Table(name=name, members=[member])
