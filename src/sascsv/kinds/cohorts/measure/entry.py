"""One entry of a measure's `add`."""

from __future__ import annotations

from pydantic import Field, model_validator

from sascsv.core.settings import Names, Settings
from sascsv.engine.tables.days import Days
from sascsv.kinds.pairs.keys import KeyNames

_KINDS = ("any", "count", "count_days", "sum", "first", "last", "spread", "days_covered", "score")


class MeasureEntry(Settings):
    any: str | None = None
    """1 if this table has an event in the window, or else 0."""
    count: str | None = None
    """The number of this table's rows in the window."""
    count_days: str | None = None
    """The number of days in the window on which this table has an event."""
    sum: str | None = None
    """The sum of `column` over this table's events in the window."""
    first: str | None = None
    """The date of this table's first event in the window, or that event's value of `column`."""
    last: str | None = None
    """The date of this table's last event in the window, or that event's value of `column`."""
    spread: str | None = None
    """The days from this table's first event in the window to its last."""
    days_covered: str | None = None
    """The number of days in the window that lie in at least one of this table's intervals."""
    score: str | None = None
    """The sum of the weights of the groups of `each` that this table has in the window."""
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
