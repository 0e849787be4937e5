"""`compute`: further columns of any result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, model_validator

from sascsv.core.columns import Column, ColumnType
from sascsv.core.errors import SasCsvError, prefixed
from sascsv.core.settings import AS_TYPED, Settings, Texts
from sascsv.engine.database import quoted
from sascsv.engine.run import categories
from sascsv.engine.run.context import Context
from sascsv.engine.sql.condition import Condition
from sascsv.engine.sql.determinism import depends_on_order
from sascsv.engine.sql.syntax import column_of, takes_every_column
from sascsv.engine.tables.relation import ROW, Relation, Result, listed
from sascsv.engine.tables.used_columns import ALL, used_among
from sascsv.formats.sas7bdat.display import DisplayFormat
from sascsv.formats.source.shape import MISSING_CODE_SUFFIX

_PLACE = '"_$place"'
_TYPES: dict[str, ColumnType] = {
    "varchar": "text",
    "date": "date",
    "timestamp": "datetime",
    "time": "time",
}


class Computed(Settings):
    sql: str | None = None
    """The expression."""
    label: str | None = None
    """The column's label."""
    format: str | None = None
    """Its SAS format."""
    cut: str | None = None
    """In place of `sql`: a column or expression whose values are cut into categories."""
    at: Texts = Field(default_factory=list)
    """For `cut`: the lowest value of each category after the first."""
    labels: Texts = Field(default_factory=list)
    """For `cut`: the categories' names, in place of `<45`, `45 to <65` and `65+`."""
    levels: Annotated[dict[str, str], AS_TYPED] = Field(default_factory=dict)
    """For `sql`: a name for each of its values, in the order in which tables list them."""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"sql": str(value)}

    @model_validator(mode="after")
    def _is_consistent(self) -> Computed:
        if (self.sql is None) == (self.cut is None):
            raise ValueError("give either sql or cut")
        if bool(self.cut) != bool(self.at) or (self.labels and not self.cut):
            raise ValueError("cut and at go together, as in {cut: AGE, at: [45, 65]}")
        if self.cut and self.levels:
            raise ValueError("name the categories of a cut with labels, and not with levels")
        if self.labels and len(set(self.labels)) != len(self.labels):
            raise ValueError("the labels must all differ")
        if self.labels and len(self.labels) != len(self.at) + 1:
            raise ValueError(f"`at` makes {len(self.at) + 1} categories, so give that many labels")
        if not all(name.strip() for name in [*self.labels, *self.levels.values()]):
            raise ValueError("the name of a category must not be empty")
        return self

    @property
    def expression(self) -> str:
        return self.sql or self.cut or ""


def with_computed(context: Context, result: Result, computed: Mapping[str, Computed]) -> Result:
    expressions = [Condition(column.expression) for column in computed.values()]
    sorted_by = " ".join(key for key in result.order if key not in result.hidden)
    replaces_key = any(name.casefold() in sorted_by.casefold() for name in computed)
    if replaces_key or any(
        each.has_subquery or depends_on_order(each.tree) for each in expressions
    ):
        # Such SQL must meet the rows in the result's order, and may then lose that order.
        order = f"ORDER BY {listed(result.order)}" if result.order else ""
        numbered = (
            f"SELECT *, row_number() OVER ({order}) AS {_PLACE} FROM ({result.sql}\n) {order}"
        )
        sql = f"FROM {context.define('numbered', numbered, keep=True)}"
        result = replace(result, sql=sql, order=[_PLACE], hidden=[*result.hidden, _PLACE])
    if not computed:
        return result
    added = _AddedColumns(context, result)
    for (name, stated), expression in zip(computed.items(), expressions, strict=True):
        with prefixed(f"compute.{name}"), context.explained():
            added.add(name, stated, expression)
    return added.result()


def as_relation(context: Context, sql: str, known: Sequence[Column]) -> Relation:
    """Defines the SQL as a view, and returns it as a Relation.

    What is `known` about a column is used where it suits the column's type.
    """
    view = context.define("result", sql)
    described = context.connection.sql(f"FROM {view}")
    kinds = (_TYPES.get(kind.id, "number") for kind in described.types)
    types = dict(zip(described.columns, kinds, strict=True))
    by_name = {column.name: column for column in known}
    missing_codes = {
        name for name in types if name + MISSING_CODE_SUFFIX in types.keys() - by_name.keys()
    }
    columns = [
        by_name.get(name, Column(name, kind))
        for name, kind in types.items()
        if name.removesuffix(MISSING_CODE_SUFFIX) not in missing_codes - {name}
    ]
    kept = {column.name for column in columns if column.type != types[column.name]}
    return Relation(view, columns, frozenset(missing_codes), frozenset(kept))


