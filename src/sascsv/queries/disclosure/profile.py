"""Which of a profile's counts and values may be shown, for one column of one dataset."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sascsv.queries.disclosure.groups import Rule
from sascsv.queries.engine.context import Context
from sascsv.queries.tables.relation import listed


@dataclass(frozen=True)
class ProfileRule:
    """`rows` has each row's `sort`, `value` and `person`; `counts`, its `rows` for each value."""

    rule: Rule
    context: Context
    rows: str
    counts: str

    def sizes(self, sizes: Mapping[str, int]) -> dict[str, int]:
        """Those of the counts by sort that are zero, or not small."""
        return {s: n for s, n in sizes.items() if not n or self._allows(f"sort = '{s}'")}

    def protect_rest(
        self, sorts: Sequence[str], cells: dict[str, int], common: list[tuple[str, int]], total: int
    ) -> None:
        """The total less all that is shown must not be small. If it is, one more cell is hidden."""
        if not self.rule.threshold or total == sum(cells.values()) + sum(n for _, n in common):
            return
        shown = (
            f"SELECT value FROM {self.counts} WHERE sort = 'value' AND enough "
            f"ORDER BY rows DESC, value LIMIT {len(common)}"
        )
        hidden = listed(f"'{sort}'" for sort in sorts if sort not in cells) or "''"
        if self._allows(f"sort IN ({hidden}) OR (sort = 'value' AND value NOT IN ({shown}))"):
            return
        if common:
            common.pop()
        elif filled := [sort for sort, rows in cells.items() if rows]:
            del cells[min(filled, key=cells.__getitem__)]
        # A zero would tell which sort the few rows are not.
        for sort in [sort for sort, rows in cells.items() if not rows and not common]:
            del cells[sort]

    def allows_distinct(self, hides_a_sort: bool, other_repeats: int) -> bool:
        """Where values hardly repeat, their number is a total that hidden cells are part of."""
        return not hides_a_sort or other_repeats >= self.rule.threshold

    def quantiles(self, select: str, names: Sequence[str]) -> str:
        """Of the quantiles in `select`, those with enough rows at or beyond them each way."""
        if not self.rule.threshold:
            return select
        values = f"(SELECT *, 0 AS __group FROM {self.rows} WHERE sort = 'value')"
        safe = listed(f"CASE WHEN {q} BETWEEN low AND high THEN {q} END AS {q}" for q in names)
        ends = self.rule.safe_range(values, "value")
        return f"SELECT {safe} FROM ({select}) LEFT JOIN ({ends}) ON true"

    def _allows(self, condition: str) -> bool:
        return self.rule.allows(self.context, self.rows, condition)
