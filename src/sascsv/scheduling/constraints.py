"""Which rule makes which output, as patterns for the rules' wildcards."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sascsv.columns import unique_names
from sascsv.study.plan import Plan
from sascsv.study.steps.conversions import JoinShards
from sascsv.study.steps.ownership import UNRECORDED

if TYPE_CHECKING:
    from sascsv.study.queries.steps import QueryResult

_NOTHING = "(?!)"  # a constraint that no value meets


@dataclass(frozen=True)
class OwnRule:
    """What one query's rule differs in."""

    rule: str
    ends: list[str]  # of its files' names
    query: str  # as a constraint
    variant: str


class Constraints:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def sharded(self, as_folder: bool) -> str:
        """A constraint on {format} that admits the outputs which are joined from shards."""
        steps = (step for step in self._plan.steps.values() if isinstance(step, JoinShards))
        paths = [s.output for s in steps if (s.extension == "parquet") == as_folder]
        return f"(?={_one_of(map(self._plan.study.below_output, paths))}(?:[.]json)?$)[^/]+"

    def unsharded(self) -> str:
        formats = _one_of({*self._plan.study.config.formats, "parquet"})
        return f"(?!{self.sharded(True)})(?!{self.sharded(False)}){formats}"

    def queries(self, rule: str) -> str:
        """A constraint on {query} that admits those that the rule of this kind makes."""
        results = self._plan.results.values()
        return _one_of(result.query_name for result in results if _shared_rule(result) == rule)

    def with_own_rules(self) -> Iterator[OwnRule]:
        results = self._plan.results
        rules = unique_names(
            re.sub(r"\W", "_", f"query_{r.query.kind}_{n}") for n, r in results.items()
        )
        for result, rule in zip(results.values(), rules, strict=True):
            if not _shared_rule(result):
                name, variant = result.query_name, result.definitions.variant
                ends = [path.name.removeprefix(name) for path in result.further_outputs]
                ends += [f"{end}.json" for end in ends if end not in UNRECORDED]
                ends.remove(".sql")
                yield OwnRule(
                    rule, ends, re.escape(name), re.escape(variant.name) if variant else ""
                )


def _shared_rule(result: QueryResult) -> str | None:
    """One with formats of its own, or in a variant, has none."""
    query = result.query
    if query.result_formats != ["csv"] or result.definitions.variant:
        return None
    return "steps" if query.kind == "filter" and query.count_tables else query.kind


def _one_of(names: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, sorted(names, reverse=True))) or _NOTHING})"
