"""A crowd of small files is converted ahead, in batches, and then moved into place."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sascsv.errors import SasCsvError
from sascsv.formats.records.guard import Guard
from sascsv.formats.records.recipe import digest_of
from sascsv.parallel import ordered_map
from sascsv.study.runs.attempts import attempt, run_step
from sascsv.study.steps.ahead import adopt
from sascsv.study.steps.base import Step, Task
from sascsv.study.steps.conversions import Conversion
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

        def convert(member: Conversion) -> None:
            if member.outdated():
                with suppress(SasCsvError), attempt(member, 1, task.memory_mb, True) as own:
                    member.convert(self.place_of(member), own)

        for number, _ in enumerate(ordered_map(convert, self.members, task.threads)):
            task.progress(number / len(self.members))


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
        if not adopt(member, self._batch.place_of(member)):
            member.check(member.own_guard())
            remove(member.output)
            run_step(member, 1, memory_mb)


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
