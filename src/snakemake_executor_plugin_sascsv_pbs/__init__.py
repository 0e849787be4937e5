"""The executor `sascsv-pbs`: Snakemake's generic one, which also asks `qstat` about its jobs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import snakemake_executor_plugin_cluster_generic as generic

from sascsv.scheduling.clusters import pbs
from sascsv.scheduling.clusters.commands import ask
from sascsv.scheduling.clusters.watched_jobs import GONE, Submitted, WatchedJobs

ExecutorSettings, common_settings = generic.ExecutorSettings, generic.common_settings
_ASKED_AT_ONCE = 20  # each job costs the server a call


class Executor(WatchedJobs, generic.Executor):  # type: ignore[misc]
    def __init__(self, workflow: Any, logger: Any) -> None:
        self._last_turn: dict[str, int] = {}
        super().__init__(workflow, logger)

    def report_job_submission(self, job_info: Submitted, register_job: bool = True) -> None:
        pbs.remember(job_info.external_jobid)
        super().report_job_submission(job_info, register_job)

    def ended(self, jobs: list[Submitted]) -> Iterator[tuple[Submitted, str]]:
        in_turn = sorted(jobs, key=lambda job: self._last_turn.get(job.external_jobid, 0))
        turn = 1 + max(self._last_turn.values(), default=0)
        for job in in_turn[:_ASKED_AT_ONCE]:
            self._last_turn[job.external_jobid] = turn
            if (state := pbs.state_of(job.external_jobid)) in ("failed", "gone"):
                yield job, GONE if state == "gone" else "was killed"

    def stop(self, job: Submitted) -> None:
        ask("qdel", job.external_jobid)

    def cancel_jobs(self, active_jobs: list[Submitted]) -> None:
        for job in active_jobs:
            self.stop(job)

    def shutdown(self) -> None:
        super().shutdown()
        if not self.active_jobs:
            pbs.forget()
