"""The steps that run a query: one for its result, and for some kinds one for each dataset."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from sascsv.core.checksum import Checksum
from sascsv.core.columns import Column
from sascsv.core.options import SpecialMissing
from sascsv.engine.run.scope import Scope
from sascsv.engine.tables.table import Member, Table, partitions_of
from sascsv.kinds.base import Query
from sascsv.kinds.execute import QueryRun
from sascsv.records.guard import Guard
from sascsv.records.record import Record, required_record
from sascsv.study.steps.base import Step, Task
from sascsv.study.steps.conversions import misplaced_missing_codes
from sascsv.study.steps.ownership import check_query_file, remove_query_files
from sascsv.study.steps.reasons import Reason


@dataclass(frozen=True, eq=False, kw_only=True)
class QueryStep(Step):
    is_query: ClassVar[bool] = True

    query: Query
    scope: Scope
    made_files: Sequence[Path]  # the study's outputs that it reads as files, not as tables

    def _start(self, task: Task) -> QueryRun:
        return QueryRun(
            self.query, self.scope, task.threads, task.memory_mb, task.log, task.made_from
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class DatasetScan(QueryStep):
    """Makes one dataset's partition of a result, so that a new year redoes no other year's."""

    table: Table  # with that dataset as its only member
    shared_columns: Sequence[Column] | None  # of all datasets, unless only their values can tell

    def run(self, task: Task) -> None:
        self._start(task).make_partition(self.table, self.shared_columns, self.output)


@dataclass(frozen=True, eq=False, kw_only=True)
class QueryResult(QueryStep):
    """The step that makes a query's result.

    Its output is the typed copy that later queries read. The files for the user are its
    further outputs.
    """

    variant: str  # empty in the main analysis
    partitions: Sequence[Member]  # the outputs of its scans, if it has any
    earlier_outputs: Sequence[Path]  # what another kind or format may have left under its name
    read_as_files: Collection[Path]  # those of its files that other queries read

    def defect(self, record: Record) -> Reason | None:
        mode: SpecialMissing = "keep" if self.scope.keeps_missing_codes else "aside"
        paths = (Path(self.scope.folder, name) for name, total in record.files.items() if not total)
        found = (misplaced_missing_codes(required_record(p), mode) for p in paths if p.exists())
        return next(filter(None, found), None)

    def files_made(self, record: Record) -> dict[Path, Checksum | None]:
        stored = [self.output, *(Path(m.path) for m in partitions_of(self.output, record))]
        published = {Path(self.scope.folder, name): total for name, total in record.files.items()}
        return dict.fromkeys(stored) | published

    def check(self, guard: Guard) -> None:
        super().check(guard)
        for path in self.further_outputs:
            # One that another query reads as a list may have been edited on purpose.
            check_query_file(path, self.output, Guard([]) if path in self.read_as_files else guard)

    def run(self, task: Task) -> None:
        if self.query.intermediate:
            self._start(task).make_intermediate(self.partitions, self.output)
            return
        remove_query_files(self.output, self.earlier_outputs)
        self._start(task).make_result(self.partitions, self.output)
