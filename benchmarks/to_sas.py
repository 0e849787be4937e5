"""CSV with no record to SAS7BDAT."""

import shutil

import polars as pl
import pyreadstat
from polars.testing import assert_frame_equal

from benchmarks import data
from benchmarks.harness import convert, hold, measure, python, race

# Polars would turn codes into numbers, so the peer is told the types and only has to parse.
PEER = """
import sys, polars as pl, pyreadstat
frame = pl.read_csv(sys.argv[1], schema=pl.read_parquet_schema("schema.parquet"))
pyreadstat.write_sas7bdat(frame, sys.argv[2])
"""


def run():
    truth = data.claims()
    truth.head(0).write_parquet("schema.parquet")
    truth.write_csv("in.csv")

    def check():
        found, _ = pyreadstat.read_sas7bdat("out.sas7bdat", output_format="polars")
        found = found.with_columns(pl.col(str).replace("", None))
        # A column of codes that are all plain digits becomes numbers, which loses nothing.
        assert_frame_equal(found, truth.cast(dict(found.schema)), check_exact=True)

    commands = {"sascsv": convert("in.csv", "out.sas7bdat")}
    commands["Polars and pyreadstat"] = python(PEER, "in.csv", "out.sas7bdat")
    ours, peer = race(commands, "out.sas7bdat", rounds=2, check=check).values()
    hold("CSV to SAS, speed-up", peer.seconds / ours.seconds, at_least=4)

    with open("five.csv", "wb") as five:
        for copy in range(5):
            with open("in.csv", "rb") as once:
                once.seek(len(once.readline()) if copy else 0)
                shutil.copyfileobj(once, five)
    large = measure(convert("five.csv", "out.sas7bdat"))
    print(f"  {'five times the rows':28}{large}")
    hold("CSV to SAS, MB", max(ours.peak_mb, large.peak_mb), at_most=1000)
