"""How a cluster job is started and judged, on any scheduler.

Each submission runs a script of its own, which leaves a marker when it ends. Only that marker makes
a job a success. Deleting the script keeps a submission that we gave up from starting later.
"""

from __future__ import annotations

import itertools
import re
import shlex
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo

from sascsv.core.errors import exiting_on_error
from sascsv.core.parallel import allowed_threads
from sascsv.workflow.run import begin_run
from sascsv.workflow.snakemake_calls import lift_limit_on_threads

Job = Any  # Snakemake's JobExecutorInterface
Submitted = Any  # and its SubmittedJobInfo
GONE = "ended unfinished"

_SCRIPT = """\
trap 'exit 143' TERM  # a cancelled job is killed once its script ends, and must first tidy up
cd {workdir} || exit 1
[ -w "$HOME" ] || export XDG_CACHE_HOME={cache}
if {command}
then touch {done}
else touch {failed}; exit 1
fi
"""
# The node may not see yet what another node has just written.
_OWN_COMMAND = """\
waited=0; for file in {files}; do
    until [ -e "$file" ] || [ $((waited += 1)) -gt {seconds} ]; do sleep 1; done
done
OMP_NUM_THREADS={threads} {command}"""
_MOST_ON_LOGIN_NODE = 4


class WatchedJobs(ABC):
    """A mixin for a Snakemake remote executor. List it before that executor among the bases."""

    workflow: Any
    tmpdir: str
    run_job: Any
    run_job_pre: Any
    report_job_success: Any
    report_job_error: Any

    def __init__(self, workflow: Any, logger: Any) -> None:
        self._scripts: dict[Job, Path] = {}
        self._numbers, self._asked = itertools.count(), 0.0
        self._gone_since: dict[Path, float] = {}
        self._login_node = ThreadPoolExecutor(min(allowed_threads(), _MOST_ON_LOGIN_NODE))
        with exiting_on_error():
            begin_run(workflow)
        lift_limit_on_threads(workflow)
        super().__init__(workflow, logger)  # type: ignore[call-arg]
        self.next_seconds_between_status_checks = 0.5  # markers cost the scheduler nothing

    @abstractmethod
    def ask_about(self, jobs: list[Submitted]) -> Iterator[tuple[Submitted, str | None]]:
        """Yields each job that the scheduler answers for, with why it will not finish, if so."""

    @abstractmethod
    def stop(self, job: Submitted) -> None:
        """Cancels a job before it is retried, since the scheduler might start it again."""

    def submit(self, job: Job) -> None:
        self.run_job(job)

    def run_jobs(self, jobs: list[Job]) -> None:
        for job in sorted(jobs, key=lambda job: -job.priority):
            self.run_job_pre(job)
            if not job.is_group() and job.resources.get("on_login_node"):
                self._login_node.submit(self._run_here, job, self.format_job_exec(job))
            else:
                self.submit(job)

    def shutdown(self) -> None:
        self._login_node.shutdown(cancel_futures=True)
        super().shutdown()  # type: ignore[misc]

    @property
    def cores(self) -> str:
        """Returns "all", so a job uses what its node gives it, whatever the login node has."""
        return "all"

    def get_job_exec_suffix(self, job: Job) -> str:
        return ""

    def format_job_exec(self, job: Job) -> str:
        self._scripts[job] = script = Path(self.tmpdir, f"job-{next(self._numbers)}.sh")
        places = {
            "workdir": self.workflow.workdir_init,
            "cache": Path(self.tmpdir, "cache"),
            "done": script.with_suffix(".done"),
            "failed": script.with_suffix(".failed"),
        }
        command = self._own_command(job) or super().format_job_exec(job)  # type: ignore[misc]
        quoted = {name: shlex.quote(str(path)) for name, path in places.items()}
        script.write_text(_SCRIPT.format(command=command, **quoted), "utf-8", "surrogateescape")
        return f"exec sh {shlex.quote(str(script))}"

    def submission_of(self, job: Job) -> str:
        """Returns the name of its latest submission, which is unique in this run."""
        return self._scripts[job].stem

    def revoke(self, job: Job) -> None:
        self._scripts[job].unlink(missing_ok=True)

    async def check_active_jobs(self, active_jobs: list[Submitted]) -> AsyncIterator[Submitted]:
        period = self.workflow.remote_execution_settings.seconds_between_status_checks
        causes = self._failures(active_jobs) if time.monotonic() - self._asked > period else {}
        for info in active_jobs:
            if (marker := self._marker(info.job)) == "done":
                self.report_job_success(info)
            elif cause := marker or causes.get(info.job):
                if not marker:
                    self.revoke(info.job)
                    self.stop(info)
                logs = [str(log) for log in [info.aux.get("slurm_logfile")] if log]
                self.report_job_error(info, f"Job {info.external_jobid} {cause}. ", aux_logs=logs)
            else:
                yield info

    def _run_here(self, job: Job, command: str) -> None:
        has_failed = subprocess.run(command, shell=True).returncode
        (self.report_job_error if has_failed else self.report_job_success)(SubmittedJobInfo(job))

    def _failures(self, jobs: list[Submitted]) -> dict[Job, str]:
        """Asks the scheduler about the jobs that have no marker, and returns those that failed."""
        causes: dict[Job, str] = {}
        if unmarked := [info for info in jobs if not self._marker(info.job)]:
            for info, why in self.ask_about(unmarked):
                if why != GONE:
                    self._gone_since.pop(self._scripts[info.job], None)
                if why and (why != GONE or self._is_late(info.job)):
                    causes[info.job] = why
            self._asked = time.monotonic()
        return causes

    def _marker(self, job: Job) -> str | None:
        ends = ("done", "failed")
        return next(
            (end for end in ends if self._scripts[job].with_suffix(f".{end}").exists()), None
        )

    def _is_late(self, job: Job) -> bool:
        """Tells whether a job has been gone for longer than the latency wait.

        Until then, its marker file may still be on its way through the file system.
        """
        since = self._gone_since.setdefault(self._scripts[job], time.monotonic())
        return bool(time.monotonic() - since > self.workflow.execution_settings.latency_wait)

    def _own_command(self, job: Job) -> str | None:
        """Returns the command of one of our steps, which needs no Snakemake around it."""
        if job.is_group() or not job.params.get("sascsv") or job.benchmark or job.is_shadow:
            return None
        has_own_tmpdir = getattr(job.rule.resources.get("tmpdir"), "raw", None) != "system_tmpdir"
        if self.workflow.deployment_settings.deployment_method or has_own_tmpdir:
            if not re.fullmatch(r"[\w./-]*", "".join(job.wildcards)):  # they would pass a shell
                raise WorkflowError(
                    f"{job.output[0]}: with --sdm or a tmpdir, a query's name may have only "
                    "letters, digits, _ and -."
                )
            return None
        return _OWN_COMMAND.format(
            files=shlex.join(map(str, job.input)),
            seconds=self.workflow.execution_settings.latency_wait,
            threads=max(1, job.threads),
            command=job.shellcmd,
        )
