"""What a user must know once a run has ended, each thing said once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from sascsv.formats.record import read_record, unusual_from_json
from sascsv.formats.source import Unusual
from sascsv.formats.unusual import describe_unusual, some_of
from sascsv.queries.disclosure.counts import Counts
from sascsv.study.plan import Plan
from sascsv.study.steps import Step


def findings(plan: Plan, steps: Iterable[Step]) -> list[str]:
    """About those of the steps that are done. Results come last, where they are seen."""
    counts = Counts(plan.catalog.threshold if plan.catalog else 0)
    done = [step for step in steps if step.rule != "shard" and step.is_current()]
    conversions = [step for step in done if step.rule in ("convert", "join_shards")]
    results = [step for step in done if step.action == "query" and step.job]
    return [*_about_datasets(conversions, counts), *_about_results(plan, results, counts)]


def _about_datasets(conversions: list[Step], counts: Counts) -> Iterator[str]:
    by_dataset: dict[str, Unusual] = {}
    for step in conversions:  # each format of a dataset finds the same things
        found = unusual_from_json((read_record(Path(step.output)) or {})["unusual"])
        by_dataset[step.inputs["source"].path] = (
            by_dataset.get(step.inputs["source"].path, Counter()) | found
        )
    sentences = describe_unusual(sum(by_dataset.values(), Counter()), counts.shown)
    for kind in reversed(sentences):
        names = [
            Path(path).name
            for path, found in by_dataset.items()
            if any(k == kind for k, _ in found)
        ]
        yield f"{some_of(names, 3)}: {sentences[kind]}"


def _about_results(plan: Plan, results: list[Step], counts: Counts) -> Iterator[str]:
    for step in results:
        from sascsv.queries.notices import notices

        assert plan.catalog
        name = plan.catalog.query_at[step.output]
        # A list that the study made holds data.
        is_typed = not plan.catalog.files[name].made
        for notice in notices(read_record(Path(step.output)) or {}, counts, is_typed):
            yield f"{name}: {notice}"
