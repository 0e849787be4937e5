"""What each query gets to see: its tables and their columns, and its code lists."""

from __future__ import annotations

from sascsv.engine.run.scope import Scope
from sascsv.engine.tables.table import Table
from sascsv.kinds.base import Query
from sascsv.study.compile.copies import with_use
from sascsv.study.compile.definitions import Definitions


def scope_of(known: Definitions, name: str, query: Query, tables: dict[str, Table]) -> Scope:
    """Returns a query's scope. The uses of all queries must already have been recorded."""
    study, paths = known.study, {m.path: m.name for t in tables.values() for m in t.members}
    queries = known.queries_behind(known.query_at[p] for p in paths.keys() & known.query_at.keys())
    datasets = known.datasets_behind(queries) | {
        paths[p] for p in paths.keys() - known.query_at.keys()
    }
    threshold = known.threshold if query.count_tables else query.threshold
    return Scope(
        name=name,
        tables={
            key: table.model_copy(update={"members": [*map(known.copies.located, table.members)]})
            for key, table in _as_used(known, query, tables).items()
        },
        codes={key: known.codes[key] for key in known.lists_read_by(query)},
        folder=str(known.folders(name).results),
        queries=sorted(queries),
        person=study.config.person,
        modified=max((study.datasets[d].mtime_ns / 1e9 for d in datasets), default=0),
        writes_labels=any(study.options_for(d).value_labels for d in datasets),
        keeps_missing_codes=any(study.options_for(d).special_missing == "keep" for d in datasets),
        xpt_version=study.config.options.xpt_version if "xpt" in query.formats else None,
        threshold=threshold,
        disclosure=study.config.disclosure if threshold and query.may_be_exact else "bands",
    )


def note_uses(known: Definitions, query: Query, tables: dict[str, Table]) -> None:
    for table in _as_used(known, query, tables).values():
        for member in table.members:
            if not known.is_result(member):
                known.copies.note_use(member)


def _as_used(known: Definitions, query: Query, tables: dict[str, Table]) -> dict[str, Table]:
    """Returns the tables, with each dataset saying which of its columns are needed."""
    shared = [known.study.config.person or ""] if query.uses_person else []
    found = {}
    for key, table in tables.items():
        texts = [*query.columns_used(key), *shared]
        members = [m if known.is_result(m) else with_use(m, table, texts) for m in table.members]
        found[key] = table.model_copy(update={"members": members})
    return found
