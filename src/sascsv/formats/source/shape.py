"""The part of a typed schema that depends on the values, not on the metadata."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sascsv.core.columns import Column, ColumnType
from sascsv.core.errors import SasCsvError
from sascsv.core.unusual import Unusual

MISSING_CODE_SUFFIX = "__missing"


@dataclass(frozen=True)
class Shape:
    with_missing_codes: frozenset[str] = frozenset()
    kept_as_numbers: frozenset[str] = frozenset()

    @classmethod
    def needed_for(cls, unusual: Unusual, keep_missing_codes: bool) -> Shape:
        def having(wanted: str) -> frozenset[str]:
            return frozenset(name for kind, name in +unusual if kind == wanted)

        return cls(
            having("special_missing") if keep_missing_codes else frozenset(),
            having("kept_as_number"),
        )

    def __or__(self, other: Shape) -> Shape:
        return Shape(
            self.with_missing_codes | other.with_missing_codes,
            self.kept_as_numbers | other.kept_as_numbers,
        )

    def type_of(self, column: Column) -> ColumnType:
        return "number" if column.name in self.kept_as_numbers else column.type

    def fields(self, columns: Sequence[Column]) -> dict[str, ColumnType]:
        """Returns the type of each column, followed by its special missing field if any."""
        fields: dict[str, ColumnType] = {}
        for column in columns:
            own = {column.name: self.type_of(column)}
            if column.name in self.with_missing_codes:
                own[column.name + MISSING_CODE_SUFFIX] = "text"
            for name in own.keys() & fields.keys():
                raise SasCsvError(f"two columns would be named {name!r}. Leave one out.")
            fields |= own
        return fields
