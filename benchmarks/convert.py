"""SAS7BDAT to CSV, on seven shapes of data."""

from functools import partial

from benchmarks import data
from benchmarks.chart import draw
from benchmarks.harness import QUICK, WORK, convert, hold, python, race, strongest
from benchmarks.peers import PYREADSTAT, peers

TARGETS = {"claims": 7, "claims, RLE": 4.8, "claims, RDC": 4}


def run():
    results = {}
    for shape in ("claims", "claims, RLE", "text, RLE") if QUICK else data.SHAPES:
        source = data.sas_file(shape)
        print(f"{shape}: {source.stat().st_size / 1e6:,.0f} MB")
        others = peers(source, "out.csv")
        if shape == "claims":
            others["pyreadstat"] = python(PYREADSTAT, source, "out.csv")
        # Without --reflink=never, some file systems would copy nothing.
        commands = {"file copy": ["cp", "--reflink=never", source, "out.csv"]}
        commands |= {"sascsv": convert(source, "out.csv")} | others
        check = partial(data.check, shape, "out.csv")
        results[shape] = found = race(commands, "out.csv", 3, once=["pyreadstat"], check=check)
        ours, fastest = found["sascsv"], strongest(found).seconds
        hold(f"{shape}, speed-up", fastest / ours.seconds, at_least=TARGETS.get(shape, 3))
        hold(f"{shape}, MB", ours.peak_mb, at_most=200)
        print(f"       time over a file copy's: {ours.seconds / found['file copy'].seconds:.1f}")
    draw(results, WORK / "speed.svg")
