"""Decides which file each query reads a dataset from, and which columns that file must have."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from sascsv.core.columns import SOURCE_DATASET
from sascsv.core.options import Options
from sascsv.engine.tables.table import Member, Table
from sascsv.engine.tables.used_columns import ALL, used_among
from sascsv.formats.inputs import Dataset
from sascsv.records.record import record_path
from sascsv.study.compile.conversions import compile_copy, copy_path, shard_count
from sascsv.study.config.folder import Study
from sascsv.study.steps.conversions import QueryCopy, is_read_by_kernel


class Copies:
    """The Parquet copies of datasets that queries read.

    At first, a member's path is its ordinary Parquet output, or a copy with other options.
    """

    def __init__(self, study: Study) -> None:
        self._study = study
        self._options: dict[str, Options] = {}  # of the copies that no ordinary output can replace
        self._uses: dict[str, tuple[Dataset, list[list[str]]]] = {}

    def with_options(self, dataset: str, options: Options) -> Path:
        path = copy_path(self._study, self._study.datasets[dataset], options)
        self._options.setdefault(str(path), options)
        return path

    def note_use(self, member: Member) -> None:
        """Notes which of a dataset's columns one query uses."""
        _, uses = self._uses.setdefault(member.path, (self._study.datasets[member.name], []))
        uses.append(member.used or [ALL])

    def located(self, member: Member) -> Member:
        """Returns the member with the path of the file to read. All uses must be noted by now."""
        if member.path not in self._uses or not self._has_stand_in(member.path):
            return member
        dataset, options = self._uses[member.path][0], self._study.options_for(member.name)
        path = str(copy_path(self._study, dataset, options))
        return member.model_copy(update={"path": path, "stands_for": member.path})

    def steps(self) -> Iterator[QueryCopy]:
        for path, (dataset, uses) in self._uses.items():
            if path in self._options or self._has_stand_in(path):
                options = self._options.get(path) or self._study.options_for(dataset.name)
                yield compile_copy(self._study, dataset, options, uses)

    def _has_stand_in(self, path: str) -> bool:
        """Tells whether a copy replaces this output. It does unless the study has that anyway."""
        study, (dataset, uses) = self._study, self._uses[path]
        return not (
            path in self._options
            or "parquet" in study.config.formats
            or any(ALL in used for used in uses)
            or not is_read_by_kernel(dataset, study.options_for(dataset.name))
            # A copy is one job, however large its input. Whoever sets shard_mb wants shorter ones.
            or (study.config.shard_mb and shard_count(study, dataset, "parquet") > 1)
            or record_path(Path(path)).exists()
        )


def with_use(member: Member, table: Table, texts: Sequence[str]) -> Member:
    """Returns the member, with the texts that name what a query needs of it."""
    if ALL in texts:
        return member
    # Which column bears a name depends on which of its other names a dataset has.
    families = [[name, *setting.also] for name, setting in table.columns.items() if setting.also]
    names = [name for family in families for name in family]
    named = set(used_among([SOURCE_DATASET, *names], [SOURCE_DATASET, *texts]))
    others = [name for family in families if named.intersection(family) for name in family]
    return member.model_copy(update={"used": sorted({SOURCE_DATASET, *texts, *others})})
