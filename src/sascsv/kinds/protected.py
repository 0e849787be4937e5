"""The base of every kind that takes `suppress_below`, and the choice of its policy."""

from __future__ import annotations

from typing import ClassVar

from pydantic import Field

from sascsv.core.errors import SasCsvError
from sascsv.disclosure.banded import banded_for
from sascsv.disclosure.exact import Exact
from sascsv.engine.database import quoted
from sascsv.engine.run.aggregator import Aggregator
from sascsv.engine.run.context import Context
from sascsv.engine.run.notices import ROUNDED
from sascsv.engine.sql.condition import Condition
from sascsv.engine.tables.relation import Relation, Result
from sascsv.kinds.base import Query


class ProtectedQuery(Query):
    keeps_columns: ClassVar[bool] = False

    suppress_below: int | None = Field(default=None, ge=1, le=100_000)
    """Leaves out groups of fewer people than this, and rounds the other figures."""
    person: str | None = None
    """In place of the study's `person` column. `none` if the rows are not about people."""

    @property
    def threshold(self) -> int:
        """Returns `suppress_below`, or 0 if it is unset or 1.

        No group is smaller than one person, so `suppress_below: 1` protects nothing.
        """
        return 0 if self.suppress_below == 1 else self.suppress_below or 0

    def completed(self, context: Context, result: Result) -> Result:
        if self.is_protected and any(
            Condition(c.expression).has_subquery for c in self.compute.values()
        ):
            raise SasCsvError("under suppress_below, `compute` may use only the result's columns.")
        return super().completed(context, result)

    def aggregator(
        self, context: Context, rows: str, person: str | None, note: str = ROUNDED
    ) -> Aggregator:
        """Returns what computes its figures from those rows. That `note` says which are rounded."""
        if not context.scope.threshold or context.checking:
            return Aggregator(context, person)
        banded = banded_for(context, rows, person, note)
        if context.scope.disclosure == "bands":
            return banded
        context.notes[note] = {}
        return Exact(banded, context.scope.threshold, context.notes[note])

    def refuse_groups_of_one_person(self, keys: list[str], person: str | None) -> None:
        if self.threshold and person in keys:
            raise SasCsvError("`by` has the person's column, so every group would be left out.")

    def person_in(self, context: Context, source: Relation) -> str | None:
        """Returns the person's column, quoted, if this table has it."""
        name = self.person or context.scope.person
        if column := source.get(name or ""):
            return quoted(column.name)
        if name and name != "none" and (context.scope.threshold or self.person):
            raise SasCsvError(
                f"people cannot be counted, because {', '.join(source.datasets[:3])} has no column "
                f"{name!r}. Keep it in the input, or give this query `person: none`."
            )
        return None
