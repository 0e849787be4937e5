"""Where a step runs: inside Snakemake, as a job on this machine, or on the cluster."""

from __future__ import annotations

import re

from sascsv.checksum import size_of
from sascsv.formats.records.record import required_record
from sascsv.report.page import Report
from sascsv.study.plan import Plan
from sascsv.study.runs.one_pass import can_share
from sascsv.study.steps.base import Step
from sascsv.study.steps.batches import Batch, Publishing
from sascsv.study.steps.conversions import Conversion

# Without a cluster, a job gains little from a Python of its own, and that takes a second to start.
_LOCAL_FACTOR, _PARQUET_FACTOR = 64, 16


class Placement:
    def __init__(self, plan: Plan, is_main: bool) -> None:
        self._plan, self._is_main, self._most = plan, is_main, plan.study.config.in_place_mb * 1e6

    def runs_in_place(self, step: Step, on_cluster: bool) -> bool:
        """Whether it costs less than a new Python, or than a cluster job."""
        if isinstance(step, Report | Publishing):
            return True
        # Ctrl-C does not reach a step inside Snakemake, and an engine's may take hours.
        if not self._is_main or isinstance(step, Batch) or step.engine_mb:
            return False
        if self._plan.one_pass.has_made(step):
            return True
        if self.is_small(step):
            return not (on_cluster and step.needs_a_job)
        return not (on_cluster or step.needs_a_job) and self._is_brief(step)

    def stays_here(self, step: Step, on_cluster: bool) -> bool:
        """A cluster job's wildcards pass through a shell, so one with an odd name stays too."""
        is_odd = not re.fullmatch(r"[\w./-]+", self._plan.study.below_output(step.output))
        return is_odd or self.runs_in_place(step, on_cluster)

    def is_small(self, step: Step) -> bool:
        # A file that a rule of the user's is still to make may have any size.
        is_known = step.size > 0 or not isinstance(step, Conversion)
        return is_known and step.size < self._most

    def _is_brief(self, step: Step) -> bool:
        if step.is_query and all(needed.output.exists() for needed in step.needs):
            return sum(map(_stored_bytes, step.needs)) < _PARQUET_FACTOR * self._most
        return (
            isinstance(step, Conversion)
            and can_share(step)
            and 0 < step.size < _LOCAL_FACTOR * self._most
        )


def _stored_bytes(step: Step) -> int:
    paths = step.files_made(required_record(step.output))
    return sum(size_of(path) for path in paths if path.suffix == ".parquet" and path.exists())
