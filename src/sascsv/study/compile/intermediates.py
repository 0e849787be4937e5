"""Decides for which people an intermediate result must be computed.

A table that only feeds a `measure`, or a join on the person, is needed only for the people in that
query's `from`. If each person's rows follow from that person's input alone, the rest is skipped.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from sascsv.core.columns import matching_columns
from sascsv.engine.sql.condition import Condition
from sascsv.engine.sql.determinism import depends_on_order
from sascsv.engine.sql.syntax import nodes
from sascsv.kinds.base import Query
from sascsv.study.compile.definitions import Definitions


def can_skip_people(query: Query, person: str | None) -> bool:
    """Tells whether leaving a person out of its input just leaves that person out of its result."""
    if not (person and query.intermediate and _is_row_wise(query)):
        return False
    sources = {name.casefold() for name in query.sources}
    return (
        query.treats_people_apart(person)
        and sources.isdisjoint(name.casefold() for name in query.reads([]))
        and bool(not query.select or matching_columns([person], query.select))
        and person.casefold() not in map(str.casefold, query.compute)
    )


def tables_to_narrow(query: Query, person: str | None, skips_people: bool) -> set[str]:
    """Returns the tables that it needs only for some people: those of `from`, or its own."""
    if not (person and _is_row_wise(query)):
        return set()
    sources = {name.casefold() for name in query.sources}
    by_person = {name.casefold() for name in query.reads_by_person(person)} - sources
    return by_person | sources if skips_people else by_person


def results_needed_whole(order: Sequence[tuple[Definitions, str]]) -> set[Path]:
    """Returns the paths of the results of which some query needs every row."""
    found = set[Path]()
    for analysis, name in reversed(order):
        query, person = analysis.queries[name], analysis.study.config.person
        skips = can_skip_people(query, person) and analysis.stored(name) not in found
        has_people = skips or analysis.result_read_by(name) is not None
        narrowed = tables_to_narrow(query, person, skips) if has_people else set()
        tables = (table for key, table in analysis.inputs[name].items() if key not in narrowed)
        found.update(Path(member.path) for table in tables for member in table.members)
    return found


def _is_row_wise(query: Query) -> bool:
    """Tells whether none of its SQL expressions looks at other rows, or depends on their order."""
    for each in map(Condition, query.expressions()):
        has_window = any(node.get("class") == "WINDOW" for node in nodes(each.tree))
        if has_window or each.has_subquery or depends_on_order(each.tree):
            return False
    return True
