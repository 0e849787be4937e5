"""Gives a job such inputs that Snakemake reruns it just when our records say so.

Snakemake compares times, and times cannot tell: a new delivery may be older than the last. So an
input is `ancient`, and a step that is out of date gets one more input, which is newer than all.

An input whose own job may run stays plain. Snakemake passes no rerun on through an ancient input,
and does not look at the jobs behind a job that runs.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from snakemake.io import ancient

from sascsv.core.errors import PlacedError, wrap_os_errors
from sascsv.formats.location import file_of
from sascsv.records.recipe import digest_of
from sascsv.records.record import record_path
from sascsv.study.checks import PLACEHOLDER
from sascsv.study.runs.lock import STATE
from sascsv.study.schedule import Schedule
from sascsv.study.steps.base import Step
from sascsv.study.steps.conversions import Conversion, JoinShards
from sascsv.study.steps.reasons import Reason


class JobInputs:
    def __init__(self, schedule: Schedule, is_main: bool) -> None:
        """Prepares the jobs' inputs.

        In the main process, it also writes the files that `of` may name beside the real ones.
        """
        self._schedule, self._is_main = schedule, is_main
        steps = schedule.plan.by_output.values()
        files = {file_of(file.path) for step in steps for file in step.files.values()}
        self._links = {path: _link_for(path) for path in files if self._needs_link(path)}
        if is_main:
            self._write_links_and_reasons()

    def of(self, step: Step) -> dict[str, Any]:
        schedule = self._schedule
        source = file_of(step.dataset.path) if isinstance(step, Conversion) else None
        found = {"source": self._outside_file(source)} if source else {}
        if not self._is_main:  # the main process has waited for the rest
            return found
        files = dict.fromkeys(self._files_read([*schedule.parts(step), step]))
        found["files"] = [self._outside_file(path) for path in files if path != source]
        found["made"] = [
            str(path) if schedule.may_run(maker) else ancient(str(path))
            for maker in schedule.waits_for(step)
            # A shard's record is temporary too, and must last until it is read.
            for path in [maker.output, *[record_path(maker.output)] * isinstance(step, JoinShards)]
        ]
        # A user's rule may hold what the output was, even if that has been deleted since.
        is_held = any(map(Path.exists, declared_outputs(step))) or schedule.may_be_read_by_user(
            step
        )
        if is_held and (reason := schedule.freshness.reason(step)):
            found["outdated"] = str(_file_for(reason))
        return found

    def _files_read(self, steps: list[Step]) -> Iterator[Path]:
        for file in (file for step in steps for file in step.files.values()):
            if file.path.exists() or not file.is_optional:
                yield file_of(file.path)

    def _outside_file(self, path: Path) -> Any:
        is_made = self._schedule.request.is_made_by_user(path)
        # Snakemake overlooks a missing input as long as the output exists.
        if not (is_made or path.exists()):
            raise PlacedError(
                f"{path}: there is no such file, and no rule makes it. Check its path."
            )
        if path in self._links:
            return ancient(str(self._links[path]))
        return str(path) if is_made else ancient(str(path))

    def _needs_link(self, path: Path) -> bool:
        """Tells whether an input must be given to Snakemake through a link.

        Snakemake fails a job whose output is older than an input. A link has its own time.
        """
        is_ahead = _is_in_future(path) and not self._schedule.request.is_made_by_user(path)
        return is_ahead or bool(PLACEHOLDER.search(str(path)))

    def _write_links_and_reasons(self) -> None:
        with wrap_os_errors("write", STATE):
            for path, link in self._links.items():
                link.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    link.symlink_to(path.absolute())
            for path in map(_file_for, Reason):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(str(time.time_ns()))


def declared_outputs(step: Step) -> list[Path]:
    """Returns the outputs that its rule names, without their records."""
    return [step.output, *(step.further_outputs if step.is_query else [])]


def _is_in_future(path: Path) -> bool:
    return path.exists() and path.stat().st_mtime > time.time()


def _file_for(reason: Reason) -> Path:
    return STATE / "outdated" / reason.replace(" ", "-")


def _link_for(path: Path) -> Path:
    return STATE / "links" / digest_of(os.fsencode(path.absolute()).hex())
