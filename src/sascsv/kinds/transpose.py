"""Long to wide, or wide to long."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar, Literal

from pydantic import Field, model_validator

from sascsv.core.columns import Column, new_names
from sascsv.core.errors import SasCsvError
from sascsv.core.settings import Names
from sascsv.engine.database import literal, quoted
from sascsv.engine.errors import fail
from sascsv.engine.run.context import Context
from sascsv.engine.run.exact_sums import exact_sums
from sascsv.engine.tables.casts import as_text
from sascsv.engine.tables.relation import ROW, Relation, Result, listed
from sascsv.engine.tables.used_columns import ALL
from sascsv.formats.sas7bdat.limits import MAX_LABEL
from sascsv.formats.source.shape import MISSING_CODE_SUFFIX
from sascsv.kinds.base import Demands, Query

MAX_WIDE_COLUMNS = 5000
_PLACE = '"_$place"'


class Transpose(Query):
    keeps_columns: ClassVar[bool] = False

    to: Literal["wide", "long"] = "wide"
    """The shape of the result."""
    by: Names = Field(default_factory=list)
    """The columns that identify a wide row. To long, all but `columns` by default."""
    names_from: str | None = None
    """To wide: the column whose values name the new columns."""
    values_from: Names = Field(default_factory=list)
    """To wide: the columns that fill them."""
    aggregate: Literal["sum", "mean", "min", "max", "count", "first", "last"] | None = None
    """To wide: what to do with several rows for one cell. Without it they are an error."""
    columns: Names = Field(default_factory=list)
    """To long: the columns that become rows."""
    names_to: str = "name"
    """To long: the column that gets their names."""
    values_to: str = "value"
    """To long: the column that gets their values."""

    @model_validator(mode="after")
    def _complete(self) -> Transpose:
        if self.to == "long" and (not self.columns or self.names_from or self.values_from):
            raise ValueError("to: long takes columns, and neither names_from nor values_from")
        if self.to == "wide" and (self.columns or not (self.names_from and self.values_from)):
            raise ValueError("give names_from and values_from, or to: long with columns")
        return self

    @property
    def has_fixed_columns(self) -> bool:
        return self.to == "long"

    def columns_used(self, table: str) -> list[str]:
        return [ALL] if self.to == "long" and not self.by else super().columns_used(table)

    @property
    def demands(self) -> Demands:
        return Demands(may_be_slow=True)

    def build(self, context: Context) -> Result:
        source = self.source(context)
        return self._long(source) if self.to == "long" else self._wide(context, source)

    def _long(self, source: Relation) -> Result:
        moved = source.find(self.columns)
        names = {column.name for column in moved}
        kept = source.find(self.by) or [c for c in source.columns if c.name not in names]
        if odd := [
            c
            for c in moved
            if source.type_in_sql(c) != source.type_in_sql(moved[0]) or c.type != moved[0].type
        ]:
            raise SasCsvError(
                f"{moved[0].name} holds {moved[0].type} and {odd[0].name} holds {odd[0].type}, so "
                "they cannot share a column. Give them one type in their table's settings."
            )
        name, value = new_names(kept, [self.names_to, self.values_to])
        lists = {
            quoted(name): [literal(column.name) for column in moved],
            quoted(value): [quoted(column.name) for column in moved],
        }
        if any(column.name in source.with_missing_codes for column in moved):
            lists[quoted(value + MISSING_CODE_SUFFIX)] = [
                source.missing_codes(column) for column in moved
            ]
        lists[_PLACE] = [str(place) for place in range(len(moved))]
        fields = [f"unnest([{listed(items)}]) AS {field}" for field, items in lists.items()]
        same_format = len({column.format for column in moved}) == 1
        described = Column(value, moved[0].type, format=moved[0].format if same_format else "")
        sql = f"SELECT {listed(source.fields(kept) + fields)}, {ROW} FROM {source.view}"
        return Result(
            sql, [*kept, described], [] if source.in_order else [ROW, _PLACE], [ROW, _PLACE]
        )

    def _wide(self, context: Context, source: Relation) -> Result:
        groups, values = source.find(self.by), source.find(self.values_from)
        context.tables.refuse_absent(source, groups)
        keys, headings = source.fields(groups), self._headings(context, source, len(values))
        pairs = [(column, text, test) for column in values for text, test in headings]
        wanted = [f"{column.name}_{text}" for column, text, _ in pairs]
        names = new_names(groups, wanted)
        if renamed := {name: was for name, was in zip(names, wanted, strict=True) if name != was}:
            context.notes["renamed"] = renamed

        place = " ".join(f"WHEN {test} THEN {i}" for i, (_, test) in enumerate(headings))
        view = context.define(
            "placed",
            f"SELECT *, CASE {place or 'WHEN true THEN 0'} END AS {_PLACE} FROM {source.view}",
        )
        if self.aggregate:
            view = self._aggregated(context, source, view, keys, values)
        fields, columns = [], list(groups)
        for index, ((column, text, _), name) in enumerate(zip(pairs, names, strict=True)):
            # With FILTER in place of CASE, DuckDB's memory grows with the square of the columns.
            only = f"CASE WHEN {_PLACE} = {index % len(headings)} THEN"
            fields.append(f"any_value({only} {quoted(column.name)} END) AS {quoted(name)}")
            if column.name in source.with_missing_codes and self.aggregate in (
                None,
                "first",
                "last",
            ):
                fields.append(
                    f"any_value({only} {source.missing_codes(column)} END) "
                    f"AS {quoted(name + MISSING_CODE_SUFFIX)}"
                )
            label = f"{column.label or column.name}: {text}"
            described = (
                Column(name, "number") if self.aggregate == "count" else replace(column, name=name)
            )
            label = label if len(label.encode()) <= MAX_LABEL else ""
            columns.append(replace(described, label=label))

        # A bit per cell: a group with more rows than bits has two rows for one cell.
        bit = f"1::BIGINT << ({_PLACE} % 62)"
        bits = " + ".join(
            f"bit_count(bit_or(if({_PLACE} // 62 = {word}, {bit}, 0)))::BIGINT"
            for word in range(len(headings) // 62 + 1)
        )
        twice = fail("two rows belong to one cell. Add columns to `by`, or name an `aggregate`.")
        sql = (
            f"SELECT {listed(keys + fields) or 'count(*) AS rows'}\n"
            f"FROM {view} GROUP BY {listed(keys) or '()'}\n"
            f"HAVING CASE WHEN count(*) > {bits} THEN {twice} ELSE count(*) > 0 END"
        )
        return Result(sql, columns, keys)

    def _headings(self, context: Context, source: Relation, per_name: int) -> list[tuple[str, str]]:
        """Returns each `names_from` value as text, in value order, with the test for its rows."""
        column = source.find_one(self.names_from or "")
        name, missing_codes, held_as = (
            quoted(column.name),
            source.missing_codes(column),
            source.type_in_sql(column),
        )
        most = MAX_WIDE_COLUMNS // per_name
        found = context.fetch(
            f"SELECT {as_text('v', column, held_as)}, v::VARCHAR, typeof(v), letter FROM "
            f"(SELECT DISTINCT {name} AS v, {missing_codes} AS letter FROM {source.view} "
            f"LIMIT {most + 1}) ORDER BY v, letter NULLS FIRST"
        )
        if len(found) > most:
            raise SasCsvError(
                f"the result would have more than {MAX_WIDE_COLUMNS:,} new columns. "
                f"Narrow {column.name} with `where`."
            )
        return [
            (text, f"{name} = {literal(exact)}::{kind}")
            if text is not None
            else (f"missing_{missing_code}", f"{missing_codes} = {literal(missing_code)}")
            if missing_code
            else ("missing", f"{name} IS NULL AND {missing_codes} IS NULL")
            for text, exact, kind, missing_code in found
        ]

    def _aggregated(
        self, context: Context, source: Relation, view: str, keys: list[str], values: list[Column]
    ) -> str:
        """Defines a view of the aggregated values with one row per cell, and returns its name."""
        names = [quoted(column.name) for column in values]
        if self.aggregate in ("sum", "mean"):
            source.find_numbers(self.values_from)
            sums = exact_sums(context, source.view, names)
            cells = [
                s if self.aggregate == "sum" else f"{s} / count({n})"
                for s, n in zip(sums, names, strict=True)
            ]
        elif self.aggregate in ("first", "last"):
            names, pick = source.fields(values), "min" if self.aggregate == "first" else "max"
            cells = [f"arg_{pick}_null({name}, {ROW})" for name in names]
        else:
            cells = [f"{self.aggregate}({name})" for name in names]
        fields = listed(f"{cell} AS {name}" for cell, name in zip(cells, names, strict=True))
        groups = listed([*keys, _PLACE])
        return context.define("cells", f"SELECT {groups}, {fields} FROM {view} GROUP BY {groups}")


KIND = Transpose
