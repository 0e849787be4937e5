"""A crowd of small files is converted ahead, in batches, and then moved into place."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sascsv.errors import SasCsvError, explaining
from sascsv.formats.records.guard import Guard
from sascsv.formats.records.recipe import digest_of
from sascsv.formats.records.record import read_record
from sascsv.staging import move_staged
from sascsv.study.runs.attempts import attempt, run_step
from sascsv.study.steps.base import Step, Task
from sascsv.study.steps.conversions import Conversion
from sascsv.study.steps.inputs import watch
from sascsv.study.steps.ownership import remove

# Up to this many, a job for each is quick enough.
CROWD = 200
_MEMBERS, _BYTES = 2500, 2**32


class Batch(Step):
    """It succeeds even if a member fails. That is reported when the member is to be published."""

    needs_a_job = True

    def __init__(self, members: Sequence[Conversion], folder: Path) -> None:
        name = f"batches/{digest_of([member.name for member in members])}"
        super().__init__(name, folder / name)
        self.members, self.size = members, sum(member.size for member in members)
        self.publishing = Publishing(self)

    def place_of(self, member: Conversion) -> Path:
        return self.output / digest_of(member.name) / member.output.name

    def check(self, guard: Guard) -> None:
        """It writes only into its own folder."""

    def run(self, task: Task) -> None:
        shutil.rmtree(self.output, ignore_errors=True)
        self.output.mkdir(parents=True)
        for number, member in enumerate(self.members):
            task.progress(number / len(self.members))
            if member.outdated():
                with (
                    suppress(SasCsvError),
                    attempt(member, 1, task.memory_mb, is_ahead=True) as own,
                ):
                    member.convert(self.place_of(member), own)


class Publishing(Step):
    def __init__(self, batch: Batch) -> None:
        super().__init__(f"{batch.name}/publish", batch.output.with_suffix(".published"))
        self._batch = batch
        self.left_out: set[Step] = set()  # members that have a job of their own

    def check(self, guard: Guard) -> None:
        """Each member is checked when its turn comes."""

    def run(self, task: Task) -> None:
        faults = []
        for member in self._batch.members:
            if member not in self.left_out and member.outdated():
                try:
                    self._publish(member, task.memory_mb)
                except SasCsvError as error:
                    faults.append(str(error))
        if faults:
            raise SasCsvError("\n".join(faults))
        self.output.touch()

    def _publish(self, member: Conversion, memory_mb: int) -> None:
        member.check(Guard([], redoes_changed=True))
        remove(member.output)
        prepared = self._batch.place_of(member)
        made_from = watch(member.versions, member.settings, member.inputs)()
        if (record := read_record(prepared)) and record.made_from == made_from:
            with explaining("write", member.output):
                member.output.parent.mkdir(parents=True, exist_ok=True)
                move_staged(prepared.parent, member.output.parent)
        else:
            run_step(member, 1, memory_mb)  # it failed, or its input has changed since


def batches(small: Sequence[Conversion], folder: Path) -> list[Batch]:
    """They do not depend on what is done already, so that each job finds the same ones."""
    groups: list[list[Conversion]] = [[]]
    size = 0
    if len(small) > CROWD:
        for member in small:
            if len(groups[-1]) == _MEMBERS or size + member.size > _BYTES:
                groups.append([])
                size = 0
            groups[-1].append(member)
            size += member.size
    return [Batch(members, folder) for members in groups if members]
