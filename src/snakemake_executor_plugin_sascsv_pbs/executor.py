"""The executor `sascsv-pbs`: Snakemake's generic one, which also asks `qstat` about its jobs."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

import snakemake_executor_plugin_cluster_generic as generic

from sascsv.workflow.clusters import pbs
from sascsv.workflow.clusters.commands import ask
from sascsv.workflow.clusters.watched_jobs import GONE, Submitted, WatchedJobs

_AT_ONCE = 20  # each job costs the server a call


class PbsExecutor(WatchedJobs, generic.Executor):  # type: ignore[misc]
    def __init__(self, workflow: Any, logger: Any) -> None:
        self._asked_at: dict[str, float] = {}  # when each unfinished job was last asked about
        super().__init__(workflow, logger)

    def report_job_submission(self, job_info: Submitted, register_job: bool = True) -> None:
        self._asked_at[job_info.external_jobid] = 0
        pbs.remember(job_info.external_jobid)
        super().report_job_submission(job_info, register_job)

    def report_job_success(self, job_info: Submitted) -> None:
        self._asked_at.pop(job_info.external_jobid, None)
        super().report_job_success(job_info)

    def report_job_error(self, job_info: Submitted, msg: str | None = None, **more: Any) -> None:
        self._asked_at.pop(job_info.external_jobid, None)
        super().report_job_error(job_info, msg, **more)

    def ask_about(self, jobs: list[Submitted]) -> Iterator[tuple[Submitted, str | None]]:
        for job in sorted(jobs, key=lambda job: self._asked_at[job.external_jobid])[:_AT_ONCE]:
            self._asked_at[job.external_jobid] = time.monotonic()
            if state := pbs.state_of(job.external_jobid):
                yield job, {"alive": None, "failed": "was killed", "gone": GONE}[state]

    def stop(self, job: Submitted) -> None:
        ask("qdel", job.external_jobid)

    def cancel_jobs(self, active_jobs: list[Submitted]) -> None:
        """Cancels every job that has been submitted and is still tracked.

        `active_jobs` is not used, since Snakemake's list is empty while the jobs are polled.
        """
        for job_id in self._asked_at.copy():
            ask("qdel", job_id)

    def shutdown(self) -> None:
        super().shutdown()
        if not self._asked_at:
            pbs.forget()
