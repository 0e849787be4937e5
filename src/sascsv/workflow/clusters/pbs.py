"""The PBS or Torque jobs of one run."""

from __future__ import annotations

import getpass
import re
import sys
import time
from typing import Literal

from sascsv.study.runs.lock import STATE, run_id
from sascsv.workflow.clusters.commands import ask, refuse_if_installed

_SAVED = STATE / "pbs-jobs"  # a line for each job: its id, and its run
# "gone" is a job that ended without an error that the server still knows of.
State = Literal["alive", "failed", "gone"]


def state_of(job_id: str) -> State | None:
    """Returns None if the server does not answer."""
    if not (report := _report(job_id)):
        return None if ask("qstat", "-Q") is None else "gone"
    if not re.search(r"job_state = [CF]\b", report):
        return "alive"
    return "failed" if re.search(r"(?i)exit_status = -?[1-9]", report) else "gone"


def remember(job_id: str) -> None:
    """Saves its id, so that a later run can cancel it if this one is killed."""
    with _SAVED.open("a") as file:
        print(job_id, run_id().partition(" ")[0], file=file)


def forget() -> None:
    _SAVED.unlink(missing_ok=True)


def cancel_orphans() -> None:
    """Cancels a killed run's jobs, and waits until they have ended."""
    saved = (
        [line.partition(" ") for line in _SAVED.read_text().splitlines()] if _SAVED.exists() else []
    )
    alive = [job_id for job_id, _, run in saved if _may_belong_to(run, job_id)]
    while alive := list(filter(_is_alive, alive)):
        print(f"Cancelling a killed run's jobs: {' '.join(alive)}", file=sys.stderr)
        ask("qdel", *alive)
        time.sleep(5)
    forget()


def _is_alive(job_id: str) -> bool:
    if (state := state_of(job_id)) is None:
        refuse_if_installed("qstat", _SAVED)
    return state == "alive"


def _may_belong_to(run: str, job_id: str) -> bool:
    """Tells whether a PBS job may belong to this run.

    PBS reuses its ids, so the job must be this user's, and have the run among its
    variables.
    """
    report = "".join(_report(job_id).split())
    is_users = "Job_Owner" not in report or f"Job_Owner={getpass.getuser()}@" in report
    return is_users and ("Variable_List" not in report or run in report)


def _report(job_id: str) -> str:
    # PBS Pro and OpenPBS show a finished job only with -x. To Torque, -x means XML.
    return "\n".join(ask("qstat", "-f", job_id) or ask("qstat", "-x", "-f", job_id) or [])
