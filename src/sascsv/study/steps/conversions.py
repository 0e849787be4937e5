"""The steps that convert a dataset: one, or a step for each shard and one to join them."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial, reduce
from operator import or_
from pathlib import Path
from typing import Any

from sascsv.config.folder import Study
from sascsv.errors import SasCsvError
from sascsv.formats.convert import save
from sascsv.formats.inputs import Dataset
from sascsv.formats.location import file_of
from sascsv.formats.opening import open_source
from sascsv.formats.records.guard import Guard
from sascsv.formats.records.recipe import Recipe, as_json
from sascsv.formats.records.record import Record, read_record, record_path, required_record
from sascsv.formats.registry import FORMATS, writer_for
from sascsv.formats.source.base import Source
from sascsv.formats.source.shape import Shape
from sascsv.options import Options
from sascsv.staging import remove_side_file
from sascsv.study.steps.base import Step, Task
from sascsv.study.steps.inputs import Input, is_same_but_for_precision
from sascsv.study.steps.ownership import check_output
from sascsv.study.steps.upgrades import is_now_refused, is_still_right, needs_rewriting

MAX_SHARDS = 10_000
MORE_COLUMNS = "a query needs more columns"


class Conversion(Step):
    def __init__(
        self, name: str, output: Path, dataset: Dataset, extension: str, options: Options
    ) -> None:
        super().__init__(name, output)
        self.dataset, self.extension, self.options = dataset, extension, options
        self.size, self.needs_a_job = dataset.size, self.needs_a_job or extension == "xlsx"
        self.whole: Conversion = self
        self.part: tuple[int, int] | None = None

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
        if self.dataset.mtime_ns % 100 == 0:
            with suppress(SasCsvError, OSError):
                old = (record := read_record(self.output)) and record.made_from
                if old and is_same_but_for_precision(old.inputs["source"], identities["source"]):
                    identities["source"] = old.inputs["source"]
        return Recipe(self.versions, as_json(self.settings), identities)

    @property
    def settings(self) -> dict[str, Any]:
        return self.options.deciding_values(self.extension)

    @property
    def versions(self) -> dict[str, int]:
        return {
            f"{self.dataset.format} reader": FORMATS[self.dataset.format].reader_version,
            f"{self.extension} writer": FORMATS[self.extension].writer_version,
        }

    @property
    def decodes_pages(self) -> bool:
        """Whether the kernel reads its input: then any columns get the same pieces."""
        return self.dataset.format in ("sas7bdat", "xpt") and self.options.reader == "native"

    def difference(self, record: Record) -> str | None:
        is_kept = record.stamp and is_still_right(record, self.recipe, self.dataset.path)
        difference = None if is_kept else super().difference(record)
        is_text = FORMATS[self.dataset.format].is_delimited
        if not difference and is_text and is_now_refused(record, self.dataset.path, self.options):
            return "an older sascsv made it"
        return difference or needs_rewriting(record, self.options.letters_in_csv)

    def lacks_columns(self, record: Record) -> bool:
        return False

    def check(self, guard: Guard) -> None:
        check_output(self.output, guard)
        guard.check_all(self.further_outputs)

    def run(self, task: Task) -> None:
        self.convert(self.output, task)

    def convert(self, target: Path, task: Task) -> None:
        origin = task.made_from()
        with self._open(task) as source:
            save(source, target, origin, guard=task.guard)

    def _open(self, task: Task) -> Source:
        options = replace(self.options, threads=task.threads, part=self.part)
        source = open_source(self.dataset.path, options)
        source.on_progress, source.sharer = task.progress, task.sharer
        return source


class Shard(Conversion):
    needs_a_job = True

    def __init__(self, joined: JoinShards, folder: Path, part: tuple[int, int]) -> None:
        name = "{}-of-{}".format(*part)
        output = folder / f"{name}.{joined.extension}"
        super().__init__(
            f"{joined.name}/part-{name}", output, joined.dataset, joined.extension, joined.options
        )
        self.whole, self.part, self.size = joined, part, joined.size // part[1]

    def convert(self, target: Path, task: Task, least: Shape | None = None) -> None:
        origin, writer = task.made_from(), writer_for(self.extension)
        if self.extension == "parquet":  # with no survey of the whole file
            writer = partial(writer, least=least or Shape())
        with self._open(task) as source:
            save(source, target, origin, writer, task.guard)


class JoinShards(Conversion):
    def __init__(self, whole: Conversion, folder: Path, count: int) -> None:
        super().__init__(whole.name, whole.output, whole.dataset, whole.extension, whole.options)
        self._shards = [Shard(self, folder, (n, count)) for n in range(1, count + 1)]

    @property
    def needs(self) -> list[Step]:
        return list(self._shards)

    def run(self, task: Task) -> None:
        from sascsv.formats.shards import join_parts

        if self.extension == "parquet":
            self._agree_on_types(task)
        join_parts([shard.output for shard in self._shards], self.output, task.guard)
        for shard in self._shards:  # Snakemake removes only the files that rules declare
            remove_side_file(shard.output)

    def _agree_on_types(self, task: Task) -> None:
        """A date that is no date in one shard must stay a number in all of them."""
        found = [Shape.needed_for(required_record(s.output).unusual, False) for s in self._shards]
        shared = reduce(or_, found)
        for shard, own in zip(self._shards, found, strict=True):
            if own != shared:
                shard.convert(shard.output, task, shared)


def conversion(study: Study, dataset: Dataset, extension: str) -> Conversion:
    """The step that makes a dataset's output in a format."""
    name, options = f"{extension}/{dataset.name}", study.options_for(dataset.name)
    whole = Conversion(name, study.output_of(dataset.name, extension), dataset, extension, options)
    count = math.ceil(dataset.size / (_shard_mb(study, extension) * 1e6))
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


def _shard_mb(study: Study, extension: str) -> float:
    """Formats that come from one read must be cut alike."""
    defaults = (FORMATS[key].shard_mb or 0 for key in (extension, *study.config.formats))
    return study.config.shard_mb or max(defaults) or math.inf
