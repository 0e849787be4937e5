"""All that we change in Snakemake's Slurm plugin, which would otherwise hang or give up too soon.

It waits for ever for a job that was preempted, that Slurm has forgotten, or that its partition can
never run; it loses its jobs in an outage; and it counts a full queue as a job's failure.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
import threading
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import snakemake_executor_plugin_slurm as plugin

from sascsv.study.runs.lock import JOB_NAME, QUEUE

_ASK_SECONDS, _RETRY_SECONDS = 10, 5
_ALIVE = re.compile(r"PENDING|RUNNING|CONFIGURING|COMPLETING|SUSPENDED|STOPPED|RE[QS].*|S[TI].*")
_NEVER_STARTS = re.compile(r"PartitionConfig|PartitionNodeLimit|BadConstraints|.*Max.*PerJob.*")
_PASSES = re.compile(
    r"\w*MaxSubmit\w*|Unable to contact slurm controller|Socket timed out|Zero Bytes|"
    r"temporarily un\w+|Connection re\w+"
)


class Executor(plugin.Executor):  # type: ignore[misc]
    def __init__(self, workflow: Any, logger: Any) -> None:
        self._asked, self._gone_since = 0.0, dict[str, float]()
        self._refused: dict[Any, str] = {}  # jobs that sbatch would not take yet, and why
        self._pending: dict[str, str] = {}
        self._is_ending = threading.Event()
        # Started inside a job, the plugin drops every SLURM_ variable, this one too.
        kept = {key: value for key, value in os.environ.items() if key == "SLURM_CONF"}
        if "SLURM_JOB_ID" in os.environ:
            plugin.delete_slurm_environment()
            os.environ.update(kept)
        super().__init__(workflow, logger)
        self._job_submission_executor = ThreadPoolExecutor(1)  # so that they stay in order
        self.next_seconds_between_status_checks = 0.5
        JOB_NAME.write_text(self.run_uuid)

    def additional_general_args(self) -> str:
        """Without `srun`, a job starts Snakemake once, not twice."""
        return ""

    def get_job_exec_prefix(self, job: Any) -> str:
        """Slurm kills a cancelled job once its script ends. With a trap, the job can tidy up."""
        return " && ".join(filter(None, ["trap 'exit 143' TERM", super().get_job_exec_prefix(job)]))

    def get_job_exec_suffix(self, job: Any) -> str:
        """Markers show a job's end at once, and at no cost to Slurm."""
        done, failed = (shlex.quote(str(self._marker(job, end))) for end in ("done", "failed"))
        return f"touch {done} || (touch {failed}; exit 1)"

    def run_jobs(self, jobs: list[Any]) -> None:
        super().run_jobs(sorted(jobs, key=lambda job: -job.priority))

    def run_job(self, job: Any) -> None:
        while not self._is_ending.is_set():
            before = self._refused.pop(job, None)
            super().run_job(job)
            if job not in self._refused:
                return
            if not before:
                self.logger.info(f"Job {job.jobid} waits. It is {self._refused[job]}.")
            self._write_queue()
            self._is_ending.wait(_RETRY_SECONDS)

    def _report_job_error_threadsafe(self, job_info: Any, msg: str) -> None:
        if reason := _PASSES.search(msg.partition("sbatch call:")[0]):
            self._refused[job_info.job] = f"not accepted yet: {reason[0]}"
        else:
            super()._report_job_error_threadsafe(job_info, msg)

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        listed = None
        if active_jobs and time.monotonic() - self._asked > _ASK_SECONDS:
            clusters = [f"--clusters={name}" for name in self._submitted_job_clusters]
            listed, self._asked = _jobs_named(self.run_uuid, *clusters), time.monotonic()
            self._pending = {}
        for info in active_jobs:
            if self._marker(info.job, "done").exists():
                self.report_job_success(info)
            elif cause := self._failure(info, listed):
                message = f"Slurm job {info.external_jobid} {cause}. "
                self.report_job_error(info, msg=message, aux_logs=[str(info.aux["slurm_logfile"])])
            else:
                yield info
        if listed is not None:
            self._write_queue()

    def cancel(self) -> None:
        self._is_ending.set()
        self._job_submission_executor.shutdown(cancel_futures=True)
        _ask("scancel", f"--name={self.run_uuid}")
        super().cancel()

    def shutdown(self) -> None:
        self._is_ending.set()
        super().shutdown()
        QUEUE.unlink(missing_ok=True)
        JOB_NAME.unlink(missing_ok=True)

    def _failure(self, info: Any, listed: dict[str, list[str]] | None) -> str | None:
        """`listed` is None if Slurm was not asked, or did not answer."""
        job_id = info.external_jobid
        if self._marker(info.job, "failed").exists():
            return "failed"
        if listed is None:
            return None
        state, reason, partition = listed.get(job_id, ["COMPLETED", "", ""])
        if state == "COMPLETED":  # its marker may still be on its way through the file system
            waited = time.monotonic() - self._gone_since.setdefault(job_id, time.monotonic())
            is_late = waited > self.workflow.execution_settings.latency_wait
            return "ended unfinished" if is_late else None
        if state == "PENDING":
            self._pending |= dict.fromkeys(map(str, info.job.output), f"job {job_id}: {reason}")
            if reason == "PartitionTimeLimit":
                shown = _ask("scontrol", "--all", "show", "partition", partition.split(",")[0])
                for limit in re.findall(r"MaxTime=(\S+)", " ".join(shown or [])):
                    _ask("scontrol", "update", f"JobId={job_id}", f"TimeLimit={limit}")
                    self.logger.info(f"Slurm job {job_id} gets its partition's limit, {limit}.")
            elif _NEVER_STARTS.fullmatch(reason):
                _ask("scancel", job_id)
                return f"can never start, for it asks too much: {reason}"
        return None if _ALIVE.fullmatch(state) else f"ended as {state}"

    def _marker(self, job: Any, end: str) -> Path:
        return Path(self.tmpdir, f"{job.jobid}-{job.attempt}.{end}")

    def _write_queue(self) -> None:
        refused = {
            str(path): why for job, why in self._refused.copy().items() for path in job.output
        }
        QUEUE.write_text(json.dumps(self._pending | refused))


def cancel_orphans() -> None:
    """A killed run's jobs. One that failed later would delete the new run's output."""
    if JOB_NAME.exists():
        name = JOB_NAME.read_text()
        while any(_ALIVE.fullmatch(job[0]) for job in (_jobs_named(name) or {}).values()):
            _ask("scancel", f"--name={name}")
            time.sleep(1)
        JOB_NAME.unlink()


def _jobs_named(name: str, *options: str) -> dict[str, list[str]] | None:
    """Each job's state, reason and partition, by its id."""
    lines = _ask(
        "squeue", "-h", "--all", "--states=all", f"--name={name}", "-o", "%i|%T|%r|%P", *options
    )
    rows = (line.split("|") for line in lines or [] if line.count("|") == 3)
    return None if lines is None else {job_id: facts for job_id, *facts in rows}


def _ask(*command: str) -> list[str] | None:
    """None if Slurm does not answer. The user's own SQUEUE_ settings would hide jobs."""
    hiding = ("SQUEUE_", "SCANCEL_")
    env = {key: value for key, value in os.environ.items() if not key.startswith(hiding)}
    try:
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout.splitlines()
