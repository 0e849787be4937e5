"""What a description hides. Its lines are summaries, and these rules come on top of theirs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sascsv.columns import Column
from sascsv.queries.disclosure.groups import Rule
from sascsv.queries.disclosure.published import Entry, Published, own_tables
from sascsv.queries.disclosure.related import nested_tables
from sascsv.queries.engine.context import Context
from sascsv.queries.engine.database import quoted
from sascsv.queries.engine.scope import Rival
from sascsv.queries.tables.relation import Relation, listed

Group = tuple[object, ...]


@dataclass(frozen=True)
class Mean:
    """None is hidden, or undefined."""

    n: int | None
    mean: float | None
    sd: float | None


def rivals_of_levels(context: Context, by: Sequence[str]) -> list[Rival]:
    """Any count and its percentage give the group's size, and so the rest of the group."""
    return [*context.scope.rivals, Rival(by=list(by))]


def shows_all_levels(context: Context, rule: Rule, source: Relation, by: Sequence[str]) -> bool:
    """A quick test that spares most variables the search for further cells to hide."""
    if not rule.threshold:
        return True
    keys = source.fields([column for name in by if (column := source.get(name))])
    if context.scope.yields_to or _small_groups(context, rule, source.view, keys, "true"):
        return False
    levels = Published(Entry(by, variable=by[-1]), source)
    if nested_tables(context, rule, levels, own_tables(context, source)):
        return False
    levels.entry.note(context)
    return True


def _small_groups(
    context: Context, rule: Rule, view: str, keys: Sequence[str], condition: str
) -> set[Group]:
    """Those in which some rows meet the condition, but too few."""
    rows = f"SELECT {listed([*keys, '0'])} FROM {view} WHERE {condition}"
    found = context.fetch(f"{rows} GROUP BY ALL HAVING count(*) > 0 AND NOT {rule.enough()}")
    return {row[:-1] for row in found}


def groups_with_telling_n(
    context: Context,
    rule: Rule,
    source: Relation,
    keys: Sequence[str],
    column: Column,
    others: Sequence[Column],
    counted: Sequence[Column],
) -> set[Group]:
    """Those who have a value there are all but a few of the group, or of another line's people.

    Such lines are the means of `others`, and the levels of the `counted` columns.
    """
    name = quoted(column.name)
    if not (rule.threshold and context.count(source.view, f"{name} IS NULL")):
        return set()
    found = _small_groups(context, rule, source.view, keys, f"{name} IS NULL")
    levels = [listed(source.fields([each])) for each in counted]
    for level in [*levels, *(f"{quoted(each.name)} IS NULL" for each in others)]:
        everyone = f"sum(count({name})) OVER (PARTITION BY {listed([*keys, 'NULL'])})"
        differing = f"count(*) + {everyone} - 2 * count({name})"
        rows = context.fetch(
            f"SELECT {listed([*keys, '0'])} FROM {source.view} GROUP BY {listed([*keys, level])}\n"
            f"QUALIFY count({name}) > 0 AND {differing} BETWEEN 1 AND {rule.threshold - 1}"
        )
        found |= {row[:-1] for row in rows}
    return found


def shown_mean(found: Mean, is_n_telling: bool, hides_a_level: bool) -> Mean:
    """A mean weighs each level's count, so it would give a hidden one back."""
    if hides_a_level or (found.mean is None and found.n):
        return Mean(None, None, None)
    if not is_n_telling:
        return found
    if not (found.n and found.sd and found.mean is not None):
        return Mean(None, None, None)
    # A mean is a fraction, and all its digits would give n. These leave the sum in doubt by an sd.
    places = -math.floor(math.log10(10 * found.sd / found.n))
    return Mean(None, round(found.mean, places), round(found.sd, places))
