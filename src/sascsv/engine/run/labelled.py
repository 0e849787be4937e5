"""Grouping by a column that is written as labels. Codes that share a label are one group."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from sascsv.core.columns import Column
from sascsv.engine.database import quoted
from sascsv.engine.run.aggregator import same_keys
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import Relation, listed


@dataclass(frozen=True)
class Grouped:
    """Rows in which the codes that share a value label are merged for grouping.

    In `rows`, each such column holds the lowest code that has the same label.
    """

    rows: Relation
    _codes: dict[str, str]

    def codes_of(self, column: Column) -> str:
        """Returns an expression for the column's own values, for sums and means."""
        return self._codes.get(column.name, quoted(column.name))


def grouped_by_labels(context: Context, source: Relation, columns: Sequence[Column]) -> Grouped:
    codes: dict[str, str] = {}
    for column in dict.fromkeys(columns) if context.scope.writes_labels else ():
        if column.value_labels and not context.checking:
            fields, own = source.fields([column]), f"_$codes{len(codes)}"
            lowest = listed(f"r._$lowest{i} AS {field}" for i, field in enumerate(fields))
            view = context.define(
                "labelled",
                f"SELECT l.* REPLACE ({lowest}), l.{fields[0]} AS {own}\n"
                f"FROM {source.view} AS l\n"
                f"JOIN {_lowest_codes(context, source, column)} AS r ON {same_keys(fields)}",
            )
            source, codes[column.name] = replace(source, view=view), own
    return Grouped(source, codes)


def _lowest_codes(context: Context, source: Relation, column: Column) -> str:
    fields = source.fields([column])
    distinct = f"SELECT DISTINCT {listed(fields)} FROM {source.view} ORDER BY ALL"
    distinct = f"FROM {context.define('codes', distinct, keep=True)}"
    written = context.source_of(distinct, [column]).batches()
    labels = pa.chunked_array([array for (array,) in written], pa.string())
    table = context.connection.sql(distinct).to_arrow_table().append_column("_$label", labels)
    window = f"(PARTITION BY _$label ORDER BY {listed(fields)})"
    lowest = (
        f"first_value({field}) OVER {window} AS _$lowest{i}" for i, field in enumerate(fields)
    )
    select = f"SELECT *, {listed(lowest)} FROM {context.adopt('labels', table)}"
    return context.define("lowest", select, keep=True)
