"""What the rules ask of a study: each job's files and resources, looked up by its wildcards."""

from __future__ import annotations

import shlex
import shutil
import string
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

from sascsv.core.errors import SasCsvError, exiting_on_error
from sascsv.core.garbage import collect_garbage_rarely
from sascsv.publish.page import report_step
from sascsv.study.checks import check_plan
from sascsv.study.compile.plan import compile_plan
from sascsv.study.config import layout
from sascsv.study.freshness import Freshness
from sascsv.study.runs.lock import STATE, SUPERSEDED, is_superseded, refuse_if_running
from sascsv.study.schedule import Schedule
from sascsv.study.steps.base import Step
from sascsv.workflow.constraints import Constraints
from sascsv.workflow.job_inputs import JobInputs, declared_outputs
from sascsv.workflow.resources import Resources
from sascsv.workflow.run import begin_study
from sascsv.workflow.snakemake_calls import Snakemake

Wildcards = Any  # Snakemake's: their values by name
_PATTERNS = {
    frozenset(name for _, name, _, _ in string.Formatter().parse(pattern) if name): pattern
    for pattern in layout.STEP_OUTPUTS
}


class StudyRules:
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        collect_garbage_rarely(runs_only_our_code=False)
        with exiting_on_error():
            self._snakemake = snakemake = Snakemake(workflow)
            if not snakemake.is_main and is_superseded():
                raise SasCsvError(SUPERSEDED)
            self._plan = plan = compile_plan(origin := snakemake.origin(config))
            self._freshness, own = Freshness(plan), plan.study.config
            if snakemake.is_main:
                if any(word.startswith("--delete-") for word in sys.argv):
                    refuse_if_running()  # Snakemake would only warn
                check_plan(self._freshness)
        if own.user is not None:
            snakemake.offer_setting("user", own.user)
        if own.max_io_jobs:
            snakemake.limit_resource("io", own.max_io_jobs)
        self.constraints = Constraints(plan)
        self.origin = vars(origin)
        self.program, self.arguments = _own_program(), shlex.join(origin.as_arguments())

    def path(self, pattern: str, suffix: str = "") -> str:
        """Returns one of the patterns of `layout`, below the output folder."""
        return str(self._plan.study.output / pattern) + suffix

    def log(self, pattern: str) -> str:
        """Returns the path of a job's log, which is a link to the log of its latest attempt.

        Snakemake needs one fixed name for a job's log.
        """
        return str(STATE / "logs" / f"{pattern}.log")

    def wanted(self, _: Wildcards) -> list[str]:
        steps = self._schedule.jobs_for(self._plan.wanted)
        return [str(path) for step in steps for path in declared_outputs(step)]

    def verified(self, _: Wildcards) -> list[str]:
        return [str(step.output) for step in self._schedule.jobs_for(self._plan.verifications)]

    def inputs(self, wildcards: Wildcards) -> dict[str, Any]:
        if not (step := self._step(wildcards)):
            return {"source": "(no dataset of the study)"}
        with exiting_on_error():
            return self._inputs.of(step)

    def priority(self, wildcards: Wildcards) -> int:
        return self._resources(wildcards).size

    def threads(self, wildcards: Wildcards) -> int:
        return self._resources(wildcards).threads

    def memory_mb(self, wildcards: Wildcards, attempt: int) -> int:
        return self._resources(wildcards).memory_mb(attempt)

    def minutes(self, wildcards: Wildcards, attempt: int) -> int:
        return self._resources(wildcards).minutes(attempt)

    def nodes(self, wildcards: Wildcards) -> int:
        return self._resources(wildcards).nodes

    def io(self, wildcards: Wildcards) -> int:
        return int(self._resources(wildcards).reads_delivery)

    def on_login_node(self, wildcards: Wildcards) -> int:
        return int(self._resources(wildcards).is_light)

    @cached_property
    def _schedule(self) -> Schedule:
        """Returns the schedule, and begins the run at Snakemake's first question about the DAG.

        No question changes the answer to another.
        """
        snakemake = self._snakemake
        if snakemake.only_verifies:  # that is to report a changed output, not to make it again
            self._freshness = Freshness(self._plan, checks_contents=False)
        schedule = Schedule(self._freshness, snakemake.request(self._plan.study.report, StudyRules))
        if snakemake.is_main:
            with exiting_on_error():
                begin_study(snakemake, schedule, lambda: self._report)
        return schedule

    @cached_property
    def _inputs(self) -> JobInputs:
        return JobInputs(self._schedule, self._snakemake.is_main)

    @cached_property
    def _report(self) -> Step:
        return report_step(self._freshness)

    def _step(self, wildcards: Wildcards) -> Step | None:
        values = dict(wildcards.items())
        output = self._plan.study.path(_PATTERNS[frozenset(values)], **values)
        plan = self._schedule.plan  # the run must have begun before any step is judged
        return self._report if output == plan.study.report else plan.by_output.get(output)

    def _resources(self, wildcards: Wildcards) -> Resources:
        step = self._step(wildcards) or self._report  # a job for no step never runs
        return Resources(self._schedule.job(step), self._plan.study.config)


def _own_program() -> str:
    """Returns the command for the sascsv beside this Snakemake, whatever the user's PATH holds."""
    found, own = shutil.which("sascsv"), Path(sys.executable).with_name("sascsv")
    if found and Path(found).resolve() == own.resolve():
        return "sascsv"
    return shlex.join([sys.executable, "-P", "-m", "sascsv"])
