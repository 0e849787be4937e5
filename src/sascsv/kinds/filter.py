"""Rows that meet a condition, or a series of named ones with a count after each."""

from __future__ import annotations

from dataclasses import asdict, replace
from pathlib import Path
from typing import ClassVar

import pyarrow as pa
from pydantic import Field, model_validator

from sascsv.core.checksum import Json
from sascsv.core.errors import prefixed
from sascsv.core.options import Options
from sascsv.engine.run.context import Context
from sascsv.engine.run.notices import COUNTS_ROUNDED
from sascsv.engine.run.scope import Scope
from sascsv.engine.sql.condition import Condition
from sascsv.engine.sql.determinism import depends_on_order
from sascsv.engine.tables.relation import ROW, Relation, Result
from sascsv.formats.source.base import Source
from sascsv.formats.source.from_arrow import source_of_table
from sascsv.kinds.partitioned import PartitionedQuery
from sascsv.kinds.protected import ProtectedQuery
from sascsv.records.record import Record

ATTRITION = ".attrition.csv"


class Filter(ProtectedQuery, PartitionedQuery):
    may_be_exact: ClassVar[bool] = True
    keeps_columns: ClassVar[bool] = True
    version: ClassVar[int] = 2

    steps: dict[str, str] = Field(default_factory=dict)
    """Conditions by name, which apply in order, after `where`."""
    suppress_below: int | None = Field(default=None, ge=1, le=100_000)
    """For the attrition table alone; the study's largest applies anyway."""

    @model_validator(mode="after")
    def _has_something_to_suppress(self) -> Filter:
        if (self.suppress_below or self.person) and not self.steps:
            raise ValueError("suppress_below and person are for the attrition table of `steps`")
        return self

    @property
    def scans_each_dataset(self) -> bool:
        return not self.steps  # a person may be in several

    @property
    def uses_person(self) -> bool:
        return bool(self.steps)

    @property
    def count_tables(self) -> list[str]:
        return [ATTRITION] if self.steps else []

    def count_table(self, scope: Scope, record: Record) -> Source:
        counts = dict.fromkeys(["rows", "people", "excluded"], pa.int64())
        table = pa.Table.from_pylist(
            record.notes["attrition"], pa.schema({"step": pa.string()} | counts)
        )
        return source_of_table(table, Path("(attrition)"), Options(threads=1))

    def row_expressions(self) -> list[str]:
        return [*super().row_expressions(), *self.steps.values()]

    def treats_people_apart(self, person: str) -> bool:
        return not self.steps

    def build(self, context: Context) -> Result:
        source = self.source(context)
        if self.steps:
            source = self._after_steps(context, source)
        return Result(f"FROM {source.view}", source.columns, [] if source.in_order else [ROW])

    def _after_steps(self, context: Context, source: Relation) -> Relation:
        tests = []
        for name, text in self.steps.items():
            with prefixed(f"steps.{name}"), context.explained():
                condition = Condition(text)
                tests.append((condition, context.tables.test_of(condition, source)))
        staged, conditions = _staged(context, source, tests), [each for each, _ in tests]
        for n, (name, condition) in enumerate(zip(self.steps, conditions, strict=True)):
            reached, passed = (f"(FROM {staged.view} WHERE _$passed >= {k})" for k in (n, n + 1))
            reached = context.define("reached", f"FROM {reached}")
            context.tables.note_outcome(condition, replace(staged, view=reached), passed, name)
        context.notes["attrition"] = self._attrition(context, staged)
        kept = f"SELECT * EXCLUDE (_$passed) FROM {staged.view} WHERE _$passed = {len(tests)}"
        in_order = source.in_order and not any(each.has_subquery for each in conditions)
        return context.tables.recheck_absences(
            replace(source, view=context.define("kept", kept), in_order=in_order),
            [name for condition in conditions for name in condition.column_names()],
        )

    def _attrition(self, context: Context, staged: Relation) -> list[Json]:
        person = self.person_in(context, staged)
        names, people = [", ".join(self.from_), *self.steps], f", {person}" if person else ""
        passed = f"SELECT _$passed{people} FROM {staged.view}"
        if self.where:  # it has a line of its own, before the steps
            whole = context.tables.relation(self.from_)
            names.insert(1, "where")
            passed = (
                f"SELECT _$passed + 1 AS _$passed{people} FROM {staged.view}\n"
                f"UNION ALL SELECT 0{people} FROM {whole.view}\n"
                f"ANTI JOIN {staged.view} USING ({ROW})"
            )
        view = context.define("passed", passed, keep=True)
        aggregator = self.aggregator(context, view, person, COUNTS_ROUNDED)
        stages = aggregator.attrition(view, len(names) - 1)
        return [{"step": name} | asdict(stage) for name, stage in zip(names, stages, strict=True)]


def _staged(context: Context, rows: Relation, tests: list[tuple[Condition, str]]) -> Relation:
    """Adds `_$passed`: how many of the tests a row passes before it fails one."""
    cases = (f"WHEN NOT coalesce({sql}, false) THEN {n}" for n, (_, sql) in enumerate(tests))
    passed = f"CASE {' '.join(cases)} ELSE {len(tests)} END AS _$passed"
    is_random = any(depends_on_order(condition.tree) for condition, _ in tests)
    view = context.define("steps", f"SELECT *, {passed} FROM {rows.view}", keep=is_random)
    return replace(rows, view=view)


KIND = Filter
