"""The base of the kinds that can run on each dataset apart, and then gather the results."""

from __future__ import annotations

import glob
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from sascsv.core.columns import SOURCE_DATASET, Column, find_columns, matching_columns
from sascsv.engine.run.context import Context
from sascsv.engine.run.save_result import keep
from sascsv.engine.sql.condition import Condition
from sascsv.engine.tables.relation import Relation, Result
from sascsv.engine.tables.table import Member, MemberFiles, Table
from sascsv.engine.tables.used_columns import ALL, used_among
from sascsv.formats.sas7bdat.display import zero_pad
from sascsv.formats.source.shape import MISSING_CODE_SUFFIX
from sascsv.kinds.base import Query
from sascsv.records.record import Record


class PartitionedQuery(Query):
    stacks: ClassVar[bool] = True  # whether its datasets must agree on their columns' types
    partition_suffix: ClassVar[str] = ".parquet"

    @property
    def scans_each_dataset(self) -> bool:
        return True

    def shared_with_partitions(self, columns: Sequence[Column]) -> list[Column]:
        """Returns the columns, among those of all datasets, that each partition must know.

        A change in any other column does not make a partition out of date.
        """
        tested = [
            name for text in self.row_expressions() for name in Condition(text).column_names()
        ]
        tested += [name.removesuffix(MISSING_CODE_SUFFIX) for name in tested]
        # Leading zeros decide what a code matches.
        shared = (c for c in columns if c.name.casefold() in tested or zero_pad(c))
        return [
            Column(c.name, c.type, format=c.format if zero_pad(c) else "")
            for c in sorted(shared, key=lambda column: column.name)
        ]

    def write_partition(self, context: Context, path: Path) -> Record:
        """Stores one dataset's share of the result, and returns what its record needs."""
        result = self.build(context)
        return keep(context, result, self.partition_columns(context, result), path)

    def gather(self, context: Context, partitions: Sequence[Member]) -> Result:
        """Makes the result from the datasets' partitions. Their notes are already added up."""
        stack = self.stack_partitions(context, partitions)
        return Result(f"FROM {stack.view}", stack.columns, is_stack=self.stacks)

    def stack_partitions(self, context: Context, partitions: Sequence[Member]) -> Relation:
        return context.tables.stacked(
            [Table(name=context.scope.name, members=list(partitions), stacked=self.stacks)]
        )

    def partition_columns(self, context: Context, result: Result) -> list[str]:
        """Returns the columns to store in a partition: its dataset's own, in their own order.

        This way no other year's dataset affects the partition.
        """
        if not self.stacks or not context.tables.partition:
            return []
        names = [column.name for column in result.columns]
        chosen = matching_columns(
            names, [ALL] if self._takes_every_column else self.select or [ALL]
        )
        if self.compute:
            chosen.update(
                used_among(names, [column.expression for column in self.compute.values()])
            )
        [member] = context.tables.partition.members
        own, _ = context.tables.partition.settings_for(
            [c.name for c in MemberFiles.read(Path(member.path)).columns]
        )
        return [glob.escape(name) for name in own if name in chosen] + [SOURCE_DATASET]

    def check_each_dataset(self, context: Context, columns: Sequence[str]) -> None:
        """Checks each dataset separately, for kinds that do not stack their datasets.

        A column needs to be in only one dataset, but `where` must be valid for all of them.
        """
        names: dict[str, None] = {}
        for table in map(context.tables.named, self.from_):
            stored: dict[str, None] = {}
            for member in table.members:
                context.tables.partition = table.model_copy(
                    update={"members": [member], "stacked": False}
                )
                names |= dict.fromkeys(column.name for column in self.source(context).columns)
                stored |= dict.fromkeys(
                    column.name for column in context.tables.load(member).columns
                )
            table.check_settings(list(stored))
        find_columns(list(names), columns)
