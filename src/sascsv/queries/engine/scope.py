"""All that a query may refer to."""

from __future__ import annotations

from collections.abc import Sequence

from pydantic import Field

from sascsv.columns import matching_columns
from sascsv.queries.code_lists.read import CodeList
from sascsv.queries.tables.table import Member, Table
from sascsv.settings import Settings


class Rival(Settings):
    """Another suppressed result over the same data. A reader may subtract one from the other."""

    by: list[str] = Field(default_factory=list)  # the columns of its groups
    by_each: bool = False  # it counts by each of them alone
    sums: list[str] = Field(default_factory=list)

    def shared(self, columns: Sequence[str]) -> tuple[str, ...]:
        """Those of the columns that it groups by too."""
        found = matching_columns(columns, self.by)
        return tuple(name for name in columns if name in found)


class RivalRows(Settings):
    """The rows of a rival that this result yields to, in the names of this scope's tables."""

    name: str
    from_: list[str] = Field(default_factory=list)  # none if they cannot be stacked
    where: str | None = None
    steps: list[str] = Field(default_factory=list)
    files: list[str] = Field(default_factory=list)  # that those conditions may read
    is_same_query: bool = False  # in an earlier analysis
    is_same_rows: bool = False
    # Its stored result, if that is made first. Its record says what it has published.
    result: str | None = Field(default=None, exclude=True)


class Scope(Settings):
    name: str
    tables: dict[str, Table]  # by case-folded name
    codes: dict[str, CodeList]
    folder: str  # where results go
    queries: list[str] = Field(default_factory=list)  # those behind it
    person: str | None = None
    modified: float = 0  # when the newest of the underlying inputs changed
    writes_labels: bool = False  # in place of their codes
    threshold: int = 0  # the study's largest `suppress_below`
    suppresses: bool = False
    rivals: list[Rival] = Field(default_factory=list)
    yields_to: list[RivalRows] = Field(default_factory=list)

    @property
    def table_names(self) -> list[str]:
        return [table.name for table in self.tables.values()]

    @property
    def members(self) -> list[Member]:
        return [member for table in self.tables.values() for member in table.members]
