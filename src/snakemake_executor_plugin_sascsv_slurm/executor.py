"""The executor `sascsv-slurm`: Snakemake's Slurm plugin, with its own submitting and watching.

That plugin waits for ever for a job that was preempted, that Slurm has forgotten, or that can never
start. It loses its jobs in an outage, and counts a full queue as a job's failure.
"""

from __future__ import annotations

import json
import math
import os
import re
import shlex
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import snakemake_executor_plugin_slurm as stock
from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo

from sascsv.study.runs.lock import NEVER_STARTED, QUEUE
from sascsv.workflow.clusters.slurm import LOCAL, QueueEntry, SlurmRun, shorten_to_fit
from sascsv.workflow.clusters.watched_jobs import GONE, Job, Submitted, WatchedJobs

_RETRY_SECONDS = 5
_PRINTED_ID = re.compile(r"(?m)^(\d+)(?:;(\S+))?\s*$")  # a site may print notices around it
# After these errors of sbatch, the controller may have taken the job all the same.
_UNCERTAIN = "Socket timed out|Zero Bytes|Connection reset"
_TEMPORARY = re.compile(
    rf"\w*(Max|Grp)Submit\w*|Unable to contact slurm controller|temporarily un\w+"
    rf"|Connection refused|{_UNCERTAIN}"
)