class _AddedColumns:
    """Checks each expression on an empty table, since views on views get slow to bind."""

    def __init__(self, context: Context, result: Result) -> None:
        self._context, self._result = context, result
        self._waiting: dict[str, str] = {}  # by name, the fields that are not in the view yet
        self._columns, self._watched = list(result.columns), list(result.watched)
        self._start_from(result.sql)

    def _start_from(self, sql: str) -> None:
        rows = as_relation(self._context, sql, self._columns)
        empty = quoted(self._context.new_name("_types"))
        self._context.fetch(f"CREATE TEMP TABLE {empty} AS FROM {rows.view} LIMIT 0")
        self._view, self._table = rows.view, replace(rows, view=empty)

    def result(self) -> Result:
        return replace(
            self._result,
            sql=self._select(),
            columns=self._columns,
            watched=self._watched,
            is_tidy=False,
            is_stack=False,
        )

    def add(self, name: str, stated: Computed, expression: Condition) -> None:
        context, table = self._context, self._table
        column, fields = _computed(context, table, name, stated, expression)
        texts = [
            ALL if takes_every_column(f"SELECT ({stated.expression}\n)") else stated.expression
        ]
        old = table.get(name)
        if self._waiting and (
            old or self._waiting.keys() & used_among([ROW, *self._waiting], texts)
        ):
            self._view, self._waiting = context.define("result", self._select()), {}
        selected = context.connection.sql(f"SELECT {listed(fields.values())} FROM {table.view}")
        is_watched = column.type != "text" and not table.get(column_of(expression.tree))
        if old:
            self._replace(old, column, fields)
            self._watched = [each for each in self._watched if each != old.name]
            self._watched += [name] * is_watched
            return
        self._waiting |= fields
        for field, kind in zip(fields, selected.types, strict=True):
            context.fetch(f"ALTER TABLE {table.view} ADD COLUMN {quoted(field)} {kind}")
        is_number = _TYPES.get(selected.types[0].id, "number") != column.type
        self._table = replace(
            table,
            columns=[*table.columns, column],
            with_missing_codes=table.with_missing_codes.union([name] * (len(fields) > 1)),
            kept_as_numbers=table.kept_as_numbers.union([name] * is_number),
        )
        self._columns.append(column)
        self._watched += [name] * is_watched

    def _replace(self, old: Column, new: Column, fields: dict[str, str]) -> None:
        """Puts a column in the place of the one that has its name."""
        chosen = []
        for name in self._context.connection.sql(f"FROM {self._view}").columns:
            if name == old.name:
                chosen += _named(fields)
            elif quoted(name) not in self._table.fields([old]):
                chosen.append(quoted(name))
        self._columns = [*(column for column in self._columns if column.name != old.name), new]
        self._start_from(f"SELECT {listed(chosen)} FROM {self._view}")

    def _select(self) -> str:
        return f"SELECT {listed(['*', *_named(self._waiting)])} FROM {self._view}"


def _named(fields: Mapping[str, str]) -> list[str]:
    return [f"{sql} AS {quoted(name)}" for name, sql in fields.items()]


def _computed(
    context: Context, table: Relation, name: str, stated: Computed, expression: Condition
) -> tuple[Column, dict[str, str]]:
    """Returns the column, and the SQL of its value and of any special missing codes."""
    if takes_every_column(f"SELECT ({stated.expression}\n)") and not expression.has_subquery:
        selected = context.connection.sql(f"SELECT {stated.expression}\nFROM {table.view}")
        if len(selected.columns) > 1:
            raise SasCsvError(
                f"it gives {len(selected.columns)} columns, and must give one. To test any of "
                "several, write list_contains([*COLUMNS('DX.*')], 'E119')."
            )
    value = context.tables.value_of(expression, table)
    [kind] = (t.id for t in context.connection.sql(f"SELECT {value} FROM {table.view}").types)
    fields = {name: f"({value}){'::INTEGER' * (kind == 'boolean')}"}
    column = Column(name, _TYPES.get(kind, "number"))
    if original := table.get(column_of(expression.tree)):
        column = replace(original, name=name, original_name="")
        if original.name in table.with_missing_codes:
            fields[name + MISSING_CODE_SUFFIX] = table.missing_codes(original)
    if stated.cut or stated.levels:
        held_as = _TYPES.get(kind, "number")
        if held_as != column.type:
            raise SasCsvError("some of its values are not valid dates, so it has no categories.")
        sql, levels = (
            categories.cut(fields[name], held_as, stated.at, stated.labels)
            if stated.cut
            else categories.named(fields[name], held_as, stated.levels, name)
        )
        column, fields = Column(name, "text", column.label, levels=tuple(levels)), {name: sql}
    if stated.format is not None:
        shown = DisplayFormat.parse(stated.format)
        if shown.name.startswith("$") != (column.type == "text") or not (
            column.type == "text" or shown.type == column.type or shown.suits(column.type)
        ):
            raise SasCsvError(
                f"the format {shown} does not suit a column that holds {column.type}."
            )
        column = replace(column, format=str(shown))
    return (column if stated.label is None else replace(column, label=stated.label)), fields
