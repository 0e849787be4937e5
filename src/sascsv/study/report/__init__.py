"""The run at a glance, as one page that needs no network."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import Any

from sascsv.formats.guard import Guard
from sascsv.formats.record import Record
from sascsv.study.plan import Plan
from sascsv.study.recipes import Input, digest_of
from sascsv.study.report.datasets import dataset_sections
from sascsv.study.report.flow import Flow
from sascsv.study.report.timeline import last_run
from sascsv.study.status import statuses
from sascsv.study.steps import Step, Task, write_text
from sascsv.version import VERSION


class Report(Step):
    def __init__(self, plan: Plan) -> None:
        super().__init__("report", plan.study.report)
        self._plan = plan

    @property
    def needs(self) -> list[Step]:
        return self._plan.wanted

    @property
    def inputs(self) -> dict[str, Input]:
        return {}

    @cached_property
    def settings(self) -> dict[str, Any]:
        digests = [step.recipe.digest for step in self.needs]
        facts = [list(self._plan.study.datasets), digests, self._plan.visible_leftovers]
        return {"study": digest_of(facts)}

    def check(self, guard: Guard) -> None:
        guard.check(self.output)

    def run(self, task: Task) -> None:
        self.write(task.origin())

    def write(self, origin: Record) -> None:
        # A fresh plan, since a rule of the user's may have changed the inputs.
        write_text(self.output, render_report(Plan(self._plan.origin)), origin)


def render_report(plan: Plan) -> str:
    import jinja2

    found = statuses(plan)
    flow = Flow(plan)
    sections = dataset_sections(plan)
    rows = [n for d in sections["datasets"] for n in (d["rows_in"], *d["rows_out"].values())]
    counts = flow.counts(filter(None, [*rows, *(count for _, _, count, _ in sections["unusual"])]))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.jinja").render(
        version=VERSION,
        failures=[status for status in found if status.state == "failed"],
        unfinished=sum(status.state != "done" for status in found),
        flow=flow,
        timeline=last_run(plan),
        shown=counts.shown,
        leftovers=plan.visible_leftovers,
        **sections,
    )
