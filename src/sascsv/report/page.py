"""The run at a glance, as one page that needs no network."""

from __future__ import annotations

from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sascsv.formats.records.guard import Guard
from sascsv.formats.records.recipe import Recipe, digest_of
from sascsv.report.datasets import Datasets
from sascsv.report.dictionary import dictionary
from sascsv.report.flow import Flow
from sascsv.report.manifest import Manifest
from sascsv.report.status import statuses
from sascsv.report.timeline import last_run
from sascsv.staging import staged
from sascsv.study.plan import Plan
from sascsv.study.steps.base import Step, Task, write_text
from sascsv.study.steps.inputs import Input
from sascsv.version import VERSION

if TYPE_CHECKING:
    from jinja2 import Template


class Report(Step):
    def __init__(self, plan: Plan) -> None:
        super().__init__("report", plan.study.report)
        self._plan = plan

    @property
    def needs(self) -> list[Step]:
        return self._plan.wanted

    @property
    def further_outputs(self) -> list[Path]:
        return [self._plan.study.manifest]

    @property
    def inputs(self) -> dict[str, Input]:
        return {}

    @cached_property
    def settings(self) -> dict[str, Any]:
        digests = [step.recipe.digest for step in self.needs]
        facts = [list(self._plan.study.datasets), digests, self._plan.visible_leftovers]
        manifest = Manifest(self._plan)
        files = [Input("source", dataset.path) for dataset in self._plan.study.datasets.values()]
        files += [Input("file", path) for path in manifest.files]
        return {"study": digest_of([*facts, manifest.settings, *map(Input.identity, files)])}

    def check(self, guard: Guard) -> None:
        self._plan.check_report(guard)

    def run(self, task: Task) -> None:
        self.write(task.made_from())

    def write(self, made_from: Recipe | None) -> None:
        # A fresh plan, since a rule of the user's may have changed the inputs.
        plan = Plan(self._plan.origin)
        with staged(plan.study.manifest, is_small=True) as path:
            path.write_text(Manifest(plan).text(), "utf-8", "backslashreplace")
        write_text(self.output, render_report(plan), made_from)


@cache
def template() -> Template:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.jinja")


def render_report(plan: Plan) -> str:
    found = statuses(plan)
    flow = Flow(plan)
    datasets = Datasets(plan)
    return template().render(
        version=VERSION,
        failures=[status for status in found if status.state == "failed"],
        unfinished=sum(status.state != "done" for status in found),
        flow=flow,
        timeline=last_run(plan),
        ranges=flow.ranges,
        leftovers=plan.visible_leftovers,
        datasets=datasets.rows,
        formats=datasets.formats,
        unusual=datasets.unusual,
        dictionary=dictionary(datasets.columns + flow.columns),
    )
