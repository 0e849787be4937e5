"""Every step of a study, each after those that it needs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sascsv.errors import SasCsvError
from sascsv.formats.guard import Guard
from sascsv.study.conversions import conversion_steps, verification_step
from sascsv.study.ownership import check_step, leftovers
from sascsv.study.recipes import Recipe, digest_of
from sascsv.study.steps import Step
from sascsv.study.study import Study

if TYPE_CHECKING:
    from sascsv.study.catalog import Catalog
    from sascsv.study.query_files import QueryFiles

_FAULTS_LISTED = 20


class Plan:
    def __init__(
        self, files: Sequence[Path] = (), overrides: Mapping[str, Any] | None = None
    ) -> None:
        self.study = study = Study(files, overrides)
        self.origin = {"files": list(map(str, files)), "overrides": dict(overrides or {})}
        self.steps: dict[str, Step] = {}
        self.wanted: list[str] = []
        self.verifications: list[str] = []
        self.catalog: Catalog | None = None
        for dataset in study.datasets.values():
            for extension in study.config.formats:
                steps = list(conversion_steps(study, dataset, extension))
                self.wanted.append(steps[-1].name)
                if extension != "xlsx":
                    steps.append(verification_step(study, dataset, steps[-1]))
                    self.verifications.append(steps[-1].name)
                self.steps |= {step.name: step for step in steps}
        if study.config.queries or study.config.tables or study.config.codes:
            self._plan_queries()

    def check_outputs(self) -> None:
        """Raises if a step would replace a file that is read, or that is not the study's."""
        made = {path for files in self._query_files() for path in files.made}
        guard, strict = Guard(self.files_read(), redoes_changed=True), Guard([])
        faults = []
        for step in (*self.steps.values(), self.report_step(after=[])):
            try:
                check_step(step, guard)
                # An output that a query reads as a list may have been edited on purpose.
                check_step(step, strict, only=made)
            except SasCsvError as error:
                faults.append(str(error))
        if faults:
            raise SasCsvError("\n".join(faults[:_FAULTS_LISTED]))

    def files_read(self) -> list[Path]:
        files = [path for found in self._query_files() for path in found.plain]
        return [
            *self.study.files_read(),
            *files,
            *(self.catalog.code_files() if self.catalog else []),
        ]

    def leftovers(self) -> list[Path]:
        """Outputs of an earlier config."""
        planned = {Path(path) for step in self.steps.values() for path in (step.output, *step.also)}
        return leftovers(self.study.output, planned, Guard(self.files_read()))

    def report_step(self, after: Sequence[Step]) -> Step:
        digests = [(name, self.steps[name].recipe.digest) for name in self.wanted]
        facts = [list(self.study.datasets), digests, list(map(str, self.leftovers()))]
        recipe, needs = Recipe({}, {}, {"study": digest_of(facts)}), [step.name for step in after]
        output = str(self.study.report)
        return Step(
            "report", "report", "report", output, recipe, {}, self.origin, needs, job="report"
        )

    def _query_files(self) -> list[QueryFiles]:
        return list(self.catalog.files.values()) if self.catalog else []

    def _plan_queries(self) -> None:
        # Imported here, so that a study which only converts never loads DuckDB.
        from sascsv.study.catalog import Catalog
        from sascsv.study.query_steps import QueryPlanner, result_check
        from sascsv.study.rehearsal import Rehearsal

        self.catalog = catalog = Catalog(self.study)
        rehearsal = Rehearsal(catalog)
        rehearsal.run_queries()
        if catalog.faults:
            raise SasCsvError("\n".join(catalog.faults))
        for result in QueryPlanner(catalog, rehearsal, self.steps).plan():
            check = result_check(result, self.study.work / "verified")
            self.steps[check.name] = check
            self.wanted.append(result.name)
            self.verifications.append(check.name)
