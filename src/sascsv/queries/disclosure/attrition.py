"""Which lines of an attrition table may be shown. A step that removes only a few has none."""

from __future__ import annotations

from sascsv.queries.disclosure.counts import any_near
from sascsv.queries.disclosure.groups import Rule
from sascsv.queries.engine.context import Context


def shown_stages(
    context: Context, rule: Rule, view: str, rows: list[int], people: list[int]
) -> tuple[list[int], bool]:
    """The numbers of steps after which there is a line; and whether the last one's counts show.

    `view` has `__passed`, the steps that a row has passed. `rows` and `people` are left after each.
    """
    last = len(people) - 1
    rivals = {(tuple(rival.from_), rival.where) for rival in context.scope.rivals}
    known = {
        context.count(context.relation(*rival, False).view) for rival in sorted(rivals, key=str)
    }

    def is_small(condition: str) -> bool:
        return not rule.allows(context, view, condition) and context.count(view, condition) > 0

    def removes_few(before: int, after: int) -> bool:
        lost = people[before] - people[after]
        return 0 < lost < rule.threshold or is_small(f"__passed BETWEEN {before} AND {after - 1}")

    def is_telling(stage: int) -> bool:
        """By itself, or beside the total of another published result."""
        is_near = any_near([rows[stage]], known, rule.threshold)
        return rows[stage] > 0 and (is_near or is_small(f"__passed >= {stage}"))

    stages: list[int] = []
    for stage in range(last):
        if not is_telling(stage) and not (stages and removes_few(stages[-1], stage)):
            stages.append(stage)
    if is_telling(last):
        return [*stages, last], False
    while stages and removes_few(stages[-1], last):
        stages.pop()
    return [*stages, last], True
