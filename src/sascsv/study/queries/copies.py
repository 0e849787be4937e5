"""Which file each query reads a dataset from, and which columns that file must have."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from sascsv.config.folder import Study
from sascsv.formats.records.record import record_path
from sascsv.options import Options
from sascsv.queries.tables.relation import SOURCE_DATASET
from sascsv.queries.tables.table import Member, Table
from sascsv.queries.tables.used_columns import ALL, used_among
from sascsv.study.steps.conversions import JoinShards, conversion
from sascsv.study.steps.query_copies import QueryCopy


class Copies:
    def __init__(self, study: Study) -> None:
        self._study = study
        self.steps: dict[Path, QueryCopy] = {}
        self._in_place_of: dict[str, QueryCopy] = {}  # by the path of an ordinary output
        self._whole: set[str] = set()  # those of the outputs that are made

    def with_options(self, dataset: str, options: Options) -> QueryCopy:
        copy = QueryCopy(self._study, self._study.datasets[dataset], options)
        return self.steps.setdefault(copy.output, copy)

    def note_use(self, member: Member) -> None:
        """Of a dataset, by one query."""
        used = member.used or [ALL]
        if copy := self.steps.get(Path(member.path)):
            copy.uses.append(used)
            return
        if member.path not in self._in_place_of:
            own = self._study.options_for(member.name)
            copy = self._in_place_of[member.path] = self.with_options(member.name, own)
            if self._is_made_anyway(copy, Path(member.path)):
                self._whole.add(member.path)
        copy = self._in_place_of[member.path]
        if ALL in used:
            self._whole.add(member.path)
        copy.uses = [] if member.path in self._whole else [*copy.uses, used]

    def located(self, member: Member) -> Member:
        """Once all uses are noted. An ordinary output serves if the study has it anyway.

        But a query keeps to a copy that has its columns, or that output would redo it.
        """
        copy = self._in_place_of.get(member.path)
        if not copy or (member.path in self._whole and not copy.serves(member.used)):
            return member
        return member.model_copy(update={"path": str(copy.output)})

    def _is_made_anyway(self, copy: QueryCopy, output: Path) -> bool:
        study = self._study
        if "parquet" in study.config.formats or not copy.decodes_pages:
            return True
        # A copy is one job, however large its input. Whoever sets shard_mb wants shorter ones.
        if study.config.shard_mb and isinstance(
            conversion(study, copy.dataset, "parquet"), JoinShards
        ):
            return True
        return record_path(output).exists()


def with_use(member: Member, table: Table, texts: Sequence[str]) -> Member:
    """The member, with the texts that name what a query needs of it."""
    if ALL in texts:
        return member
    # Which column bears a name depends on which of its other names a dataset has.
    families = [[name, *setting.also] for name, setting in table.columns.items() if setting.also]
    names = [name for family in families for name in family]
    named = set(used_among([SOURCE_DATASET, *names], [SOURCE_DATASET, *texts]))
    others = [name for family in families if named.intersection(family) for name in family]
    return member.model_copy(update={"used": sorted({SOURCE_DATASET, *texts, *others})})
