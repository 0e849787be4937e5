"""A crowd of small files. Batches convert them ahead, so that each file's own job is a rename."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sascsv.errors import SasCsvError
from sascsv.formats.guard import Guard
from sascsv.study.attempts import attempt
from sascsv.study.conversions import Conversion
from sascsv.study.recipes import digest_of
from sascsv.study.steps import Step, Task

# Up to this many, a job for each is quick enough.
CROWD = 200
_MEMBERS, _BYTES = 500, 2**32


class Batch(Step):
    """It succeeds even if a member fails, which that member's own job then reports."""

    needs_a_job = True

    def __init__(self, members: Sequence[Conversion], folder: Path) -> None:
        name = f"batches/{digest_of([member.name for member in members])}"
        super().__init__(name, folder / name)
        self.members, self.size = members, sum(member.size for member in members)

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
                with suppress(SasCsvError), attempt(member, 1, task.memory_mb) as own:
                    member.convert(self.place_of(member), own, own.origin())


def batches(small: Sequence[Conversion], folder: Path) -> list[Batch]:
    """They do not depend on what is done already, so that each job finds the same ones."""
    groups: list[list[Conversion]] = [[]]
    size = 0
    for member in small if len(small) > CROWD else []:
        if len(groups[-1]) == _MEMBERS or size + member.size > _BYTES:
            groups.append([])
            size = 0
        groups[-1].append(member)
        size += member.size
    return [Batch(members, folder) for members in groups if members]
