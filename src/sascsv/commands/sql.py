"""One SQL query on a study's tables and results, outside the workflow."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sascsv.config.model import Origin
from sascsv.errors import SasCsvError, explaining
from sascsv.formats.records.guard import Guard
from sascsv.formats.records.record import write_record
from sascsv.formats.source.base import Source
from sascsv.parallel import allowed_threads
from sascsv.queries.engine.context import open_context
from sascsv.queries.engine.database import files_matching
from sascsv.queries.engine.run import open_result
from sascsv.queries.engine.save_result import keep
from sascsv.queries.model import parse_query
from sascsv.report.findings import findings
from sascsv.study.plan import Plan
from sascsv.study.queries.definitions import Definitions
from sascsv.study.runs.attempts import run_step
from sascsv.study.steps.conversions import Conversion


@contextmanager
def answer(sql: str, origin: Origin, say: Callable[[str], None]) -> Iterator[tuple[Source, Guard]]:
    """The answer, and the guard for any file that it is written to."""
    plan, query = Plan(origin), parse_query("sql", {"kind": "sql", "sql": sql})
    plan.definitions = definitions = plan.definitions or Definitions(plan.study, plan.maker)
    if definitions.faults:
        raise SasCsvError("\n".join(definitions.faults))
    scope = definitions.scope("sql", query, definitions.tables_of(query))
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
    read = [
        *plan.files_read(),
        *(path for files in definitions.files.values() for path in files.made),
    ]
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
