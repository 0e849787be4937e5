"""What a query finds out that its user should know."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sascsv.core.columns import SOURCE_DATASET, Column
from sascsv.engine.database import quoted
from sascsv.engine.run.session import Session
from sascsv.engine.tables.relation import Relation


class Notes(dict[str, Any]):
    """Holds counts by name, as the result's record will. `notices` puts them into words."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.warnings: list[str] = []
        self.libraries: dict[str, str] = {}  # the versions of those that only this query uses
        self.data_names: set[str] = set()  # of columns that it read, which may be values

    def count_missing(
        self, note: str, relation: Relation, columns: Sequence[Column], table: str = ""
    ) -> None:
        """Records how many rows have a missing value in each column.

        Parquet's statistics often give the answer.
        """
        for column in columns:
            counts = self.setdefault(note, {})
            if (name := f"{column.name} in {table}" if table else column.name) not in counts:
                counts[name] = self._session.count(relation.view, f"{quoted(column.name)} IS NULL")

    def add_absences(self, relation: Relation) -> None:
        own = {*relation.own_names, SOURCE_DATASET}
        for column in relation.columns:
            if datasets := list(column.absent_in if column.name in own else relation.datasets):
                self.setdefault("absent_columns", {})[column.name] = dict.fromkeys(datasets)
