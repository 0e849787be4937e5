"""What matters on a network file system: how often an input is read, and slow requests."""

import subprocess
from pathlib import Path

import polars as pl

import sascsv
from benchmarks import data
from benchmarks.harness import (
    ROOT,
    SNAKEMAKE,
    configure,
    convert,
    hold,
    link,
    measure,
    race,
    remove,
)


def slowed(command, milliseconds):
    here = Path.cwd()
    settings = [f"LD_PRELOAD={here}/slow.so", f"SLOW_FOLDER={here}", f"SLOW_MS={milliseconds}"]
    return ["env", *settings, *command]


def run():
    source = ROOT / "benchmarks/slow_disk.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-O1", source, "-o", "slow.so", "-ldl"], check=True)
    passes()
    link(data.sas_file("claims"), "claims.sas7bdat")
    for output in ("out.csv", "out.parquet"):
        command = convert("claims.sas7bdat", output, "--threads", 1)
        commands = {f"{output}, {delay} ms": slowed(command, delay) for delay in (0, 5)}
        quick, slow = race(commands, output, 3).values()
        hold(f"{output} with slow requests, time", slow.seconds / quick.seconds, at_most=1.5)


def passes():
    def write(path):
        letter = pl.when(pl.col("SEQNUM") == data.CLAIM_ROWS - 1).then(pl.lit("R"))
        pay = pl.when(letter.is_null()).then("PAY")
        sascsv.write(data.claims().with_columns(PAY=pay, PAY__missing=letter), path)

    link(source := data.kept("late_missing.sas7bdat", write), "data/claims.sas7bdat")
    query = {"kind": "summary", "from": "claims", "by": "REGION", "sum": "PAY"}
    for what, settings in (("whole", {}), ("sharded", {"shard_mb": 300})):
        remove("results", "slow.log")
        configure(input="data", formats=["csv", "parquet"], queries={"pay": query}, **settings)
        measure(slowed(SNAKEMAKE, 0))
        lines = (line.split(" ", 1) for line in Path("slow.log").read_text().splitlines())
        read = sum(int(size) for size, path in lines if path.endswith(".sas7bdat"))
        assert read >= source.stat().st_size, "the log misses reads"
        assert pl.read_parquet("results/parquet/claims.parquet")["PAY__missing"][-1] == "R"
        hold(f"passes over the input, {what}", read / source.stat().st_size, at_most=1.1)
