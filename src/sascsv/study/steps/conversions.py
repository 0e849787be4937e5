"""The steps that convert a dataset: whole, in shards, or only the columns that queries use."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import or_
from pathlib import Path

from sascsv.core.errors import SasCsvError
from sascsv.core.options import Options, SpecialMissing
from sascsv.core.staging import remove_side_file, staged
from sascsv.engine.tables.used_columns import used_among
from sascsv.formats.convert import save, write_unstaged
from sascsv.formats.inputs import Dataset
from sascsv.formats.opening import open_source
from sascsv.formats.registry import FORMATS, writer_for
from sascsv.formats.source.base import Source
from sascsv.formats.source.shape import Shape
from sascsv.records.guard import Guard
from sascsv.records.recipe import Recipe
from sascsv.records.record import Record, read_record, required_record, write_record
from sascsv.study.steps.base import Step, Task
from sascsv.study.steps.inputs import Input
from sascsv.study.steps.reasons import Reason


@dataclass(frozen=True, eq=False, kw_only=True)
class Conversion(Step):
    dataset: Dataset
    extension: str
    options: Options

    @property
    def inputs(self) -> Mapping[str, Input]:
        """Returns the input files and not the shards, so sharding does not change the recipe."""
        return self.files

    @property
    def can_share_read(self) -> bool:
        """Tells whether it reads its input once, in the same pieces as other formats do."""
        is_streamed = FORMATS[self.extension].shard_mb and not (
            self.options.rows or self.options.sas_program
        )
        is_plain = (
            is_read_by_kernel(self.dataset, self.options) and not self.dataset.is_compressed_file
        )
        return bool(is_streamed and is_plain and not self.needs)

    @property
    def takes_much_memory(self) -> bool:
        from sascsv.formats.parquet.write import has_large_row_groups

        with (
            suppress(SasCsvError),  # running it will say what is wrong
            open_source(self.dataset.path, self.options, start_only=True) as source,
        ):
            return self.extension == "parquet" and has_large_row_groups(source)
        return False

    def defect(self, record: Record) -> Reason | None:
        return misplaced_missing_codes(record, self.options.missing_codes_in_csv)

    def check(self, guard: Guard) -> None:
        super().check(guard)
        guard.check_all(self.further_outputs)

    def run(self, task: Task) -> None:
        self.convert(self.output, task)

    def convert(self, target: Path, task: Task) -> None:
        made_from = task.made_from()
        with self._open(task) as source:
            save(source, target, made_from, guard=task.guard)

    def _open(self, task: Task) -> Source:
        source = open_source(self.dataset.path, replace(self.options, threads=task.threads))
        source.on_progress, source.sharer = task.progress, task.sharer
        return source


@dataclass(frozen=True, eq=False, kw_only=True)
class Shard(Conversion):
    """Converts the range of pages that `options.part` names."""

    def convert(self, target: Path, task: Task, least: Shape | None = None) -> None:
        made_from, writer = task.made_from(), writer_for(self.extension)
        if self.extension == "parquet":  # with no survey of the whole file
            writer = partial(writer, least=least or Shape())
        with self._open(task) as source:
            save(source, target, made_from, writer, task.guard)


@dataclass(frozen=True, eq=False, kw_only=True)
class JoinShards(Conversion):
    shards: Sequence[Shard]

    def run(self, task: Task) -> None:
        from sascsv.formats.shards import join_parts

        if self.extension == "parquet":
            self._agree_on_types(task)
        join_parts([shard.output for shard in self.shards], self.output, task.guard)
        for shard in self.shards:  # Snakemake removes only the files that rules declare
            remove_side_file(shard.output)

    def _agree_on_types(self, task: Task) -> None:
        """Converts shards again where their column types differ from those of the others.

        A date column with an invalid date in one shard must stay a number in all of them.
        """
        found = [Shape.needed_for(required_record(s.output).unusual, False) for s in self.shards]
        shared = reduce(or_, found)
        for shard, own in zip(self.shards, found, strict=True):
            if own != shared:
                shard.convert(shard.output, task, shared)


@dataclass(frozen=True, eq=False, kw_only=True)
class QueryCopy(Conversion):
    """Makes Parquet of only the columns that queries use.

    Its recipe is that of all the columns, so one more of them outdates no result.
    """

    uses: Sequence[Sequence[str]]  # for each query, the texts that name its columns

    def defect(self, record: Record) -> Reason | None:
        wanted = self._wanted([column.name for column in record.source_columns])
        return None if wanted <= {c.name for c in record.columns} else Reason.MORE_COLUMNS

    def convert(self, target: Path, task: Task) -> None:
        from sascsv.formats.parquet.write import write

        made_from = task.made_from()
        with self._open(task) as source, staged(target) as path:
            names = self._wanted([c.name for c in source.columns]) | self._held(made_from)
            view = source.narrowed([n for n, c in enumerate(source.columns) if c.name in names])
            record = write_unstaged(view, path, made_from, partial(write, is_quick=True))
            write_record(path, replace(record, source_columns=source.columns))

    def _wanted(self, names: list[str]) -> set[str]:
        if not is_read_by_kernel(self.dataset, self.options):
            return set(names)
        return {name for texts in self.uses for name in used_among(names, texts)}

    def _held(self, made_from: Recipe) -> set[str]:
        """Returns the columns that the old copy has, since `sascsv sql` may want them again."""
        with suppress(SasCsvError):
            if (old := read_record(self.output)) and old.made_from == made_from:
                return {column.name for column in old.columns}
        return set()


def is_read_by_kernel(dataset: Dataset, options: Options) -> bool:
    """Tells whether the kernel decodes its pages. It can then skip columns at no cost."""
    return dataset.format in ("sas7bdat", "xpt") and options.reader == "native"


def misplaced_missing_codes(record: Record, wanted: SpecialMissing) -> Reason | None:
    """Finds special missing values that are in CSV cells and belong aside, or the reverse."""
    has_some = any(kind == "special_missing" for kind, _ in +record.unusual)
    is_misplaced = wanted != "blank" and bool(record.side_file) != (wanted == "aside")
    is_wrong = has_some and is_misplaced and FORMATS[record.format].is_delimited
    return Reason.SPECIAL_MISSING if is_wrong else None
