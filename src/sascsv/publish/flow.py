"""The study's flow: rows after each query, laid out as a graph."""

from __future__ import annotations

import base64
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from sascsv.core.columns import Column
from sascsv.core.ranges import Ranges
from sascsv.records.record import Record
from sascsv.study.freshness import Freshness

if TYPE_CHECKING:
    from sascsv.study.steps.queries import QueryResult


@dataclass(eq=False)
class Node:
    name: str
    kind: str
    rows: int | None
    people: int | None = None
    inputs: list[Node] = field(default_factory=list)
    datasets: list[str] = field(default_factory=list)
    is_intermediate: bool = False  # then it may have only some people
    is_protected: bool = False  # then its own number of lines is no secret
    notes: list[str] = field(default_factory=list)
    figure: str | None = None  # an SVG in base 64
    figure_file: str | None = None  # in its place, if the figure may not be published
    line: int = 0
    lane: int = 0


class Flow:
    def __init__(self, freshness: Freshness) -> None:
        self._freshness, plan = freshness, freshness.plan
        self.nodes: dict[str, Node] = {}
        self.ranges = Ranges(plan.threshold)
        self.rounded: dict[str, list[str]] = {}  # the tables that each note is about
        self.variants: list[Node] = []  # the results that a variant changes
        self.columns: list[tuple[str, Column]] = []  # of the results
        self._add_queries(result for result in plan.results.values() if not result.variant)
        self._lay_out(plan.study.config.queries)
        for name, result in plan.results.items():
            self._add_result(name, result)

    @property
    def has_figures(self) -> bool:
        return any(node.figure for node in self.nodes.values())

    def _record(self, path: str | Path) -> Record | None:
        return self._freshness.current_record(self._freshness.plan.by_output[Path(path)])

    def _add_queries(self, results: Iterable[QueryResult]) -> None:
        for result in results:
            name, query, tables = result.scope.name, result.query, result.scope.tables
            for table in (table for table in tables.values() if table.name not in self.nodes):
                paths = (member.path for member in table.members)
                counts = [r.rows if (r := self._record(path)) else None for path in paths]
                rows = None if None in counts else sum(filter(None, counts))
                names = [member.name for member in table.members]
                kind = f"{len(names):,} datasets" if names[1:] else "dataset"
                self.nodes[table.name] = Node(table.name, kind, rows, datasets=names)
            node = self.nodes[name] = Node(name, query.kind, None)
            node.inputs = [self.nodes[table.name] for table in tables.values()]

    def _add_result(self, name: str, result: QueryResult) -> None:
        from sascsv.engine.run.notices import notices, rounded_tables

        query, record = result.query, self._record(result.output)
        if not (node := self.nodes.get(name)):
            self.variants.append(node := Node(name, query.kind, None))
        node.is_intermediate = query.intermediate
        if not record:
            return
        if not query.intermediate:
            node.rows, node.people = record.rows, record.people
        node.is_protected = query.is_protected
        node.notes = notices(record, self.ranges, name_codes=False, least=self.ranges.least)
        for table, note in rounded_tables(name, record).items():
            self.rounded.setdefault(note, []).append(table)
        if not result.variant:
            figure = Path(result.scope.folder, f"{name}.svg")
            if ".svg" in query.also_writes and self.ranges.threshold and not query.is_protected:
                node.figure_file = str(figure)
            elif ".svg" in query.also_writes:
                node.figure = base64.b64encode(figure.read_bytes()).decode()
            # After a transpose, the names are values.
            if query.has_fixed_columns and not any(m.named_by_data for m in result.scope.members):
                self.columns += [(name, column) for column in record.columns]

    def _lay_out(self, queries: Iterable[str]) -> None:
        """Gives each node a line, in the config's order, and a lane.

        A node keeps its lane as far as the last node that reads it.
        """
        placed: dict[str, Node] = {}

        def place(node: Node) -> None:
            if node.name not in placed:
                for source in node.inputs:
                    place(source)
                node.line, placed[node.name] = len(placed), node

        for name in queries:
            if name in self.nodes:  # one with an error has none
                place(self.nodes[name])
        self.nodes = placed
        last_read = {source: node.line for node in placed.values() for source in node.inputs}
        busy_until: dict[int, int] = {}
        for node in placed.values():
            lanes = [*(source.lane for source in node.inputs), *range(len(busy_until) + 1)]
            node.lane = next(lane for lane in lanes if busy_until.get(lane, 0) <= node.line)
            busy_until[node.lane] = last_read.get(node, node.line)
