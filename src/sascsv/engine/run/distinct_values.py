"""Finds the distinct values of a table's columns, and picks the rows that hold some of them.

A *spelling* is a SQL expression over VALUE, such as a cast to text. It stands for any column.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from sascsv.core.columns import Column
from sascsv.engine.database import quoted, read_parquet
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import Relation, listed
from sascsv.engine.tables.stack import VALUE, StoredColumn
from sascsv.formats.parquet import pick

Test = tuple[Column, str, str]  # a column, its spelling, and a table of each wanted `value`
_Group = tuple[str, pa.DataType]  # stored columns of one type that the same SQL converts


def spelt(spelling: str, column: Column) -> str:
    return spelling.replace(VALUE, quoted(column.name))


class DistinctValues:
    """Uses the dictionaries of large files, if they have some, and otherwise lets DuckDB scan."""

    def __init__(self, context: Context, source: Relation, columns: Sequence[Column]) -> None:
        self._context, self._source = context, source
        self._origin = origin = context.tables.origin_of(source)
        is_large = sum(origin.whole.file_rows) >= pick.WORTH_PICKING
        self._stored = origin.stack.stored_columns(origin.whole, columns) if is_large else None
        every = (each for own in (self._stored or {}).values() for each in own)
        if not all(context.tables.reader(c.path).has_dictionaries(c.name) for c in every):
            self._stored = None

    @property
    def uses_dictionaries(self) -> bool:
        return self._stored is not None

    def select(self, spellings: Mapping[Column, str]) -> str:
        """Returns a SELECT of each `value` that those columns have, whatever `where` says."""
        selects = dict.fromkeys(self._selects(spellings))
        return " UNION ".join(selects) or "SELECT NULL::VARCHAR AS value WHERE false"

    def rows_that_pass(self, tests: Sequence[Test]) -> Relation | None:
        """Returns the source's rows that pass a test, or None if they cannot be picked."""
        tables, source = self._context.tables, self._source
        if self._stored is None or not tables.can_pick_rows(source):
            return None
        selects: dict[StoredColumn, dict[str, None]] = {}
        for column, spelling, table in tests:
            for stored in self._stored[column]:
                value = spelling.replace(VALUE, f"({stored.sql})")
                sql = f"FROM {self._table_of(stored)} WHERE {value} IN (SELECT value FROM {table})"
                selects.setdefault(stored, {})[sql] = None
        passing: dict[str, pick.ValueSet] = {}
        wanted: dict[Path, dict[str, pick.ValueSet]] = {}
        for stored, own in selects.items():
            if (sql := " UNION ALL ".join(own)) not in passing:
                passing[sql] = pick.ValueSet(self._group_of(stored)[1])
                passing[sql].add(self._context.connection.sql(sql).to_arrow_table()[0])
            wanted.setdefault(stored.path, {})[stored.name] = passing[sql]
        passes = (f"{spelt(sql, c)} IN (SELECT value FROM {table})" for c, sql, table in tests)
        equivalent = f"FROM {source.view} WHERE {' OR '.join(passes) or 'false'}"
        return tables.with_rows_picked(source, wanted, equivalent)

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

    def _group_of(self, stored: StoredColumn) -> _Group:
        return stored.sql, self._context.tables.reader(stored.path).schema.field(stored.name).type

    @cached_property
    def _tables(self) -> dict[_Group, str]:
        """Holds one table of stored values for all columns that are converted alike."""
        groups: dict[_Group, list[StoredColumn]] = {}
        for stored in (each for own in (self._stored or {}).values() for each in own):
            groups.setdefault(self._group_of(stored), []).append(stored)
        return {group: self._table_for(own, group[1]) for group, own in groups.items()}

    def _table_for(self, columns: Sequence[StoredColumn], kind: pa.DataType) -> str:
        values, names = pick.ValueSet(kind), dict[Path, list[str]]()
        for stored in columns:
            values.add_dictionaries(self._context.tables.reader(stored.path), stored.name)
            names.setdefault(stored.path, []).append(quoted(stored.name))
        equivalent = "\nUNION ".join(
            f"SELECT DISTINCT unnest([{listed(own)}]) AS {VALUE} FROM {read_parquet(path)}"
            for path, own in names.items()
        )
        return self._context.adopt("stored", pa.table({VALUE[1:-1]: values.to_arrow()}), equivalent)
