"""The steps that convert a dataset: one, or a step per shard and one to join them."""

from __future__ import annotations

import math
from collections.abc import Iterator

from sascsv.errors import SasCsvError
from sascsv.formats.inputs import Dataset
from sascsv.formats.record import record_path
from sascsv.options import Options
from sascsv.study.recipes import Input, Recipe, as_json
from sascsv.study.steps import Step
from sascsv.study.study import Study
from sascsv.version import READER_VERSIONS, WRITER_VERSIONS

# The others are made about as fast as their shards could be joined, so are cut only on request.
DEFAULT_SHARD_MB = {"parquet": 32_000, "csv.gz": 32_000}
MAX_SHARDS = 10_000
_SHARDABLE = ("csv", "tsv", "csv.zst", *DEFAULT_SHARD_MB)


def conversion_name(dataset: str, extension: str) -> str:
    return f"{extension}/{dataset}"


def conversion_steps(
    study: Study, dataset: Dataset, extension: str, options: Options | None = None
) -> Iterator[Step]:
    """The last step makes the output. With other `options`, that is a copy for queries alone."""
    name, output = (
        conversion_name(dataset.name, extension),
        study.output_of(dataset.name, extension),
    )
    if options:
        output = study.copy_for_queries(dataset.name, options)
        name = f"tables/{output.relative_to(study.work / 'tables').with_suffix('')}"
    options = options or study.options_for(dataset.name)
    settings = as_json(options.to_json())
    inputs = {"source": Input("source", str(dataset.path))}
    if dataset.format not in ("sas7bdat", "sas7bdat.gz", "zip", "xpt"):
        inputs["record"] = Input("file", str(record_path(dataset.path)))  # it gives the types
    if options.catalog:
        inputs["catalog"] = Input("file", options.catalog)
    versions = {
        f"{dataset.format} reader": READER_VERSIONS.get(dataset.format, 1),
        f"{extension} writer": WRITER_VERSIONS.get(extension, 1),
    }
    recipe = Recipe(versions, settings, {key: file.identity() for key, file in inputs.items()})
    args = {"source": str(dataset.path), "options": settings}
    has_program = options.sas_program and extension in ("csv", "tsv")
    also = [str(output.with_suffix(".sas"))] if has_program else []
    shard_mb = study.config.shard_mb or DEFAULT_SHARD_MB.get(extension, math.inf)
    count = math.ceil(dataset.size / (shard_mb * 1e6))
    # A packed input would be unpacked whole by every shard.
    can_shard = dataset.format == "sas7bdat" and extension in _SHARDABLE
    if count <= 1 or not can_shard or options.rows or options.sas_program:
        yield Step(
            name, "convert", "convert", str(output), recipe, inputs, args, [], dataset.size, also
        )
        return
    if count > MAX_SHARDS:
        raise SasCsvError(
            f"shard_mb would cut {dataset.name} into over {MAX_SHARDS:,} shards. Raise it."
        )

    folder, needs = study.work / "shards" / f"{name}.{extension}", []
    if extension == "parquet":
        # Parts must share a schema, and that depends on the values in all of them.
        survey = Step(
            f"{name}/survey",
            "survey",
            "survey",
            str(folder / "shape"),
            recipe,
            inputs,
            args,
            size=dataset.size,
            job=f"{name}/survey",
        )
        args, needs = args | {"shape": survey.output}, [survey.name]
        yield survey
    shards = [
        Step(
            name=f"{name}/part-{part}-of-{count}",
            rule="shard",
            action="convert",
            output=str(folder / f"{part}-of-{count}.{extension}"),
            recipe=recipe,
            inputs=inputs,
            args=args | {"options": settings | {"part": [part, count]}},
            needs=needs,
            size=dataset.size // count,
            job=f"{name}/part-{part}-of-{count}",
        )
        for part in range(1, count + 1)
    ]
    yield from shards
    parts = {"parts": [shard.output for shard in shards]}
    needs = [shard.name for shard in shards]
    yield Step(
        name,
        "join_shards",
        "join_shards",
        str(output),
        recipe,
        inputs,
        parts,
        needs,
        dataset.size,
        job=name,
    )


def verification_step(study: Study, dataset: Dataset, conversion: Step) -> Step:
    return Step(
        name=f"verify/{conversion.name}",
        rule="compare",
        action="verify",
        output=str(study.work / "verified" / f"{conversion.name}.txt"),
        recipe=Recipe({}, {}, {"output": conversion.recipe.digest}),
        inputs={},
        args={"source": str(dataset.path), "output": conversion.output},
        needs=[conversion.name],
        size=dataset.size,
    )
