"""Compiles a whole study."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from sascsv.formats.registry import FORMATS
from sascsv.study.compile.batches import compile_batches
from sascsv.study.compile.conversions import compile_conversion
from sascsv.study.config import layout
from sascsv.study.config.folder import Study
from sascsv.study.config.model import Origin
from sascsv.study.headers import HeaderCache
from sascsv.study.plan import Plan, leading_to, raise_errors
from sascsv.study.steps.base import Step
from sascsv.study.steps.conversions import JoinShards
from sascsv.study.steps.verifications import Verification

if TYPE_CHECKING:
    from sascsv.study.compile.analyses import Analyses


def compile_plan(origin: Origin) -> Plan:
    """Returns the plan, with any errors of its queries in it."""
    study = Study(origin)
    if not (study.config.queries or study.config.tables or study.config.codes):
        return plan_of(study, None)  # such a study never loads DuckDB
    from sascsv.study.compile.analyses import Analyses

    return plan_of(study, Analyses(study))


def valid_plan(origin: Origin) -> Plan:
    """Returns the plan, or raises with its errors."""
    plan = compile_plan(origin)
    raise_errors(plan.study, plan.errors)
    return plan


def plan_of(study: Study, analyses: Analyses | None) -> Plan:
    formats, steps = study.config.formats, dict[Path, Step]()
    conversions = [
        compile_conversion(study, dataset, extension)
        for dataset in study.datasets.values()
        for extension in dict.fromkeys([*formats, "parquet"])  # Parquet can always be asked for
    ]
    for step in conversions:
        shards = step.shards if isinstance(step, JoinShards) else ()
        steps |= {each.output: each for each in (step, *shards)}
    wanted = [step for step in conversions if step.extension in formats]
    plan = Plan(study, steps, wanted, {}, [], [], HeaderCache())
    if analyses:
        plan = analyses.added_to(plan)
    checked = [*(step for step in wanted if FORMATS[step.extension].reader), *plan.visible_results]
    verifications = [_verification(study, step) for step in checked]
    needed = leading_to(plan.wanted, plan.by_output)
    batches = compile_batches(study, wanted, needed, verifications)
    more = {step.output: step for step in (*verifications, *batches)}
    return replace(
        plan, by_output={**plan.by_output, **more}, verifications=verifications, batches=batches
    )


def _verification(study: Study, checked: Step) -> Verification:
    return Verification(
        name=f"verify/{checked.name}",
        output=study.path(layout.VERIFICATION, checked=checked.name),
        needs={checked.name: checked.output},
        size=checked.size,
        checked=checked,
    )
