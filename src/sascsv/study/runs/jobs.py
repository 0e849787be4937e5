"""A job is a step, with the small steps that run inside it and the formats that share its read."""

from __future__ import annotations

import os
import pickle
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sascsv.core.errors import PlacedError, SasCsvError, StorageError, some_of, wrap_os_errors
from sascsv.core.parallel import ordered_map
from sascsv.records.recipe import digest_of
from sascsv.study.runs.attempts import run_step
from sascsv.study.runs.lock import HANDED_JOBS, run_id
from sascsv.study.runs.prebuilt import adopt, is_prebuilt, run_with_followers
from sascsv.study.steps.base import Step
from sascsv.study.steps.batches import Batch
from sascsv.study.steps.conversions import Conversion
from sascsv.study.steps.ownership import remove

_WORTH_THREADS = 2**25  # bytes; a smaller file gains nothing from a second thread


@dataclass(frozen=True)
class Job:
    step: Step  # with only the parts that are to run
    followers: Sequence[Conversion]  # it prebuilds these from its own read of the input
    prebuilt: Path  # the folder in which they wait for their own jobs
    replaces_folder: bool  # Snakemake deletes the record of a folder of shards, but not the folder
    size_is_known: bool  # false if a rule of the user's may still make or replace its input
    memory_mb: int
    scratch: str | None

    @property
    def work(self) -> list[Step]:
        """Returns the steps that it must compute, and not just move into place."""
        steps = self.step.parts if isinstance(self.step, Batch) else [self.step]
        return [step for step in steps if not is_prebuilt(step, self.prebuilt)]

    def run(self, threads: int, memory_mb: int | None = None) -> None:
        step, memory_mb = self.step, memory_mb or self.memory_mb
        use_scratch(self.scratch)
        if self.replaces_folder:
            remove(step.output)
        if isinstance(step, Batch):
            self._run_batch(step, threads, memory_mb)
        else:
            for part in step.parts:
                self._make(part, threads, memory_mb)
        self._make(step, threads, memory_mb, self.followers)

    def _make(
        self, step: Step, threads: int, memory_mb: int, followers: Sequence[Conversion] = ()
    ) -> None:
        if absent := [name for name, path in step.needs.items() if not path.exists()]:
            raise PlacedError(f"{step.name}: it needs {some_of(absent)}, which was not made.")
        if followers:
            run_with_followers(step, followers, self.prebuilt, threads, memory_mb)
        elif not adopt(step, self.prebuilt):
            run_step(step, threads, memory_mb)

    def _run_batch(self, batch: Batch, threads: int, memory_mb: int) -> None:
        at_once = threads if _suit_one_thread_each(batch.parts, threads) else 1
        largest_first = sorted(batch.parts, key=lambda part: -part.size)

        def make(part: Step) -> SasCsvError | None:
            try:
                self._make(part, threads // at_once, memory_mb)
            except SasCsvError as error:
                with suppress(SasCsvError):  # an outdated output must not outlast a failed rerun
                    part.check(part.own_guard())
                    remove(part.output)
                return error
            return None

        errors = list(filter(None, ordered_map(make, largest_first, at_once)))
        if errors and not batch.has_readers:
            raise SasCsvError("\n".join(map(str, errors)))
        for error in errors:
            if isinstance(error, StorageError):  # another attempt may succeed
                raise error


def _suit_one_thread_each(parts: Sequence[Step], threads: int) -> bool:
    """Files side by side keep the threads busier, if there are enough and they fit in memory."""
    large = [part for part in parts if part.size >= _WORTH_THREADS]
    if large and len(parts) < 2 * threads:
        return False
    return not any(isinstance(part, Conversion) and part.takes_much_memory for part in large)


def use_scratch(folder: str | None) -> None:
    """Moves a cluster job's temporary files. Python keeps the first folder that it has used."""
    if folder and {"SLURM_JOB_ID", "PBS_JOBID"} & os.environ.keys():
        os.environ["TMPDIR"] = scratch = os.path.expandvars(folder)
        with wrap_os_errors("write", scratch):
            os.makedirs(scratch, exist_ok=True)


def hand_over(jobs: Iterable[Job], study: Path) -> None:
    """Stores the jobs of the study in that folder. Each is pickled alone, and so loads alone."""
    stored: dict[str, bytes] = {}
    for job in jobs:
        outputs = map(str, (job.step.output, *job.step.further_outputs))
        stored |= dict.fromkeys(outputs, pickle.dumps(job))
    path = _folder_of_run() / digest_of(str(study))
    with wrap_os_errors("write", path):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(stored))


def handed_job(output: Path) -> Job | None:
    """Returns the job that the run which started this process has stored for that output."""
    for path in _folder_of_run().glob("*") if run_id() else ():
        with wrap_os_errors("read", path):
            if stored := pickle.loads(path.read_bytes()).get(str(output)):
                job: Job = pickle.loads(stored)
                return job
    return None


def _folder_of_run() -> Path:
    return HANDED_JOBS / digest_of(run_id())
