"""Each peer's command to convert a SAS7BDAT file, with its fastest settings that keep row order."""

from benchmarks.harness import BIN, python

_POLARS = "import sys, polars_readstat as p; p.scan_readstat(sys.argv[1], preserve_order=True)"
# It is many times slower than the other peers, so only one benchmark times it.
PYREADSTAT = (
    "import sys, pyreadstat; "
    "pyreadstat.read_sas7bdat(sys.argv[1], output_format='polars')[0].write_csv(sys.argv[2])"
)


def peers(source, output):
    how = "csv(sys.argv[2])"
    if output.endswith(".parquet"):
        how = "parquet(sys.argv[2], compression='zstd', compression_level=3)"
    found = {"polars-readstat": python(f"{_POLARS}.sink_{how}", source, output)}
    if source.suffix == ".sas7bdat":
        found["sas7bdat-cli"] = [BIN / "sas7bdat", "convert", source, "--out", output]
    return found
