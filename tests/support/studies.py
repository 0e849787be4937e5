"""A study in the working directory, run by Snakemake through its Python API."""

import re
from pathlib import Path
from unittest import mock

import yaml
from snakemake import api, parser
from snakemake.exceptions import WorkflowError
from snakemake.scheduling import greedy
from snakemake.settings import types as settings

import sascsv
from sascsv.study.queries import scopes
from sascsv.study.runs.one_pass import OnePass
from support.built_files import write_table
from support.commands import read_dicts

_parsed = {}


def parse_once(path, workflow, linemap, rulecount):
    """Our rules stay the same, and to parse them takes longer than a small study does."""
    if (key := (path.get_path_or_uri(secret_free=True), rulecount)) not in _parsed:
        _parsed[key] = parser.parse(path, workflow, linemap, rulecount=rulecount), linemap
    linemap.update(_parsed[key][1])
    return _parsed[key][0]


@mock.patch("snakemake.workflow.parse", parse_once)
def run_snakemake(*targets, **config):
    quiet = settings.OutputSettings(quiet={settings.Quietness.ALL})
    with api.SnakemakeApi(quiet) as snakemake:
        workflow = snakemake.workflow(
            settings.ResourceSettings(cores=1),
            settings.ConfigSettings(config=config),
            snakefile=sascsv.workflow_root() / "Snakefile",
        )
        workflow.dag(settings.DAGSettings(targets=set(targets))).execute_workflow(
            scheduling_settings=settings.SchedulingSettings(scheduler="greedy"),
            scheduler_settings=greedy.SchedulerSettings(),
        )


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
        """Runs what is outdated, and returns those steps' names. Faults raise SasCsvError."""
        if text or config:
            self.configure(text, **config)
        ran, faults = set(), []

        def watched(self, step, *_, run=OnePass.run):
            ran.add(step.name)
            try:
                run(self, step, threads, memory_mb)
            except Exception as error:
                faults.append(error)
                raise

        try:
            with mock.patch.object(OnePass, "run", watched):
                run_snakemake(in_place_mb=10**6)
        except SystemExit as stop:  # a fault that was found while planning
            raise sascsv.SasCsvError(str(stop).removeprefix("sascsv: ")) from None
        except WorkflowError as error:
            raise (faults or [error])[0] from None
        return ran - {"report"}

    def query(self, threads=2, config=None, **settings):
        """Runs one query, named q, and returns its rows. `from_` stands for `from`."""
        query = {key.rstrip("_"): value for key, value in settings.items()}
        self.run(queries={"q": query}, threads=threads, **config or {})
        return self.result("q")

    def result(self, name):
        return read_dicts(Path("results/queries", f"{name}.csv"))
