"""All that a query may refer to."""

from __future__ import annotations

from pydantic import Field

from sascsv.queries.code_lists.read import CodeList
from sascsv.queries.tables.table import Member, Table
from sascsv.settings import Settings


class Scope(Settings):
    name: str
    tables: dict[str, Table]  # by case-folded name
    codes: dict[str, CodeList]
    folder: str  # where results go
    queries: list[str] = Field(default_factory=list)  # those behind it
    person: str | None = None
    modified: float = 0  # when the newest of the underlying inputs changed
    writes_labels: bool = False  # in place of their codes
    threshold: int = 0  # the `suppress_below` for its result, or for its tables of counts
    disclosure: str = "bands"

    @property
    def table_names(self) -> list[str]:
        return [table.name for table in self.tables.values()]

    @property
    def members(self) -> list[Member]:
        return [member for table in self.tables.values() for member in table.members]
