"""Which lines of an attrition table may be shown. A step that removes only a few has none."""

from __future__ import annotations

from dataclasses import replace

from sascsv.queries.disclosure.counts import any_near
from sascsv.queries.disclosure.differences import telling_cells
from sascsv.queries.disclosure.groups import Rule
from sascsv.queries.disclosure.published import Entry, Published, earlier_tables, known_totals
from sascsv.queries.engine.context import Context
from sascsv.queries.tables.relation import Relation


def shown_stages(
    context: Context, rule: Rule, staged: Relation, view: str, rows: list[int], people: list[int]
) -> tuple[list[int], bool]:
    """The numbers of steps after which there is a line; and whether the last one's counts show.

    `staged` has `__passed`, the steps that a row has passed, and `view` only that and the person.
    `rows` and `people` are left after each step.
    """
    stages, has_end = _safe_alone(context, rule, view, rows, people)
    last, earlier = len(rows) - 1, earlier_tables(context)

    def line(stage: int) -> Published:
        left = replace(staged, view=f"(FROM {staged.view} WHERE __passed >= {stage})")
        return Published(Entry(totals=[rows[stage]], distinct=rule.person or "", steps=stage), left)

    # The last line matters most, so it comes first.
    lines = list(map(line, [last, *stages] if has_end else stages))
    while lines and (telling := telling_cells(context, rule, lines, earlier)):
        del lines[max(cell.table for cell in telling)]
    for each in lines:
        each.entry.note(context)
    shown = {each.entry.steps for each in lines}
    return sorted(shown | {last}), last in shown


def _safe_alone(
    context: Context, rule: Rule, view: str, rows: list[int], people: list[int]
) -> tuple[list[int], bool]:
    """The stages before the last that may be shown, and whether the last may."""
    last, known = len(rows) - 1, known_totals(context)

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
        return stages, False
    while stages and removes_few(stages[-1], last):
        stages.pop()
    return stages, True
