"""Study folders as versions 0.1.0 and 0.2.0 left them, with their profiles and results."""

import os
import subprocess
from pathlib import Path

import pytest
from support import bands
from support.commands import ROOT, cli, read_csv, record_of, snakemake

from sascsv.records.record import REVISION
from sascsv.study.migrations import MIGRATIONS


def unpack(version):
    # Python's tarfile would round the files' times.
    subprocess.run(["tar", "-xzf", ROOT / f"tests/data/study-{version}.tar.gz"], check=True)


def conversions():
    paths = (p for top in ("csv", "csv.gz", "parquet") for p in Path("results", top).rglob("*"))
    return {p: p.stat().st_mtime_ns for p in paths if p.is_file() and p.suffix != ".json"}


@pytest.mark.slow
def test_only_the_conversions_that_were_wrong_are_made_again():
    unpack("0.1.0")
    before, table = conversions(), read_csv("results/queries/table.csv")
    snakemake("--cores", 2)
    redone = {
        path.name.split(".")[0] for path, time in conversions().items() if before[path] != time
    }
    assert redone == {"clock", "fraction"}
    assert read_csv("results/csv/clock.csv")[1] == ["2016-01-08 13:05:09"]
    assert read_csv("results/csv/fraction.csv")[1] == ["2003-04-12"]
    rounded = [[day, str(bands.count(int(rows)))] for day, rows in table[1:]]
    assert read_csv("results/queries/table.csv")[1:] == rounded
    assert "Nothing to be done" in snakemake("--cores", 2)
    assert "Nothing is left over" in cli("clean").stdout
    snakemake("--cores", 2, "verify")


def test_an_input_that_has_changed_since_is_converted_again():
    unpack("0.1.0")
    os.utime("delivery/y1.sas7bdat", (1e9, 1e9))
    before = conversions()
    snakemake("--cores", 2, "results/csv/y1.csv", "results/csv/y2.csv")
    assert [path.name for path, time in conversions().items() if before[path] != time] == ["y1.csv"]


def test_check_names_outdated_profiles_and_renewing_keeps_the_users_lines():
    unpack("0.1.0")
    profile = Path("profiles/slurm/config.yaml")
    profile.write_text(profile.read_text().replace("# - slurm_account", "- slurm_account"))
    said = cli("check").stdout
    assert "profiles/slurm/config.yaml" in said
    assert "sascsv check --renew-profiles" in said
    cli("check", "--renew-profiles")
    assert "miss a fix" not in cli("check").stdout
    assert "\n  - slurm_account" in profile.read_text()
    assert "1/1s" not in profile.read_text()


def results():
    return {path.stem: path.stat().st_mtime_ns for path in Path("results/queries").glob("*.sql")}


def test_a_study_of_version_0_2_keeps_all_that_is_still_right():
    """It comes with Snakemake's metadata, which names other commands than today's."""
    unpack("0.2.0")
    before, results_before = conversions(), results()
    snakemake("--cores", 2, "results/queries/halves.csv")
    snakemake("--cores", 2)
    redone = {path.name for path, time in conversions().items() if before.get(path) != time}
    assert {name.split(".")[0] for name in redone} == {"survey"}  # its .R moves to a side file
    assert "survey.parquet" not in redone
    changed = {name for name, time in results().items() if results_before[name] != time}
    assert changed == {"halves", "after", "total"}  # // has changed, and so has the kind summary
    assert record_of("results/csv/y1.csv")["revision"] == REVISION == len(MIGRATIONS)
    assert "Nothing to be done" in snakemake("--cores", 2)
    assert "Nothing is left over" in cli("clean").stdout


def test_the_profile_of_version_0_2_stops_the_run_before_any_job():
    unpack("0.2.0")
    assert "sascsv check --renew-profiles" in snakemake("--profile", "slurm", ok=False)
    assert not Path("logs").exists()
