"""A study's main analysis, and its variants: the same queries with other parameters.

A variant has its own results only where they differ.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from sascsv.core.errors import SasCsvError
from sascsv.engine.run.scope import Scope
from sascsv.kinds.base import Query
from sascsv.study.compile.definitions import Definitions, Variant, read_query
from sascsv.study.compile.files import Outputs
from sascsv.study.compile.intermediates import results_needed_whole
from sascsv.study.compile.queries import QueryCompiler
from sascsv.study.compile.scopes import note_uses, scope_of
from sascsv.study.config.folder import Study
from sascsv.study.plan import Plan

AnalysisQuery = tuple[Definitions, str]


class Analyses:
    def __init__(self, study: Study) -> None:
        self.main = main = Definitions(study)
        variants = {} if main.errors else study.config.variants  # they would only repeat those
        self._all = [main, *(_variant_of(main, name) for name in variants)]
        self._order = _in_order(self._all)
        for analysis, name in self._order:
            with suppress(SasCsvError):  # it is noted when the query is compiled
                note_uses(analysis, analysis.queries[name], analysis.inputs[name])

    def scope_for(self, query: Query, without: Sequence[str] = ()) -> Scope:
        """Returns the scope of a query from outside the config. Call it before `added_to`."""
        names = [*query.sources, *self.main.tables_read_by(query)]
        tables = {name.casefold(): self.main.table(name) for name in names if name not in without}
        note_uses(self.main, query, tables)
        return scope_of(self.main, "sql", query, tables)

    def added_to(self, plan: Plan) -> Plan:
        """Returns a plan of conversions with the queries' steps added."""
        main = self.main
        steps = {**plan.by_output, **{copy.output: copy for copy in main.copies.steps()}}
        compiler = QueryCompiler(steps, plan.headers, results_needed_whole(self._order))
        for analysis, name in self._order:
            with analysis.noting(f"queries.{name}"):
                compiler.add(analysis, name)
        results = {
            f"{each.variant_name}/{name}".lstrip("/"): compiler.results[each.stored(name)]
            for each in self._all
            for name in filter(each.is_own, each.queries)
            if each.stored(name) in compiler.results
        }
        return replace(
            plan,
            by_output=steps,
            results=results,
            code_files=main.code_files(),
            unused_tables=main.unused_tables(),
            errors=[(each.variant_name, failure) for each in self._all for failure in each.errors],
        )


def _variant_of(main: Definitions, name: str) -> Definitions:
    config = main.study.config
    params, changed = config.params | config.variants[name], set[str]()
    for key, query in main.queries.items():  # each comes after those that it reads
        try:
            differs = read_query(key, config.queries[key], params).typed() != query.typed()
        except SasCsvError:
            differs = True  # its definitions will say why
        if differs or changed.intersection(main.waits_for(key)):
            changed.add(key)
    found = Definitions(main.study, Variant(name, params, frozenset(changed), main))
    for key in (key for key in found.queries if key in changed):
        for path in found.files[key].made:
            if main.query_writing.get(path) in changed:
                found.errors.append(
                    f"queries.{key}: it reads the file {path}, which is the main analysis's. "
                    f"Read {main.query_writing[path]} as a table instead."
                )
    return found


def _in_order(analyses: Sequence[Definitions]) -> list[AnalysisQuery]:
    """Returns all queries, each after those that it reads. Any may read the variants' files."""
    writers = {
        path: (each, name)
        for each in analyses
        for path, name in each.query_writing.items()
        if each.is_own(name)
    }
    outputs = Outputs(path for path, (each, _) in writers.items() if each.variant)
    graph: dict[AnalysisQuery, list[AnalysisQuery]] = {}
    for each in analyses:
        each.link_files_of_variants(outputs)
        for name in filter(each.is_own, each.queries):
            tables = [
                (each if each.is_own(q) else analyses[0], q) for q in each.queries_read_by(name)
            ]
            graph[each, name] = [*tables, *filter(None, map(writers.get, each.files[name].made))]
    try:
        return [query for query in TopologicalSorter(graph).static_order() if query in graph]
    except CycleError as error:
        names = " -> ".join(f"{e.variant_name}/{name}".lstrip("/") for e, name in error.args[1])
        analyses[0].errors.append(f"queries read each other's files in a cycle: {names}.")
        return []
