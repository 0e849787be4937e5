"""What a user must know once a run has ended, each thing said once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from sascsv.core.errors import some_of
from sascsv.core.ranges import Ranges
from sascsv.core.unusual import Unusual, describe_unusual
from sascsv.records.record import required_record
from sascsv.study.checks import visible_leftovers
from sascsv.study.config.layout import QueryFolders
from sascsv.study.plan import Plan
from sascsv.study.steps.base import Step
from sascsv.study.steps.conversions import Conversion, Shard


def findings(plan: Plan, done: Sequence[Step]) -> Iterator[str]:
    """Yields the messages about what a run found. Results come last, where they are seen."""
    ranges = Ranges(plan.threshold)
    by_dataset: dict[str, Unusual] = {}
    for step in done:
        if isinstance(step, Conversion) and not isinstance(step, Shard):
            found = required_record(step.output).unusual
            # Each format of a dataset finds the same things.
            by_dataset[step.dataset.name] = by_dataset.get(step.dataset.name, Counter()) | found
    total: Unusual = Counter()
    for found in by_dataset.values():
        total.update(found)
    for kind, sentence in reversed(describe_unusual(total, ranges.rows).items()):
        names = [name for name, found in by_dataset.items() if any(k == kind for k, _ in found)]
        yield f"{some_of(names, 3)}: {sentence}"
    if plan.study.config.variants:
        folders = [
            QueryFolders(plan.study.output, name).results for name in plan.study.config.variants
        ]
        if stale := [path for path in visible_leftovers(plan) if Path(path).parent in folders]:
            yield f"{some_of(stale)}: left over from other parameters. See `sascsv clean`."
    if any(result in done for result in plan.results.values()):
        yield from _of_results(plan, done, ranges)


def _of_results(plan: Plan, done: Sequence[Step], ranges: Ranges) -> Iterator[str]:
    from sascsv.engine.run.notices import notices, rounded_tables

    rounded: dict[str, list[str]] = {}
    for name, result in plan.results.items():
        if result in done:
            record = required_record(result.output)
            # A list that the study made holds data.
            is_typed = not result.made_files
            yield from (f"{name}: {notice}" for notice in notices(record, ranges, is_typed))
            for table, note in rounded_tables(name, record).items():
                rounded.setdefault(note, []).append(table)
    for note, tables in rounded.items():
        yield f"{', '.join(tables)}: {note}"
