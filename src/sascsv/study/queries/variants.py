"""A variant is the study with other parameters. It has its own results only where they differ."""

from __future__ import annotations

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from sascsv.errors import SasCsvError
from sascsv.study.queries.definitions import Definitions, Variant, read_query
from sascsv.study.queries.files import Outputs, QueryFiles


def variant_of(main: Definitions, name: str) -> Definitions:
    config = main.study.config
    params, changed = config.params | config.variants[name], set[str]()
    for key, query in main.queries.items():  # each comes after those that it reads
        try:
            differs = read_query(key, config.queries[key], params).typed() != query.typed()
        except SasCsvError:
            differs = True  # its definitions will say why
        if differs or changed.intersection(main.waits_for(key)):
            changed.add(key)
    found = Definitions(main.study, main.maker, Variant(name, params, frozenset(changed), main))
    for key in (key for key in found.queries if key in changed):
        for path in found.files[key].made:
            if main.query_writing.get(path) in changed:
                found.faults.append(
                    f"queries.{key}: it reads the file {path}, which is the main analysis's. "
                    f"Read {main.query_writing[path]} as a table instead."
                )
    return found


def link_analyses(analyses: Sequence[Definitions]) -> None:
    """Lets any query read the variants' files, unless those must wait for that query."""
    writers = {
        path: (each, name)
        for each in analyses
        for path, name in each.query_writing.items()
        if each.is_own(name)
    }
    outputs = Outputs(path for path, (each, _) in writers.items() if each.variant)
    graph = {}
    for each in analyses:
        each.link_files_of_variants(outputs)
        for name in filter(each.is_own, each.queries):
            tables = [
                (each if each.is_own(q) else analyses[0], q) for q in each.queries_read_by(name)
            ]
            graph[each, name] = [*tables, *filter(None, map(writers.get, each.files[name].made))]
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        names = " -> ".join(f"{e.variant.name}/{n}" if e.variant else n for e, n in error.args[1])
        analyses[0].faults.append(f"queries read each other's files in a cycle: {names}.")
        for each, name in error.args[1]:
            each.files[name] = QueryFiles(each.files[name].plain, [])
