"""A count by one column of the claims, straight from the SAS file."""

import polars as pl
from polars.testing import assert_frame_equal

from benchmarks import data
from benchmarks.harness import BIN, hold, python, race

PEER = """
import sys, polars_readstat
counts = polars_readstat.scan_readstat(sys.argv[1]).group_by("REGION").len("n")
counts.collect(engine="streaming").write_csv("out.csv")
"""


def run():
    def check():
        truth = data.claims().group_by("REGION").len("n").sort("REGION")
        assert_frame_equal(pl.read_csv("out.csv", schema=truth.schema), truth)

    source = data.sas_file("claims")
    sql = f"SELECT REGION, count(*) AS n FROM '{source}' GROUP BY ALL"
    ours = [BIN / "sascsv", "sql", sql, "-o", "out.csv"]
    found = race({"sascsv": ours, "polars-readstat": python(PEER, source)}, "out.csv", check=check)
    speed_up = found["polars-readstat"].seconds / found["sascsv"].seconds
    hold("SQL on a file, speed-up", speed_up, at_least=0.9)
