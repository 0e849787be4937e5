"""What the Stata and SPSS writers share: a table in memory, and a record of what had to change."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from sascsv.core.columns import Column, unique_new_names
from sascsv.core.errors import SasCsvError
from sascsv.core.sas_values import DAYS_AFTER_ABSENT_LEAP_DAYS
from sascsv.core.unusual import Unusual
from sascsv.formats.sas.readstat import call
from sascsv.formats.sas.widths import refuse
from sascsv.formats.sas7bdat.limits import portable_name
from sascsv.formats.source.base import Piece, Source
from sascsv.formats.values.sas_numbers import Numbers, as_numpy
from sascsv.records.record import Written

MAX_BYTES = 4 * 10**9
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"


class Table:
    def __init__(
        self, source: Source, program: str, check: Callable[[pa.Array, Column], None]
    ) -> None:
        """Reads all rows. `check` raises if the program cannot hold one of an array's values."""

        def checked(_: int, piece: Piece) -> list[pa.Array]:
            for array, column in zip(arrays := source.arrays(piece), source.columns, strict=True):
                if column.type != "text":
                    cause = f"{program} cannot hold a number this large. Make it missing."
                    with np.errstate(invalid="ignore"):
                        refuse(np.abs(as_numpy(array)) > 1e300, column, cause)
                check(array, column)
            return arrays

        width = sum(8 if c.type != "text" else 4 for c in source.columns)
        _check_size(0 if source.options.rows else (source.total_rows or 0) * width, program)
        if not source.columns:
            raise SasCsvError(f"{program} cannot hold a table with no columns.")
        batches, size = [], 0
        for arrays in source.map(checked, 2**22):
            _check_size(size := size + sum(array.nbytes for array in arrays), program)
            batches.append(arrays)
        self.source, self.columns, self.unusual = source, list(source.columns), Unusual(Counter())
        self._arrays = [[batch[n] for batch in batches] for n in range(len(source.columns))]

    def rename(self, most: int, is_reserved: re.Pattern[str]) -> None:
        names = (portable_name(column.name) for column in self.columns)
        wanted = [f"v{name}" if is_reserved.fullmatch(name) else name for name in names]
        new = unique_new_names([column.name for column in self.columns], wanted, most)
        for n, name in enumerate(new):
            if name != (column := self.columns[n]).name:
                self.unusual["renamed_columns", column.name] = 1
                label = column.label or column.name
                self.columns[n] = replace(column, name=name, original_name=column.name, label=label)

    def shortened(self, label: str, most: int, column: str, in_bytes: bool = False) -> str:
        cut = label.encode()[:most].decode(errors="ignore") if in_bytes else label[:most]
        self.unusual["shortened_labels", column] += cut != label
        return cut

    def count_labels_left_out(self, column: Column, kept: int) -> None:
        left_out = len(column.value_labels.lines()) - kept
        self.unusual["value_labels_left_out", column.name] += left_out

    def take_text(self, position: int) -> pl.Series:
        arrays, self._arrays[position] = self._arrays[position], []
        return pl.Series(self.columns[position].name, pa.chunked_array(arrays, pa.string()))

    def take_numbers(self, position: int) -> Numbers:
        """Returns the stored numbers, with dates counted in the usual calendar."""
        arrays, self._arrays[position] = self._arrays[position], []
        numbers = np.concatenate([np.empty(0), *map(as_numpy, arrays)])
        if day := {"date": 1, "datetime": 86_400}.get(self.columns[position].type):
            for leap_day in reversed(DAYS_AFTER_ABSENT_LEAP_DAYS):
                numbers[numbers >= leap_day * day] += day
        return numbers

    def write(
        self, writer: Callable[..., None], series: list[pl.Series], path: Path, **settings: Any
    ) -> Written:
        call(writer, pl.DataFrame(series), str(path), **settings)
        return Written(columns=self.columns, unusual=+self.unusual)

    def time_as(self, pattern: str) -> bytes:
        """Formats the input's time, which replaces the clock's so that a rerun changes no byte."""
        time = datetime.fromtimestamp(self.source.modified, UTC)
        return time.strftime(pattern.replace("%b", _MONTHS.split()[time.month - 1])).encode()


def _check_size(size: int, program: str) -> None:
    if size > MAX_BYTES:
        raise SasCsvError(
            f"a file for {program} is made in memory, and this table is larger than the limit, "
            f"{MAX_BYTES / 1e9:g} GB. Choose fewer rows or columns, or write Parquet."
        )
