"""Rows that meet a condition, or a series of named ones with a count after each."""

from __future__ import annotations

from dataclasses import asdict, replace
from itertools import cycle
from pathlib import Path
from typing import ClassVar

import pyarrow as pa
from pydantic import Field, model_validator

from sascsv.core.checksum import Json
from sascsv.core.columns import unique_names
from sascsv.core.errors import SasCsvError, prefixed
from sascsv.core.options import Options
from sascsv.core.settings import Names
from sascsv.engine.run.aggregator import ROWS
from sascsv.engine.run.context import Context
from sascsv.engine.run.labelled import grouped_by_labels
from sascsv.engine.run.levels import Levels
from sascsv.engine.run.notices import COUNTS_ROUNDED
from sascsv.engine.run.scope import Scope
from sascsv.engine.sql.condition import Condition
from sascsv.engine.sql.determinism import depends_on_order
from sascsv.engine.tables.relation import ROW, Relation, Result
from sascsv.formats.source.base import Source
from sascsv.formats.source.from_arrow import source_of_table
from sascsv.kinds.cohorts.flow_diagram import flow_diagram
from sascsv.kinds.partitioned import PartitionedQuery
from sascsv.kinds.protected import ProtectedQuery
from sascsv.records.record import Record

ATTRITION, DIAGRAM = ".attrition.csv", ".attrition.svg"
MAX_GROUPS = 50
_GROUPS = "attrition_by"  # the note that has the name of the column


class Filter(ProtectedQuery, PartitionedQuery):
    may_be_exact: ClassVar[bool] = True
    keeps_columns: ClassVar[bool] = True
    version: ClassVar[int] = 2

    steps: dict[str, str] = Field(default_factory=dict)
    """Conditions by name, which apply in order, after `where`."""
    by: Names = Field(default_factory=list, max_length=1)
    """A column, such as the arm, whose groups each get their own lines of attrition."""
    title: str = "Assessed for eligibility"
    """What the first box of the flow diagram says."""
    suppress_below: int | None = Field(default=None, ge=1, le=100_000)
    """Protects only the attrition table. If the study has a larger one, that applies."""

    @model_validator(mode="after")
    def _has_something_to_suppress(self) -> Filter:
        if (self.suppress_below or self.person or self.by) and not self.steps:
            raise ValueError("suppress_below, person and by are for the attrition table of `steps`")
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

    @property
    def count_figure_suffixes(self) -> list[str]:
        return [DIAGRAM] if self.steps else []

    def count_table(self, scope: Scope, record: Record) -> Source:
        kinds = dict.fromkeys(["group", "step"] if self.by else ["step"], pa.string())
        kinds |= dict.fromkeys(["rows", "people", "excluded"], pa.int64())
        table = pa.Table.from_pylist(record.notes["attrition"], pa.schema(kinds))
        if self.by:
            own = table.column_names[1:]
            table = table.rename_columns([unique_names([*own, record.notes[_GROUPS]])[-1], *own])
        return source_of_table(table, Path("(attrition)"), Options(threads=1))

    def count_figures(self, scope: Scope, record: Record) -> dict[str, str]:
        if not self.steps:
            return {}
        texts = [self.title, *filter(None, [self.where]), *self.steps]
        lines = [line | {"text": t} for line, t in zip(record.notes["attrition"], cycle(texts))]
        arms = [lines[start : start + len(texts)] for start in range(0, len(lines), len(texts))]
        notes = ["Counts are rounded to protect privacy, so they need not add up."]
        notes = notes if record.notes.get(COUNTS_ROUNDED) else []
        if scope.threshold:
            notes.append("Small counts are not shown.")
        return {DIAGRAM: flow_diagram(arms, " ".join(notes))}

    def conditions(self) -> list[tuple[str, str]]:
        steps = ((f"the step {name!r}", text) for name, text in self.steps.items())
        return [*super().conditions(), *steps]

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
        person, by = self.person_in(context, staged), staged.find(self.by)
        keys, names = staged.fields(by), [", ".join(self.from_), *self.steps]
        if by[1:] or person in keys:
            raise SasCsvError("`by` must be one column, and not the person's.")
        people = "".join(f", {field}" for field in filter(None, [person, *keys]))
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

        def lines(rows: str, **group: str | None) -> list[Json]:
            stages = zip(names, aggregator.attrition(rows, len(names) - 1), strict=True)
            return [{"step": name} | asdict(stage) | group for name, stage in stages]

        if not by:
            return lines(view)
        context.notes[_GROUPS] = by[0].name
        view = grouped_by_labels(context, replace(staged, view=view), by).rows.view
        levels = Levels(context, staged, view, by, MAX_GROUPS)
        shown = aggregator.fetch(view, keys, [ROWS])
        return [
            line
            for level in levels.all
            if level.key in shown
            for line in lines(levels.rows_with(level, view), group=level.text, label=level.label)
        ]


def _staged(context: Context, rows: Relation, tests: list[tuple[Condition, str]]) -> Relation:
    """Adds `_$passed`: how many of the tests a row passes before it fails one."""
    cases = (f"WHEN NOT coalesce({sql}, false) THEN {n}" for n, (_, sql) in enumerate(tests))
    passed = f"CASE {' '.join(cases)} ELSE {len(tests)} END AS _$passed"
    is_random = any(depends_on_order(condition.tree) for condition, _ in tests)
    view = context.define("steps", f"SELECT *, {passed} FROM {rows.view}", keep=is_random)
    return replace(rows, view=view)


KIND = Filter
