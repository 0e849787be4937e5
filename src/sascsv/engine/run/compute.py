"""`compute`: further columns of any result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import model_validator

from sascsv.core.columns import Column, ColumnType
from sascsv.core.errors import SasCsvError, prefixed
from sascsv.core.settings import Settings
from sascsv.engine.database import quoted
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
    sql: str
    """The expression."""
    label: str | None = None
    """The column's label."""
    format: str | None = None
    """Its SAS format."""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"sql": str(value)}


def with_computed(context: Context, result: Result, computed: Mapping[str, Computed]) -> Result:
    expressions = [Condition(column.sql) for column in computed.values()]
    if any(each.has_subquery or depends_on_order(each.tree) for each in expressions):
        # Such SQL must meet the rows in the result's order, and may then shuffle them.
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
        rows = as_relation(context, result.sql, result.columns)
        empty = quoted(context.new_name("_types"))
        context.fetch(f"CREATE TEMP TABLE {empty} AS FROM {rows.view} LIMIT 0")
        self._view, self._table = rows.view, replace(rows, view=empty)
        self._waiting: dict[str, str] = {}  # by name, the fields that are not in the view yet
        self._columns, self._watched = list(result.columns), list(result.watched)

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
        texts = [ALL if takes_every_column(f"SELECT ({stated.sql}\n)") else stated.sql]
        if self._waiting.keys() & used_among([ROW, *self._waiting], texts):
            self._view, self._waiting = context.define("result", self._select()), {}
        self._waiting |= fields
        selected = context.connection.sql(f"SELECT {listed(fields.values())} FROM {table.view}")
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
        if column.type != "text" and not table.get(column_of(expression.tree)):
            self._watched.append(name)

    def _select(self) -> str:
        fields = (f"{sql} AS {quoted(name)}" for name, sql in self._waiting.items())
        return f"SELECT *, {listed(fields)} FROM {self._view}"


def _computed(
    context: Context, table: Relation, name: str, stated: Computed, expression: Condition
) -> tuple[Column, dict[str, str]]:
    """Returns the column, and the SQL of its value and of any special missing codes."""
    if table.get(name):
        raise SasCsvError("the result has a column of that name already. Choose another.")
    if takes_every_column(f"SELECT ({stated.sql}\n)") and not expression.has_subquery:
        selected = context.connection.sql(f"SELECT {stated.sql}\nFROM {table.view}")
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
