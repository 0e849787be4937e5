"""Any input as a Polars LazyFrame."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from sascsv.core.errors import PlacedError, error_context
from sascsv.core.options import Options
from sascsv.formats.dataframes.metadata import remember
from sascsv.formats.opening import open_source
from sascsv.formats.source.shape import MISSING_CODE_SUFFIX
from sascsv.formats.source.to_arrow import ShapeTooNarrow, arrow_schema, survey, typed_arrays

SURVEY_BYTES = 2**28
_BATCH_BYTES = 2**23


def scan_file(path: Path, options: Options, survey_all: bool) -> pl.LazyFrame:
    with open_source(path, options) as source, error_context(path):
        shape = survey(source, None if survey_all else SURVEY_BYTES)
        columns, label, schema = source.columns, source.label, arrow_schema(source.columns, shape)

    def batches(
        wanted: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        names = schema.names if wanted is None else wanted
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
            try:
                for arrays in source.map(lambda _, p: typed_arrays(source, p, shape), _BATCH_BYTES):
                    frame = pl.DataFrame(pa.Table.from_arrays(arrays, schema=fields))[:limit]
                    limit = None if limit is None else limit - len(frame)
                    frame = frame if predicate is None else frame.filter(predicate)
                    yield frame.select(pl.selectors.by_name(names)) if names else frame
            except ShapeTooNarrow as column:
                raise PlacedError(
                    f"{path}: column {column} has special missings, or values that are not valid "
                    "dates or times, only late in the file. Scan it with survey_all=True."
                ) from None

    types = pl.DataFrame(schema.empty_table()).schema
    return register_io_source(batches, schema=types, explain_detail=remember(columns, label))
