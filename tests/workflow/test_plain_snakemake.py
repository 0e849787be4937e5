"""Snakemake stays as it is, the plan is only read, and a job is handed its step."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.commands import BIN, cli, files_below, snakemake

from sascsv.study.checks import check_plan
from sascsv.study.compile.plan import compile_plan
from sascsv.study.config.model import Origin
from sascsv.study.freshness import Freshness
from sascsv.study.schedule import Request, Schedule

QUERIES = {"q": {"kind": "exact", "from": "y*", "columns": "DX", "values": "a", "select": "ID"}}
# Prints each function, class or property of Snakemake's that is another object after the run.
WATCHED_RUN = """
import atexit, gc, importlib, inspect, pkgutil, sys
import snakemake
for found in pkgutil.walk_packages(snakemake.__path__, "snakemake.", onerror=lambda name: None):
    if not found.name.endswith("__main__"):
        try:
            importlib.import_module(found.name)
        except ImportError:
            pass

def attributes():
    modules = [m for name, m in list(sys.modules.items()) if name.startswith("snakemake")]
    classes = [c for m in modules for c in vars(m).values() if inspect.isclass(c)]
    owners = modules + [c for c in classes if c.__module__.startswith("snakemake")]
    return {(o, name): value for o in owners for name, value in list(vars(o).items())}

def is_code(value):
    return callable(value) or isinstance(value, property)

@atexit.register
def compare(before=attributes()):
    now = attributes()
    for (owner, name), value in before.items():
        if is_code(value) and now.get((owner, name)) is not value:
            print("REPLACED", owner.__name__, name)
    for made in (o for o in gc.get_objects() if (type(o), "__module__") in before):
        for name in vars(made) if isinstance(getattr(made, "__dict__", None), dict) else ():
            if inspect.isfunction(getattr(type(made), name, None)):
                print("REPLACED", type(made).__name__, name)
    print("compared", len(before))

from snakemake.cli import main
main(["--cores", "2"])
"""


@pytest.fixture(autouse=True)
def small(study):
    for year in (1, 2):
        study.add(f"y{year}", {"ID": [year], "DX": ["a"]})
    Path("config").rmdir()
    cli("init", ".", "--input", "data")
    study.configure(formats=["csv"], queries=QUERIES)


def add_to_snakefile(text):
    Path("Snakefile").write_text(Path("Snakefile").read_text() + text)


def replaced():
    said = subprocess.check_output([BIN / "python", "-c", WATCHED_RUN], text=True)
    assert int(re.search(r"compared (\d+)", said)[1]) > 1000
    return re.findall("REPLACED (.*)", said)


@pytest.mark.slow
def test_no_attribute_of_snakemake_is_replaced_during_a_run():
    assert replaced() == []
    assert Path("results/queries/q.csv").exists()
    add_to_snakefile(
        "\nimport snakemake.jobs as jobs\njobs.Job.is_local = property(lambda job: True)\n"
        "workflow.execute = workflow.execute\n"
    )
    assert replaced() == ["Job is_local", "Workflow execute"]


def test_compiling_and_scheduling_write_nothing():
    before = files_below(".")
    check_plan(freshness := Freshness(plan := compile_plan(Origin())))
    schedule = Schedule(freshness, Request())
    job = schedule.job(plan.results["q"])
    assert [part.name for part in job.step.parts] == [f"queries/q/datasets/y{n}" for n in (1, 2)]
    assert schedule.waits_for(plan.results["q"]) == plan.batches[:1]
    assert files_below(".") == before


@pytest.mark.slow
def test_a_job_neither_reads_the_config_nor_imports_what_it_does_not_use():
    Path("hook").mkdir()
    Path("hook/sitecustomize.py").write_text(
        "import atexit, sys\n"
        "names = {'yaml', 'duckdb', 'pandas', 'snakemake', 'sascsv.study.compile'}\n"
        "if sys.orig_argv[-2] == '--log':\n"
        "    atexit.register(lambda: print(sys.argv[1], *sorted(names & {*sys.modules}), "
        "file=open('loaded', 'a')))\n"
    )
    snakemake(env=os.environ | {"PYTHONPATH": os.path.abspath("hook")})
    loaded = sorted(Path("loaded").read_text().splitlines())
    assert loaded == ["convert", "convert", "make", "make duckdb"]  # the third is the copies'


@pytest.mark.slow
def test_after_a_kill_only_the_users_own_output_needs_rerun_incomplete():
    """The job of the user's rule kills Snakemake, and so does the end of the query's."""
    kill = "kill -9 $(cut -d' ' -f2 .snakemake/sascsv/heartbeat)"
    add_to_snakefile(
        f'\nrule mine:\n  input: "results/csv/y1.csv"\n  output: "half"\n'
        f'  shell: "touch half; {kill}"\n'
        f'shell.suffix("; [ -e once ] || (touch once; {kill})")\n'
    )
    for target in ("results/csv/y1.csv", "half"):
        assert subprocess.run([BIN / "snakemake", target]).returncode == -9
        assert Path(target).exists()
    said = snakemake("half", ok=False)
    assert re.search(r"Incomplete files:\s+half\s", said)
    assert "y1.csv" not in said


def test_a_damaged_file_stops_only_the_queries_that_read_it(study):
    shutil.copy("data/y1.sas7bdat", "data/bad.sas7bdat")
    os.truncate("data/bad.sas7bdat", 5000)
    study.configure(queries=QUERIES | {"other": {"kind": "summary", "from": "bad"}})
    said = snakemake(ok=False)
    assert said.count("rule batch:") == 1
    assert "the file is cut off" in said.rpartition("failed   parquet/bad")[2]
    assert [path.name for path in Path("results/queries").glob("*.sql")] == ["q.sql"]


def test_an_output_that_a_users_rule_reads_is_left_out_of_batches():
    for number in range(205):
        os.link("data/y1.sas7bdat", f"data/{number}.sas7bdat")
    add_to_snakefile('\nrule mine:\n  input: "results/csv/7.csv"\n  output: touch("mine")\n')
    said = snakemake("-n", "study", "mine")
    assert re.findall(r"output: results/csv/(\w+)", said) == ["7"]
    add_to_snakefile('\nrule some:\n  input: lambda wildcards: "results/csv/8.csv"\n')
    assert len(re.findall("output: results/csv/", snakemake("-n"))) == 207
