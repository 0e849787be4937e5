"""A data frame as a source."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from sascsv.core.errors import SasCsvError, error_context
from sascsv.core.options import Options
from sascsv.core.staging import scratch_folder
from sascsv.formats.convert import save
from sascsv.formats.dataframes.metadata import Metadata, recall
from sascsv.formats.opening import add_value_labels, open_source
from sascsv.formats.parquet.read import open_parquet
from sascsv.formats.source.from_arrow import source_of_table
from sascsv.records.record import Record

_NAME = Path("(data frame)")


def write_frame(
    frame: Any, target: Path, label: str, like: Path | None, options: Options
) -> Record:
    known = recall(frame) if isinstance(frame, pl.LazyFrame) else Metadata()
    if like:
        with open_source(like, Options(), start_only=True) as model:
            known = Metadata(tuple(model.columns), model.label)
    with scratch_folder() as scratch, error_context(_NAME):
        if isinstance(frame, pl.LazyFrame):
            # A writer may need two passes, and the table need not fit in memory.
            frame.sink_parquet(spooled := scratch / "frame.parquet", compression="lz4")
            source = open_parquet(spooled, [spooled], options, columns=known.columns)
            source.path = _NAME
        else:
            source = source_of_table(_as_arrow(frame), _NAME, options, known.columns)
        source.label = label or known.label
        with source:
            return save(add_value_labels(source), target)


def _as_arrow(frame: Any) -> pa.Table:
    try:
        # A pandas index is data if it has a name. Arrow would drop one that counts 1, 2, 3.
        if names := getattr(getattr(frame, "index", None), "names", None):
            named = [name for name in names if name is not None and name not in frame.columns]
            return pa.Table.from_pandas(frame.reset_index(named), preserve_index=False)
        return pa.table(frame)
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        # Arrow's messages quote the data.
        if column := re.match(r"Conversion failed for column (.*) with type", str(error.args[-1])):
            raise SasCsvError(f"column {column[1]} mixes types. Cast it to one.") from None
        raise SasCsvError(
            "this is not a Polars, pandas or Arrow table whose columns each have one type and a "
            "name of their own."
        ) from None
