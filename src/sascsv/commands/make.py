"""Runs the one job of a study that makes an output."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sascsv.core.errors import SasCsvError, nearest
from sascsv.core.parallel import allowed_threads
from sascsv.formats.location import file_of
from sascsv.study.runs.jobs import Job, handed_job, use_scratch
from sascsv.study.runs.logs import LOGS

if TYPE_CHECKING:
    from sascsv.study.config.model import Origin


def make(
    origin: Callable[[], Origin],
    output: Path,
    threads: int | None = None,
    memory_mb: int | None = None,
    log: Path | None = None,
    source: Path | None = None,
) -> None:
    """Runs the job that makes `output`. The job's inputs must already exist.

    `log` becomes a link to the job's latest log.
    """
    os.environ.setdefault("POLARS_MAX_THREADS", str(threads := threads or allowed_threads()))
    job = handed_job(output) or _compiled_job(origin(), output)
    if source:
        own = job.step.files["source"].path if "source" in job.step.files else Path()
        if source.resolve() != file_of(own).resolve():
            raise SasCsvError(f"{output}: the study does not make this from {source}.")
    try:
        job.run(threads, memory_mb)
    finally:
        if log:
            _link_to_latest_log(log, job)


def _compiled_job(origin: Origin, output: Path) -> Job:
    """Serves a typed command, and a step whose input a rule of the user's has just made."""
    from sascsv.publish.page import report_step
    from sascsv.study.compile.plan import compile_plan
    from sascsv.study.config.model import LoadedConfig
    from sascsv.study.freshness import Freshness
    from sascsv.study.plan import raise_errors
    from sascsv.study.schedule import Request, Schedule

    use_scratch(LoadedConfig(origin).config.scratch)  # compiling may already unpack a file
    freshness = Freshness(plan := compile_plan(origin))
    steps = {path: step for step in plan.results.values() for path in step.further_outputs}
    step = {**steps, **plan.by_output}.get(output)
    if not (step := report_step(freshness) if output == plan.study.report else step):
        raise_errors(plan.study, plan.errors)
        known = map(str, [*steps, *plan.by_output])
        raise SasCsvError(f"{output}: the study has no such output.{nearest(str(output), known)}")
    return Schedule(freshness, Request(wants_everything=False, is_one_job=True)).job(step)


def _link_to_latest_log(link: Path, job: Job) -> None:
    with suppress(OSError, ValueError):
        logs = (
            log for step in (*job.step.parts, job.step) for log in (LOGS / step.name).glob("*.log")
        )
        latest = max(logs, key=lambda log: log.name)
        link.unlink(missing_ok=True)
        link.symlink_to(os.path.relpath(latest.resolve(), link.parent.resolve()))
