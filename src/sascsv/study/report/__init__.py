"""The run at a glance, as one page that needs no network."""

from __future__ import annotations

from pathlib import Path

import jinja2

from sascsv.study.plan import Plan
from sascsv.study.report.datasets import dataset_sections
from sascsv.study.report.flow import Flow
from sascsv.study.report.timeline import last_run
from sascsv.study.status import statuses
from sascsv.version import VERSION


def render_report(plan: Plan) -> str:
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
        leftovers=[path for path in plan.leftovers() if ".work" not in path.parts],
        **sections,
    )
