"""Says which rule makes which output, as constraints on the rules' wildcards."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sascsv.core.columns import unique_names
from sascsv.kinds import MODULES
from sascsv.study.config import layout
from sascsv.study.plan import Plan
from sascsv.study.steps.conversions import JoinShards
from sascsv.study.steps.ownership import UNRECORDED

if TYPE_CHECKING:
    from sascsv.study.steps.queries import QueryResult

_NOTHING = "(?!)"  # a constraint that no value meets


@dataclass(frozen=True)
class QueryRule:
    name: str
    query: str  # a constraint
    variant: str  # a constraint, or nothing in the main analysis
    suffixes: list[str]  # of its visible files and their records, but for the .sql file

    @property
    def stem(self) -> str:
        return layout.VARIANT_QUERY if self.variant else layout.QUERY

    @property
    def typed(self) -> str:
        return layout.TYPED_VARIANT_RESULT if self.variant else layout.TYPED_RESULT


class Constraints:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def sharded(self, as_folder: bool) -> str:
        """Returns a constraint on {format} that admits the outputs which are joined from shards."""
        steps = (step for step in self._plan.by_output.values() if isinstance(step, JoinShards))
        paths = [s.output for s in steps if (s.extension == "parquet") == as_folder]
        return f"(?={_one_of(map(self._plan.study.below_output, paths))}(?:[.]json)?$)[^/]+"

    def unsharded(self) -> str:
        formats = _one_of({*self._plan.study.config.formats, "parquet"})
        return f"(?!{self.sharded(True)})(?!{self.sharded(False)}){formats}"

    def queries(self, rule: str) -> str:
        """Returns a constraint on {query} that admits those of the rule `query_<rule>`."""
        return _one_of(result.scope.name for result in self._sharing(rule))

    def query_rules(self, written_out: Iterable[str]) -> Iterator[QueryRule]:
        """Yields a rule for each other kind, and one for each query whose files are special."""
        for kind in sorted({*MODULES, "steps"}.difference(written_out)):
            suffixes = next(map(_suffixes, self._sharing(kind)), [".csv"])
            yield QueryRule(f"query_{kind}", self.queries(kind), "", suffixes)
        results = {name: r for name, r in self._plan.results.items() if not r.query.intermediate}
        names = (re.sub(r"\W", "_", f"query_{r.query.kind}_{name}") for name, r in results.items())
        for result, name in zip(results.values(), unique_names(names), strict=True):
            if not _shared_rule(result):
                constraints = map(re.escape, (result.scope.name, result.variant))
                yield QueryRule(name, next(constraints), next(constraints), _suffixes(result))

    def _sharing(self, rule: str) -> list[QueryResult]:
        return [result for result in self._plan.visible_results if _shared_rule(result) == rule]


def _shared_rule(result: QueryResult) -> str | None:
    """Returns the name of the rule that a query shares with others, or None.

    A query with formats of its own, or in a variant, shares no rule.
    """
    query = result.query
    if query.result_formats != ["csv"] or result.variant:
        return None
    return "steps" if query.kind == "filter" and query.count_tables else query.kind


def _suffixes(result: QueryResult) -> list[str]:
    found = [path.name.removeprefix(result.scope.name) for path in result.further_outputs]
    found += [f"{suffix}.json" for suffix in found if suffix not in UNRECORDED]
    return [suffix for suffix in found if suffix != ".sql"]


def _one_of(names: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, sorted(names, reverse=True))) or _NOTHING})"
