"""How two datasets differ, with their rows taken as multisets. DuckDB spills what does not fit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import duckdb
import pyarrow as pa

from sascsv.core.columns import Column, find_columns
from sascsv.core.errors import SasCsvError, error_context
from sascsv.core.options import Options
from sascsv.core.parallel import allowed_threads
from sascsv.engine.database import Connection, connect
from sascsv.engine.errors import reworded
from sascsv.engine.tables.relation import listed
from sascsv.formats.opening import open_source
from sascsv.formats.source.base import Source
from sascsv.formats.values.labels import as_text
from sascsv.formats.values.sas_numbers import as_arrow, as_numpy, with_unix_missings

_MEMORY_MB = 1000


@dataclass
class ColumnChanges:
    only_old: list[str]
    only_new: list[str]
    other_type: list[str]  # their values are compared as CSV spells them
    changed: dict[str, int] = field(default_factory=dict)  # with keys: rows, by column


@dataclass
class Difference:
    """The differences between two datasets. Rows are compared on the columns that both have."""

    columns: ColumnChanges
    rows_old: int = 0
    rows_new: int = 0
    only_old: int = 0
    only_new: int = 0
    changed: int | None = None
    examples: list[list[str]] = field(default_factory=list)  # a header, and then rows

    @property
    def is_equal(self) -> bool:
        columns = self.columns.only_old or self.columns.only_new or self.columns.other_type
        return not (self.only_old or self.only_new or self.changed or columns)


def compare(old: Path, new: Path, keys: Sequence[str], options: Options, shown: int) -> Difference:
    with ExitStack() as stack:
        sources = [stack.enter_context(open_source(path, options)) for path in (old, new)]
        first, second = ({c.name.casefold(): c for c in source.columns} for source in sources)
        shared = [key for key in first if key in second]
        if not shared and (first or second):
            raise SasCsvError(f"{old} and {new} have no column in common.")
        retyped = [key for key in shared if first[key].type != second[key].type]
        found = Difference(
            ColumnChanges(
                [column.name for key, column in first.items() if key not in second],
                [column.name for key, column in second.items() if key not in first],
                [first[key].name for key in retyped],
            )
        )
        columns = [replace(first[k], type="text") if k in retyped else first[k] for k in shared]
        with error_context("--keys"):
            places = find_columns([column.name for column in columns], keys)
        for source, own in zip(list(sources), (first, second), strict=True):
            if len(own) < len(source.columns):
                raise SasCsvError(f"{source.path}: two columns' names differ only in letter case.")
            position = {key: place for place, key in enumerate(own)}
            sources.append(source.narrowed([position[key] for key in shared]))
        connection = stack.enter_context(connect(allowed_threads(), _MEMORY_MB))
        try:
            _keep_unmatched(connection, sources[2:], columns)
            found.rows_old, found.rows_new = (source.rows_read for source in sources[2:])
            _count(connection, found, columns, places)
            found.examples = _examples(connection, columns, places, shown) if shown else []
        except duckdb.Error as error:
            raise reworded(error, "diff", _MEMORY_MB, False, []) from None
    return found


def _keep_unmatched(connection: Connection, sources: list[Source], columns: list[Column]) -> None:
    """Creates the table `unmatched` of the rows whose counts differ between the datasets.

    It holds each such distinct row, with how many more copies the new dataset has.
    """
    names = [f"c{place}" for place in range(len(columns))]
    types = [pa.string() if column.type == "text" else pa.int64() for column in columns]
    schema = pa.schema([*zip(names, types, strict=True), ("sign", pa.int8())])
    errors: list[SasCsvError] = []

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            for source, sign in zip(sources, (-1, 1), strict=True):
                for arrays in filter(None, source.batches()):
                    values = list(map(_comparable, arrays, source.columns, columns))
                    signs = pa.repeat(pa.scalar(sign, pa.int8()), len(arrays[0]))
                    yield pa.record_batch([*values, signs], schema)
        except SasCsvError as failure:  # DuckDB would bury its message
            errors.append(failure)

    connection.register("given", pa.RecordBatchReader.from_batches(schema, batches()))
    connection.execute("SET preserve_insertion_order = false")
    connection.execute(
        f"CREATE TEMP TABLE unmatched AS SELECT {listed([*names, 'sum(sign)::BIGINT AS more'])} "
        "FROM given GROUP BY ALL HAVING more <> 0"
    )
    if errors:
        raise errors[0]


def _comparable(array: pa.Array, own: Column, common: Column) -> pa.Array:
    """Returns a column's values in a form that can be compared.

    Numbers become their bit patterns, so that the missing values differ from each other.
    """
    if common.type == "text":
        return array if own.type == "text" else as_text(array, own, with_labels=False)
    numbers = with_unix_missings(as_numpy(array)).copy()
    numbers[numbers == 0] = 0
    return as_arrow(numbers).view(pa.int64())


def _count(
    connection: Connection, found: Difference, columns: list[Column], keys: list[int]
) -> None:
    by = listed(f"c{place}" for place in keys) or "sign(more)"
    [(only_old, only_new, changed)] = connection.execute(
        "SELECT sum(gone), sum(come), sum(least(gone, come)) FROM (SELECT sum(greatest(-more, 0)) "
        f"AS gone, sum(greatest(more, 0)) AS come FROM unmatched GROUP BY {by})"
    ).fetchall()
    found.only_old, found.only_new = ((n or 0) - (changed or 0) for n in (only_old, only_new))
    found.changed = (changed or 0) if keys else None
    others = [place for place in range(len(columns)) if place not in keys]
    if changed:
        # Where a key has several such rows, they are paired in sorted order.
        order = listed(f"c{place}" for place in others)
        side = (
            f"(SELECT *, row_number() OVER (PARTITION BY {by} ORDER BY {order}) AS nth "
            "FROM (SELECT *, unnest(range(abs(more))) FROM unmatched WHERE more {} 0))"
        )
        counts = listed(f"count(*) FILTER (a.c{place} <> b.c{place})" for place in others)
        [totals] = connection.execute(
            f"SELECT {counts} FROM {side.format('<')} AS a "
            f"JOIN {side.format('>')} AS b USING ({by}, nth)"
        ).fetchall()
        found.columns.changed = {
            columns[p].name: n for p, n in zip(others, totals, strict=True) if n
        }


def _examples(
    connection: Connection, columns: list[Column], keys: list[int], count: int
) -> list[list[str]]:
    order = listed([*(f"c{place}" for place in keys), "more", "COLUMNS(*)"])
    table = connection.sql(f"FROM unmatched ORDER BY {order} LIMIT {count}").to_arrow_table()
    *arrays, more = (array.combine_chunks() for array in table.columns)
    texts = [
        (a if c.type == "text" else as_text(a.view(pa.float64()), c, False)).to_pylist()
        for a, c in zip(arrays, columns, strict=True)
    ]
    sides = ["old" if n < 0 else "new" for n in more.to_pylist()]
    return [["", *(column.name for column in columns)], *map(list, zip(sides, *texts, strict=True))]
