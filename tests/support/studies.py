"""A study in the working directory, run by a plain loop over its plan."""

import pickle
import re
import shutil
from graphlib import TopologicalSorter
from pathlib import Path
from unittest import mock

import yaml

from sascsv import SasCsvError
from sascsv.publish.page import report_step
from sascsv.publish.summary import RunSummary
from sascsv.records.record import record_path
from sascsv.study.checks import check_plan
from sascsv.study.compile import scopes
from sascsv.study.compile.plan import compile_plan
from sascsv.study.config.model import Origin
from sascsv.study.freshness import Freshness
from sascsv.study.schedule import Request, Schedule
from sascsv.study.steps.batches import Batch
from sascsv.study.steps.conversions import JoinShards
from support.built_files import write_table
from support.commands import read_dicts


def run_plan(threads=2, memory_mb=2000, origin=None):
    """Runs the jobs that are due, as Snakemake would, and returns the names of their steps."""
    freshness = Freshness(plan := compile_plan(origin or Origin()))
    check_plan(freshness)
    schedule, summary = Schedule(freshness, Request()), RunSummary(plan, lambda path: False)
    graph, waiting = {}, list(filter(schedule.is_due, [report_step(freshness)]))
    for step in waiting:
        if step not in graph:
            graph[step] = list(filter(schedule.is_due, schedule.waits_for(step)))
            waiting += graph[step]
    jobs = {step: pickle.dumps(schedule.job(step)) for step in graph}
    freshness.save_verdicts()
    ran, errors = set(), {}
    for step in TopologicalSorter(graph).static_order():
        job = pickle.loads(jobs[step])
        try:
            for blocking in errors.keys() & graph[step]:
                raise errors[blocking]
            ran |= {each.name for each in (*job.step.parts, step) if not isinstance(each, Batch)}
            _delete(step.output, *step.further_outputs)
            job.run(threads, memory_mb)
            if isinstance(step, JoinShards):
                _delete(*step.needs.values())
        except SasCsvError as error:
            errors[step] = error
    _delete(*(batch.output for batch in plan.batches))
    shutil.rmtree(plan.study.output / ".work/prebuilt", ignore_errors=True)
    summary.print(verifies=False)
    if errors:
        raise next(iter(errors.values()))
    summary.refuse_replaced_inputs()
    return ran - {"report"}


def _delete(*outputs):
    for path in (*outputs, *map(record_path, outputs)):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def every_column():
    """While this lasts, queries see all columns, whichever they seem to use."""
    return mock.patch.object(scopes, "with_use", lambda member, *_: member)


class StudyFolder:
    def __init__(self):
        Path("data").mkdir()
        Path("config").mkdir()

    def add(self, name, columns, **settings):
        """A dataset: see `write_table`."""
        write_table(Path("data", f"{name}.sas7bdat"), columns, **settings)

    def configure(self, text="", **config):
        """The config is YAML text, keywords, or both."""
        if not re.search("^formats", text, re.MULTILINE):
            config.setdefault("formats", [])
        dumped = yaml.safe_dump({"input": "data"} | config, sort_keys=False, allow_unicode=True)
        Path("config/config.yaml").write_text(dumped + text, "utf-8")

    def run(self, text="", threads=2, memory_mb=2000, **config):
        """Runs what is outdated, and returns those steps' names. Errors raise SasCsvError."""
        if text or config:
            self.configure(text, **config)
        return run_plan(threads, memory_mb)

    def query(self, threads=2, config=None, **settings):
        """Runs one query, named q, and returns its rows. `from_` stands for `from`."""
        query = {key.rstrip("_"): value for key, value in settings.items()}
        self.run(queries={"q": query}, threads=threads, **config or {})
        return self.result("q")

    def result(self, name):
        return read_dicts(Path("results/queries", f"{name}.csv"))
