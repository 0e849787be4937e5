"""The first row of each group. Missing values come last, and ties go to the earlier row."""

from __future__ import annotations

import re

from pydantic import Field

from sascsv.core.settings import Names
from sascsv.engine.database import quoted
from sascsv.engine.run.context import Context
from sascsv.engine.tables.relation import ROW, Result, listed
from sascsv.kinds.base import Query


class First(Query):
    by: Names = Field(min_length=1)
    """The columns that make a group."""
    order_by: Names = Field(default_factory=list)
    """What decides which row is first. `SVCDATE desc` gives the latest."""

    def treats_people_apart(self, person: str) -> bool:
        return person.casefold() in map(str.casefold, self.by)

    def build(self, context: Context) -> Result:
        source, order, ordering = self.source(context), [], []
        for entry in self.order_by:
            stated = None if source.get(entry) else re.fullmatch(r"(?i)(.+?) +(asc|desc)", entry)
            pattern, direction = stated.groups() if stated else (entry, "asc")
            columns = source.find([pattern])
            order += [f"{quoted(c.name)} {direction.upper()} NULLS LAST" for c in columns]
            ordering += columns
        context.tables.refuse_absent(source, [*source.find(self.by), *ordering])
        context.notes.count_missing("missing_in_order", source, ordering)
        groups = listed(source.fields(source.find(self.by)))
        # Only the keys are ranked, which keeps a wide table's other columns out of memory.
        winner = f"first({ROW} ORDER BY {listed([*order, ROW])})" if order else f"min({ROW})"
        winners = f"SELECT {winner} FROM {source.view} GROUP BY {groups}"
        return Result(f"FROM {source.view} WHERE {ROW} IN ({winners})", source.columns, [ROW])


KIND = First
