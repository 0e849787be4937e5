"""A cohort on 60 million rows, from 15 SAS files to its table."""

from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

from benchmarks import data
from benchmarks.harness import (
    QUICK,
    SNAKEMAKE,
    configure,
    hold,
    link,
    measure,
    python,
    strongest,
    warm,
)

DX = ["DX1", "DX2", "DX3", "DX4"]
KEPT = ["ENROLID", "SVCDATE"]
NEEDED = [*DX, *KEPT, "REGION", "PAY"]
QUERIES = {
    "dm": {"kind": "substring", "from": "claims", "columns": DX, "values": ["E11"], "at": "start"}
    | {"select": KEPT},
    "ckd": {"kind": "exact", "from": "claims", "columns": DX, "values": ["N184", "N187"]}
    | {"select": KEPT},
    "onset": {"kind": "first", "from": "dm", "by": "ENROLID", "order_by": "SVCDATE"},
    "cohort": {"kind": "except", "from": "onset", "other": "ckd", "keys": "ENROLID"},
    "after": {"kind": "join", "from": "claims", "other": "cohort", "keys": "ENROLID"}
    | {"window": {"date": "SVCDATE", "other_date": "SVCDATE", "days": [0, 90]}}
    | {"select": ["ENROLID", "REGION", "PAY"]},
    "table1": {"kind": "summary", "from": "after", "by": "REGION"}
    | {"distinct": "ENROLID", "sum": "PAY"},
}
# Lazy, it scans the files twice. With a second argument it keeps the columns in memory instead.
POLARS = f"""
import glob, sys, polars as pl, polars_readstat
DX, start = {DX}, sys.argv[1]
claims = pl.concat([polars_readstat.scan_readstat(p) for p in sorted(glob.glob("data/*"))])
if sys.argv[2:]:
    claims = claims.select({NEEDED}).collect(engine="streaming").lazy()
dm = pl.any_horizontal(pl.col(DX).str.starts_with(start))
ckd = pl.any_horizontal(pl.col(DX).is_in(["N184", "N187"]))
found = claims.select("ENROLID", "SVCDATE", dm=dm, ckd=ckd).filter(pl.col("dm") | pl.col("ckd"))
onset = pl.when("dm").then("SVCDATE").min()
people = found.group_by("ENROLID").agg(pl.col("ckd").any(), ONSET=onset)
cohort = people.filter(~pl.col("ckd")).drop_nulls("ONSET").collect(engine="streaming")
after = claims.select("ENROLID", "SVCDATE", "REGION", "PAY").join(cohort.lazy(), on="ENROLID")
after = after.filter((pl.col("SVCDATE") - pl.col("ONSET")).dt.total_days().is_between(0, 90))
after.group_by("REGION").agg(
    rows=pl.len(), distinct_ENROLID=pl.col("ENROLID").n_unique(), sum_PAY=pl.col("PAY").sum()
).sort("REGION").collect(engine="streaming").write_csv("polars.csv")
"""


def run():
    for year in range(5 if QUICK else 15):
        link(data.claims_year(year), f"data/claims_{year}.sas7bdat")
    study = {"input": "data", "formats": [], "tables": {"claims": "claims_*"}, "person": "ENROLID"}
    for what, start, target in (("first run", "E11", 2), ("other codes", "E12", 3)):
        queries = {name: own | {"intermediate": name != "table1"} for name, own in QUERIES.items()}
        configure(**study, queries=queries | {"dm": queries["dm"] | {"values": [start]}})
        commands = {"sascsv": SNAKEMAKE, "Polars, lazy": python(POLARS, start)}
        commands["Polars, collecting"] = python(POLARS, start, "collect")
        found = {}
        for name, command in commands.items():
            warm(*Path("data").iterdir())
            found[name] = measure(command)
            print(f"  {name:28}{found[name]}")
        assert_frame_equal(pl.read_csv("results/queries/table1.csv"), pl.read_csv("polars.csv"))
        speed_up = strongest(found).seconds / found["sascsv"].seconds
        hold(f"cohort, {what}, speed-up", speed_up, at_least=target)
