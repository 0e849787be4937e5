"""Map and reduce with the user's own programs, on standard input and output."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from sascsv.core.checksum import Checksum
from sascsv.core.columns import Column
from sascsv.core.settings import Names
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import ROW, Result
from sascsv.engine.tables.table import Member, Table
from sascsv.engine.tables.used_columns import ALL
from sascsv.formats.convert import stream_csv
from sascsv.formats.csv.write import line_maker, opening_of
from sascsv.formats.source.base import PIECE_BYTES
from sascsv.kinds.base import Demands
from sascsv.kinds.partitioned import PartitionedQuery
from sascsv.kinds.stream.command import open_printed, run_program
from sascsv.kinds.stream.printed import Printed, in_doubt, store_text, typed_copy
from sascsv.records.record import (
    Record,
    required_record,
    write_record,
)


class Stream(PartitionedQuery):
    may_write_its_files: ClassVar[bool] = True
    partition_suffix: ClassVar[str] = ".txt.zst"

    map: str
    """A shell command that gets each dataset as CSV, with its header, and prints CSV."""
    reduce: str | None = None
    """A shell command that gets all that `map` printed, with any header once, and prints CSV."""
    columns: Names = Field(default_factory=list)
    """Names for the result's columns, if the last command prints no header."""
    header: bool | None = None
    """Whether the commands print a header. By default their output decides."""

    @property
    def demands(self) -> Demands:
        return Demands(may_be_slow=True)

    @property
    def has_fixed_columns(self) -> bool:
        return False

    def files(self) -> list[str]:
        """Returns the scripts and lists that the commands name. An extra word does no harm."""
        commands = f"{self.map} {self.reduce or ''}"
        words = re.split(r"""[\s|&;<>()='"]+""", commands)
        words += re.findall(r"""['"](.+?)['"]""", commands)
        names = [word for word in words if word and not os.path.isdir(os.path.expanduser(word))]
        globs = [name for name in names if re.fullmatch(r"[\w.~/-]*(/\*|\*\.\w)[\w.]*", name)]
        return [*map(glob.escape, names), *globs, *super().files()]

    def build(self, context: Context) -> Result:
        if context.checking:
            source = self.source(context)
            return Result(f"FROM {source.view}", source.columns)
        path = context.files.scratch() / "mapped"
        write_record(path, self.write_partition(context, path))
        return self.gather(context, [Member(name=context.scope.name, path=str(path))])

    def shared_with_partitions(self, columns: Sequence[Column]) -> list[Column]:
        """Returns all the columns, so that each has one position in every dataset, for awk."""
        return list(columns)

    def columns_used(self, table: str) -> list[str]:
        return [ALL]

    def write_partition(self, context: Context, path: Path) -> Record:
        source = self.source(context)
        sql = source.select(source.columns) + ("" if source.in_order else f" ORDER BY {ROW}")
        context.script.append(f"-- These rows go through {self.map!r}:\n{sql};")
        rows = context.source_of(sql, source.columns, is_output=False)
        run_program(self.map, lambda pipe: stream_csv(rows, pipe.fileno()), path, context.log)
        printed = Printed(path, [column.name for column in source.columns])
        lines_of = line_maker(rows)
        with closing(rows.map(lambda _, piece: bytes(lines_of(piece)), PIECE_BYTES)) as blocks:
            keeps_lines = printed.is_among(chain([opening_of(rows)], blocks))
        given = context.tables.among or source.columns
        return Record(Checksum.of_path(path), columns=given, keeps_lines=keeps_lines)

    def gather(self, context: Context, partitions: Sequence[Member]) -> Result:
        records = [required_record(Path(partition.path)) for partition in partitions]
        known = list(records[0].columns)
        names = [column.name for column in known]
        outputs = [
            Printed(Path(partition.path), names, bool(record.keeps_lines))
            for partition, record in zip(partitions, records, strict=True)
        ]
        outputs = [output for output in outputs if output.lines]
        if self.reduce:
            outputs = [self._reduced(context, self.reduce, outputs, names)]
        folder, tables = context.files.scratch(), []
        for number, output in enumerate(output for output in outputs if output.lines):
            tables.append(folder / f"{number}.parquet")
            output.store(tables[-1], self.header, self.columns)
        if not tables:
            tables.append(folder / "empty.parquet")
            store_text(
                [], self.columns or (outputs[0].given if outputs else []) or names, tables[0]
            )
        members = [Member(name=table.stem, path=str(table)) for table in tables]
        stack = context.tables.stacked([Table(name=context.scope.name, members=members)])
        return typed_copy(context, stack, known)

    def _reduced(
        self, context: Context, command: str, outputs: list[Printed], names: list[str]
    ) -> Printed:
        def blocks() -> Iterator[bytes]:
            for number, output in enumerate(outputs):
                with open_printed(output.path) as file:
                    if number and has_header and output.lines[0] == outputs[0].lines[0]:
                        file.readline()
                    while block := file.read(2**20) + file.readline():
                        yield block if block.endswith(b"\n") else block + b"\n"

        has_header = self._map_prints_header(outputs)
        context.script.append(f"-- All that it printed goes through {command!r}")
        path = context.files.scratch() / "reduced"
        run_program(command, lambda pipe: pipe.writelines(blocks()), path, context.log)
        given = outputs[0].rows[0] if has_header else names
        printed = Printed(path, given)
        is_named = has_header or all(output.keeps_lines for output in outputs)
        return replace(printed, keeps_lines=is_named and printed.is_among(blocks()))

    def _map_prints_header(self, outputs: list[Printed]) -> bool:
        if not outputs or self.header is False:
            return False
        found = outputs[0].starts_with_header()
        repeats = any(output.lines[0] == outputs[0].lines[0] for output in outputs[1:])
        if found is None and repeats and self.header is None:
            raise in_doubt()
        return repeats if found is None else found


KIND = Stream
