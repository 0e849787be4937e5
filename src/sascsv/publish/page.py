"""The run at a glance, as one page that needs no network."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from sascsv.core.staging import staged
from sascsv.publish.datasets import Datasets
from sascsv.publish.dictionary import dictionary
from sascsv.publish.flow import Flow
from sascsv.publish.manifest import Manifest
from sascsv.publish.results import Results
from sascsv.publish.status import statuses
from sascsv.publish.timeline import last_run
from sascsv.records.guard import Guard
from sascsv.records.recipe import digest_of
from sascsv.records.record import Record
from sascsv.study.checks import visible_leftovers
from sascsv.study.freshness import Freshness
from sascsv.study.plan import Plan
from sascsv.study.steps.base import Step, Task, write_text
from sascsv.study.steps.inputs import Input
from sascsv.study.steps.ownership import check_report
from sascsv.study.steps.reasons import Reason
from sascsv.version import VERSION

if TYPE_CHECKING:
    from jinja2 import Template


@dataclass(frozen=True, eq=False, kw_only=True)
class Report(Step):
    plan: Plan
    follows_other_work: bool  # some step is out of date, even if only because a file was deleted

    @property
    def inputs(self) -> dict[str, Input]:
        """Returns no inputs, since its settings hold one digest of all the steps' recipes."""
        return {}

    def defect(self, record: Record) -> Reason | None:
        return Reason.INPUT if self.follows_other_work else None

    def check(self, guard: Guard) -> None:
        check_report(self.plan.study.output, guard)

    def run(self, task: Task) -> None:
        write_report(self.plan, is_complete=True)


def report_step(freshness: Freshness) -> Report:
    plan, manifest = freshness.plan, Manifest(freshness)
    files = [Input("source", dataset.path) for dataset in plan.study.datasets.values()]
    files += [Input("file", path) for path in manifest.files]
    digests = [freshness.recipe(step).digest for step in plan.wanted]
    facts = [list(plan.study.datasets), digests, visible_leftovers(plan), manifest.settings]
    return Report(
        name="report",
        output=plan.study.report,
        further_outputs=[plan.study.manifest],
        needs={step.name: step.output for step in plan.wanted},
        settings={"study": digest_of([*facts, *map(Input.identity, files)])},
        plan=plan,
        follows_other_work=any(map(freshness.reason, plan.wanted)),
    )


def write_report(plan: Plan, is_complete: bool) -> None:
    """Writes the manifest and the page, from the records as they are now."""
    freshness = Freshness(plan)
    with staged(plan.study.manifest, is_small=True) as path:
        path.write_text(Manifest(freshness).text(), "utf-8", "backslashreplace")
    made_from = freshness.recipe(report_step(freshness)) if is_complete else None
    write_text(plan.study.report, render_report(freshness), made_from)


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


def render_report(freshness: Freshness) -> str:
    plan, found = freshness.plan, statuses(freshness)
    flow, datasets = Flow(freshness), Datasets(freshness)
    return template().render(
        version=VERSION,
        failures=[status for status in found if status.state == "failed"],
        unfinished=sum(status.state != "done" for status in found),
        flow=flow,
        results=Results(freshness),
        timeline=last_run(plan),
        ranges=flow.ranges,
        leftovers=visible_leftovers(plan),
        datasets=datasets.rows,
        formats=datasets.formats,
        unusual=datasets.unusual,
        dictionary=dictionary(datasets.columns + flow.columns),
    )
