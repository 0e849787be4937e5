"""What the Snakefile talks to. Every cluster job imports this, so it stays light."""

from __future__ import annotations

import fcntl
import os
import shutil
import sys
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sascsv.errors import SasCsvError, explaining, printable
from sascsv.study.jobs import RUNS, Job, group_steps, receipt_of
from sascsv.study.steps import Step, pending_steps

if TYPE_CHECKING:
    from sascsv.study.plan import Plan


@contextmanager
def plain_faults() -> Iterator[None]:
    try:
        yield
    except SasCsvError as error:
        sys.exit(f"sascsv: {error}")


class Run:
    """The jobs of one `snakemake` call. A cluster job knows only its own, from that job's file."""

    def __init__(self) -> None:
        self.id = f"{time.strftime('%Y%m%dT%H%M%S')}-{os.getpid()}"
        self.jobs: dict[str, Job] = {}  # by name
        self.max_io_jobs: int | None = None
        self._plan: Plan | None = None
        self._step_at: dict[str, str] = {}  # by the absolute path of an output
        self._receipts: dict[str, str] | None = None  # by step

    def plan(self, files: Sequence[Path], overrides: Mapping[str, Any]) -> None:
        from sascsv.study.plan import Plan

        with plain_faults():
            self._plan = plan = Plan(files, overrides)
            plan.check_outputs()
        self.max_io_jobs = plan.study.config.max_io_jobs
        steps = [*plan.steps.values(), plan.report_step(after=[])]
        self._step_at = {os.path.abspath(p): s.name for s in steps for p in (s.output, *s.also)}

    def outputs_among(self, words: Iterable[str]) -> set[str]:
        return {word for word in words if os.path.abspath(word) in self._step_at}

    def receipts(
        self, target: str, targets: Collection[str], forced: Collection[str], force_all: bool
    ) -> list[str]:
        """What `target` waits for. `targets` and `forced` are all the rules and paths typed."""
        if self._receipts is None:
            self._receipts = self._schedule(targets or ["all"], forced, force_all)
        return sorted({self._receipts[s] for s in self._steps_for(target) if s in self._receipts})

    def job(self, wildcards: Any) -> Job:
        if wildcards.job not in self.jobs:
            with plain_faults():
                self.jobs[wildcards.job] = Job.load(wildcards.run, wildcards.job)
        return self.jobs[wildcards.job]

    def start(self) -> None:
        """Removing an earlier run's files is what stops any of its jobs that are still alive."""
        with plain_faults(), explaining("write", RUNS):
            self._lock()
            for earlier in RUNS.glob("*T*"):
                shutil.rmtree(earlier, ignore_errors=True)
            for job in self.jobs.values():
                job.save()
            assert self._plan
            for step in self._plan.steps.values():
                if step.is_current():
                    step.renew_records()

    def finish(self, succeeded: bool) -> None:
        from sascsv.study.findings import findings
        from sascsv.study.runner import discard_unfinished

        for job in self.jobs.values():
            for step in job.steps if not succeeded else ():
                discard_unfinished(step)
        shutil.rmtree(RUNS / self.id, ignore_errors=True)
        assert self._plan
        for line in findings(
            self._plan, (step for job in self.jobs.values() for step in job.steps)
        ):
            print(printable(line), file=sys.stderr)
        if not succeeded:
            self._report_failures(self._plan)
        self._lock_file.close()

    def _steps_for(self, target: str) -> list[str]:
        assert self._plan
        if target == "verify":
            return self._plan.verifications
        return [self._step_at.get(os.path.abspath(target), "report")]

    def _schedule(
        self, targets: Collection[str], forced: Collection[str], force_all: bool
    ) -> dict[str, str]:
        plan = self._plan
        assert plan
        named = {name for path in self.outputs_among(forced) for name in self._steps_for(path)}
        again = [
            step.name
            for step in plan.steps.values()
            if force_all or step.rule in forced or step.name in named
        ]
        wanted = {name for target in targets for name in self._steps_for(target)} | named
        whole = "report" in wanted
        # An output that was edited is normally made again. `verify` is there to report it.
        check_contents = "verify" not in targets
        steps = pending_steps(plan.steps, [*wanted, *plan.wanted * whole], again, check_contents)
        report = plan.report_step(after=steps)
        if whole and (steps or "report" in {*forced, *named} or not report.is_current()):
            steps.append(report)
        return self._make_jobs(plan, steps, bool(again))

    def _make_jobs(self, plan: Plan, steps: list[Step], forced: bool) -> dict[str, str]:
        groups, config = group_steps(steps), plan.study.config
        receipts = {
            s.name: receipt_of(self.id, *key) for key, members in groups.items() for s in members
        }
        for (rule, name), members in groups.items():
            own = receipt_of(self.id, rule, name)
            needs = sorted(
                {receipts.get(need, own) for step in members for need in step.needs} - {own}
            )
            self.jobs[name] = Job(
                self.id,
                rule,
                name,
                members,
                needs,
                config.max_threads,
                config.query_memory_mb,
                forced,
            )
        return receipts

    def _lock(self) -> None:
        """Unlike Snakemake's lock, this one ends with the process, so kill -9 needs no --unlock."""
        RUNS.mkdir(parents=True, exist_ok=True)
        self._lock_file = (RUNS / "lock").open("a")
        try:
            fcntl.flock(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SasCsvError(
                "another snakemake is running in this folder. Wait for it, or stop it."
            ) from None
        except OSError:
            pass  # some cluster file systems have no locks

    @staticmethod
    def _report_failures(plan: Plan) -> None:
        from sascsv.study.actions import write_text
        from sascsv.study.report import render_report
        from sascsv.study.status import describe_failures, statuses

        with suppress(SasCsvError):  # a full disk is the failure, and is named below
            write_text(plan.study.report, render_report(plan), {})
        print(describe_failures(statuses(plan)), file=sys.stderr)
