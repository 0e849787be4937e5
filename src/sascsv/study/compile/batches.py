"""Decides which steps share a job. The groups do not depend on what is done already."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sascsv.records.recipe import digest_of
from sascsv.study.config import layout
from sascsv.study.config.folder import Study
from sascsv.study.steps.base import Step
from sascsv.study.steps.batches import Batch
from sascsv.study.steps.conversions import Conversion, JoinShards

# On fewer bytes of delivered data, a step costs no more than the start of a job.
QUICK_TO_SCAN = 2**30  # for work on a few columns, or in the kernel
QUICK_TO_READ = 2**25  # for work on every cell
MANY_FILES = 200  # up to this many, each small visible output keeps a job of its own
_MOST_PARTS, _MOST_BYTES = 2500, 2**32


def compile_batches(
    study: Study, conversions: Sequence[Step], steps: Sequence[Step], verifications: Sequence[Step]
) -> list[Batch]:
    """Groups small conversions and verifications into batches.

    `conversions` are those among all the `steps` that the config asks for.
    """
    wanted = set(conversions)
    plain = [
        step
        for step in steps
        if isinstance(step, Conversion) and not (isinstance(step, JoinShards) or step.may_be_slow)
    ]
    small = [s for s in plain if s in wanted and s.size <= study.config.in_place_mb * 1e6]
    for_queries = [s for s in plain if s not in wanted and s.size < QUICK_TO_SCAN]
    checks = [step for step in verifications if step.size < QUICK_TO_READ]
    return [
        *_batches(study, small if len(small) > MANY_FILES else [], has_readers=True),
        *_batches(study, for_queries, has_readers=True),
        *_batches(study, checks, has_readers=False),
    ]


def _batches(study: Study, steps: Sequence[Step], has_readers: bool) -> Iterator[Batch]:
    groups: list[list[Step]] = []
    size = 0
    for step in steps:
        if not groups or len(groups[-1]) == _MOST_PARTS or size + step.size > _MOST_BYTES:
            groups.append([])
            size = 0
        groups[-1].append(step)
        size += step.size
    for parts in groups:
        name = digest_of([str(part.output) for part in parts])
        yield Batch(
            name=f"batches/{name}",
            output=study.path(layout.BATCH, batch=name),
            parts=parts,
            has_readers=has_readers,
        )
