"""A step is plain data that says what to read, what to make, and how."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from sascsv.core.checksum import Checksum
from sascsv.core.shared_reads import Sharer
from sascsv.core.staging import staged
from sascsv.records.guard import Guard
from sascsv.records.recipe import Recipe
from sascsv.records.record import Record, write_record
from sascsv.study.steps.inputs import Input
from sascsv.study.steps.ownership import check_output
from sascsv.study.steps.reasons import Reason


@dataclass(frozen=True)
class Task:
    """Holds what a step is given when it runs."""

    threads: int
    memory_mb: int
    log: Callable[[str], None]
    progress: Callable[[float], None]
    guard: Guard
    made_from: Callable[[], Recipe]  # to be called once all has been read
    sharer: Sharer | None = None  # if other steps read the same input at the same time


@dataclass(frozen=True, eq=False, kw_only=True)
class Step(ABC):
    """One unit of work in a study.

    A step names other steps only by their outputs, so a job can be given one on its own.
    """

    is_query: ClassVar[bool] = False

    name: str  # unique, and safe in a path and in a shell
    output: Path
    further_outputs: Sequence[Path] = ()
    files: Mapping[str, Input] = field(default_factory=dict)  # from outside the study
    needs: Mapping[str, Path] = field(default_factory=dict)  # outputs, by their steps' names
    # The steps that run first, in this one's job: those of a batch, or some that it reads.
    parts: Sequence[Step] = ()
    needs_no_job: bool = False  # it is hidden, and may run in the job of a step that reads it

    # With its inputs, these decide whether a stored output is still right.
    versions: dict[str, int] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)

    size: int = 0  # the bytes of delivered data behind it
    may_be_slow: bool = False  # whatever its size
    needs_all_memory: bool = False  # of `query_memory_mb`, since it cannot spill to disk
    nodes: int = 1
    engine_mb: int = 0  # what a query's engine needs, whatever the data

    @abstractmethod
    def run(self, task: Task) -> None: ...

    def check(self, guard: Guard) -> None:
        """Raises unless all that it would replace is the study's own."""
        check_output(self.output, guard)

    def own_guard(self) -> Guard:
        """Returns the guard for its job, which knows only its own inputs."""
        return Guard((file.path for file in self.files.values()), redoes_changed=True)

    @property
    def inputs(self) -> Mapping[str, Input]:
        """Returns all that its recipe names."""
        return {**self.files, **{name: Input("made", path) for name, path in self.needs.items()}}

    def defect(self, record: Record) -> Reason | None:
        """Says why the output must be made again although its recipe still holds."""
        return None

    def files_made(self, record: Record) -> dict[Path, Checksum | None]:
        """Returns its files, each with its checksum if it has no record of its own."""
        return {self.output: None}


def write_text(
    target: Path, text: str, made_from: Recipe | None, watched: dict[str, list[int]] | None = None
) -> None:
    with staged(target, is_small=True) as path:
        path.write_text(text, "utf-8", "backslashreplace")
        write_record(path, Record(Checksum.of_path(path), made_from=made_from, watched=watched))
