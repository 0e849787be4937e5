"""The Slurm jobs of one run. They share a name, and each call gives it and their cluster."""

from __future__ import annotations

import math
import re
import time
from dataclasses import dataclass

from sascsv.study.runs.lock import STATE
from sascsv.workflow.clusters.commands import ask, refuse_if_installed

_SAVED = STATE / "slurm-job-name"  # the name, and then a line for each further cluster
LOCAL = ""  # the cluster of the login node
# Slurm adds states now and then, so any other counts as alive.
_FINAL = re.compile(
    r"BOOT_FAIL|CANCELLED.*|COMPLETED|DEADLINE|FAILED|NODE_FAIL|OUT_OF_MEMORY|PREEMPTED|TIMEOUT"
)
_NEVER_STARTS = re.compile(
    r"\w*Max\w*Per(Job|Node)\w*|QOSMin\w+|MaxMemPerLimit|Invalid(Account|QOS)|\w+NotAllowed"
    r"|PartitionConfig|PartitionNodeLimit|BadConstraints"
)


@dataclass(frozen=True)
class QueueEntry:
    """One line of squeue."""

    state: str
    reason: str
    partitions: list[str]
    comment: str = ""

    @property
    def is_alive(self) -> bool:
        return not _FINAL.fullmatch(self.state)

    @property
    def can_never_start(self) -> bool:
        """Tells whether the job's reason for waiting means that it can never start.

        With several partitions, the reason is about one of them, and another may fit.
        """
        is_about_all = not self.partitions[1:] or self.reason == "InvalidAccount"
        return is_about_all and bool(_NEVER_STARTS.fullmatch(self.reason))


class SlurmRun:
    def __init__(self, name: str, clusters: list[str] | None = None) -> None:
        self._name, self._clusters = name, {LOCAL, *(clusters or [])}

    def remember_clusters(self, clusters: str) -> None:
        """Saves where its jobs may be, so that the next run can cancel them after a kill."""
        self._clusters |= set(clusters.split(","))
        _SAVED.write_text("\n".join([self._name, *sorted(self._clusters - {LOCAL})]))

    def forget(self) -> None:
        _SAVED.unlink(missing_ok=True)

    def jobs(self, cluster: str) -> dict[str, QueueEntry] | None:
        """Returns its jobs by their ids, or None if that cluster does not answer."""
        options = ["-h", "--me", "--all", "--states=all", "-o", "%i|%T|%r|%P|%k"]
        lines = ask("squeue", *options, f"--name={self._name}", *_on(cluster))
        rows = (line.split("|", 4) for line in lines or [] if line.count("|") >= 3)
        found = {row[0]: QueueEntry(row[1], row[2], row[3].split(","), *row[4:]) for row in rows}
        return None if lines is None else found

    def cancel(self, cluster: str, *ids: str) -> None:
        """Cancels these of its jobs, or all that it has on the cluster."""
        ask("scancel", f"--name={self._name}", *_on(cluster), *ids)

    def cancel_all(self) -> None:
        for cluster in self._clusters.copy():
            self.cancel(cluster)

    def has_live_jobs(self) -> bool:
        answers = list(map(self.jobs, self._clusters))
        if None in answers:
            refuse_if_installed("squeue", _SAVED)
        return any(job.is_alive for answer in answers for job in (answer or {}).values())


def shorten_to_fit(cluster: str, job_id: str, partitions: list[str], minutes: float) -> str | None:
    """Lowers a job's time limit if none of its partitions allows that long.

    The job gets the longest limit of any of them. Returns that limit, or None if unchanged.
    """
    limits = []
    for partition in partitions:
        shown = ask("scontrol", *_on(cluster), "--all", "show", "partition", partition)
        limits += re.findall(r"MaxTime=(\S+)", " ".join(shown or [])) or ["UNKNOWN"]
    if _minutes(longest := max(limits, key=_minutes)) >= minutes:
        return None
    ask("scontrol", *_on(cluster), "update", f"JobId={job_id}", f"TimeLimit={longest}")
    return str(longest)


def cancel_orphans() -> None:
    """Cancels a killed run's jobs. One that failed later would delete the new run's output."""
    if _SAVED.exists():
        name, *clusters = _SAVED.read_text().split("\n")
        run = SlurmRun(name, clusters)
        while name and run.has_live_jobs():
            run.cancel_all()
            time.sleep(1)
        run.forget()


def _on(cluster: str) -> list[str]:
    return [f"--clusters={cluster}"] if cluster else []


def _minutes(limit: str) -> float:
    if not (found := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d+):\d+", limit)):
        return math.inf
    days, hours, minutes = (int(part or 0) for part in found.groups())
    return (24 * days + hours) * 60 + minutes
