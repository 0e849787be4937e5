"""A plan holds every step of a study. `study/compile` makes it, and nothing changes it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sascsv.core.errors import SasCsvError
from sascsv.study.config.folder import Study
from sascsv.study.config.lines import with_lines
from sascsv.study.headers import HeaderCache
from sascsv.study.steps.base import Step
from sascsv.study.steps.batches import Batch
from sascsv.study.steps.conversions import Conversion
from sascsv.study.steps.verifications import Verification

if TYPE_CHECKING:
    from sascsv.engine.tables.table import Table
    from sascsv.study.steps.queries import QueryResult


@dataclass(frozen=True)
class Plan:
    study: Study
    by_output: Mapping[Path, Step]  # every step that can be asked for
    conversions: Sequence[Conversion]  # those that `formats` asks for
    results: Mapping[str, QueryResult]  # by the query's name, or by `<variant>/<query>`
    verifications: Sequence[Verification]
    batches: Sequence[Batch]
    headers: HeaderCache
    code_files: Sequence[Path] = ()  # of all lists, used or not, but for those that the study makes
    unused_tables: Sequence[Table] = ()
    # The config's errors, for the main analysis ("") and each variant. Their queries have no steps.
    errors: Sequence[tuple[str, str]] = ()

    @property
    def visible_results(self) -> list[QueryResult]:
        return [result for result in self.results.values() if not result.query.intermediate]

    @property
    def wanted(self) -> list[Step]:
        return [*self.conversions, *self.visible_results]

    @cached_property
    def steps(self) -> list[Step]:
        """Returns the wanted steps, and all that lead to them."""
        return leading_to(self.wanted, self.by_output)

    @cached_property
    def threshold(self) -> int:
        """Returns the largest `suppress_below` in the study, or 0."""
        return max((result.query.threshold for result in self.results.values()), default=0)

    def needs(self, step: Step) -> list[Step]:
        return [self.by_output[path] for path in step.needs.values()]

    def files_read(self) -> list[Path]:
        """Returns every file that the study reads and does not make."""
        own = (file.path for result in self.results.values() for file in result.files.values())
        return [*self.study.files_read(), *own, *self.code_files]


def leading_to(targets: Iterable[Step], by_output: Mapping[Path, Step]) -> list[Step]:
    """Returns the targets, and then every step that they need, however indirectly."""
    found = list(dict.fromkeys(targets))
    seen = set(found)
    for step in found:
        new = [needed for path in step.needs.values() if (needed := by_output[path]) not in seen]
        seen.update(new)
        found += new
    return found


def raise_errors(study: Study, errors: Sequence[tuple[str, str]]) -> None:
    """Raises with those of one analysis, since the other variants would only repeat them."""
    if errors:
        variant = min(errors, key=lambda error: bool(error[0]))[0]
        start = f"variants.{variant}: " if variant else ""
        with with_lines(study.config_files):
            raise SasCsvError("\n".join(start + text for own, text in errors if own == variant))
