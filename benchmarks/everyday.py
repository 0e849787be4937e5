"""Everyday calls on about a million rows: into Polars, to Parquet, and CSV to Parquet."""

from functools import partial
from pathlib import Path

from polars.testing import assert_frame_equal

import sascsv
from benchmarks import data
from benchmarks.harness import convert, hold, measure, python, race, strongest
from benchmarks.peers import peers

_COLLECT = "import sys, {0}; open('out', 'w').write(str({0}.{1}.collect().shape))"
READERS = {
    "sascsv": _COLLECT.format("sascsv", "scan(sys.argv[1])"),
    "polars-readstat": _COLLECT.format(
        "polars_readstat", "scan_readstat(sys.argv[1], preserve_order=True)"
    ),
}
FROM_CSV = {
    "Polars": "import polars as pl; pl.scan_csv('in.csv', try_parse_dates=True, "
    "infer_schema_length=None).sink_parquet('out.parquet')",
    "DuckDB": "import duckdb; duckdb.sql(\"COPY (FROM read_csv('in.csv', sample_size = -1)) "
    "TO 'out.parquet' (COMPRESSION zstd)\")",
}


def run():
    for shape, target in {
        "a million claims": 1.5,
        "labs": 1.5,
        "text, UTF-8": 1.5,
        "wide": 1,
    }.items():
        source, make = data.sas_file(shape), (data.SHAPES | data.SMALL_SHAPES)[shape][0]
        assert_frame_equal(sascsv.scan(source).collect(), make(), check_exact=True)
        print(f"{shape}, into Polars")
        found = race({name: python(code, source) for name, code in READERS.items()}, "out")
        speed_up(f"{shape}, into Polars", found, target)
    for shape in ("labs", "two columns"):
        source, check = data.sas_file(shape), partial(data.check, shape, "out.parquet")
        print(f"{shape}, to Parquet")
        commands = {"sascsv": convert(source, "out.parquet")} | peers(source, "out.parquet")
        found = race(commands, "out.parquet", check=check)
        speed_up(f"{shape}, to Parquet", found, 1)

    # Each peer looks at every row for its types, as sascsv does.
    measure(convert(data.sas_file("labs"), "in.csv"))
    Path("in.csv.json").unlink()
    print("labs, CSV to Parquet")
    commands = {"sascsv": convert("in.csv", "out.parquet")}
    commands |= {name: python(code) for name, code in FROM_CSV.items()}
    found = race(commands, "out.parquet", 3, ["Polars"], partial(data.check, "labs", "out.parquet"))
    speed_up("labs, CSV to Parquet", found, 1)


def speed_up(what, found, target):
    hold(f"{what}, speed-up", strongest(found).seconds / found["sascsv"].seconds, at_least=target)
