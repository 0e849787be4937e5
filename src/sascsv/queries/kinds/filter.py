"""Rows that meet a condition, or a series of named ones with a count after each."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import ClassVar

import pyarrow as pa
from pydantic import Field, model_validator

from sascsv.errors import prefixed
from sascsv.formats.records.record import Record
from sascsv.formats.source.base import Source
from sascsv.formats.source.from_arrow import source_of_table
from sascsv.options import Options
from sascsv.queries.disclosure.attrition import shown_stages
from sascsv.queries.disclosure.groups import Rule, SuppressingQuery
from sascsv.queries.engine.context import Context
from sascsv.queries.engine.scope import Rival, Scope
from sascsv.queries.sql.condition import Condition
from sascsv.queries.tables.relation import ROW, Relation, Result, listed

ATTRITION = ".attrition.csv"


@dataclass(frozen=True)
class Line:
    step: str
    rows: int | None
    people: int | None
    excluded: int | None


class Filter(SuppressingQuery):
    per_dataset: ClassVar[bool] = True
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
    def step_conditions(self) -> list[str]:
        return list(self.steps.values())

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

    def as_rivals(self) -> list[Rival]:
        return [Rival()] if self.steps else []

    def row_expressions(self) -> list[str]:
        return [*super().row_expressions(), *self.step_conditions]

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
                tests.append((condition, context.test_of(condition, source)))
                context.note_missing("missing_in_steps", source, condition.ordered_columns(source))
        staged, conditions = context.staged(source, tests), [each for each, _ in tests]
        context.notes["attrition"] = list(map(asdict, self._attrition(context, staged)))
        kept = f"SELECT * EXCLUDE (__passed) FROM {staged.view} WHERE __passed = {len(tests)}"
        in_order = source.in_order and not any(each.has_subquery for each in conditions)
        return context.recheck_absences(
            replace(source, view=context.define("kept", kept), in_order=in_order),
            [name for condition in conditions for name in condition.column_names()],
        )

    def _attrition(self, context: Context, staged: Relation) -> list[Line]:
        person = self.person_in(context, staged)
        fields = listed(filter(None, ["__passed", person]))
        view = context.define("passed", f"SELECT {fields} FROM {staged.view}", keep=True)
        stages = range(len(self.steps) + 1)
        rows = [context.count(view, f"__passed >= {stage}") for stage in stages]
        people = rows
        if person:
            furthest = f"SELECT max(__passed) AS n FROM {view} WHERE {person} IS NOT NULL"
            furthest += f" GROUP BY {person}"
            reached = dict(context.fetch(f"SELECT n, count(*) FROM ({furthest}) GROUP BY n"))
            people = [sum(count for n, count in reached.items() if n >= stage) for stage in stages]
        rule = Rule(max(self.threshold, context.scope.threshold), person)
        shown, has_end = shown_stages(context, rule, staged, view, rows, people)
        context.hides = len(shown) < len(stages) or not has_end
        names, lines = [", ".join(self.from_), *self.steps], []
        for before, stage in zip([-1, *shown], shown, strict=False):
            name = "; ".join(names[before + 1 : stage + 1])
            excluded = rows[before] - rows[stage] if before >= 0 else None if stage else 0
            line = Line(name, rows[stage], people[stage] if person else None, excluded)
            lines.append(line if has_end or stage < stages[-1] else Line(name, None, None, None))
        return lines


KIND = Filter
