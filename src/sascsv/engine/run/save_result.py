"""Stores a query's result as typed Parquet."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from sascsv.core.checksum import Checksum
from sascsv.core.columns import Column, find_columns, unique_names
from sascsv.core.errors import SasCsvError
from sascsv.engine.database import quoted
from sascsv.engine.errors import OutOfMemory
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import ROW, ROW_BITS, Result, listed
from sascsv.engine.tables.table import Member
from sascsv.formats.parquet.write import row_group_bytes
from sascsv.formats.source.from_arrow import columns_of
from sascsv.formats.source.shape import MISSING_CODE_SUFFIX
from sascsv.records.record import Record, required_record

_SLICES = (1, 6, 36, 216)
# Parquet has no exact form for some of DuckDB's types, and SAS has none at all for most.
_PLAIN_TYPES = {"double", "date", "timestamp", "time", "varchar", "decimal"}
_STORED_AS = {
    "boolean": "INTEGER",
    "hugeint": "DECIMAL(38, 0)",
    "float": "VARCHAR::DOUBLE",
    "timestamp with time zone": "TIMESTAMP",
    "timestamp_s": "TIMESTAMP",
    "timestamp_ms": "TIMESTAMP",
}
_INTEGERS = {
    f"{sign}{size}" for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint")
}


def keep(context: Context, result: Result, select: Sequence[str], path: Path) -> Record:
    """Returns the record that the file needs.

    A result in source order that is too large to join or sort at once is made in slices of rows.
    """
    sql, known = final_select(context, result, select)
    *attempts, last = _SLICES if list(result.order[:1]) == [ROW] else (1,)

    context.script.append(sql)

    def write(slices: int) -> Record:
        selects = [sql] if slices == 1 else _sliced(context, result, select, slices)
        with context.explained():
            return _write(context, selects, known, path, result.watched)

    for slices in attempts:
        with suppress(OutOfMemory):
            return write(slices)
        context.log(f"out of memory in {slices} slice(s), so trying more")
    return write(last)


def keep_as_partitions(
    context: Context,
    result: Result,
    select: Sequence[str],
    path: Path,
    partitions: Sequence[Member],
    home: Path,
) -> Record:
    """Writes only its columns. Its rows stay in the partitions, whose paths start at `home`."""
    sql, known = final_select(context, result, select)
    context.script.append(sql)
    return replace(
        _write(context, [f"{sql} LIMIT 0"], known, path),
        rows=sum(required_record(Path(partition.path)).rows for partition in partitions),
        partitions={
            partition.name: os.path.relpath(partition.path, home) for partition in partitions
        },
    )


def _sliced(context: Context, result: Result, select: Sequence[str], count: int) -> list[str]:
    starts = list(accumulate(context.tables.source_file_rows, initial=0))
    places = (starts[-1] * number // count for number in range(count + 1))
    files = ((place, bisect_right(starts, place) - 1) for place in places)
    bounds = ((file << ROW_BITS) + place - starts[file] for place, file in files)
    tests = [f"{ROW} >= {start} AND {ROW} < {stop}" for start, stop in pairwise(bounds)]
    return [
        final_select(context, replace(result, sql=f"FROM ({result.sql}) WHERE {test}"), select)[0]
        for test in [*tests, f"{ROW} IS NULL"]  # a full join's last rows have no source row
    ]


def _write(
    context: Context,
    selects: list[str],
    known: Sequence[Column],
    path: Path,
    watched: Sequence[str] = (),
) -> Record:
    # Not with COPY: on one thread, DuckDB 2.0 writes the rows of a UNION ALL out of order.
    text_size = sum(column.length for column in known if column.type == "text")
    rows, writer, missing = 0, None, Counter[str]()
    with ExitStack() as stack:
        for table in map(context.connection.sql, selects):
            size = row_group_bytes(len(table.columns)) // (8 * len(table.columns) + text_size)
            batches = table.to_arrow_reader(max(512, min(2**17, size)))
            writer = writer or stack.enter_context(_quick_writer(path, batches.schema))
            for batch in batches:
                writer.write_batch(batch)
                rows += len(batch)
                missing.update({n: batch[n].null_count for n in watched if n in batch.schema.names})
    context.notes |= {"missing_computed": dict(+missing)} if +missing else {}
    columns, _ = columns_of(batches.schema, known)
    return Record(Checksum.of_path(path), rows=rows, columns=columns)


def _quick_writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    """Returns a fast PyArrow Parquet writer for a result.

    Our own writer is not used, since a result may have integers and decimals, which SAS
    lacks.
    """
    texts = [field.name for field in schema if field.type == pa.string()]
    others = [field.name for field in schema if field.type != pa.string()]
    return pq.ParquetWriter(
        path, schema, compression="lz4", use_dictionary=texts, write_statistics=others
    )


def final_select(
    context: Context, result: Result, select: Sequence[str]
) -> tuple[str, list[Column]]:
    """Returns SQL for the chosen columns in storable types, and those columns' metadata."""
    described = context.connection.sql(result.sql)
    names = _distinct(described.columns)
    types = dict(zip(names, (kind.id for kind in described.types), strict=True))
    names = [name for name in names if quoted(name) not in result.hidden]
    if select:
        real = {column.name for column in result.columns}
        missing_codes = {name + MISSING_CODE_SUFFIX for name in types} - real
        values = [name for name in names if name not in missing_codes]
        chosen = [values[position] for position in find_columns(values, select)]
        names = [
            n
            for c in chosen
            for n in (c, c + MISSING_CODE_SUFFIX)
            if n == c or (n in types and n in missing_codes)
        ]
    if not names:
        raise SasCsvError("the result would have no columns.")

    fields = listed(_storable(name, types[name], result.is_tidy) for name in names)
    aliases = (
        f" AS result({listed(map(quoted, types))})" if list(types) != described.columns else ""
    )
    sql = f"SELECT {fields}\nFROM (\n{result.sql}\n){aliases}"
    if result.order:
        sql += f"\nORDER BY {listed(result.order)}"
    by_name = {column.name.casefold(): column for column in reversed(result.columns)}
    return sql, [replace(by_name[n.casefold()], name=n) for n in names if n.casefold() in by_name]


def _distinct(names: Sequence[str]) -> list[str]:
    """Makes the column names unique.

    A column of special missing codes belongs to the column before it, and is renamed with
    that column.
    """
    follows = [i > 0 and name == names[i - 1] + MISSING_CODE_SUFFIX for i, name in enumerate(names)]
    own = iter(unique_names(name for name, tied in zip(names, follows, strict=True) if not tied))
    result: list[str] = []
    for tied in follows:
        result.append(result[-1] + MISSING_CODE_SUFFIX if tied else next(own))
    return unique_names(result)


def _storable(name: str, kind: str, is_tidy: bool) -> str:
    value = quoted(name)
    if kind not in _PLAIN_TYPES and kind not in _INTEGERS:
        value = f"{value}::{_STORED_AS.get(kind, 'VARCHAR')}"
    elif not is_tidy and kind in ("varchar", "double"):
        value = f"""nullif({value}, {"''" if kind == "varchar" else "'nan'"})"""
    return value if value == quoted(name) else f"{value} AS {quoted(name)}"
