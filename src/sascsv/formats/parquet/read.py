"""Parquet: one file, or a folder of parts with one schema."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sascsv.core.checksum import files_of
from sascsv.core.columns import Column
from sascsv.core.errors import FETCH_AGAIN, SasCsvError
from sascsv.core.options import Options
from sascsv.formats.location import Location
from sascsv.formats.parquet.footer import METADATA_KEY
from sascsv.formats.source.base import Source
from sascsv.formats.source.from_arrow import TypedSource, may_lose
from sascsv.records.changes import check_record
from sascsv.records.record import columns_from_json, read_record

_MILLIS = pa.timestamp("ms")


def open_source(place: Location, options: Options, start_only: bool = False) -> Source:
    path = place.path
    if not place.compression:
        files = [file for file in files_of(path) if file == path or file.suffix == ".parquet"]
        return open_parquet(path, files, options, start_only)
    with ExitStack() as resources:
        data = resources.enter_context(place.open_bytes())
        data.size_up_to(math.inf)  # the footer is at the end
        source = open_parquet(path, [Path(f"/dev/fd/{data.file.fileno()}")], options, start_only)
        source.resources.push(resources.pop_all())
    return source


def open_parquet(
    path: Path,
    files: list[Path],
    options: Options,
    start_only: bool = False,
    columns: Sequence[Column] = (),
) -> Source:
    """Opens Parquet files as one source.

    `columns` are used for a file that has no description of its own columns.
    """
    with _reading():
        footers = [pq.read_metadata(file) for file in files]
        unit = "us" if start_only else _int96_unit(files, footers)
        schemas = [
            _opened(file, footer, unit).schema_arrow
            for file, footer in zip(files, footers, strict=True)
        ]
    if not files or any(schema != schemas[0] for schema in schemas):
        raise SasCsvError("the folder must hold Parquet files that all have the same columns.")
    if record := read_record(path):
        check_record(path, record, contents=False)
    embedded = (footers[0].metadata or {}).get(METADATA_KEY)
    with _reading():
        described = record.to_json() if record else json.loads(embedded or "{}")
        known, label = columns_from_json(described.get("columns", [])), described.get("label", "")

    def read(names: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        if record:
            check_record(path, record, contents=True)
        with _reading():
            for file, footer in zip(files, footers, strict=True):
                with _opened(file, footer, unit) as parquet:
                    yield from parquet.iter_batches(rows, columns=names)

    ours = bool(record and embedded)
    source = TypedSource(
        path, options, schemas[0], read, known or columns, came_from_sas=ours or start_only
    )
    source.label, source.total_rows = label, sum(footer.num_rows for footer in footers)
    source.types_are_certain = ours or not start_only or not any(map(may_lose, schemas[0].types))
    return source


def _opened(file: Path, footer: pq.FileMetaData, unit: str) -> pq.ParquetFile:
    return pq.ParquetFile(
        file, metadata=footer, pre_buffer=False, buffer_size=2**20, coerce_int96_timestamp_unit=unit
    )


def _int96_unit(files: list[Path], footers: list[pq.FileMetaData]) -> str:
    """Returns the time unit in which to read INT96 timestamps.

    Spark's and Impala's timestamps have nanoseconds, but in that unit Arrow wraps around in
    the year 2262.
    """
    for file, footer in zip(files, footers, strict=True):
        if names := [column.path for column in footer.schema if column.physical_type == "INT96"]:
            with _opened(file, footer, "ms") as parquet:
                for batch in parquet.iter_batches(columns=names):
                    moments = (a.cast(pa.int64()) for a in batch.columns if a.type == _MILLIS)
                    if any((pc.max(pc.abs(a)).as_py() or 0) >= 2**63 // 10**6 for a in moments):
                        return "us"
    return "ns"


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, TypeError, AttributeError, KeyError) as error:
        if getattr(error, "errno", None):
            raise
        raise SasCsvError(f"this is not a valid Parquet file. {FETCH_AGAIN}") from None
