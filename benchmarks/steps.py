"""Times a query's own steps in this process, so that start-up is left aside."""

from pathlib import Path

import duckdb
import polars as pl
from polars.testing import assert_frame_equal

from benchmarks.harness import CORES, QUICK, SNAKEMAKE, measure, seconds_of
from sascsv.study.compile.plan import valid_plan
from sascsv.study.config.model import Origin
from sascsv.study.runs.attempts import run_step

MEMORY_MB = 4000


def prepare():
    """Makes every input and result once."""
    measure(SNAKEMAKE)
    return valid_plan(Origin())


def run_query(plan, name):
    result = plan.results[name]
    for step in (*(plan.by_output[Path(scan.path)] for scan in result.partitions), result):
        run_step(step, CORES, MEMORY_MB)


def run_sql(script):
    with duckdb.connect(config={"threads": CORES}) as connection:
        connection.execute(script)


def against_sql(plan, name, script, rounds=2, writes_only_a_part=False):
    """Best seconds, ours and DuckDB's. The script must write the same table to hand.csv."""
    times = [
        (seconds_of(lambda: run_query(plan, name)), seconds_of(lambda: run_sql(script)))
        for _ in range(1 if QUICK else rounds)
    ]
    ours = pl.read_csv(f"results/queries/{name}.csv", infer_schema_length=None)
    if writes_only_a_part:
        part = pl.read_csv("hand.csv")
        ours = ours.select(part.columns).head(len(part))
    assert_frame_equal(pl.read_csv("hand.csv", schema=ours.schema), ours)
    best, peer = map(min, zip(*times, strict=True))
    print(f"  {name}: {best:.2f} s, DuckDB {peer:.2f} s, {len(ours):,} rows", flush=True)
    return best, peer
