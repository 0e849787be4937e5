"""All that a query may refer to."""

from __future__ import annotations

from collections.abc import Iterable

from pydantic import Field

from sascsv.core.columns import Column
from sascsv.core.options import Options
from sascsv.core.settings import Settings
from sascsv.engine.code_lists.read import CodeList
from sascsv.engine.tables.table import Member, Table


class Scope(Settings):
    name: str
    tables: dict[str, Table]  # by case-folded name
    codes: dict[str, CodeList]
    folder: str  # where results go
    queries: list[str] = Field(default_factory=list)  # those behind it
    person: str | None = None
    people: Table | None = None  # of an intermediate result that is needed only for these
    modified: float = 0  # when the newest of the underlying inputs changed
    writes_labels: bool = False  # in place of their codes
    keeps_missing_codes: bool = False  # in the cells of CSV outputs, in place of a side file
    xpt_version: int | None = None
    threshold: int = 0  # the `suppress_below` for its result, or for its tables of counts
    disclosure: str = "bands"

    @property
    def table_names(self) -> list[str]:
        return [table.name for table in self.tables.values()]

    def output_options(self, columns: Iterable[Column], threads: int) -> Options:
        """Returns the options for writing a result that has these columns."""
        return Options(
            threads=threads,
            value_labels=self.writes_labels and any(column.value_labels for column in columns),
            special_missing="keep" if self.keeps_missing_codes else "aside",
            xpt_version=self.xpt_version,
        )

    @property
    def members(self) -> list[Member]:
        tables = filter(None, [*self.tables.values(), self.people])
        return [member for table in tables for member in table.members]
