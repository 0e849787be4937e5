"""What it costs that an output is on the disk before it has its name."""

from benchmarks import data
from benchmarks.harness import convert, hold, measure, python, race

_CONVERT = """
import os, sys
from sascsv.cli import main
if sys.argv.pop() == "unflushed":
    os.fsync = lambda descriptor: None
main(["convert", sys.argv[1], "-o", sys.argv[2]])
"""


def run():
    for shape, output in (
        ("claims", "out.csv"),
        ("claims, RLE", "out.csv"),
        ("claims", "out.parquet"),
    ):
        print(f"{shape} to {output}")
        source = data.sas_file(shape)
        commands = {how: python(_CONVERT, source, output, how) for how in ("flushed", "unflushed")}
        found = race(commands, output, rounds=9)
        hold(
            f"{shape} to {output}, time",
            found["flushed"].seconds / found["unflushed"].seconds,
            at_most=1.05,
        )
    measure(convert(data.sas_file("claims"), "claims.csv"))
    direct = ["dd", "if=claims.csv", "of=out.csv", "bs=16M", "oflag=direct"]
    race({"the disk alone, for the CSV": direct}, "out.csv")
