"""A study folder as version 0.1.0 left it, with its Snakefile, profiles and results."""

import os
import subprocess
from pathlib import Path

import pytest
from support import bands
from support.commands import ROOT, cli, read_csv, snakemake


@pytest.fixture(autouse=True)
def released(in_empty_folder):
    # Python's tarfile would round the files' times.
    subprocess.run(["tar", "-xzf", ROOT / "tests/data/study-0.1.0.tar.gz"], check=True)


def conversions():
    paths = (p for top in ("csv", "csv.gz", "parquet") for p in Path("results", top).rglob("*"))
    return {p: p.stat().st_mtime_ns for p in paths if p.is_file() and p.suffix != ".json"}


def test_only_the_conversions_that_were_wrong_are_made_again():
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
    os.utime("delivery/y1.sas7bdat", (1e9, 1e9))
    before = conversions()
    snakemake("--cores", 2, "results/csv/y1.csv", "results/csv/y2.csv")
    assert [path.name for path, time in conversions().items() if before[path] != time] == ["y1.csv"]


def test_check_names_outdated_profiles_and_renewing_keeps_the_users_lines():
    profile = Path("profiles/slurm/config.yaml")
    profile.write_text(profile.read_text().replace("# - slurm_account", "- slurm_account"))
    said = cli("check").stdout
    assert "profiles/slurm/config.yaml" in said
    assert "sascsv check --renew-profiles" in said
    cli("check", "--renew-profiles")
    assert "miss a fix" not in cli("check").stdout
    assert "\n  - slurm_account" in profile.read_text()
    assert "1/1s" not in profile.read_text()
