"""The study's results as the report shows them: flow diagrams, and then tables."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from sascsv.records.record import Record
from sascsv.study.freshness import Freshness

if TYPE_CHECKING:
    from sascsv.study.steps.queries import QueryResult

_MOST_ROWS = 200  # of a table that the report embeds


@dataclass(frozen=True)
class Shown:
    """One analysis's version of a diagram or a table."""

    variant: str
    markup: str  # HTML or SVG that is safe to embed; empty if the report only links to the files
    links: dict[str, str]  # each file's address, by its name
    has_values: bool


class Results:
    """Holds the versions of each diagram and table, by query, with the main analysis first."""

    def __init__(self, freshness: Freshness) -> None:
        self.diagrams: dict[str, list[Shown]] = {}
        self.tables: dict[str, list[Shown]] = {}
        self._folder = freshness.plan.study.output
        order = list(freshness.plan.study.config.queries)
        for result in sorted(
            freshness.plan.visible_results, key=lambda r: order.index(r.scope.name)
        ):
            if record := freshness.current_record(result):
                self._add(result, record)

    @property
    def has_values(self) -> bool:
        every = (*self.diagrams.values(), *self.tables.values())
        return any(shown.has_values for versions in every for shown in versions)

    def _add(self, result: QueryResult, record: Record) -> None:
        from sascsv.formats.journal.html import element
        from sascsv.kinds.journal import JournalQuery

        query, name = result.query, result.scope.name
        for suffix, svg in query.count_figures(result.scope, record).items():
            has_groups = "group" in next(iter(record.notes["attrition"]), {})
            links = self._links(result, [suffix, *query.count_tables])
            self.diagrams.setdefault(name, []).append(Shown(result.variant, svg, links, has_groups))
        if isinstance(query, JournalQuery):
            is_shown = query.is_protected and record.rows <= _MOST_ROWS
            table = query.journal_table(result.scope, result.output, record) if is_shown else None
            links = self._links(result, [f".{extension}" for extension in query.formats])
            shown = Shown(result.variant, element(table) if table else "", links, bool(table))
            self.tables.setdefault(name, []).append(shown)

    def _links(self, result: QueryResult, suffixes: list[str]) -> dict[str, str]:
        paths = (Path(result.scope.folder, result.scope.name + suffix) for suffix in suffixes)
        return {p.name: quote(os.fsencode(os.path.relpath(p, self._folder))) for p in paths}
