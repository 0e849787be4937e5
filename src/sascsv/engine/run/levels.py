"""The distinct values of some columns, in the order in which a table lists them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from sascsv.core.columns import Column
from sascsv.core.errors import SasCsvError
from sascsv.engine.database import quoted
from sascsv.engine.run.aggregator import Key, same_keys
from sascsv.engine.run.context import Context
from sascsv.engine.tables.casts import as_text
from sascsv.engine.tables.relation import Relation, listed
from sascsv.formats.values import labels


@dataclass(frozen=True)
class Level:
    key: Key
    text: str | None  # as the CSV file has it; None for a missing value
    label: str  # as a printed table has it


class Levels:
    def __init__(
        self, context: Context, source: Relation, rows: str, columns: Sequence[Column], most: int
    ) -> None:
        """Finds the values in `rows`, which has those columns of `source`. Missing comes last."""
        self._fields = fields = source.fields(columns)
        distinct = f"SELECT DISTINCT {listed(fields)} FROM {rows} LIMIT {most + 1}"
        number = f"row_number() OVER (ORDER BY {listed(source.sort_keys(columns))}) AS _$level"
        self._table = context.define("levels", f"SELECT *, {number} FROM ({distinct})", keep=True)
        texts = listed(
            f"coalesce({as_text(quoted(c.name), c, source.type_in_sql(c))}, "
            f"'.' || {source.missing_codes(c)})"
            for c in columns
        )
        found = context.fetch(
            f"SELECT {listed(fields)}, [{texts}] FROM {self._table} ORDER BY _$level"
        )
        if len(found) > most:
            raise SasCsvError(
                f"{columns[0].name} has more than {most:,} values. Group them with `compute`."
            )
        named = [
            _names(
                column,
                [(row[fields.index(quoted(column.name))], row[-1][n]) for row in found],
                is_merged=context.scope.writes_labels,
            )
            for n, column in enumerate(columns)
        ]
        is_labelled = context.scope.writes_labels and len(columns) == 1
        self.all = [
            Level(
                row[:-1],
                names[0] if is_labelled and row[0] is not None else _joined(row[-1]),
                ", ".join(names),
            )
            for row, *names in zip(found, *named, strict=True)
        ]

    def rows_with(self, level: Level, rows: str) -> str:
        """Returns a subquery of those rows that have this level."""
        own = f"(FROM {self._table} WHERE _$level = {self.all.index(level) + 1})"
        return f"(FROM {rows} AS l SEMI JOIN {own} AS r ON {same_keys(self._fields)})"


def printed_values(array: pa.Array, column: Column) -> list[str]:
    """Returns each value's label or text, as `Source` gives them. A missing value has none."""
    found = labels.as_text(array, column, with_labels=True).to_pylist()
    codes = labels.as_text(array, column, with_labels=False).to_pylist()
    return _told_apart(found, codes)


def _joined(texts: Sequence[str | None]) -> str | None:
    return "_".join(text or "missing" for text in texts) if any(texts) else None


def _names(
    column: Column, values: Sequence[tuple[object, str | None]], is_merged: bool
) -> list[str]:
    """Returns the label of each value, which is given with its text.

    Unless codes are merged by label, a label that could be another code's too gets its code. The
    format alone decides that, since the other codes in the data may be hidden.
    """
    names = [f"Missing ({text})" if value is None else text or "" for value, text in values]
    names = [name if text else "Missing" for name, (_, text) in zip(names, values, strict=True)]
    places = [n for n, (value, _) in enumerate(values) if isinstance(value, str | int | float)]
    if column.value_labels:
        kind = "string" if column.type == "text" else "double"
        array = pa.array([values[place][0] for place in places], kind)
        found = labels.as_text(array, column, with_labels=True).to_pylist()
        unshared = column.value_labels.unshared
        for place, label in zip(places, found, strict=True):
            is_clear = is_merged or label in unshared or label == names[place]
            names[place] = label if is_clear else f"{label} ({names[place]})"
    return names


def _told_apart(names: Sequence[str], codes: Sequence[str]) -> list[str]:
    """Adds its code to each label that several codes share."""
    pairs = list(zip(names, codes, strict=True))
    sharing = Counter(name for name, _ in set(pairs))
    return [f"{name} ({code})" if sharing[name] > 1 else name for name, code in pairs]
