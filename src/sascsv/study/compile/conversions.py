"""Compiles the steps that convert a dataset."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sascsv.core.errors import SasCsvError
from sascsv.core.options import Options
from sascsv.formats.inputs import Dataset
from sascsv.formats.location import file_of
from sascsv.formats.registry import FORMATS
from sascsv.records.recipe import as_json, digest_of
from sascsv.records.record import record_path
from sascsv.study.config import layout
from sascsv.study.config.folder import Study
from sascsv.study.steps.conversions import Conversion, JoinShards, QueryCopy, Shard
from sascsv.study.steps.inputs import Input

MAX_SHARDS = 10_000


def compile_conversion(study: Study, dataset: Dataset, extension: str) -> Conversion:
    """Returns the step that makes a dataset's output in a format."""
    name, options = f"{extension}/{dataset.name}", study.options_for(dataset.name)
    output = study.output_of(dataset.name, extension)
    has_program = options.sas_program and extension in ("csv", "tsv")
    shared = _shared_fields(dataset, extension, options)
    if (count := shard_count(study, dataset, extension)) == 1:
        further = [output.with_suffix(".sas")] if has_program else []
        return Conversion(name=name, output=output, further_outputs=further, **shared)

    def shard(number: int) -> Shard:
        part = f"{number}-of-{count}"
        own: dict[str, Any] = {
            "may_be_slow": True,
            "options": replace(options, part=(number, count)),
            "size": dataset.size // count,
        }
        path = study.path(layout.SHARD, format=extension, dataset=dataset.name, part=part)
        return Shard(name=f"{name}/part-{part}", output=path, **shared | own)

    shards = list(map(shard, range(1, count + 1)))
    needs = {each.name: each.output for each in shards}
    return JoinShards(name=name, output=output, needs=needs, shards=shards, **shared)


def compile_copy(
    study: Study, dataset: Dataset, options: Options, uses: Sequence[Sequence[str]]
) -> QueryCopy:
    # With the dataset's own options, it has the name and the recipe of the ordinary output.
    is_stand_in = options == study.options_for(dataset.name)
    return QueryCopy(
        name=f"parquet/{dataset.name}" if is_stand_in else f"tables/{_table(dataset, options)}",
        output=copy_path(study, dataset, options),
        uses=uses,
        **_shared_fields(dataset, "parquet", options),
    )


def copy_path(study: Study, dataset: Dataset, options: Options) -> Path:
    return study.path(layout.COPY, table=_table(dataset, options))


def shard_count(study: Study, dataset: Dataset, extension: str) -> int:
    options = study.options_for(dataset.name)
    # A compressed input would be unpacked whole by every shard.
    can_shard = dataset.format in ("sas7bdat", "text") and not dataset.is_compressed_file
    if not (can_shard and FORMATS[extension].shard_mb) or options.rows or options.sas_program:
        return 1
    # Formats that come from one read must be cut alike.
    default = max(FORMATS[key].shard_mb or 0 for key in (extension, *study.config.formats))
    count = math.ceil(dataset.size / ((study.config.shard_mb or default) * 1e6))
    if count > MAX_SHARDS:
        raise SasCsvError(
            f"shard_mb would cut {dataset.name} into over {MAX_SHARDS:,} shards. Raise it."
        )
    return max(1, count)


def _table(dataset: Dataset, options: Options) -> str:
    return f"{digest_of(as_json(options.deciding_values('parquet')))[:8]}/{dataset.name}"


def _shared_fields(dataset: Dataset, extension: str, options: Options) -> dict[str, Any]:
    files = {"source": Input("source", dataset.path)}
    if FORMATS[dataset.format].is_typed_by_record:
        files["record"] = Input("file", record_path(dataset.path), is_optional=True)
    files |= {key: Input("file", file_of(path)) for key, path in options.files.items()}
    return {
        "dataset": dataset,
        "extension": extension,
        "options": options,
        "files": files,
        "versions": {
            f"{dataset.format} reader": FORMATS[dataset.format].reader_version,
            f"{extension} writer": FORMATS[extension].writer_version,
        },
        "settings": options.deciding_values(extension),
        "size": dataset.size,
        "may_be_slow": FORMATS[extension].is_slow,
        "engine_mb": FORMATS[extension].is_made_in_memory
        * min(1000 + dataset.size // 200_000, 20_000),
    }
