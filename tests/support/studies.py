"""A study in the working directory, run in this process: the same jobs, without Snakemake."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

import yaml

from sascsv.study.plan import Plan
from sascsv.study.runner import run_job
from sascsv.study.workflow import Run
from support.built_files import write_table
from support.commands import read_dicts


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
        Plan().check_outputs()
        run = Run()
        run.plan([], {})
        run.receipts("all", [], [], force_all=False)
        jobs = {job.receipt: job for job in run.jobs.values()}
        run.start()
        for receipt in TopologicalSorter({r: job.needs for r, job in jobs.items()}).static_order():
            Path(receipt).parent.mkdir(parents=True, exist_ok=True)
            try:
                run_job(run.id, jobs[receipt].name, threads, memory_mb)
            except BaseException:
                run.finish(succeeded=True)  # only to remove the run's files
                raise
        run.finish(succeeded=True)
        return {step.name for job in jobs.values() for step in job.steps} - {"report"}

    def query(self, threads=2, config=None, **settings):
        """Runs one query, named q, and returns its rows. `from_` stands for `from`."""
        query = {key.rstrip("_"): value for key, value in settings.items()}
        self.run(queries={"q": query}, threads=threads, **config or {})
        return self.result("q")

    def result(self, name):
        return read_dicts(Path("results/queries", f"{name}.csv"))
