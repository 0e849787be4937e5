"""Decides for which people an intermediate result must be computed.

A table that only feeds a `measure`, or a join on the person, is needed only for the people in that
query's `from`. If each person's rows follow from that person's input alone, the rest is skipped.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from sascsv.core.columns import matching_columns
from sascsv.kinds.base import Query
from sascsv.study.compile.definitions import Definitions


def can_skip_people(query: Query, person: str | None) -> bool:
    """Tells whether leaving a person out of its input just leaves that person out of its result."""
    if not (person and query.intermediate and query.is_row_wise):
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
    if not (person and query.is_row_wise):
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
