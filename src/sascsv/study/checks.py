"""Finds what would go wrong in a run, and the files that the plan does not account for."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sascsv.core.columns import matches_any
from sascsv.core.errors import SasCsvError, nearest
from sascsv.formats.left_out import left_out
from sascsv.formats.location import file_of
from sascsv.records.guard import Guard
from sascsv.study.config import layout
from sascsv.study.freshness import Freshness
from sascsv.study.plan import Plan, raise_errors
from sascsv.study.runs.logs import LOGS
from sascsv.study.steps.ownership import Leftover, check_report, leftovers

PLACEHOLDER = re.compile(r"[{}]|<\w+>")  # Snakemake's wildcards and path variables
_ERRORS_LISTED = 20


def check_plan(freshness: Freshness) -> None:
    """Raises with every error of the queries, or with each file that would be lost."""
    plan = freshness.plan
    if any(map(PLACEHOLDER.search, (plan.study.config.output, *plan.study.config.queries))):
        raise SasCsvError(
            "Snakemake allows no braces, and no word in angle brackets, in `output` or in a "
            "query's name."
        )
    errors = list(plan.errors)
    # A result that is up to date has passed already.
    if due := [result for result in plan.results.values() if freshness.reason(result)]:
        from sascsv.study.schema_check import SchemaCheck

        errors += SchemaCheck(freshness).errors_in(due)
        errors = [*_errors_of_person(plan), *errors]
    raise_errors(plan.study, errors)
    guard, found = Guard(plan.files_read(), redoes_changed=True), _leftovers_read(plan)
    checks: list[Callable[[Guard], None]] = [step.check for step in plan.steps]
    checks.append(partial(check_report, plan.study.output))
    for check in checks:
        try:
            check(guard)
        except SasCsvError as error:
            found.append(str(error))
    if found:
        raise SasCsvError("\n".join(found[:_ERRORS_LISTED]))


def _errors_of_person(plan: Plan) -> list[tuple[str, str]]:
    """Refuses a `person` that no dataset has, and that no table or query could make."""
    study, names = plan.study, set[str]()
    person, config = study.config.person, json.dumps([study.config.tables, study.config.queries])
    if not person or re.search(rf"(?i)(?<!\w){re.escape(json.dumps(person)[1:-1])}(?!\w)", config):
        return []
    for name in study.datasets:
        header = plan.headers.of(plan.by_output[study.output_of(name, "parquet")])
        if not header or any(matches_any(column.name, [person]) for column in header.columns):
            return []
        names.update(column.name for column in header.columns)
    if any(
        result.query.kind in ("sql", "spark", "stream") and result.files
        for result in plan.results.values()
    ):
        return []  # a SQL file or a script may make it
    return [("", f"person: no dataset has a column {person!r}.{nearest(person, names)}")]


def leftovers_of(plan: Plan) -> list[Leftover]:
    """Returns the outputs of earlier configs."""
    steps = [*plan.steps, *plan.verifications]
    planned = {path for step in steps for path in (step.output, *step.further_outputs)}
    return leftovers(plan.study.output, planned, Guard(plan.study.files_read()))


def visible_leftovers(plan: Plan) -> list[str]:
    return [str(left.path) for left in leftovers_of(plan) if layout.WORK not in left.path.parts]


def files_left_out(plan: Plan) -> list[str]:
    """Returns sentences on the input folders' files that are no datasets of the study."""
    study, delivered = plan.study, {file_of(d.path) for d in plan.study.delivery.values()}
    own = [study.output, LOGS, *(path for path in plan.files_read() if path not in delivered)]
    found = left_out(study.config.input, study.delivery.values(), own)
    return list(found.sentences(study.config.input))


def _leftovers_read(plan: Plan) -> list[str]:
    """Refuses an output of an earlier config as an input, since nothing keeps it up to date."""
    read = {os.path.realpath(f.path) for step in plan.results.values() for f in step.files.values()}
    if not any(Path(path).is_relative_to(plan.study.output.resolve()) for path in read):
        return []
    return [
        f"{left.path}: a query reads this file, but the config no longer makes it. Remove it "
        f"with `sascsv clean --yes`, or move it out of {plan.study.output} to keep it as an input."
        for left in leftovers_of(plan)
        if os.path.realpath(left.path) in read and not left.is_changed
    ]
