"""A file for each value of one column. The query's own table is the index of those files."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import pyarrow as pa

from sascsv.core.columns import Column, unique_new_names
from sascsv.core.parallel import ordered_map
from sascsv.engine.run.compute import as_relation
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import ROW, Result
from sascsv.formats.convert import write_unstaged
from sascsv.formats.sas7bdat.limits import MAX_NAME, portable_name
from sascsv.formats.source.partition import Partitions
from sascsv.kinds.base import Query

MAX_VALUES = 20_000
_MAX_STEM = 60
_WINDOWS_DEVICES = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?")
_INDEX = pa.schema([("file", pa.string()), ("value", pa.string()), ("rows", pa.int64())])


class Split(Query):
    also_writes: ClassVar[tuple[str, ...]] = ("",)

    by: str | tuple[str]
    """The column whose values name the files."""

    @property
    def result_formats(self) -> list[str]:
        return ["csv"]

    @property
    def result_columns(self) -> list[str]:
        return []

    def completed(self, context: Context, result: Result) -> Result:
        return result

    def build(self, context: Context) -> Result:
        source = self.source(context)
        if self.compute:  # it is about the rows in the files, not about their index
            rows = Result(f"FROM {source.view}", source.columns, [ROW])
            rows = super().completed(context, rows)
            table = as_relation(context, rows.sql, rows.columns)
            source = replace(table, columns=list(rows.columns), in_order=False)
        key = source.find_one(self.by if isinstance(self.by, str) else self.by[0])
        columns = source.find(self.select) or source.columns
        columns = columns if key in columns else [key, *columns]
        sql = source.select(columns) + ("" if source.in_order else f" ORDER BY {ROW}")
        index = _INDEX.empty_table()
        if not context.checking:
            context.script.append(f"-- The rows that are split by {key.name!r}:\n{sql};")
            index = pa.Table.from_pylist(list(self._write(context, sql, columns, key)), _INDEX)
        return Result(f"FROM {context.adopt('index', index)}", is_tidy=False)

    def _write(
        self, context: Context, sql: str, columns: list[Column], key: Column
    ) -> Iterator[dict[str, object]]:
        folder = context.files.beside("")
        rows = context.source_of(sql, columns)
        rows.modified = context.scope.modified
        # What does not fit in this share of the memory waits in scratch.
        buffer = context.memory_mb * 2**20 // 10
        with Partitions(rows, columns.index(key), MAX_VALUES, min(buffer, 2**28)) as partitions:
            values = partitions.values()
            stems = _file_stems(values, for_sas=bool({"sas7bdat", "xpt"} & set(self.formats)))
            files = [
                (v, f"{s}.{x}") for v, s in zip(values, stems, strict=True) for x in self.formats
            ]
            folder.mkdir()

            def write(file: tuple[str, str]) -> dict[str, object]:
                value, name = file
                record = write_unstaged(partitions.source(value), folder / name)
                return {"file": f"{folder.name}/{name}", "value": value, "rows": record.rows}

            yield from ordered_map(write, files, context.threads)


def _file_stems(values: list[str], for_sas: bool) -> list[str]:
    """Names that are safe on any file system, and differ even where case is ignored."""

    def safe(value: str) -> str:
        if for_sas:
            return portable_name(value or "blank").lower()  # SAS finds no other on Unix
        stem = re.sub(r"^[.]|[^\w.-]", "_", unicodedata.normalize("NFKC", value)) or "blank"
        return f"_{stem}" if _WINDOWS_DEVICES.fullmatch(stem) else stem

    return unique_new_names(values, list(map(safe, values)), MAX_NAME if for_sas else _MAX_STEM)


KIND = Split
