"""1 GB of fixed-width claims to CSV and to Parquet, against Polars and DuckDB slicing lines."""

from itertools import accumulate
from pathlib import Path

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from benchmarks import data
from benchmarks.harness import convert, hold, measure, python, race, remove, strongest

FIELDS = {"KEY": "12.", "AGE": "N3PF.", "SEX": "1.", "DAY": "YYMMDD8.", "LOS": "N3PF."}
FIELDS |= {f"PAY{n}": "10.2" for n in range(3)} | {f"FLAG{n}": "2." for n in range(10)}
FIELDS |= {f"DX{n}": "$CHAR7." for n in range(15)}
WIDTHS = [3 if f == "N3PF." else int(f.strip("$CHARYMD").split(".")[0]) for f in FIELDS.values()]
STARTS = list(accumulate(WIDTHS, initial=0))
PLACES = list(zip(FIELDS, FIELDS.values(), STARTS, WIDTHS, strict=False))
ROWS, BLOCKS = 550_000, 10

POLARS = """
import sys, polars as pl
def field(name, informat, start, width):
    text = pl.col("line").str.slice(start, width).str.strip_chars()
    if informat[0] == "$":
        return text.replace("", None).alias(name)
    if informat[0] == "Y":
        return text.str.to_date("%Y%m%d").alias(name)
    number = text.cast(pl.Float64 if informat == "10.2" else pl.Int64, strict=False)
    return (pl.when(number != -99).then(number) if informat[0] == "N" else number).alias(name)
lines = pl.scan_csv(sys.argv[1], has_header=False, separator="|", quote_char=None,
                    schema={"line": pl.String})
rows = lines.select(field(*place) for place in PLACES)
rows.sink_csv(sys.argv[2]) if sys.argv[2].endswith("csv") else rows.sink_parquet(sys.argv[2])
"""
DUCKDB = """
import sys, duckdb
def field(name, informat, start, width):
    text = f"line[{start + 1}:{start + width}]"
    if informat[0] == "$":
        return f"nullif(rtrim({text}), '') AS {name}"
    if informat[0] == "Y":
        return f"strptime({text}, '%Y%m%d')::DATE AS {name}"
    number = f"TRY_CAST({text} AS {'DOUBLE' if informat == '10.2' else 'BIGINT'})"
    return (f"nullif({number}, -99)" if informat[0] == "N" else number) + f" AS {name}"
lines = f"read_csv('{sys.argv[1]}', header=false, delim='|', quote='', columns={{line: VARCHAR}})"
packing = "(COMPRESSION zstd)" * sys.argv[2].endswith("parquet")
fields = ", ".join(field(*place) for place in PLACES)
duckdb.sql(f"COPY (SELECT {fields} FROM {lines}) TO '{sys.argv[2]}' {packing}")
"""
READR = """
a <- commandArgs(TRUE); types <- ifelse(startsWith(INFORMATS, "$"), "c", "d")
types[startsWith(INFORMATS, "Y")] <- "D"
rows <- readr::read_fwf(a[1], readr::fwf_widths(WIDTHS), paste(types, collapse = ""),
  locale = readr::locale(date_format = "%Y%m%d"), na = c("", "-99"), progress = FALSE)
readr::write_csv(rows, a[2], na = "", progress = FALSE)
"""


def write_claims(path):
    with path.open("wb") as file:
        for block in range(BLOCKS):
            rng, cells = np.random.default_rng(block), []
            for number, (name, informat, _, width) in enumerate(PLACES):
                if informat[0] == "$":
                    codes = pl.Series([*data.DIAGNOSES, ""])
                    picks = rng.integers(0, len(codes) - 1, ROWS)
                    picks[rng.random(ROWS) < (number - 18) / 15] = len(codes) - 1
                    cells.append(codes.gather(picks).str.pad_end(width).alias(name))
                    continue
                values = pl.Series(rng.integers(0, 10 ** min(width, 11 if number < 1 else 2), ROWS))
                if informat[0] == "Y":
                    values = pl.Series(rng.integers(16_000, 17_000, ROWS, np.int32)).cast(pl.Date)
                    values = values.dt.strftime("%Y%m%d")
                elif informat == "10.2":
                    values = pl.Series(rng.lognormal(5, 1.5, ROWS)).cast(pl.Decimal(12, 2))
                elif informat[0] == "N":
                    values = values.scatter(np.flatnonzero(rng.random(ROWS) < 0.05), -99)
                cells.append(values.cast(pl.String).str.pad_start(width).alias(name))
            pl.select(pl.concat_str(cells)).write_csv(file, include_header=False)


def run():
    source = data.kept("claims.asc", write_claims)
    inputs = " ".join(f"@{start + 1} {name} {informat}" for name, informat, start, _ in PLACES)
    Path("load.sas").write_text(
        "proc format; invalue N3PF '-99' = . '-88' = .A other = [3.];"
        f"data claims; infile 'claims.asc' lrecl={STARTS[-1]}; input {inputs};"
    )
    for output in ("out.csv", "out.parquet"):
        print(f"{source.stat().st_size / 1e6:,.0f} MB to {output}")
        commands = {"sascsv": convert(source, output, "--layout", "load.sas")}
        for name, code in (("Polars", POLARS), ("DuckDB", DUCKDB)):
            commands[name] = python(f"PLACES = {PLACES}\n{code}", source, output)
        if output == "out.csv":
            stated = f"WIDTHS <- c{tuple(WIDTHS)}; INFORMATS <- c{tuple(FIELDS.values())}"
            commands["readr"] = ["Rscript", "-e", stated + READR, source, output]
        check_against_polars(commands, output)
        found = race(commands, output, rounds=2, once=["readr", "DuckDB"])
        hold(f"{output}, speed-up", strongest(found).seconds / found["sascsv"].seconds, at_least=2)
        hold(f"{output}, MB", found["sascsv"].peak_mb, at_most=300)


def check_against_polars(commands, output):
    frames = []
    for name in ("Polars", "sascsv"):
        measure(commands[name])
        scan = (
            pl.scan_parquet(output)
            if output.endswith("parquet")
            else pl.scan_csv(output, infer_schema=False)
        )
        frames.append(scan.gather_every(50).with_columns(pl.col("^PAY.*$").cast(float)).collect())
        remove(output, f"{output}.json")
    assert_frame_equal(*frames, check_dtypes=False, check_exact=True)
