"""The claims as a transport file, to CSV."""

import pyreadstat

from benchmarks import data
from benchmarks.harness import convert, hold, race, strongest
from benchmarks.peers import peers


def run():
    def write(path):
        pyreadstat.write_xport(data.claims(), path, file_format_version=5)

    source = data.kept("claims.xpt", write)
    print(f"{source.stat().st_size / 1e6:,.0f} MB")
    others = peers(source, "out.csv")
    commands = {"sascsv": convert(source, "out.csv")} | others
    found = race(commands, "out.csv", 3, check=lambda: data.check("claims", "out.csv"))
    fastest = strongest(found).seconds
    hold("XPT, speed-up", fastest / found["sascsv"].seconds, at_least=3)
    hold("XPT, MB", found["sascsv"].peak_mb, at_most=300)
