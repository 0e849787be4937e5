"""One SQL query on a study's tables and results, outside the workflow."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sascsv.errors import SasCsvError, explaining
from sascsv.formats.duck import files_matching
from sascsv.formats.guard import Guard
from sascsv.formats.record import write_record
from sascsv.formats.source import Source
from sascsv.parallel import allowed_threads
from sascsv.queries.context import open_context
from sascsv.queries.model import parse_query
from sascsv.queries.run import open_result
from sascsv.queries.store import keep
from sascsv.study.attempts import run_step
from sascsv.study.catalog import Catalog
from sascsv.study.config import Origin
from sascsv.study.conversions import Conversion
from sascsv.study.findings import findings
from sascsv.study.plan import Plan


@contextmanager
def answer(sql: str, origin: Origin, say: Callable[[str], None]) -> Iterator[tuple[Source, Guard]]:
    """The answer, and the guard for any file that it is written to."""
    plan, query = Plan(origin), parse_query("sql", {"kind": "sql", "sql": sql})
    plan.catalog = catalog = plan.catalog or Catalog(plan.study, plan.maker)
    if catalog.faults:
        raise SasCsvError("\n".join(catalog.faults))
    scope = catalog.scope("sql", query, catalog.tables_of(query))
    for member in scope.members:
        if not (step := plan.maker(Path(member.path))).outdated():
            step.renew_records()
        elif isinstance(step, Conversion):
            say(f"Converting {member.name} to Parquet, for this and later queries.")
            whole = Conversion(step.name, step.output, step.dataset, "parquet", step.options)
            whole.check(Guard(plan.files_read(), redoes_changed=True))
            run_step(whole, allowed_threads(), 0)
            for line in findings(plan, [whole]):
                say(line)
        else:
            raise SasCsvError(
                f"the result of {member.name} is missing or outdated. Run snakemake first."
            )
    read = [*plan.files_read(), *(path for files in catalog.files.values() for path in files.made)]
    read += [file for pattern in query.files() for file in files_matching(pattern)]
    with open_context(scope, allowed_threads(), plan.study.config.query_memory_mb) as context:
        path = context.scratch() / "answer.parquet"
        with explaining("write", "TMPDIR"), context.explained():
            write_record(path, keep(context, query.build(context), [], path))
        for warning in context.warnings:
            say(warning)
        with open_result(path, scope, allowed_threads()) as source:
            source.path, source.modified = Path("(sql)"), scope.modified or source.modified
            yield source, Guard(read)
