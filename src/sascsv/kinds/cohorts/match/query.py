"""Gives each case its controls, without replacement."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated

import numpy as np
import pyarrow as pa
from pydantic import Field

from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError, prefixed
from sascsv.core.settings import Names
from sascsv.engine.database import quoted
from sascsv.engine.errors import OutOfMemory
from sascsv.engine.run.context import Context
from sascsv.engine.sql.condition import Condition
from sascsv.engine.tables.days import day_number
from sascsv.engine.tables.relation import ROW, Relation, Result, listed
from sascsv.kinds.base import Demands, Query

_ADDED = [
    Column("match_id", "number", "The number of the matched set"),
    Column("is_case", "number", "Case (1) or control (0)"),
]
_BYTES_PER_ROW, _BYTES_PER_VALUE = 80, 40  # outside DuckDB, for each row that could be matched


class Match(Query):
    cases: str
    """A SQL condition that the cases meet. All other rows may be controls."""
    exact: Names = Field(default_factory=list)
    """Columns on which a control must equal its case."""
    within: dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)]] = Field(
        default_factory=dict
    )
    """For columns of numbers or dates: by how much, or how many days, a control may differ."""
    ratio: int = Field(default=1, ge=1, le=1000)
    """The most controls for each case."""
    seed: int = Field(default=0, ge=0)
    """Decides the order of the cases, and among controls that are equally near."""

    @property
    def uses_person(self) -> bool:
        return True

    @property
    def demands(self) -> Demands:
        return Demands(may_be_slow=True, needs_all_memory=True)

    def row_expressions(self) -> list[str]:
        return [*super().row_expressions(), self.cases]

    def build(self, context: Context) -> Result:
        source = self.source(context)
        for column in (column for column in _ADDED if source.get(column.name)):
            raise SasCsvError(f"it adds the column {column.name}, which its input has already.")
        rows, limits = self._candidates(context, source)
        pairs = [] if context.checking else list(self._pairs(context, rows, limits))
        cases, controls = np.array(pairs, np.int64).reshape(-1, 2).T
        matched, counts = np.unique(cases, return_counts=True)
        context.notes["cases_without_control"] = context.count(rows, "_$case") - len(matched)
        context.notes["cases_with_fewer_controls"] = int((counts < self.ratio).sum())
        sets = pa.table(
            {
                "_$member": np.r_[matched, controls],
                "match_id": np.searchsorted(matched, np.r_[matched, cases]) + 1,
                "is_case": np.repeat([1, 0], [len(matched), len(controls)]),
            }
        )
        joined = f"{source.view} AS s JOIN {context.adopt('sets', sets)} ON {ROW} = _$member"
        sql = f"SELECT s.*, match_id, is_case FROM {joined}"
        return Result(sql, [*source.columns, *_ADDED], ["match_id", "is_case DESC", ROW])

    def _candidates(self, context: Context, source: Relation) -> tuple[str, list[float]]:
        """Returns a table of ROW, `_$case`, `_$stratum` and the values, and the values' limits."""
        with prefixed("cases"), context.explained():
            is_case = context.tables.test_of(condition := Condition(self.cases), source)
        tested = filter(None, map(source.get, condition.column_names()))
        context.notes.count_missing("missing_in_cases", source, list(tested))
        exact, limits = source.find(self.exact), dict[str, float]()
        near = {source.find_one(name): limit for name, limit in self.within.items()}
        context.tables.refuse_absent(source, [*exact, *near])
        context.notes.count_missing("missing_in_keys", source, [*exact, *near])
        self._warn_of_repeated_people(context, source)
        keys = [quoted(column.name) for column in exact]
        for column, limit in near.items():
            if limit:
                limits[_value_of(source, column)] = limit
            else:
                keys.append(_value_of(source, column))
        fields = [f"{sql} AS _$key{n}" for n, sql in enumerate(keys)]
        fields += [f"{sql}::DOUBLE AS _$value{n}" for n, sql in enumerate(limits or ["0"])]
        sql = f"SELECT {ROW}, coalesce({is_case}, false) AS _$case, {listed(fields)}"
        rows = context.define("candidates", f"{sql} FROM {source.view}", keep=True)
        return rows, list(limits.values()) or [1]

    def _warn_of_repeated_people(self, context: Context, source: Relation) -> None:
        column = source.get(context.scope.person or "")
        if column and context.repeats(source.view, quoted(column.name)):
            context.notes.warnings.append(
                "some people have several rows, so a person may be in several sets, or be their "
                "own control."
            )

    def _pairs(self, context: Context, rows: str, limits: list[float]) -> Iterator[tuple[int, int]]:
        """Yields the ROW of a case and of one of its controls."""
        from sascsv.kinds.cohorts.match.nearest import matches

        row, is_case, strata, *values = self._arrays(context, rows, len(limits))
        # The raw stream of this generator is the same in every version of NumPy.
        ties = np.random.PCG64(self.seed).random_raw(len(row))
        unless_case = (np.where(is_case, 0, own) for own in reversed(values))
        order = np.lexsort([ties, *unless_case, is_case, strata])
        starts = np.flatnonzero(np.diff(strata[order], prepend=-1, append=-1))
        for start, stop in pairwise(starts.tolist()):
            own = order[start:stop]
            controls, cases = np.split(own, [len(own) - is_case[own].sum()])
            if len(controls):
                first, second = (np.column_stack([v[x] for v in values]) for x in (cases, controls))
                found = matches(first, second, ties[controls], np.array(limits), self.ratio)
                yield from ((row[cases[case]], row[controls[control]]) for case, control in found)

    def _arrays(self, context: Context, rows: str, count: int) -> list[np.ndarray]:
        """Returns the rows that share a stratum with some case, in source order."""
        keys = [name for name in context.connection.sql(f"FROM {rows}").columns if "key" in name]
        values = [f"_$value{n}" for n in range(count)]
        strata = f"SELECT DISTINCT {listed([*keys, '1'])} FROM {rows} WHERE _$case"
        strata = f"SELECT *, row_number() OVER ()::INTEGER AS _$stratum FROM ({strata})"
        same = " AND ".join(
            [*(f"l.{k} = r.{k}" for k in keys), *(f"isfinite({v})" for v in values)]
        )
        usable = f"(FROM {rows} AS l JOIN ({strata}) AS r ON {same})"
        needed_mb = context.count(usable) * (_BYTES_PER_ROW + _BYTES_PER_VALUE * count) // 2**20
        if needed_mb > context.memory_mb // 2:
            raise OutOfMemory(
                f"query {context.scope.name}: matching these rows needs about {2 * needed_mb:,} "
                "MB of memory. Raise query_memory_mb."
            )
        sql = f"SELECT {ROW}, _$case, _$stratum, {listed(values)} FROM {usable} ORDER BY {ROW}"
        return [np.asarray(array) for array in context.connection.sql(sql).fetchnumpy().values()]


def _value_of(source: Relation, column: Column) -> str:
    if column.type in ("date", "datetime"):
        return day_number(source, column)
    if column.type != "number":
        raise SasCsvError(
            f"`within` needs numbers or dates, and {column.name} holds {column.type}."
        )
    return quoted(column.name)


KIND = Match