class SlurmExecutor(WatchedJobs, stock.Executor):  # type: ignore[misc]
    def __init__(self, workflow: Any, logger: Any) -> None:
        _refuse_unsupported(workflow.executor_settings)
        self._submitter = ThreadPoolExecutor(1)  # so that jobs are queued in order
        self._known: set[tuple[str, str]] = set()  # each submitted job's cluster and id
        # For `sascsv status`, each by the path of an output.
        self._refused, self._pending = dict[str, str](), dict[str, str]()
        self._never_started: dict[str, str] = {}
        self._is_ending = threading.Event()
        # Started inside a job, the plugin drops every SLURM_ variable, this one too.
        kept = {key: value for key, value in os.environ.items() if key == "SLURM_CONF"}
        if "SLURM_JOB_ID" in os.environ:
            stock.delete_slurm_environment()
            os.environ.update(kept)
        QUEUE.parent.mkdir(parents=True, exist_ok=True)
        super().__init__(workflow, logger)
        self._run = SlurmRun(self.run_uuid)

    def additional_general_args(self) -> str:
        """Returns no arguments: without `srun`, a user's job starts Snakemake once, not twice."""
        return ""

    def submit(self, job: Job) -> None:
        self._submitter.submit(self.run_job, job)

    def run_job(self, job: Job) -> None:
        try:
            while not (self._is_ending.is_set() or self._submit(job)):
                self._is_ending.wait(_RETRY_SECONDS)
        except Exception as error:  # nothing else would hear of it, on this thread
            self.report_job_error(SubmittedJobInfo(job), f"{error} ")
        finally:
            self._refused = {}

    def ask_about(self, jobs: list[Submitted]) -> Iterator[tuple[Submitted, str | None]]:
        listed = {own: self._run.jobs(own) for own in {job.aux["cluster"] for job in jobs}}
        self._pending = {}
        for job in jobs:
            if (answer := listed[job.aux["cluster"]]) is not None:
                yield job, self._cause(job, answer.get(job.external_jobid))
        self._write_queue()

    def stop(self, job: Submitted) -> None:
        self._run.cancel(job.aux["cluster"], job.external_jobid)

    def cancel_jobs(self, active_jobs: list[Submitted]) -> None:
        self._stop_submitting()
        self._run.cancel_all()

    def shutdown(self) -> None:
        self._stop_submitting()
        super().shutdown()
        QUEUE.unlink(missing_ok=True)
        if not self.active_jobs:
            self._run.forget()

    def _stop_submitting(self) -> None:
        self._is_ending.set()
        self._submitter.shutdown(cancel_futures=True)

    def _submit(self, job: Job) -> bool:
        """Returns False if Slurm cannot take the job yet."""
        named = (job.resources.get(key) for key in ("cluster", "clusters", "slurm_cluster"))
        clusters = str(next(filter(None, named), LOCAL))
        log = Path(self.slurm_logdir, f"rule_{job.name}", stock.get_job_wildcards(job), "%j.log")
        log.parent.mkdir(parents=True, exist_ok=True)
        self._run.remember_clusters(clusters)
        done = subprocess.run(self._sbatch(job, log), shell=True, capture_output=True, text=True)
        if not done.returncode and (printed := _PRINTED_ID.findall(done.stdout)):
            self._accept(job, printed[-1][1] or clusters, printed[-1][0], log)
            return True
        may_exist = not done.returncode or re.search(_UNCERTAIN, done.stderr)
        if may_exist and (found := self._look_for(job, clusters)):
            self._accept(job, *found, log)
            return True
        self.revoke(job)
        if not (reason := _TEMPORARY.search(done.stderr)):
            raise WorkflowError(f"sbatch refused the job: {done.stderr.strip()}")
        if not self._refused:
            self.logger.info(f"Job {job.jobid} waits. It is not accepted yet: {reason[0]}.")
        self._refused = dict.fromkeys(map(str, job.output), f"not accepted yet: {reason[0]}")
        self._write_queue()
        return False

    def _sbatch(self, job: Job, log: Path) -> str:
        """Returns the call. Only sbatch judges the account and the default partition."""
        settings, account = self.workflow.executor_settings, job.resources.get("slurm_account")
        has_choice = settings.partition_config or os.environ.get("SNAKEMAKE_SLURM_PARTITIONS")
        is_chosen = has_choice or job.resources.get("slurm_partition")
        stock.validate_slurm_extra(job)
        command, wildcards = self.format_job_exec(job), stock.get_job_wildcards(job)
        known = {
            "run_uuid": self.run_uuid,
            "slurm_logfile": log,
            "comment_str": f"{self.submission_of(job)}_rule_{job.name}_wildcards_{wildcards}",
            "account": f"-A {shlex.quote(str(account))}" if account else "",
            "partition": self.get_partition_arg(job) if is_chosen else "",
            "workdir": self.workflow.workdir_init,
        }
        excluded = set(re.findall(r"[^,\s]+", settings.exclude_failed_nodes or ""))
        call = stock.get_submit_command(job, known, settings, excluded) + stock.set_gres_string(job)
        return f"{call} --wrap={shlex.quote(command)}"

    def _look_for(self, job: Job, clusters: str) -> tuple[str, str] | None:
        """Finds its latest submission by its comment, unless the site's settings drop comments."""
        for cluster in clusters.split(","):
            while (listed := self._run.jobs(cluster)) is None:
                if self._is_ending.wait(_RETRY_SECONDS):
                    return None
            for job_id, found in listed.items():
                named = re.match(r"(job-\d+)_", found.comment)
                is_other = named and named[1] != self.submission_of(job)
                if (cluster, job_id) not in self._known and not is_other:
                    return cluster, job_id
        return None

    def _accept(self, job: Job, cluster: str, job_id: str, log: Path) -> None:
        self._known.add((cluster, job_id))
        self._run.remember_clusters(cluster)
        aux = {"cluster": cluster, "slurm_logfile": (log := log.with_name(f"{job_id}.log"))}
        self.logger.info(f"Job {job.jobid} is Slurm job {job_id} (log: {log}).")
        self.report_job_submission(SubmittedJobInfo(job, job_id, aux))

    def _cause(self, job: Submitted, listed: QueueEntry | None) -> str | None:
        if listed is None or listed.state == "COMPLETED":
            return GONE
        if listed.state != "PENDING":
            return None if listed.is_alive else f"ended as {listed.state}"
        job_id, outputs = job.external_jobid, list(map(str, job.job.output))
        if listed.can_never_start:
            cause = f"can never start: {listed.reason}"
            self._never_started |= dict.fromkeys(outputs, f"Slurm job {job_id} {cause}.")
            NEVER_STARTED.write_text(json.dumps(self._never_started))
            return cause
        self._pending |= dict.fromkeys(outputs, f"job {job_id}: {listed.reason}")
        if listed.reason == "PartitionTimeLimit":
            minutes = job.job.resources.get("runtime") or math.inf
            if limit := shorten_to_fit(job.aux["cluster"], job_id, listed.partitions, minutes):
                self.logger.info(f"Slurm job {job_id} gets its partition's limit, {limit}.")
        return None

    def _write_queue(self) -> None:
        QUEUE.write_text(json.dumps(self._pending | self._refused))


def _refuse_unsupported(settings: Any) -> None:
    if settings.array_jobs or any(word.startswith("--slurm-array-jobs") for word in sys.argv):
        raise WorkflowError("Array jobs are not supported. Small files share jobs by themselves.")
    for word in (word for word in sys.argv if word.startswith("--slurm-")):
        raise WorkflowError(f"{word} would have no effect. Write --sascsv-{word[2:]} instead.")
