"""What each column holds, dataset by dataset, so that drift between years shows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import pyarrow as pa
from pydantic import Field

from sascsv.core.settings import Names
from sascsv.engine.run.aggregator import PERCENTS
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import ROW, Result
from sascsv.engine.tables.table import Member
from sascsv.kinds.mining.base import MiningQuery, Row, result_of
from sascsv.kinds.mining.profile.column import SORTS, ExactProfile, RoundedProfile
from sascsv.kinds.partitioned import PartitionedQuery


class Profile(MiningQuery, PartitionedQuery):
    stacks: ClassVar[bool] = False

    columns: Names = Field(default_factory=lambda: ["*"], min_length=1)
    """The columns to describe; all by default."""
    top: int = Field(default=3, ge=0, le=100)
    """How many of the commonest values to give."""

    def build(self, context: Context) -> Result:
        if context.checking:
            self.check_each_dataset(context, self.columns)
            return result_of(context, [], self._schema())
        source = self.source(context)
        aggregator = self.aggregator(context, source.view, self.person_in(context, source))
        profile = RoundedProfile if self.threshold else ExactProfile
        wanted = {column.name for column in source.matching(self.columns)}
        # A row without a column tells `gather` of a dataset that has none of those asked for.
        rows: list[Row] = [{"dataset": source.datasets[0]}]
        for column in source.columns:
            if column.name in wanted:
                rows.append(rows[0] | {"column": column.name, "type": column.type})
                rows[-1] |= profile(aggregator, source, column).compute(self.top)
        return result_of(context, rows, self._schema())

    def gather(self, context: Context, partitions: Sequence[Member]) -> Result:
        from sascsv.kinds.mining.profile.figure import draw_profile

        stack = self.stack_partitions(context, partitions)
        found = context.connection.sql(f"FROM {stack.view} ORDER BY {ROW}").to_arrow_table()
        datasets = list(dict.fromkeys(found["dataset"].to_pylist()))
        by_column: dict[str, dict[str, Row]] = {}
        for row in found.to_pylist():
            if row["column"]:
                by_column.setdefault(row["column"].casefold(), {})[row["dataset"]] = row
        grid = []
        for versions in by_column.values():
            name = next(iter(versions.values()))["column"]
            grid.append(
                [
                    versions.get(d, {"dataset": d, "type": "absent"}) | {"column": name}
                    for d in datasets
                ]
            )
        if changed := [
            r[0]["column"] for r in grid if len({c["type"] for c in r} - {"absent"}) > 1
        ]:
            context.notes.warnings.append(
                f"The type of {', '.join(changed)} differs between datasets."
            )
        if dated := [r[0]["column"] for r in grid if any(c.get("placeholder_dates") for c in r)]:
            context.notes.warnings.append(f"There are placeholder dates in {', '.join(dated)}.")
        draw_profile(context.files.beside(".svg"), grid)
        return result_of(context, (cell for row in grid for cell in row), self._schema())

    def _schema(self) -> pa.Schema:
        fields = dict.fromkeys(["column", "dataset", "type"], pa.string())
        fields |= dict.fromkeys(["rows", *SORTS, "distinct"], pa.int64())
        fields |= dict.fromkeys(PERCENTS, pa.string())
        for place in range(1, self.top + 1):
            fields |= {f"top{place}": pa.string(), f"top{place}_rows": pa.int64()}
        return pa.schema(
            fields | dict.fromkeys(["special_values", "placeholder_values"], pa.string())
        )


KIND = Profile
