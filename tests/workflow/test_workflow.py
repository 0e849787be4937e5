"""Real runs of Snakemake, on this machine."""

import fcntl
import gzip
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq
import pytest
from support.commands import BIN, ROOT, cli, files_below, read_csv, record_of, snakemake
from support.corpus import CORPUS, entries, needs_corpus
from support.slurm import wait_for
from support.tables import expected_csv, mixed_file

import sascsv
from sascsv.core.staging import staging_area
from sascsv.study.config.model import Origin

BUILT = mixed_file(200, gaps=True)


def new_study(*names, config=""):
    for name in names:
        BUILT.write(f"data/{name}.sas7bdat")
    cli("init", ".", "--input", "data")
    if config:
        Path("config/config.yaml").write_text(f"input: data\n{config}")


def made_at():
    return {path.name: path.stat().st_mtime_ns for path in Path("results/csv").glob("*.csv")}


def redone(*args):
    before = made_at()
    snakemake(*args)
    return {name for name, time in made_at().items() if before.get(name) != time}


def test_the_main_job_and_its_reruns():
    new_study("a", 'b, it\'s "$HOME" {x}', "café")
    assert "results/csv/café.csv" in snakemake("-n")
    assert not Path("results").exists()

    assert redone() == {"a.csv", "b__it_s___HOME___x_.csv", "café.csv"}
    assert {path.read_bytes() for path in Path("results/csv").glob("*.csv")} == {
        expected_csv(BUILT)
    }
    assert len(list(Path("logs/csv/café").glob("*.log"))) == 1
    shutil.rmtree(".snakemake")
    assert "Nothing to be done" in snakemake("--cores", "1")

    BUILT.write("data/added.sas7bdat")
    other = mixed_file(200, seed=5)
    os.utime(other.write("data/a.sas7bdat"), (1e9, 1e9))
    assert redone() == {"a.csv", "added.csv"}
    assert Path("results/csv/a.csv").read_bytes() == expected_csv(other)
    assert redone("--forcerun", "results/csv/a.csv") == {"a.csv"}
    assert len(redone("--forceall")) == 4


@pytest.mark.slow
def test_one_bad_file_fails_the_run_but_not_the_others():
    new_study("bad", *(f"good{i}" for i in range(12)))
    assert redone("results/csv/bad.csv") == {"bad.csv"}
    Path("data/bad.sas7bdat").write_bytes(BUILT.to_bytes()[:-100])
    said = snakemake("--cores", "2", ok=False)
    assert "data/bad.sas7bdat: the file is cut off" in said.rpartition("failed   csv/bad")[2]
    assert made_at().keys() == {f"good{i}.csv" for i in range(12)}

    status = cli("status", ok=False).stdout
    assert "12 done, 0 running, 1 failed, 0 waiting" in status
    assert "cut off" in Path(status.partition("log: ")[2].split()[0]).read_text()
    assert "cut off" in Path("results/report.html").read_text()
    assert "cut off" in cli("check", ok=False).stderr

    BUILT.write("data/bad.sas7bdat")
    assert redone() == {"bad.csv"}
    assert "13 done" in cli("status").stdout


@pytest.mark.slow
def test_shards_give_the_same_bytes_and_leave_nothing_behind():
    built = mixed_file(900, gaps=True, compression="rle")
    new_study("small", config="formats: [csv, csv.gz, parquet]\nshard_mb: 0.04\nmax_io_jobs: 1\n")
    built.write("data/big.sas7bdat")
    assert re.search(r"Provided resources: io=\D*1\b", snakemake())
    assert Path("results/csv/big.csv").read_bytes() == expected_csv(built)
    assert gzip.decompress(Path("results/csv.gz/big.csv.gz").read_bytes()) == expected_csv(built)
    assert (
        record_of("results/csv/big.csv")["parts"]
        == len(list(Path("results/parquet/big.parquet").glob("*.parquet")))
        > 1
    )
    assert pl.read_parquet("results/parquet/big.parquet").equals(
        sascsv.scan("data/big.sas7bdat").collect()
    )
    assert not [path for path in Path("results/.work").rglob("*") if path.is_file()]
    assert "Nothing to be done" in snakemake()
    snakemake("verify")
    BUILT.write("data/big.sas7bdat")
    Path("logs/parquet/big/29990101T000000.000000-local.log").touch()  # as kill -9 may leave one
    snakemake()
    assert Path("results/parquet/big.parquet").is_file()


@pytest.mark.slow
def test_a_failed_shard_is_redone_alone():
    new_study("a", config="shard_mb: 0.012\n")
    blocked = Path("results/.work/shards/csv/a.csv/2-of-3.csv")
    blocked.parent.mkdir(parents=True)
    staging_area(blocked).touch()
    snakemake(ok=False)
    assert not Path("results/csv/a.csv").exists()
    staging_area(blocked).unlink()
    snakemake()
    attempts = [len(os.listdir(f"logs/csv/a/part-{part}-of-3")) for part in (1, 2, 3)]
    assert attempts == [1, 2, 1]
    assert Path("results/csv/a.csv").read_bytes() == expected_csv(BUILT)


