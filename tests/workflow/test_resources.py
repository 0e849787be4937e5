"""What a job asks for."""

import gzip
import os
import re
from pathlib import Path

import pytest
from support.commands import cli, snakemake
from support.tables import mixed_file

from sascsv.kinds import MODULES


def asked(*args):
    said = snakemake("-n", "-c64", *args).partition("rule convert:")[2]
    return {key: int(re.search(rf"\b{key}\W+(\d+)", said)[1]) for key in ("runtime", "priority")}


def test_time_follows_the_unpacked_size_up_to_max_minutes():
    plain = mixed_file(50).write("data/a.sas7bdat")
    cli("init", ".", "--input", "data")
    small = asked()
    assert small["runtime"] <= 10
    Path("data/a.sas7bdat.gz").write_bytes(gzip.compress(Path(plain).read_bytes()))
    os.rename(plain, "plain")
    Path("config/config.yaml").write_text("input: data\n")
    assert asked() == small
    os.remove("data/a.sas7bdat.gz")
    os.rename("plain", plain)
    os.truncate(plain, 10**11)
    assert asked()["runtime"] > 100
    assert asked("--config", "max_minutes=30")["runtime"] == 30


@pytest.mark.slow
def test_a_program_that_was_killed_is_tried_again():
    mixed_file(50).write("data/a.sas7bdat")
    cli("init", ".", "--input", "data")
    once = "test -e $MARK || { touch $MARK; kill -9 $$; }; cat"
    Path("config/config.yaml").write_text(
        f"input: data\nqueries: {{q: {{kind: stream, from: a, map: '{once}'}}}}"
    )
    said = snakemake("--retries", "1", env=os.environ | {"MARK": os.path.abspath("mark")})
    assert "as when it runs out of memory" in said
    assert Path("results/queries/q.csv").exists()


def test_every_kind_has_a_rule_by_its_name():
    mixed_file(5).write("data/a.sas7bdat")
    cli("init", ".", "--input", "data")
    assert {f"query_{kind}" for kind in MODULES} <= set(snakemake("--list-rules").split())
