"""Every step of a study, by the path of its output."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sascsv.columns import unique_names
from sascsv.config.folder import Study
from sascsv.config.model import Origin
from sascsv.errors import SasCsvError, nearest
from sascsv.formats.inputs import dataset_name
from sascsv.formats.left_out import left_out
from sascsv.formats.location import file_of
from sascsv.formats.records.guard import Guard
from sascsv.study.runs.logs import LOGS
from sascsv.study.runs.one_pass import OnePass
from sascsv.study.steps.base import Step
from sascsv.study.steps.batches import Batch, batches
from sascsv.study.steps.conversions import Conversion, conversion
from sascsv.study.steps.ownership import Leftover, check_manifest, leftovers
from sascsv.study.steps.verifications import Verification

if TYPE_CHECKING:
    from sascsv.study.queries.definitions import Definitions
    from sascsv.study.queries.steps import QueryResult

_FAULTS_LISTED = 20


class Plan:
    """Each part is worked out on demand: a job that converts one file never loads DuckDB."""

    def __init__(self, origin: Origin) -> None:
        self.origin, self.study = origin, Study(origin)
        self._conversions: dict[Path, Conversion] = {}

    def conversion_at(self, output: Path) -> Conversion | None:
        """Of any dataset to any format, whether or not the config asks for it."""
        if output not in self._conversions and output.is_relative_to(self.study.output):
            extension, _, file = output.relative_to(self.study.output).as_posix().partition("/")
            dataset = self.study.datasets.get(file.removesuffix(f".{extension}"))
            if (
                dataset
                and file != dataset.name
                and extension in (*self.study.config.formats, "parquet")
            ):
                self._conversions[output] = conversion(self.study, dataset, extension)
        return self._conversions.get(output)

    @cached_property
    def conversions(self) -> list[Conversion]:
        """Those that `formats` asks for."""
        study = self.study
        paths = (
            study.output_of(name, key) for name in study.datasets for key in study.config.formats
        )
        return [step for path in paths if (step := self.conversion_at(path))]

    @cached_property
    def definitions(self) -> Definitions | None:
        config = self.study.config
        if not (config.queries or config.tables or config.codes):
            return None
        from sascsv.study.queries.definitions import Definitions

        return Definitions(self.study, self.maker)

    @cached_property
    def analyses(self) -> list[Definitions]:
        """The main one, and then the variants, which would only repeat its faults."""
        if not (main := self.definitions):
            return []
        from sascsv.study.queries.scopes import note_all_uses
        from sascsv.study.queries.variants import link_analyses, variant_of

        variants = {} if main.faults else self.study.config.variants
        found = [main, *(variant_of(main, name) for name in variants)]
        link_analyses(found)
        for analysis in found:
            note_all_uses(analysis)
        return found

    @cached_property
    def results(self) -> dict[str, QueryResult]:
        """By the query's name, or in a variant by `<variant>/<query>`."""
        found = {}
        for analysis in self.analyses:
            from sascsv.study.queries.steps import QueryResult

            safe_names = unique_names(map(dataset_name, analysis.queries))
            start = f"{analysis.variant.name}/" if analysis.variant else ""
            for name, safe in zip(analysis.queries, safe_names, strict=True):
                if analysis.is_own(name):
                    own = f"{analysis.places(name).name}/{safe}"
                    found[start + name] = QueryResult(own, analysis.stored(name), analysis, name)
        return found

    @property
    def threshold(self) -> int:
        """The largest `suppress_below` in the study, or 0."""
        return self.analyses[0].threshold if self.analyses else 0

    @cached_property
    def _result_writing(self) -> dict[Path, QueryResult]:
        results = self.results.values()
        return {path: step for step in results for path in (step.output, *step.further_outputs)}

    @property
    def wanted(self) -> list[Step]:
        return [*self.conversions, *self.results.values()]

    @cached_property
    def verifications(self) -> list[Verification]:
        readable = [step for step in self.conversions if step.extension != "xlsx"]
        folder = self.study.work / "verified"
        return [Verification(step, folder) for step in (*readable, *self.results.values())]

    @cached_property
    def batches(self) -> list[Batch]:
        most = self.study.config.in_place_mb * 1e6
        # What a query reads is asked for by its path, and so has a job of its own.
        read = {member.path for result in self.results.values() for member in result.scope.members}
        small = [
            step
            for step in self.conversions
            if type(step) is Conversion and 0 < step.size <= most and str(step.output) not in read
        ]
        return batches(small, self.study.work)

    @property
    def optional_steps(self) -> list[Step]:
        return [*self.verifications, *self.batches, *(batch.publishing for batch in self.batches)]

    @cached_property
    def steps(self) -> dict[Path, Step]:
        """The wanted ones, and all that lead to them."""
        found: dict[Path, Step] = {}
        waiting: list[Step] = list(self.conversions)
        for result in self.results.values():
            # Not through `needs`, for which a scan would have to open every dataset.
            found |= {step.output: step for step in (result, *result.scans)}
            read = [Path(member.path) for member in result.scope.members]
            read += result.definitions.files[result.query_name].made
            waiting += [step for step in map(self.maker, read) if not step.is_query]
        for step in waiting:
            if found.setdefault(step.output, step) is step:
                waiting += step.needs
        return found

    @cached_property
    def steps_by_name(self) -> dict[str, Step]:
        """An output comes before the copy that stands in for it."""
        return {step.name: step for step in reversed(self.steps.values())}

    def maker(self, path: Path) -> Step:
        """The step that writes a file which a query reads."""
        assert self.definitions
        step: Step | None = self._result_writing.get(path) or self.conversion_at(path)
        if not (step := step or self.definitions.copies.steps.get(path)):
            raise SasCsvError(f"it reads {path.stem}, which has a fault of its own.")
        return step

    def step_for(self, output: Path) -> Step:
        if step := self.conversion_at(output) or self.steps.get(output):
            return step
        others: dict[Path, Step] = {s.output: s for s in self.optional_steps}
        others |= self.definitions.copies.steps if self.definitions else {}
        others |= self._result_writing
        if output not in others:
            known = map(str, [*self.steps, *others])
            raise SasCsvError(
                f"{output}: the study has no such output.{nearest(str(output), known)}"
            )
        return others[output]

    @cached_property
    def one_pass(self) -> OnePass:
        return OnePass(self.study.work / "ahead", self.step_for)

    def check(self) -> None:
        """Raises with every fault of the queries, or with each file that would be lost."""
        if self.definitions:
            from sascsv.study.queries.trial import Trial

            main = None
            for analysis in self.analyses:
                (trial := Trial(analysis, main)).run_queries()
                main = main or trial
                start = f"variants.{analysis.variant.name}: " if analysis.variant else ""
                if analysis.faults:
                    raise SasCsvError("\n".join(start + fault for fault in analysis.faults))
        guard, faults = Guard(self.files_read(), redoes_changed=True), self._leftovers_read()
        for check in (*(step.check for step in self.steps.values()), self.check_report):
            try:
                check(guard)
            except SasCsvError as error:
                faults.append(str(error))
        if faults:
            raise SasCsvError("\n".join(faults[:_FAULTS_LISTED]))

    def files_read(self) -> list[Path]:
        return [*self.study.files_read(), *self._files_of_queries()]

    def _files_of_queries(self) -> list[Path]:
        plain = (
            path for each in self.analyses for own in each.files.values() for path in own.plain
        )
        return [*plain, *(self.definitions.code_files() if self.definitions else ())]

    def _leftovers_read(self) -> list[str]:
        """Refuses an output of an earlier config as an input, since nothing keeps it up to date."""
        read = {
            os.path.realpath(f.path) for step in self.results.values() for f in step.files.values()
        }
        if not any(Path(path).is_relative_to(self.study.output.resolve()) for path in read):
            return []
        return [
            f"{left.path}: a query reads this file, but the config no longer makes it. Remove it "
            f"with `sascsv clean --yes`, or move it out of {self.study.output} to keep it as an "
            "input."
            for left in self.leftovers
            if os.path.realpath(left.path) in read and not left.is_changed
        ]

    @cached_property
    def leftovers(self) -> list[Leftover]:
        steps = [*self.steps.values(), *self.verifications]
        planned = {path for step in steps for path in (step.output, *step.further_outputs)}
        return leftovers(self.study.output, planned, Guard(self.study.files_read()))

    @property
    def visible_leftovers(self) -> list[str]:
        return [str(left.path) for left in self.leftovers if ".work" not in left.path.parts]

    def left_out(self) -> list[str]:
        """Sentences on the input folders' files that are no datasets of the study."""
        study, delivered = self.study, {file_of(d.path) for d in self.study.delivery.values()}
        own = [study.output, LOGS, *(path for path in self.files_read() if path not in delivered)]
        found = left_out(study.config.input, study.delivery.values(), own)
        return list(found.sentences(study.config.input))

    def check_report(self, guard: Guard) -> None:
        guard.check(self.study.report)
        check_manifest(self.study.manifest, guard)
