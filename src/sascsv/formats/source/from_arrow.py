"""Arrow's many types as SAS's two. A column becomes numbers only if that loses nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sascsv.core.columns import Column, ColumnType
from sascsv.core.errors import CellError, SasCsvError
from sascsv.core.options import Options
from sascsv.core.unusual import Unusual
from sascsv.formats.sas.widths import refuse
from sascsv.formats.source.arrow import ArrowSource
from sascsv.formats.source.shape import MISSING_CODE_SUFFIX
from sascsv.formats.values import sas_numbers
from sascsv.formats.values.text import text_buffers, without_nulls

# Given some column names and a batch size, yields the whole table's batches of those columns.
ReadColumns = Callable[[list[str], int], Iterator[pa.RecordBatch]]

_MICROS_PER = {"s": 10**6, "ms": 10**3, "us": 1}
_DAY_SECONDS = 86_400
_types = pa.types


class TypedSource(ArrowSource):
    """A table of typed Arrow columns, with whatever is `known` about them from a record."""

    def __init__(
        self,
        path: Path,
        options: Options,
        schema: pa.Schema,
        read: ReadColumns,
        known: Sequence[Column] = (),
        came_from_sas: bool = False,
    ) -> None:
        self._read: ReadColumns = read
        columns, self._missing_codes = columns_of(schema, known)
        if not came_from_sas:
            lossy = self._lossy([f.name for f in schema if may_lose(f.type)])
            columns = [Column(c.name, "text", c.label) if c.name in lossy else c for c in columns]
        super().__init__(path, options, columns)

    def read_batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        names = [column.name for column in self.stored_columns]
        return self._read(
            names + [self._missing_codes[n] for n in names if n in self._missing_codes], rows
        )

    def decode(self, batch: pa.RecordBatch, unusual: Unusual) -> list[pa.Array]:
        arrays = []
        for column in self.stored_columns:
            array = batch.column(column.name)
            if column.type == "text":
                arrays.append(_to_text(array))
                continue
            numbers, _ = _to_numbers(array)
            numbers = _as_declared(numbers, _column_type(batch.field(column.name)), column)
            if column.name in self._missing_codes:
                numbers = _fold_missing_codes(
                    numbers, batch.column(self._missing_codes[column.name]), column
                )
            arrays.append(sas_numbers.as_arrow(numbers))
        return arrays

    def _lossy(self, names: list[str]) -> set[str]:
        return {
            name
            for batch in (self._read(names, 2**20 // len(names) + 1024) if names else ())
            for name in names
            if not _to_numbers(batch.column(name))[1]
        }


def source_of_table(
    table: pa.Table, name: Path, options: Options, known: Sequence[Column] = ()
) -> TypedSource:
    def read(names: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        yield from table.select(names).to_batches(rows)

    source = TypedSource(name, options, table.schema, read, known)
    source.total_rows = table.num_rows
    return source


def columns_of(schema: pa.Schema, known: Sequence[Column]) -> tuple[list[Column], dict[str, str]]:
    """Returns a schema's columns, and the field that holds each one's special missing codes.

    Only the columns that have such a field are in the second value.
    """
    if len(set(schema.names)) < len(schema):
        raise SasCsvError("two columns have the same name. Rename one.")
    described = {column.name: column for column in known}
    types = {field.name: _column_type(field) for field in schema}
    missing_codes = {
        name: companion
        for name, column_type in types.items()
        if column_type != "text"
        and types.get(companion := name + MISSING_CODE_SUFFIX) == "text"
        and companion not in described
    }
    columns = []
    for name, column_type in types.items():
        column = described.get(name, Column(name, column_type))
        # A date whose values did not all fit is a double, but still a date.
        if column.type != column_type and (column_type != "number" or column.type == "text"):
            column = replace(column, type=column_type, format="", informat="", length=0)
        columns.append(column)
    companions = set(missing_codes.values())
    return [column for column in columns if column.name not in companions], missing_codes


def _column_type(field: pa.Field) -> ColumnType:
    kind = field.type.value_type if _types.is_dictionary(field.type) else field.type
    if _types.is_floating(kind) or _types.is_integer(kind) or _types.is_decimal(kind):
        return "number"
    if _types.is_temporal(kind) and not _types.is_interval(kind):
        return (
            "date" if _types.is_date(kind) else "datetime" if _types.is_timestamp(kind) else "time"
        )
    if str(kind) in ("string", "large_string", "string_view", "bool", "null"):
        return "text"
    raise SasCsvError(
        f"column {field.name} has the type {kind}, which SAS and CSV lack. Cast it to text first."
    )


def may_lose(kind: pa.DataType) -> bool:
    if _types.is_dictionary(kind):
        return may_lose(kind.value_type)
    long_integer = _types.is_integer(kind) and kind.bit_width == 64
    return bool(long_integer or _types.is_decimal(kind) or _types.is_temporal(kind))


def _to_text(array: pa.Array) -> pa.Array:
    if _types.is_dictionary(array.type):
        # Arrow cannot decode a dictionary of string views, which is what Polars hands over.
        return without_nulls(array.dictionary.cast(pa.string()).take(array.indices))
    return without_nulls(array.cast(pa.string()))


def _to_numbers(array: pa.Array) -> tuple[sas_numbers.Numbers, bool]:
    """Returns an array as SAS numbers, and whether all of them are exact."""
    if _types.is_dictionary(array.type):
        array = array.dictionary_decode()
    kind, exact = array.type, np.ones(len(array), np.bool_)
    if _types.is_floating(kind):
        numbers = sas_numbers.as_numpy(array.cast(pa.float64()))
    elif _types.is_decimal(kind):
        numbers, exact = _decimals(array)
    else:
        width = f"{'u' if _types.is_unsigned_integer(kind) else 'i'}{kind.bit_width // 8}"
        whole = np.frombuffer(array.buffers()[1] or b"", width, array.offset + len(array))
        whole = whole[array.offset :]
        if _types.is_integer(kind):
            numbers = whole.astype(np.float64)
            if kind.bit_width == 64:
                exact = (whole <= 2**53) & (numbers >= -(2**53)) & (whole != -(2**53) - 1)
        else:
            numbers, exact = _moments(whole.astype(np.int64), kind)
    if not array.null_count:
        return numbers, bool(exact.all())
    missing = sas_numbers.flags(array.is_null())
    return np.where(missing, sas_numbers.MISSING[""], numbers), bool((exact | missing).all())


def _decimals(array: pa.Array) -> tuple[sas_numbers.Numbers, sas_numbers.Flags]:
    # Through text, because only that cast rounds correctly. Any 15 digits survive a double.
    text = array.cast(pa.string()).fill_null("0")
    digits = pc.utf8_trim(pc.replace_substring_regex(text, r"E.*|[-.]", ""), "0")
    numbers = sas_numbers.as_numpy(text.cast(pa.float64()))
    lengths = np.diff(text_buffers(digits)[1])
    if array.type.scale == 0:
        return numbers, np.abs(numbers) < 2**53
    return numbers, lengths <= 15


def _moments(
    counts: sas_numbers.Integers, kind: pa.DataType
) -> tuple[sas_numbers.Numbers, sas_numbers.Flags]:
    if _types.is_date(kind):
        days, exact = sas_numbers.sas_days(counts if kind.bit_width == 32 else counts // 86_400_000)
        return days.astype(np.float64), exact
    if kind.unit == "ns":
        micros, fits = counts // 1000, counts % 1000 == 0
    else:
        micros = counts * _MICROS_PER[kind.unit]
        fits = np.abs(counts.astype(np.float64)) * _MICROS_PER[kind.unit] < 2**62
    convert = sas_numbers.sas_datetimes if _types.is_timestamp(kind) else sas_numbers.sas_seconds
    seconds, exact = convert(micros)
    return seconds, exact & fits


def _as_declared(
    numbers: sas_numbers.Numbers, held: ColumnType, column: Column
) -> sas_numbers.Numbers:
    """Converts between days and seconds where the declared type differs from the held one.

    pandas keeps dates as datetimes. If declared as dates, they must be counted in days.
    """
    if held == column.type or "number" in (held, column.type):
        return numbers
    if "time" in (held, column.type):
        raise SasCsvError(f"column {column.name} holds a {held}, so it cannot be a {column.type}.")
    missing = np.isnan(numbers)
    if column.type == "datetime":
        return np.where(missing, numbers, numbers * _DAY_SECONDS)
    cause = "the value has a time of day, which a date would lose. Declare it as a datetime."
    refuse((numbers % _DAY_SECONDS != 0) & ~missing, column, cause)
    return np.where(missing, numbers, numbers / _DAY_SECONDS)


def _fold_missing_codes(
    numbers: sas_numbers.Numbers, missing_codes: pa.Array, column: Column
) -> sas_numbers.Numbers:
    values, offsets = text_buffers(_to_text(missing_codes))
    lengths = np.diff(offsets)
    rows = np.flatnonzero(lengths)
    missings = sas_numbers.missings_for(np.frombuffer(values, np.uint8)[offsets[rows]])
    wrong = (lengths[rows] > 1) | (sas_numbers.missing_codes_of(missings) == 0)
    if wrong.any():
        cause = (
            "this column is for the letters of special missings, and holds other text. Rename it."
        )
        raise CellError(int(rows[wrong.argmax()]), column.name + MISSING_CODE_SUFFIX, cause)
    folded = numbers.copy()
    # A query may have filled in a value, and the value then wins over the letter.
    folded[rows] = np.where(np.isnan(numbers[rows]), missings, numbers[rows])
    return folded
