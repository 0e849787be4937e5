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

    In `rows`, each such column holds one code for each label. That code comes from the format,
    because a code from the data could be one person's value.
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
            merged = listed(f"r._$merged{i} AS {field}" for i, field in enumerate(fields))
            view = context.define(
                "labelled",
                f"SELECT l.* REPLACE ({merged}), l.{fields[0]} AS {own}\n"
                f"FROM {source.view} AS l\n"
                f"JOIN {_merged_codes(context, source, column)} AS r ON {same_keys(fields)}",
            )
            source, codes[column.name] = replace(source, view=view), own
    return Grouped(source, codes)


def _merged_codes(context: Context, source: Relation, column: Column) -> str:
    fields = source.fields([column])
    found = f"SELECT DISTINCT {listed(fields)}, NULL::BIGINT AS _$rank FROM {source.view}"
    if column.type in ("text", "number"):
        found += f" UNION ALL {_examples(context, source, column)}"
    codes = context.define("codes", f"{found} ORDER BY ALL", keep=True)
    written = context.source_of(f"SELECT {listed(fields)} FROM {codes}", [column]).batches()
    labels = pa.chunked_array([array for (array,) in written], pa.string())
    table = (
        context.connection.sql(f"FROM {codes}").to_arrow_table().append_column("_$label", labels)
    )
    window = f"(PARTITION BY _$label ORDER BY _$rank NULLS LAST, {listed(fields)})"
    merged = (
        f"first_value({field}) OVER {window} AS _$merged{i}" for i, field in enumerate(fields)
    )
    select = f"SELECT *, {listed(merged)} FROM {context.adopt('labels', table)}"
    return context.define("merged", f"{select} QUALIFY _$rank IS NULL", keep=True)


def _examples(context: Context, source: Relation, column: Column) -> str:
    """Returns a SELECT of the format's own values, in the column's fields, and of their rank."""
    is_text = column.type == "text"
    keys = column.value_labels.examples(is_text)
    values = [key if is_text or isinstance(key, float) else None for key in keys]
    letters = [str(k)[1:] or None if v is None else None for k, v in zip(keys, values, strict=True)]
    table = {
        "value": pa.array(values, "string" if is_text else "double"),
        "letter": pa.array(letters, "string"),
        "rank": pa.array(range(len(keys)), "int64"),
    }
    chosen = listed(["value", "letter"][: len(source.fields([column]))])
    return f"SELECT {chosen}, rank FROM {context.adopt('examples', pa.table(table))}"
