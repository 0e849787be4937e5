"""The steps that convert a dataset: one, or a step for each shard and one to join them."""

from __future__ import annotations

import json
import math
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from sascsv.config.folder import Study
from sascsv.errors import SasCsvError
from sascsv.formats.convert import convert_file
from sascsv.formats.inputs import Dataset
from sascsv.formats.location import file_of
from sascsv.formats.opening import open_source
from sascsv.formats.records.guard import Guard
from sascsv.formats.records.recipe import Recipe, as_json, digest_of
from sascsv.formats.records.record import Record, record_path
from sascsv.formats.registry import FORMATS
from sascsv.options import Options
from sascsv.study.steps.base import Step, Task, write_text
from sascsv.study.steps.inputs import Input
from sascsv.study.steps.ownership import check_output
from sascsv.study.steps.upgrades import is_still_right

MAX_SHARDS = 10_000


class Conversion(Step):
    def __init__(
        self, name: str, output: Path, dataset: Dataset, extension: str, options: Options
    ) -> None:
        super().__init__(name, output)
        self.dataset, self.extension, self.options = dataset, extension, options
        self.size = dataset.size

    @property
    def further_outputs(self) -> list[Path]:
        has_program = self.options.sas_program and self.extension in ("csv", "tsv")
        return [self.output.with_suffix(".sas")] if has_program else []

    @property
    def files(self) -> dict[str, Input]:
        files = {"source": Input("source", self.dataset.path)}
        if FORMATS[self.dataset.format].is_typed_by_record:
            files["record"] = Input("file", record_path(self.dataset.path))  # it gives the types
        if self.options.catalog:
            files["catalog"] = Input("file", file_of(Path(self.options.catalog)))
        return files

    @property
    def inputs(self) -> dict[str, Input]:
        """An output is the same whether or not it went through shards."""
        return self.files

    @cached_property
    def recipe(self) -> Recipe:
        identities = {name: file.identity() for name, file in self.files.items()}
        return Recipe(self.versions, as_json(self.settings), identities)

    @property
    def settings(self) -> dict[str, Any]:
        return self.options.to_json()

    @property
    def versions(self) -> dict[str, int]:
        return {
            f"{self.dataset.format} reader": FORMATS[self.dataset.format].reader_version,
            f"{self.extension} writer": FORMATS[self.extension].writer_version,
        }

    def difference(self, record: Record) -> str | None:
        if record.stamp and is_still_right(record, self.recipe, self.dataset.path):
            return None
        return super().difference(record)

    def check(self, guard: Guard) -> None:
        check_output(self.output, guard)
        guard.check_all(self.further_outputs)

    def run(self, task: Task) -> None:
        self.convert(self.output, task)

    def convert(self, target: Path, task: Task) -> None:
        options, origin = replace(self.options, threads=task.threads), task.made_from()
        convert_file(self.dataset.path, target, options, task.progress, origin, guard=task.guard)


class Survey(Conversion):
    """Parquet shards must share a schema, and that depends on the values in all of them."""

    needs_a_job = True

    def difference(self, record: Record) -> str | None:
        return Step.difference(self, record)

    def run(self, task: Task) -> None:
        from sascsv.formats.source.to_arrow import survey

        origin = task.made_from()
        with open_source(self.dataset.path, replace(self.options, threads=task.threads)) as source:
            source.on_progress = task.progress
            write_text(self.output, json.dumps(survey(source).to_json()), origin)


class Shard(Conversion):
    needs_a_job = True

    def __init__(
        self, whole: Conversion, folder: Path, part: tuple[int, int], survey: Survey | None
    ) -> None:
        name = "{}-of-{}".format(*part)
        output = folder / f"{name}.{whole.extension}"
        super().__init__(
            f"{whole.name}/part-{name}", output, whole.dataset, whole.extension, whole.options
        )
        self.part, self.size, self._survey = part, whole.size // part[1], survey

    @property
    def needs(self) -> list[Step]:
        return [self._survey] if self._survey else []

    def run(self, task: Task) -> None:
        options, writer = replace(self.options, threads=task.threads, part=self.part), None
        if self._survey:
            from sascsv.formats.parquet import write
            from sascsv.formats.source.to_arrow import Shape

            shape = Shape.from_json(json.loads(self._survey.output.read_text()))
            writer = partial(write.write, shape=shape)
        source, origin = self.dataset.path, task.made_from()
        convert_file(source, self.output, options, task.progress, origin, writer, task.guard)


class JoinShards(Conversion):
    def __init__(self, whole: Conversion, folder: Path, count: int) -> None:
        super().__init__(whole.name, whole.output, whole.dataset, whole.extension, whole.options)
        survey = None
        if self.extension == "parquet":
            survey = Survey(
                f"{self.name}/survey", folder / "shape", self.dataset, "parquet", self.options
            )
        self._shards = [Shard(whole, folder, (n, count), survey) for n in range(1, count + 1)]

    @property
    def needs(self) -> list[Step]:
        return list(self._shards)

    def run(self, task: Task) -> None:
        from sascsv.formats.shards import join_parts

        join_parts([shard.output for shard in self._shards], self.output, task.guard)


def conversion(study: Study, dataset: Dataset, extension: str) -> Conversion:
    """The step that makes a dataset's output in a format."""
    name, options = f"{extension}/{dataset.name}", study.options_for(dataset.name)
    whole = Conversion(name, study.output_of(dataset.name, extension), dataset, extension, options)
    shard_mb = study.config.shard_mb or FORMATS[extension].shard_mb or math.inf
    count = math.ceil(dataset.size / (shard_mb * 1e6))
    # A packed input would be unpacked whole by every shard.
    can_shard = (
        dataset.format == "sas7bdat" and not dataset.is_packed and FORMATS[extension].shard_mb
    )
    if count <= 1 or not can_shard or options.rows or options.sas_program:
        return whole
    if count > MAX_SHARDS:
        raise SasCsvError(
            f"shard_mb would cut {dataset.name} into over {MAX_SHARDS:,} shards. Raise it."
        )
    return JoinShards(whole, study.work / "shards" / f"{name}.{extension}", count)


def copy_for_queries(study: Study, dataset: Dataset, options: Options) -> Conversion:
    """Parquet of a dataset that queries must see otherwise than its outputs show it."""
    name = f"tables/{digest_of(as_json(options.to_json()))[:8]}/{dataset.name}"
    return Conversion(name, study.work / f"{name}.parquet", dataset, "parquet", options)
