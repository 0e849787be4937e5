"""The claims, from SAS7BDAT to a transport file."""

import polars as pl
import polars_readstat
from polars.testing import assert_frame_equal

import sascsv
from benchmarks import data
from benchmarks.harness import convert, hold, python, race, strongest

PEER = (
    "import sys, polars_readstat as p; f = p.scan_readstat(sys.argv[1], preserve_order=True); "
    "p.write_xpt(f.collect(), sys.argv[2], version=5)"
)


def run():
    def check():
        found = polars_readstat.scan_readstat("out.xpt", preserve_order=True).collect()
        found = found.with_columns(pl.col(str).replace("", None))
        assert_frame_equal(found, data.claims(rows=rows), check_exact=True)

    rows = 4_700_000  # about 1 GB
    source = data.kept("claims_1gb.sas7bdat", lambda path: sascsv.write(data.claims(0, rows), path))
    commands = {"sascsv": convert(source, "out.xpt")}
    commands |= {"polars-readstat": python(PEER, source, "out.xpt")}
    found = race(commands, "out.xpt", 2, check=check)
    hold("to XPT, speed-up", strongest(found).seconds / found["sascsv"].seconds, at_least=2)
    hold("to XPT, MB", found["sascsv"].peak_mb, at_most=300)
