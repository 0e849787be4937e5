"""Finds the distinct values of a table's columns, and picks the rows that hold some of them.

A *spelling* is a SQL expression over VALUE, such as a cast to text. It stands for any column.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from sascsv.core.columns import Column
from sascsv.engine.database import quoted
from sascsv.engine.run.context import Context
from sascsv.engine.tables import pick
from sascsv.engine.tables.dictionaries import DictionaryFile
from sascsv.engine.tables.relation import Relation
from sascsv.engine.tables.stack import VALUE, StoredColumn

Test = tuple[Column, str, str]  # a column, its spelling, and a table of each wanted `value`
_MOST_WAITING = 256  # dictionaries, before their repeated values are dropped


def spelt(spelling: str, column: Column) -> str:
    return spelling.replace(VALUE, quoted(column.name))


class DistinctValues:
    """Uses the dictionaries of large files, if they have some, and otherwise lets DuckDB scan."""

    def __init__(self, context: Context, source: Relation, columns: Sequence[Column]) -> None:
        self._context, self._source = context, source
        self._origin = origin = context.tables.origin_of(source)
        is_large = sum(source.file_rows) >= pick.WORTH_PICKING
        self._stored = origin.stack.stored_columns(origin.whole, columns) if is_large else None
        names: dict[Path, list[str]] = {}
        for stored in (each for own in (self._stored or {}).values() for each in own):
            names.setdefault(stored.path, []).append(stored.name)
        self._files = {path: DictionaryFile(path, own) for path, own in names.items()}
        if not all(file.has_dictionaries for file in self._files.values()):
            self._stored = None

    @property
    def uses_dictionaries(self) -> bool:
        return self._stored is not None

    def select(self, spellings: Mapping[Column, str]) -> str:
        """Returns a SELECT of each `value` that those columns have, whatever `where` says."""
        selects = dict.fromkeys(self._selects(spellings))
        return " UNION ".join(selects) or "SELECT NULL::VARCHAR AS value WHERE false"

    def rows_that_may_pass(self, tests: Sequence[Test]) -> Relation:
        """Returns the source, if possible with only those rows whose stored values pass a test."""
        if self._stored is None or not self._origin.can_pick_rows:
            return self._source
        passing: dict[str, pa.Array] = {}
        wanted: dict[Path, dict[str, list[pa.Array]]] = {}
        for column, spelling, table in tests:
            for stored in self._stored[column]:
                value = spelling.replace(VALUE, f"({stored.sql})")
                sql = f"FROM {self._table_of(stored)} WHERE {value} IN (SELECT value FROM {table})"
                if sql not in passing:
                    passing[sql] = self._context.connection.sql(sql).to_arrow_table()[0]
                wanted.setdefault(stored.path, {}).setdefault(stored.name, []).append(passing[sql])
        return self._context.tables.with_rows_picked(
            self._source,
            {
                path: {name: _distinct(own, own[0].type) for name, own in columns.items()}
                for path, columns in wanted.items()
            },
        )

    def _selects(self, spellings: Mapping[Column, str]) -> Iterable[str]:
        for column, spelling in spellings.items():
            if self._stored is None:
                view = self._origin.whole.view
                yield f"SELECT DISTINCT {spelt(spelling, column)} AS value FROM {view}"
                continue
            for stored in self._stored[column]:
                value = spelling.replace(VALUE, f"({stored.sql})")
                yield f"SELECT DISTINCT {value} AS value FROM {self._table_of(stored)}"

    def _table_of(self, stored: StoredColumn) -> str:
        return self._tables[self._group_of(stored)]

    def _group_of(self, stored: StoredColumn) -> tuple[str, pa.DataType]:
        return stored.sql, self._files[stored.path].schema.field(stored.name).type

    @cached_property
    def _tables(self) -> dict[tuple[str, pa.DataType], str]:
        """Holds one table of stored values for all columns that are converted alike."""
        every = (stored for own in (self._stored or {}).values() for stored in own)
        groups = {(stored.path, stored.name): self._group_of(stored) for stored in every}
        found: dict[tuple[str, pa.DataType], list[pa.Array]] = {key: [] for key in groups.values()}
        for path, file in self._files.items():
            for name, values in file.distinct_values():
                (arrays := found[groups[path, name]]).append(values)
                if len(arrays) > _MOST_WAITING:
                    arrays[:] = [_distinct(arrays, values.type)]
        return {
            key: self._context.adopt("stored", pa.table({VALUE[1:-1]: _distinct(arrays, key[1])}))
            for key, arrays in found.items()
        }


def _distinct(arrays: Sequence[pa.Array | pa.ChunkedArray], kind: pa.DataType) -> pa.Array:
    chunks = [chunk for array in arrays for chunk in getattr(array, "chunks", [array])]
    return pc.unique(pa.chunked_array([chunk.cast(kind) for chunk in chunks], kind))
