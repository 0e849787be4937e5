"""SAS7BDAT to Parquet, all with Zstandard."""

from functools import partial

from benchmarks import data
from benchmarks.harness import convert, hold, race, strongest
from benchmarks.peers import peers

TARGETS = {"claims": (3, 1), "survey": (1.4, 1.1), "text, UTF-8": (1.2, 2)}  # speed, size


def run():
    for shape, (speed_up, size) in TARGETS.items():
        source, output = data.sas_file(shape), "out.parquet"
        print(shape)
        commands = {"sascsv": convert(source, output)} | peers(source, output)
        check = partial(data.check, shape, output)
        found = race(commands, output, 3, check=check)
        ours, peer = found["sascsv"], strongest(found)
        hold(f"{shape} to Parquet, speed-up", peer.seconds / ours.seconds, at_least=speed_up)
        hold(f"{shape} to Parquet, size", ours.output_mb / peer.output_mb, at_most=size)
        if shape == "claims":
            hold("claims to Parquet, MB", ours.peak_mb, at_most=300)
