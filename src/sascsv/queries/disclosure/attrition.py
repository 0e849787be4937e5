"""Which lines of an attrition table may be shown. A step that removes only a few has none."""

from __future__ import annotations

from sascsv.queries.disclosure.groups import Rule
from sascsv.queries.engine.context import Context


def shown_stages(
    context: Context, rule: Rule, rows: str, people: list[int]
) -> tuple[list[int], bool]:
    """The numbers of steps after which there is a line; and whether the last one's counts show.

    `rows` has `__passed`, the steps that a row has passed. `people` are those left after each.
    """
    last = len(people) - 1

    def is_small(condition: str) -> bool:
        return not rule.allows(context, rows, condition) and context.count(rows, condition) > 0

    def removes_few(before: int, after: int) -> bool:
        lost = people[before] - people[after]
        return 0 < lost < rule.threshold or is_small(f"__passed BETWEEN {before} AND {after - 1}")

    stages: list[int] = []
    for stage in range(last):
        if not is_small(f"__passed >= {stage}") and not (stages and removes_few(stages[-1], stage)):
            stages.append(stage)
    if is_small(f"__passed = {last}"):
        return [*stages, last], False
    while stages and removes_few(stages[-1], last):
        stages.pop()
    return [*stages, last], True
