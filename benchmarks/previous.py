"""Conversions of the claims by this version, and by 0.2.0."""

from benchmarks import data
from benchmarks.harness import convert, hold, race, released


def run():
    before = released()
    for shape, output, target in (
        ("claims", "out.csv", 1.25),
        ("claims, RLE", "out.csv", 1),
        ("claims", "out.parquet", 1),
    ):
        print(f"{shape} to {output}")
        command = convert(data.sas_file(shape), output)
        found = race({"sascsv": command, "0.2.0": [*before, *command]}, output, rounds=5)
        speed_up = found["0.2.0"].seconds / found["sascsv"].seconds
        hold(f"{shape} to {output}, speed-up over 0.2.0", speed_up, at_least=target)
