"""A study's tables and results, for use outside the workflow."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from sascsv.core.errors import SasCsvError
from sascsv.core.parallel import allowed_threads
from sascsv.engine.run.scope import Scope
from sascsv.kinds.base import Query
from sascsv.publish.findings import findings
from sascsv.records.guard import Guard
from sascsv.study.compile.analyses import Analyses
from sascsv.study.compile.plan import plan_of
from sascsv.study.config.folder import Study
from sascsv.study.config.model import Origin
from sascsv.study.freshness import Freshness
from sascsv.study.plan import Plan, raise_errors
from sascsv.study.runs.attempts import run_step
from sascsv.study.runs.lock import refuse_if_running, run_id
from sascsv.study.steps.base import Step
from sascsv.study.steps.conversions import Conversion, JoinShards
from sascsv.study.steps.queries import QueryResult


@dataclass(frozen=True)
class StudyTables:
    scope: Scope
    files_read: list[Path]
    memory_mb: int


def tables_for(
    query: Query, origin: Origin, say: Callable[[str], None], without: Sequence[str] = ()
) -> StudyTables:
    """Converts the query's datasets if they need it. The results that it reads must be current."""
    analyses = Analyses(study := Study(origin))
    raise_errors(study, [("", failure) for failure in analyses.main.errors])
    scope = analyses.scope_for(query, without)
    plan = plan_of(study, analyses)
    raise_errors(study, plan.errors)
    steps = [plan.by_output[Path(member.path)] for member in scope.members]
    freshness = Freshness(plan)
    due = _due_before(steps, freshness)
    if due and not run_id():  # a rule of the user's may call this, as part of the run
        refuse_if_running()
        freshness.save_verdicts()
    for step in due:
        if isinstance(step, Conversion):
            _convert(step, plan, say)
        else:
            run_step(step, allowed_threads(), study.config.query_memory_mb)
    made = (path for result in plan.results.values() for path in result.made_files)
    return StudyTables(scope, [*plan.files_read(), *made], study.config.query_memory_mb)


def _due_before(steps: Sequence[Step], freshness: Freshness) -> list[Step]:
    """Returns the hidden steps that must run for these to be current, each after its inputs."""
    found: dict[Step, None] = {}
    for step in filter(freshness.reason, steps):
        if isinstance(step, QueryResult) and not step.query.intermediate:
            name = step.scope.name
            raise SasCsvError(f"the result of {name} is missing or outdated. Run snakemake first.")
        needs = freshness.plan.needs(step) if step.is_query else []
        found |= dict.fromkeys([*_due_before(needs, freshness), step])
    return list(found)


def _convert(step: Conversion, plan: Plan, say: Callable[[str], None]) -> None:
    say(f"Converting {step.dataset.name} to Parquet, for this and later queries.")
    if isinstance(step, JoinShards):  # one process gains nothing from shards
        step = Conversion(**{field.name: getattr(step, field.name) for field in fields(Conversion)})
    step.check(Guard(plan.files_read(), redoes_changed=True))
    run_step(step, allowed_threads(), 0)
    for line in findings(plan, [step]):
        say(line)
