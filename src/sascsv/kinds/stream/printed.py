"""What a user's program printed, as a table. Only the output is evidence, never the command."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from sascsv.core.checksum import Checksum
from sascsv.core.columns import Column, unique_names
from sascsv.core.errors import SasCsvError, wrap_os_errors
from sascsv.core.options import Declaration, Options
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import Relation, Result
from sascsv.formats.convert import save
from sascsv.formats.csv.cells import Cells
from sascsv.formats.csv.header import MAX_LINE, Header
from sascsv.formats.csv.read import with_inferred_types
from sascsv.formats.location import locate
from sascsv.formats.sas7bdat.display import zero_pad
from sascsv.formats.values.sas_numbers import flags
from sascsv.kinds.stream.command import open_printed
from sascsv.records.record import Record, write_record

_VALUE = re.compile(r" *(-?[\d.:e+ -]*\d|\.[A-Z_]?)? *")  # a number, date, time or missing value
_LINES_COMPARED = 20


@dataclass(frozen=True)
class Printed:
    path: Path
    given: Sequence[str]  # the names of the columns that the program was given, if known
    keeps_lines: bool = False  # it printed lines of its input, so its fields are the input's

    @cached_property
    def lines(self) -> list[bytes]:
        """Returns the first non-empty lines of the output."""
        with open_printed(self.path) as file:
            lines = iter(lambda: file.readline(MAX_LINE), b"")
            return list(islice((line for line in lines if line.strip(b"\r\n")), _LINES_COMPARED))

    @cached_property
    def rows(self) -> list[list[str]]:
        try:
            return list(csv.reader(line.decode(errors="replace") for line in self.lines))
        except csv.Error:
            raise SasCsvError("the command's output is not CSV: see its first lines.") from None

    def is_among(self, blocks: Iterable[bytes]) -> bool:
        """Tells whether the output's first lines all occur in these blocks of whole lines."""
        if not self.rows or len(self.rows[0]) != len(self.given):
            return False
        left = {b"\n" + line.removesuffix(b"\n") + b"\n" for line in self.lines}
        for block in (b"\n" + block for block in blocks):
            if not (left := {line for line in left if line not in block}):
                return True
        return False

    def starts_with_header(self, names: Sequence[str] = ()) -> bool | None:
        """Tells whether the output starts with a header, or returns None if that is unclear.

        `names` are the names that the user gave the columns.
        """
        first = self.rows[0]
        if first == list(self.given):
            return True
        if self.keeps_lines or any(map(_VALUE.fullmatch, first)):
            return False
        known = {name.casefold() for name in [*names, *self.given]}
        if any(cell.casefold() in known for cell in first):
            return True
        return True if self._is_above_values(first) else False if names else None

    def _is_above_values(self, titles: Sequence[str]) -> bool:
        others = [row for row in self.rows if row != titles]
        columns = ([row[place] for row in others if row[place:]] for place in range(len(titles)))
        return any(any(cells) and all(map(_VALUE.fullmatch, cells)) for cells in columns)

    def store(self, target: Path, header: bool | None, names: Sequence[str]) -> None:
        """Stores the output as Parquet, with all columns as text.

        `header` and `names` are the user's settings, if given.
        """
        width = len(self.rows[0])
        has_header = self.starts_with_header(names) if header is None else header
        if has_header is None:
            raise in_doubt()
        if names and len(names) != width:
            raise SasCsvError(f"`columns` has {len(names)} names, and the output {width} fields.")
        titles = self.rows[0] if has_header else self.given if self.keeps_lines else [""] * width
        batches = self._batches(width, has_header)
        if header is None and not has_header:
            # After `sort`, the header stands among the rows.
            strays = (batch.filter(self._are_headers(batch))[:1] for batch in self._batches(width))
            if stray := next((batch for batch in strays if len(batch)), None):
                titles = [cells[0].as_py() for cells in stray.columns]
                # Some of the names may be values too, as ID is a state.
                if titles != list(self.given) and not self._is_above_values(titles):
                    raise in_doubt()
                batches = (batch.filter(~self._are_headers(batch)) for batch in batches)
        store_text(batches, names or titles, target)

    def _are_headers(self, batch: pa.RecordBatch) -> np.ndarray:
        """Returns flags for the rows that hold nothing but the input's column names."""
        names, found = pa.array(self.given, pa.string()), np.ones(len(batch), np.bool_)
        for cells in batch.columns:
            if found.any():
                found &= flags(pc.is_in(cells, names))
        return found

    def _batches(self, width: int, skip_header: bool = False) -> Iterator[pa.RecordBatch]:
        schema = pa.schema((str(place), pa.string()) for place in range(width))
        try:
            with open_printed(self.path) as file:
                batches = pyarrow.csv.open_csv(
                    file,
                    pyarrow.csv.ReadOptions(
                        column_names=schema.names, block_size=2**22, use_threads=False
                    ),
                    pyarrow.csv.ParseOptions(newlines_in_values=True),
                    pyarrow.csv.ConvertOptions(column_types=schema),
                )
                for number, batch in enumerate(batches):
                    yield batch[1:] if skip_header and not number else batch
        except pa.ArrowInvalid as error:
            # Arrow's message quotes the line.
            row = re.search(r"Row #(\d+)", str(error))
            raise SasCsvError(
                f"the command's output is not UTF-8 CSV with {width} field(s) in every line"
                + (f": see its line {row[1]}." if row else ".")
            ) from None


def in_doubt() -> SasCsvError:
    return SasCsvError(
        "a line that a command printed may be a header or a row. Set `header` to true or false."
    )


def store_text(batches: Iterable[pa.RecordBatch], names: Sequence[str], target: Path) -> None:
    names = unique_names(name or f"column_{i}" for i, name in enumerate(names, 1))
    schema = pa.schema((name, pa.string()) for name in names)
    with wrap_os_errors("write", "TMPDIR"):
        with pq.ParquetWriter(target, schema, compression="lz4") as writer:
            for batch in batches:
                writer.write_batch(batch.rename_columns(names))
        columns = [Column(name, "text") for name in names]
        write_record(target, Record(Checksum.of_path(target), columns=columns))


class _TextTable(Cells):
    """Cells that are already parsed."""

    def __init__(self, context: Context, sql: str, names: list[str]) -> None:
        super().__init__(locate(Path()), None, context.threads)
        self._context, self._sql = context, sql
        self.header = Header(",", 1, names)

    def batches(self, rows: int, keep_empty_rows: bool) -> Iterator[pa.RecordBatch]:
        yield from self._context.connection.sql(self._sql).to_arrow_reader(rows)


def typed_copy(context: Context, text: Relation, known: Sequence[Column]) -> Result:
    """Types a program's output from all its rows. A text column of the input stays text."""
    by_name = {column.name.casefold(): column for column in known}
    inherited = [
        replace(by_name[key], name=c.name)
        for c in text.columns
        if (key := c.name.casefold()) in by_name
    ]
    declared = {
        column.name: Declaration("text" if column.type == "text" else "number")
        for column in inherited
        if column.type == "text" or zero_pad(column)
    }
    cells = _TextTable(context, text.select(text.columns), [c.name for c in text.columns])
    options = Options(declare=declared, decimal=".", threads=context.threads)
    typed = context.files.scratch() / "typed.parquet"
    name = Path(f"query {context.scope.name}")
    save(with_inferred_types(name, options, cells, is_exported=False), typed)
    result = context.tables.read(typed)
    return Result(f"FROM {result.view}", [*inherited, *result.columns])
