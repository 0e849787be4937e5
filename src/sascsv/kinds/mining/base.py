"""The base of every kind that gives a table and a figure."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import pyarrow as pa

from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError
from sascsv.engine.database import quoted
from sascsv.engine.run.context import Context
from sascsv.engine.tables.casts import as_text
from sascsv.engine.tables.relation import Relation, Result
from sascsv.kinds.protected import ProtectedQuery

Row = dict[str, Any]


class MiningQuery(ProtectedQuery):
    also_writes: ClassVar[tuple[str, ...]] = (".svg",)
    version: ClassVar[int] = 2


def number(column: Column) -> str:
    return f"{quoted(column.name)}::DOUBLE"


def text_of(source: Relation, column: Column, value: str = "") -> str:
    return f"({as_text(value or quoted(column.name), column, source.type_in_sql(column))})"


def refuse_infinite(context: Context, source: Relation, columns: Sequence[Column]) -> None:
    tests = ", ".join(f"bool_or(isinf({number(column)}))" for column in columns)
    [found] = context.fetch(f"SELECT {tests} FROM {source.view}")
    for column, is_infinite in zip(columns, found, strict=True):
        if is_infinite:
            raise SasCsvError(
                f"column {column.name} holds an infinite value. Exclude it with `where`."
            )


def result_of(context: Context, rows: Iterable[Row], schema: pa.Schema) -> Result:
    table = pa.Table.from_pylist(list(rows), schema)
    return Result(f"FROM {context.adopt('result', table)}", is_tidy=False)
