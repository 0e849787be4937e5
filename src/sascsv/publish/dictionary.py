"""The data dictionary: an entry for each column, however its tables spell it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from sascsv.core.columns import Column
from sascsv.core.value_labels import ValueLabels


@dataclass(frozen=True)
class DictionaryEntry:
    versions: dict[Column, list[str]]  # each with the tables that have it

    def all_of(self, fact: str) -> list[str | ValueLabels]:
        """Returns the distinct values of one field across the column's versions."""
        return list(dict.fromkeys(filter(None, (getattr(c, fact) for c in self.versions))))

    @property
    def tables(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.versions.values() for name in names))


def dictionary(columns: Iterable[tuple[str, Column]]) -> list[DictionaryEntry]:
    """Returns the data dictionary's entries, sorted by column name.

    `columns` are pairs of a dataset's or result's name and one of its columns.
    """
    found: dict[str, DictionaryEntry] = {}
    for table, column in columns:
        entry = found.setdefault(column.name.casefold(), DictionaryEntry({}))
        entry.versions.setdefault(column, []).append(table)
    return [found[name] for name in sorted(found)]
