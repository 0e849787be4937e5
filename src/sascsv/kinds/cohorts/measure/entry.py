"""One entry of a measure's `add`."""

from __future__ import annotations

from pydantic import Field, model_validator

from sascsv.core.settings import Names, Settings
from sascsv.engine.tables.days import Days
from sascsv.kinds.pairs.keys import KeyNames

_KINDS = ("any", "count", "count_days", "sum", "first", "last", "spread", "days_covered", "score")


class MeasureEntry(Settings):
    any: str | None = None
    """A table: 1 if it has an event in the window, or else 0."""
    count: str | None = None
    """A table: its rows in the window."""
    count_days: str | None = None
    """A table: the distinct dates of those rows."""
    sum: str | None = None
    """A table: the sum of their `column`."""
    first: str | None = None
    """A table: the first of their dates, or the value of `column` then."""
    last: str | None = None
    """A table: the last of their dates, or the value of `column` then."""
    spread: str | None = None
    """A table: the last of their dates less the first, in days."""
    days_covered: str | None = None
    """A table: the window's days that lie in at least one of its intervals."""
    score: str | None = None
    """A table: the sum of the weights of the groups of `each` that occur in the window."""
    date: Names
    """That table's date column. For `days_covered`, its start and its end."""
    days: Days = ("any", "any")
    """The window: the fewest and most days from `index` to the event, both included, or `any`."""
    until: str | None = None
    """A date column of `from`. Where it has a value, the window ends no later than that day."""
    where: str | None = None
    """A SQL condition on that table."""
    keys: KeyNames = Field(default_factory=list)
    """What matches events to rows, as in `join`; the study's `person` by default."""
    column: str | None = None
    """For `sum`: what is summed. For `first` and `last`: whose value is taken."""
    each: str | None = None
    """A column of a code list's groups. Each group then gets a column, `<name>_<group>`."""
    label: str = ""
    """The new column's label. With `each`, `{}` in it stands for the group."""

    @model_validator(mode="after")
    def _is_consistent(self) -> MeasureEntry:
        if len([kind for kind in _KINDS if getattr(self, kind)]) != 1:
            raise ValueError(f"name the table with exactly one of {', '.join(_KINDS)}")
        if len(self.date) != 1 + bool(self.days_covered):
            raise ValueError("date is one column, or for days_covered two: [start, end]")
        if bool(self.sum) != bool(self.column) and not (self.first or self.last):
            raise ValueError("sum needs a column, first and last may have one, and no other does")
        if self.score and not self.each:
            raise ValueError("score needs `each`, the column that has the code list's groups")
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in _KINDS if getattr(self, kind))

    @property
    def table(self) -> str:
        return str(getattr(self, self.kind))
