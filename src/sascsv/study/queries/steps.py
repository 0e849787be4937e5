"""The steps that run a query: one for its result, and for some kinds one for each dataset."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from sascsv.checksum import Checksum, size_of
from sascsv.columns import Column
from sascsv.formats.inputs import dataset_name
from sascsv.formats.records.guard import Guard
from sascsv.formats.records.recipe import digest_of
from sascsv.formats.records.record import Record, columns_to_json, required_record
from sascsv.formats.registry import FORMATS
from sascsv.options import SpecialMissing
from sascsv.queries.disclosure.ranges import VERSION as DISCLOSURE_VERSION
from sascsv.queries.engine.database import files_matching
from sascsv.queries.engine.run import QueryRun, suffixes_of
from sascsv.queries.engine.scope import Scope
from sascsv.queries.tables.table import Member, Table, portions_of
from sascsv.study.queries.definitions import Definitions
from sascsv.study.queries.scopes import scope_of
from sascsv.study.steps.base import Step, Task
from sascsv.study.steps.inputs import Input
from sascsv.study.steps.ownership import (
    QUERY_SUFFIXES,
    check_output,
    check_query_file,
    remove_query_files,
)
from sascsv.study.steps.upgrades import needs_rewriting


class _QueryStep(Step):
    is_query: ClassVar[bool] = True

    def __init__(self, name: str, output: Path, definitions: Definitions, query: str) -> None:
        super().__init__(name, output)
        self.definitions, self.query_name, self.query = (
            definitions,
            query,
            definitions.queries[query],
        )
        self.places = definitions.places(query)
        self.needs_a_job = self.query.runs_long or "xlsx" in self.query.formats
        self.nodes, self.engine_mb = self.query.node_count, self.query.engine_mb

    @property
    def files(self) -> dict[str, Input]:
        plain = self.definitions.files[self.query_name].plain
        may_write = self.query.may_write_its_files
        found = {str(path): Input("named" if may_write else "file", path) for path in plain}
        for name in self.definitions.lists_read_by(self.query):
            codes = self.definitions.codes[name]
            if codes.file and (path := Path(codes.file).expanduser()) in plain:
                found[f"{path}: codes.{name}"] = Input("file", path, codes.entries)
                if not any(path in files_matching(pattern) for pattern in self.query.files()):
                    found.pop(str(path), None)
        return found

    @cached_property
    def size(self) -> int:
        files = {file.path for file in self.files.values()}
        return super().size + sum(size_of(path) for path in files if path.exists())

    @property
    def versions(self) -> dict[str, int]:
        fixes, tables = self.query.fixes(), self.definitions.inputs[self.query_name].values()
        settings = [setting for table in tables for setting in table.columns.values()]
        fixes += ["table settings"] * any(
            s.also or s.type in ("date", "datetime") for s in settings
        )
        own = {self.query.kind: self.query.version} | dict.fromkeys(fixes, 1)
        return own | _disclosure_version(self.query.threshold)

    def reads_rows(self, maker: Step) -> bool:
        return maker not in self._with_makers_of_files([])

    def _with_makers_of_files(self, steps: Iterable[Step]) -> list[Step]:
        made = map(self.definitions.maker, self.definitions.files[self.query_name].made)
        return list(dict.fromkeys([*steps, *made]))

    def _makers(self, members: Iterable[Member]) -> list[Step]:
        return [self.definitions.maker(Path(member.path)) for member in members]

    def _start(self, scope: Scope, task: Task) -> QueryRun:
        return QueryRun(self.query, scope, task.threads, task.memory_mb, task.log, task.made_from)

    def _settings(
        self, scope: Scope, tables: Iterable[Table], of_scope: set[str]
    ) -> dict[str, Any]:
        """Only what differs from the defaults, so that a new setting outdates no result."""
        settings = self.query.model_dump(exclude_defaults=True)
        settings |= {"params": own} if (own := self.query.params_in_files) else {}
        settings["study"] = scope.model_dump(exclude_defaults=True, include=of_scope)
        for holder in (settings, *settings["study"].get("codes", {}).values()):
            if "values" in holder:  # they may be many, and may be people's ids
                holder["values"] = digest_of(holder["values"])
        settings["tables"] = [
            {
                "datasets": [member.name for member in table.members],
                "stacked": table.stacked,
                "columns": {
                    name: {key: value for key, value in vars(setting).items() if value is not None}
                    for name, setting in table.columns.items()
                },
            }
            for table in tables
        ]
        return settings


class QueryResult(_QueryStep):
    """Its output is the typed copy that later queries read. The user's files are further ones."""

    @cached_property
    def scope(self) -> Scope:
        return scope_of(
            self.definitions, self.query_name, self.query, self.definitions.inputs[self.query_name]
        )

    @cached_property
    def scans(self) -> list[DatasetScan]:
        """One for each dataset, if the query is row-wise and reads a stack of them."""
        tables = [self.scope.tables[name.casefold()] for name in self.query.sources]
        is_stack = len(tables) > 1 or any(table.stacked for table in tables)
        if not self.query.scans_each_dataset or (self.query.stacks and not is_stack):
            return []
        return [DatasetScan(self, table, member) for table in tables for member in table.members]

    @cached_property
    def shared_columns(self) -> list[Column] | None:
        """What each scan must know of all the datasets, or None if only their values can tell."""
        if not self.query.stacks:
            return []
        columns = self.definitions.columns_of(
            [self.scope.tables[n.casefold()] for n in self.query.from_]
        )
        return None if columns is None else self.query.shared_with_portions(columns)

    @property
    def further_outputs(self) -> list[Path]:
        return self._paths(suffixes_of(self.query))

    @cached_property
    def needs(self) -> list[Step]:
        return self._with_makers_of_files(self.scans or self._makers(self.scope.members))

    @property
    def settings(self) -> dict[str, Any]:
        of_scope = {"person", "codes", "threshold", "disclosure", "writes_labels", "xpt_version"}
        return self._settings(self.scope, self.scope.tables.values(), of_scope)

    @property
    def versions(self) -> dict[str, int]:
        writers = {f"{key} writer": FORMATS[key].writer_version for key in self.query.formats}
        writers |= (
            {"labels": 1} if self.scope.writes_labels and not self.query.keeps_columns else {}
        )
        return super().versions | writers | _disclosure_version(self.scope.threshold)

    def difference(self, record: Record) -> str | None:
        if difference := super().difference(record):
            return difference
        mode: SpecialMissing = "keep" if self.scope.keeps_letters else "aside"
        paths = (self.places.results / name for name, total in record.files.items() if not total)
        reasons = (needs_rewriting(required_record(path), mode) for path in paths if path.exists())
        return next(filter(None, reasons), None)

    def files_made(self, record: Record) -> dict[Path, Checksum | None]:
        folder = self.places.results
        stored = [self.output, *(Path(m.path) for m in portions_of(self.output, record))]
        return dict.fromkeys(stored) | {folder / k: v for k, v in record.files.items()}

    def check(self, guard: Guard) -> None:
        check_output(self.output, guard)
        for path in self.further_outputs:
            # One that another query reads as a list may have been edited on purpose.
            is_read = any(path in files.made for files in self.definitions.files.values())
            check_query_file(path, self.output, Guard([]) if is_read else guard)

    def run(self, task: Task) -> None:
        writing, name = self.definitions.query_writing, self.query_name
        own = [path for path in self._paths(QUERY_SUFFIXES) if writing.get(path, name) == name]
        remove_query_files(self.output, own)
        portions = [Member(name=scan.member.name, path=str(scan.output)) for scan in self.scans]
        self._start(self.scope, task).make_result(portions, self.output)

    def _paths(self, suffixes: Iterable[str]) -> list[Path]:
        return [self.places.results / (self.query_name + s) for s in suffixes]