def test_verify_reports_an_edited_output():
    new_study("a")
    snakemake("verify")
    output = Path("results/csv/a.csv")
    output.write_bytes(output.read_bytes().replace(b"\n10000000", b"\n777", 1))
    assert "row 1, column id" in snakemake("verify", ok=False)


def test_a_configfile_replaces_the_sample_and_a_fault_in_it_is_one_message():
    BUILT.write("elsewhere/x.sas7bdat")
    shutil.copytree(ROOT / "config", "config")
    Path("mine.yaml").write_text("input: elsewhere\n")
    snakemake("-s", ROOT / "Snakefile", "--configfile", "mine.yaml", "--config", "output=out")
    assert files_below("out") == [
        "csv",
        "csv/x.csv",
        "csv/x.csv.json",
        "csv/x.csv.missing",
        "manifest.json",
        "report.html",
        "report.html.json",
    ]
    Path("mine.yaml").write_text("input: elsewhere\nouptut: x\n")
    said = snakemake("-s", ROOT / "Snakefile", "--configfile", "mine.yaml", ok=False)
    assert said.splitlines()[-1].endswith("ouptut: there is no such key. Did you mean 'output'?")


def test_a_second_run_in_the_same_folder_is_refused():
    new_study("a")
    Path(".snakemake/sascsv").mkdir(parents=True)
    with open(".snakemake/sascsv/lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another snakemake is running" in snakemake(ok=False)
        assert "another snakemake is running" in cli("sql", "FROM a", ok=False).stderr


@pytest.mark.slow
def test_a_crowd_of_small_files_shares_a_job_and_each_is_still_a_target():
    new_study("0")
    for number in range(1, 210):
        os.link("data/0.sas7bdat", f"data/{number}.sas7bdat")
    Path("data/bad.sas7bdat").write_bytes(BUILT.to_bytes()[:-100])
    assert redone("results/csv/7.csv") == {"7.csv"}
    assert os.listdir("logs/csv") == ["7"]
    assert " ".join(snakemake("-n", "--until", "convert").split()).count("convert 210 ") == 2
    said = snakemake(ok=False)
    assert said.count("rule batch:") == 1
    assert "data/bad.sas7bdat: the file is cut off" in said
    outputs = [path.read_bytes() for path in Path("results/csv").glob("*.csv")]
    assert outputs == [expected_csv(BUILT)] * 210
    BUILT.write("data/bad.sas7bdat")
    BUILT.write("data/new.sas7bdat")
    assert redone() == {"bad.csv", "new.csv"}
    assert not [path for path in Path("results/.work").rglob("*") if path.is_file()]


@pytest.mark.slow
def test_kill_9_needs_no_unlock_and_doubles_nothing():
    stream = {"kind": "stream", "from": "a", "map": "cat; test -e $GATE || sleep 300"}
    new_study("a", config=f"queries: {{q: {json.dumps(stream)}}}")
    env = os.environ | {"GATE": os.path.abspath("gate")}
    killed = subprocess.Popen(BIN / "snakemake", env=env, start_new_session=True)
    wait_for(Path("logs/queries/q").exists)
    os.killpg(killed.pid, signal.SIGKILL)
    killed.wait()
    Path("gate").touch()
    snakemake(env=env)
    assert len(read_csv("results/queries/q.csv")) == len(read_csv("results/csv/a.csv"))
    assert not list(Path("results").rglob("*.tmp"))


def test_check_notices_too_little_disk(monkeypatch):
    from sascsv.commands.check import check_study

    new_study("a")
    assert "No errors in 1 datasets" in check_study(Origin())
    size = len(expected_csv(BUILT))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(0, 0, size // 2))
    with pytest.raises(sascsv.SasCsvError, match="of disk space"):
        check_study(Origin())


def test_init_keeps_an_existing_study():
    new_study("a")
    assert "exists already" in cli("init", ".", "--input", "data", ok=False).stderr


@needs_corpus
@pytest.mark.slow
def test_a_study_of_the_whole_corpus():
    cli("init", ".", "--input", CORPUS / "files")
    snakemake()
    records = {
        record["source"]["path"]: (record, path.with_suffix(""))
        for path in Path("results/csv").rglob("*.json")
        for record in [json.loads(path.read_text())]
    }
    for entry in entries("sas7bdat"):
        record, output = records[str(CORPUS / entry["path"])]
        lines = read_csv(output)
        assert record["rows"] == entry["rows"]
        if entry["columns"]:
            assert lines[0] == pq.read_schema(CORPUS / entry["expected"]).names
            assert len(lines) == 1 + entry["rows"]
