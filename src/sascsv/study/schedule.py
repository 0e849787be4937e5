"""Turns a plan into one run's jobs: which steps run, which share a job, and what each waits for."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sascsv.records.record import record_path
from sascsv.study.config import layout
from sascsv.study.freshness import Freshness
from sascsv.study.runs.jobs import Job
from sascsv.study.steps.base import Step
from sascsv.study.steps.batches import Batch
from sascsv.study.steps.conversions import Conversion

if TYPE_CHECKING:
    from sascsv.study.steps.queries import QueryResult


@dataclass(frozen=True)
class Request:
    """Says what the run was asked for, and what the user's own rules do."""

    targets: Collection[str] = ()
    wants_everything: bool = True
    forces_all: bool = False
    # Options such as --forcerun and --until name rules, so each step then has a job of its own.
    names_jobs: bool = False
    is_one_job: bool = False  # it is started by hand, so it runs all the hidden steps that it needs
    is_made_by_user: Callable[[Path], bool] = lambda path: False
    may_be_read_by_user: Callable[[Path], bool] = lambda path: False


class Schedule:
    """The decisions about which steps run, and in which jobs.

    They depend only on the plan, the records and the request.
    """

    def __init__(self, freshness: Freshness, request: Request) -> None:
        self.freshness, self.plan, self.request = freshness, freshness.plan, request
        self.follows_users_rule: Callable[[Step], bool] = cache(self._follows_users_rule)
        self._members_by_user = cache(self._find_members_by_user)
        self._jobs_reading = cache(self._find_jobs_reading)

    def is_due(self, step: Step) -> bool:
        return self.request.forces_all or self.freshness.reason(step) is not None

    def may_run(self, step: Step) -> bool:
        """Tells whether it is due, or Snakemake may find a reason of its own to run it."""
        return self.is_due(step) or self.request.names_jobs or self.follows_users_rule(step)

    def may_be_read_by_user(self, step: Step) -> bool:
        visible = [p for p in (step.output, *step.further_outputs) if layout.WORK not in p.parts]
        return any(map(self.request.may_be_read_by_user, [*visible, *map(record_path, visible)]))

    def job(self, step: Step) -> Job:
        study = self.plan.study
        return Job(
            step=replace(step, parts=parts) if (parts := self.parts(step)) or step.parts else step,
            followers=self._followers.get(step, []),
            prebuilt=study.path(layout.PREBUILT),
            replaces_folder=isinstance(step, Conversion) and step.output.is_dir(),
            size_is_known=not self.follows_users_rule(step),
            memory_mb=study.config.query_memory_mb,
            scratch=study.config.scratch,
        )

    def parts(self, step: Step) -> list[Step]:
        """Returns the steps that run inside this one's job."""
        if self.request.names_jobs or not self.may_run(step):
            return []
        if isinstance(step, Batch):
            return list(filter(self._may_batch, step.parts))
        found: dict[Step, None] = {}
        for needed in self.plan.needs(step):
            if needed.needs_no_job and self.is_due(needed) and not self._has_own_job(needed):
                found |= dict.fromkeys([*self.parts(needed), needed])
        return list(found)

    def waits_for(self, step: Step) -> list[Step]:
        """Returns the steps whose jobs must end before this one's starts."""
        if not self.may_run(step):
            # Snakemake would pass their reruns on, but the record shows that it stays right.
            return [needed for needed in self.plan.needs(step) if not self.is_due(needed)]
        own = dict.fromkeys([*self.parts(step), step])
        needs = [needed for each in own for needed in self.plan.needs(each) if needed not in own]
        leaders = [self._leaders[each] for each in own if each in self._leaders]
        stacks = [other for each in own for other in self._stacked_by_user(each)]
        return self.jobs_for([*needs, *leaders, *stacks])

    def jobs_for(self, steps: Iterable[Step]) -> list[Step]:
        """Returns the steps, with its batch in place of each that has one in this run."""
        return list(dict.fromkeys(self._batch_of.get(step, step) for step in steps))

    @cached_property
    def _needed(self) -> dict[Step, None]:
        """Holds the due steps that the targets lead to. A deleted copy may not be among them."""
        found = list(filter(self.is_due, [*self.plan.wanted, *self.plan.verifications]))
        needed = dict.fromkeys(found)
        for step in found:
            new = [n for n in self.plan.needs(step) if n not in needed and self.is_due(n)]
            needed |= dict.fromkeys(new)
            found += new
        return needed

    def _has_own_job(self, step: Step) -> bool:
        """Tells whether several jobs read this hidden step, so that none of them can run it."""
        return not self.request.is_one_job and len(self._jobs_reading(step)) > 1

    def _find_jobs_reading(self, step: Step) -> set[Step]:
        """Returns the steps whose jobs read this one's output, or may do so."""
        found = set[Step]()
        for reader in filter(self.may_run, self._readers.get(step, [])):
            is_part = reader.needs_no_job and self.is_due(reader) and not self._has_own_job(reader)
            found |= self._jobs_reading(reader) if is_part else {reader}
        return found

    @cached_property
    def _readers(self) -> dict[Step, list[Step]]:
        found: dict[Step, list[Step]] = {}
        for step in filter(lambda step: step.is_query, self.plan.steps):
            if step in self._needed or self.follows_users_rule(step):
                for needed in self.plan.needs(step):
                    found.setdefault(needed, []).append(step)
        return found

    def _may_batch(self, part: Step) -> bool:
        """Tells whether a step may run in a batch.

        An output that another rule asks for must have its own job, and no second writer.
        """
        is_asked_for = str(part.output) in self.request.targets or self.may_be_read_by_user(part)
        return part in self._needed and not (is_asked_for or self.follows_users_rule(part))

    @cached_property
    def _batch_of(self) -> dict[Step, Step]:
        unasked = set() if self.request.wants_everything else set(self.plan.conversions)
        return {
            part: batch
            for batch in self.plan.batches
            if len(parts := self.parts(batch)) > 1 and parts[0] not in unasked
            for part in parts
        }

    @cached_property
    def _followers(self) -> dict[Step, list[Conversion]]:
        """Returns the conversions that run in another conversion's job, by that leader.

        Formats that are out of date together are made from one read, in the job of the first.
        """
        together: dict[object, list[Conversion]] = {}
        if self.request.wants_everything and not self.request.names_jobs:
            for step in self._needed:
                if isinstance(step, Conversion) and step.can_share_read:
                    together.setdefault((step.dataset.name, step.options.part), []).append(step)
        return {
            leader: followers
            for leader, *followers in together.values()
            if leader not in self._batch_of and not self.follows_users_rule(leader)
        }

    @cached_property
    def _leaders(self) -> dict[Step, Step]:
        return {each: leader for leader, others in self._followers.items() for each in others}

    def _follows_users_rule(self, step: Step) -> bool:
        """Tells whether a step depends on a file that a user's rule makes.

        Such a step's inputs may still change, so its job compiles the study again.
        """
        is_made = any(self.request.is_made_by_user(file.path) for file in step.files.values())
        needs = [*self.plan.needs(step), *self._stacked_by_user(step)]
        return is_made or any(map(self.follows_users_rule, needs))

    def _stacked_by_user(self, step: Step) -> list[Step]:
        """Returns, for a scan, what a user's rule adds to its stack, and so to its columns."""
        result = self._result_of_scan.get(step.output)
        return self._members_by_user(result) if result else []

    def _find_members_by_user(self, result: QueryResult) -> list[Step]:
        members = (self.plan.by_output[Path(member.path)] for member in result.scope.members)
        return list(filter(self.follows_users_rule, members))

    @cached_property
    def _result_of_scan(self) -> dict[Path, QueryResult]:
        results = self.plan.results.values()
        return {Path(scan.path): result for result in results for scan in result.partitions}
