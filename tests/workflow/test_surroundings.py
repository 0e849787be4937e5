"""Clocks, file systems, options and environments that must not change what a run does."""

import gzip
import os
import pty
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from support.commands import BIN, cli, read_csv, require, snakemake
from support.slurm import wait_for

pytestmark = pytest.mark.slow

QUERIES = {"q": {"kind": "summary", "from": "a", "sum": "PAY"}}


@pytest.fixture(autouse=True)
def small(study):
    study.add("a", {"PAY": [1, 2]})
    Path("config").rmdir()
    cli("init", ".", "--input", "data")
    study.configure(formats=["csv"], queries=QUERIES)


def set_times(folder, moment):
    for path in Path(folder).rglob("*"):
        os.utime(path, (moment, moment))


def made_at():
    return {path: path.stat().st_mtime_ns for path in Path("results").rglob("*.csv")}


def test_config_and_configfile_redo_nothing():
    snakemake()
    before = made_at()
    snakemake("--config", "max_threads=2")
    snakemake("--configfile", "config/config.yaml")
    assert made_at() == before


def test_outputs_that_are_dated_ahead_are_kept_or_redone_like_any_others(study):
    snakemake()
    set_times("results", time.time() + 600)
    assert "Nothing to be done" in snakemake()
    set_times("results", time.time() + 600)
    study.configure(formats=["csv"], queries={"q": QUERIES["q"] | {"max": "PAY"}})
    assert "Made 0 of 1 conversions and 1 of 1 query results" in snakemake()
    set_times("results", time.time() + 600)
    study.add("a", {"PAY": [5, 6]})
    snakemake()
    assert read_csv("results/queries/q.csv")[1] == ["2", "11", "6"]


def test_an_input_that_is_dated_ahead_is_converted_once():
    set_times("data", time.time() + 3 * 3600)
    snakemake()
    assert read_csv("results/csv/a.csv") == [["PAY"], ["1"], ["2"]]
    assert "Nothing to be done" in snakemake()


def test_a_delivery_that_loses_the_fractions_of_its_seconds_is_kept():
    os.utime("data/a.sas7bdat", ns=(0, 1_700_000_001_234_567_891))
    snakemake()
    before = made_at()
    set_times("data", 1_700_000_001)
    snakemake()
    assert made_at() == before
    set_times("data", 1_700_000_002)
    assert "Made 1 of 1 conversions" in snakemake()


def test_a_users_rule_keeps_the_users_path(study):
    Path("mine").mkdir()
    for name in ("python", "sascsv"):
        Path("mine", name).write_text("#!/bin/sh\nexit 1\n")
        Path("mine", name).chmod(0o755)
    rule = '\nrule model:\n  input: "results/csv/a.csv"\n  output: "model.txt"\n'
    rule += '  shell: "command -v python > {output}"\n'
    Path("Snakefile").write_text(Path("Snakefile").read_text() + rule)
    study.configure(formats=["csv"], in_place_mb=0)
    snakemake("model.txt", env=os.environ | {"PATH": f"{Path.cwd()}/mine:{os.environ['PATH']}"})
    assert Path("model.txt").read_text() == f"{Path.cwd()}/mine/python\n"


def test_a_formats_folder_may_be_on_another_file_system(study):
    require(os.stat("/dev/shm").st_dev != os.stat(".").st_dev, "there is no second file system")
    study.configure(formats=["csv", "tsv", "parquet"])
    Path("results").mkdir()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        for name in ("csv", "tsv", "parquet"):
            Path(other, name).mkdir()
            Path("results", name).symlink_to(Path(other, name))
        snakemake()
        assert len(list(Path(other).glob("*/a.*"))) == 6
        assert "Nothing to be done" in snakemake()


def test_init_needs_no_symbolic_links(monkeypatch):
    from sascsv.commands.init import make_study

    def refuse(*_):
        raise OSError(95, "Operation not supported")

    monkeypatch.setattr(Path, "symlink_to", refuse)
    assert make_study(Path("other"), ["data"], "{}")[0] == 1
    assert Path("other/profiles/slurm/config.yaml").exists()


def test_angle_brackets_in_names(study):
    shutil.copy("data/a.sas7bdat", "data/visits_<year>.sas7bdat")
    snakemake()
    assert Path("results/csv/visits__year_.csv").exists()
    study.configure(queries={"visits_<year>": QUERIES["q"]})
    assert "no word in angle brackets" in snakemake(ok=False)


def test_a_cluster_job_unpacks_in_scratch_while_it_plans(study):
    cli("convert", "data/a.sas7bdat", "-o", "b.xpt")
    Path("data/b.xpt.gz").write_bytes(gzip.compress(Path("b.xpt").read_bytes()))
    study.configure(input="data/b.xpt.gz", formats=["csv"], scratch="spill")
    program = "import sys, tempfile, sascsv.cli as c; c.main(sys.argv[1:], standalone_mode=False)"
    command = [BIN / "python", "-c", f"{program}; print(tempfile.gettempdir())"]
    env = os.environ | {"SLURM_JOB_ID": "1"}
    used = subprocess.check_output([*command, "make", "results/csv/b.csv"], env=env, text=True)
    assert used == f"{Path.cwd()}/spill\n"


def test_ctrl_c_stops_a_query(study):
    endless = "SELECT count(*) AS n FROM a, range(10000000000000) AS r(i) WHERE i % 7 = PAY"
    study.configure(queries={"q": {"kind": "sql", "sql": endless}})
    process = subprocess.Popen(
        [BIN / "snakemake"],
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        wait_for(Path("logs/queries/q").exists)
        time.sleep(1)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) != 0
    finally:
        process.kill()
    assert "it was stopped" in cli("status", ok=False).stdout


def run(*words, **settings):
    """Runs it with only the system's programs on the PATH, as after `pipx install`."""
    return cli("run", *words, env=os.environ | {"PATH": os.defpath}, **settings).stderr


def test_run_prints_a_line_for_each_output_and_then_the_totals(study):
    study.configure(formats=["csv"], queries=QUERIES, in_place_mb=0)
    assert re.search("would make results/csv/a.csv: Missing.*\n.*sascsv convert", run("-n", "-p"))
    lines = run("results/csv/a.csv", "--cores", 1).splitlines()
    assert lines[-2:-1] == ["1/1 results/csv/a.csv"]
    lines = run().splitlines()
    assert len(lines) < 9
    assert lines[-1].startswith("Made 0 of 1 conversions and 1 of 1 query results in ")
    assert lines[-1].endswith("The report is results/report.html")
    assert "All 2 cells of 1 conversions agree" in run("verify")
    os.truncate("data/a.sas7bdat", 5000)
    assert "the file is cut off" in run(ok=False)


def test_run_shows_a_bar_on_a_terminal():
    ours, theirs = pty.openpty()
    subprocess.run([BIN / "sascsv", "run"], stderr=theirs, check=True)
    shown = os.read(ours, 2**16).decode()
    assert f"\r\x1b[K[{'#' * 30}] " in shown
    assert shown.count("\n") < 6
