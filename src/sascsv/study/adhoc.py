"""One SQL query on a study's tables and results, outside the workflow."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sascsv.errors import SasCsvError, explaining
from sascsv.formats.convert import convert_file
from sascsv.formats.duck import files_matching
from sascsv.formats.guard import Guard
from sascsv.formats.record import unusual_from_json, write_record
from sascsv.formats.source import Source
from sascsv.formats.unusual import describe_unusual
from sascsv.parallel import allowed_threads
from sascsv.queries.context import open_context
from sascsv.queries.model import parse_query
from sascsv.queries.run import open_result
from sascsv.queries.store import keep
from sascsv.queries.tables import Member
from sascsv.study.catalog import Catalog
from sascsv.study.conversions import conversion_steps
from sascsv.study.ownership import check_step
from sascsv.study.plan import Plan
from sascsv.study.study import Study


@contextmanager
def answer(
    sql: str, files: list[Path], say: Callable[[str], None]
) -> Iterator[tuple[Source, Guard]]:
    """The answer, and the guard for any file that it is written to."""
    study = Study(files)
    catalog, query = Catalog(study), parse_query("sql", {"kind": "sql", "sql": sql})
    if catalog.faults:
        raise SasCsvError("\n".join(catalog.faults))
    scope = catalog.scope("sql", query, catalog.tables_of(query))
    if results := [member for member in scope.members if member.path in catalog.query_at]:
        _require_current(Plan(files), results)
    read = [*study.files_read(), *catalog.code_files()]
    read += [file for found in catalog.files.values() for file in (*found.plain, *found.made)]
    read += [file for pattern in query.files() for file in files_matching(pattern)]
    for member in (member for member in scope.members if member not in results):
        _make_parquet(catalog, member, Guard(study.files_read(), redoes_changed=True), say)
    with open_context(scope, allowed_threads(), study.config.query_memory_mb) as context:
        path = context.scratch() / "answer.parquet"
        with explaining("write", "TMPDIR"), context.explained():
            write_record(path, keep(context, query.build(context), [], path))
        for warning in context.warnings:
            say(warning)
        with open_result(path, scope, allowed_threads()) as source:
            source.path, source.modified = Path("(sql)"), scope.modified or source.modified
            yield source, Guard(read)


def _require_current(plan: Plan, results: list[Member]) -> None:
    steps = {step.output: step for step in plan.steps.values()}
    for member in results:
        if not steps[member.path].is_current():
            raise SasCsvError(
                f"the result of {member.name} is missing or outdated. Run snakemake first."
            )


def _make_parquet(
    catalog: Catalog, member: Member, guard: Guard, say: Callable[[str], None]
) -> None:
    dataset, copy = catalog.study.datasets[member.name], catalog.copies.get(member.path)
    *_, step = conversion_steps(catalog.study, dataset, "parquet", copy)
    if not step.is_current():
        check_step(step, guard)
        say(f"Converting {dataset.name} to Parquet, for this and later queries.")
        options, notes = copy or catalog.study.options_for(dataset.name), step.recipe.to_record()
        record = convert_file(dataset.path, Path(step.output), options, None, notes, guard=guard)
        for sentence in describe_unusual(unusual_from_json(record["unusual"])).values():
            say(f"{dataset.name}: {sentence}")
