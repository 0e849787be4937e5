"""Any input as a Polars LazyFrame."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from sascsv.core.columns import SOURCE_DATASET
from sascsv.core.errors import PlacedError, error_context
from sascsv.core.options import Options
from sascsv.formats.dataframes.metadata import remember
from sascsv.formats.inputs import files_named
from sascsv.formats.opening import open_source
from sascsv.formats.source.base import Piece
from sascsv.formats.source.shape import MISSING_CODE_SUFFIX
from sascsv.formats.source.to_arrow import ShapeTooNarrow, arrow_schema, survey, typed_arrays

SURVEY_BYTES = 2**28
# Python's cost is per column and batch, so a wide table needs large batches.
_BATCH_BYTES, _MOST_BATCH_BYTES, _BATCH_ROWS = 2**22, 2**27, 2**12
_TYPES = {
    "number": pl.Float64(),
    "date": pl.Date(),
    "datetime": pl.Datetime("us"),
    "time": pl.Time(),
    "text": pl.String(),
}


def scan_files(name: Path, options: Options, survey_all: bool) -> pl.LazyFrame:
    """Scans one file, or stacks those that a glob matches, by column name and ignoring case."""
    paths = files_named(str(name))
    if str(name) in paths:
        return scan_file(paths[str(name)], options, survey_all)
    frames, first = [], dict[str, tuple[str, pl.DataType, str]]()
    for dataset, path in paths.items():
        frame, names = scan_file(path, options, survey_all), {}
        for own, kind in frame.collect_schema().items():
            names[own], known, other = first.setdefault(own.casefold(), (own, kind, dataset))
            if kind != known:
                raise PlacedError(
                    f"{name}: column {own} is {known} in {other}, and {kind} in {dataset}. Give it "
                    "one type with `declare`, or leave it out with `columns`."
                )
        frame = frame.rename({old: new for old, new in names.items() if old != new})
        is_named = SOURCE_DATASET in names.values()
        frames.append(
            frame if is_named else frame.with_columns(pl.lit(dataset).alias(SOURCE_DATASET))
        )
    stack = pl.concat(frames, how="diagonal")
    return stack.select(pl.exclude(SOURCE_DATASET), SOURCE_DATASET)


def scan_file(path: Path, options: Options, survey_all: bool) -> pl.LazyFrame:
    with open_source(path, options) as source, error_context(path):
        shape = survey(source, None if survey_all else SURVEY_BYTES)
        columns, label, types = source.columns, source.label, shape.fields(source.columns)
        size = min(max(_BATCH_BYTES, _BATCH_ROWS * source.row_bytes_in_file), _MOST_BATCH_BYTES)

    def batches(
        wanted: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        names = list(types) if wanted is None else wanted
        needed = {name.removesuffix(MISSING_CODE_SUFFIX) for name in names} | set(names)
        # Even a bare row count needs some column.
        chosen = [i for i, column in enumerate(columns) if column.name in needed] or [0]
        limited = options
        if limit is not None and not options.part:
            start, stop = options.rows or (0, None)
            limited = replace(options, rows=(start, min(start + limit, stop or start + limit)))
        with open_source(path, limited) as whole:
            source = whole.narrowed(chosen[: len(columns)])
            fields = arrow_schema(source.columns, shape)

            def decode(_: int, piece: Piece) -> pl.DataFrame:
                arrays = typed_arrays(source, piece, shape)
                return pl.DataFrame(_Batch(pa.RecordBatch.from_arrays(arrays, schema=fields)))

            try:
                for frame in source.map(decode, size):
                    if limit is not None:
                        limit -= len(frame := frame.head(limit))
                    frame = frame if predicate is None else frame.filter(predicate)
                    is_as_wanted = not names or names == fields.names
                    yield frame if is_as_wanted else frame.select(pl.selectors.by_name(names))
            except ShapeTooNarrow as column:
                raise PlacedError(
                    f"{path}: column {column} has special missings, or values that are not valid "
                    "dates or times, only late in the file. Scan it with survey_all=True."
                ) from None

    schema = pl.Schema({name: _TYPES[kind] for name, kind in types.items()})
    return register_io_source(batches, schema=schema, explain_detail=remember(columns, label))


class _Batch:
    """Hides a batch's type, so that Polars takes it whole and not a column at a time in Python."""

    def __init__(self, batch: pa.RecordBatch) -> None:
        self.__arrow_c_array__ = batch.__arrow_c_array__