class DatasetScan(_QueryStep):
    """One dataset's portion of a result. A new year redoes no other year's."""

    def __init__(self, result: QueryResult, table: Table, member: Member) -> None:
        folder = result.places.portions / result.query_name
        super().__init__(
            f"{result.name}/datasets/{dataset_name(member.name)}",
            folder / (member.name + result.query.portion_suffix),
            result.definitions,
            result.query_name,
        )
        self.member, self._result = member, result
        self._table = table.model_copy(update={"members": [member], "stacked": self.query.stacks})

    @cached_property
    def scope(self) -> Scope:
        names = self.definitions.tables_read_by(self.query)
        names += self.query.from_ if self._result.shared_columns is None else []
        tables = {name.casefold(): self._result.scope.tables[name.casefold()] for name in names}
        return self._result.scope.model_copy(update={"tables": tables})

    @cached_property
    def needs(self) -> list[Step]:
        return self._with_makers_of_files(self._makers([self.member, *self.scope.members]))

    @cached_property
    def size(self) -> int:
        return self.definitions.maker(Path(self.member.path)).size

    @property
    def settings(self) -> dict[str, Any]:
        tables, shared = [self._table, *self.scope.tables.values()], self._result.shared_columns
        settings = self._settings(self.scope, tables, {"person", "codes"})
        settings.pop("formats", None)
        return settings | {"layout": digest_of(shared and columns_to_json(shared))}

    def check(self, guard: Guard) -> None:
        check_output(self.output, guard)

    def run(self, task: Task) -> None:
        run = self._start(self.scope, task)
        run.make_portion(self._table, self._result.shared_columns, self.output)


def _disclosure_version(threshold: int) -> dict[str, int]:
    return {"disclosure control": DISCLOSURE_VERSION} if threshold else {}
