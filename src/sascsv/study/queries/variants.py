"""A variant is the study with other parameters. It has its own results only where they differ."""

from __future__ import annotations

from sascsv.errors import SasCsvError
from sascsv.study.queries.definitions import Definitions, Variant, read_query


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
