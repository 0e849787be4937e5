"""Each peer's command to convert a SAS7BDAT file, with its fastest settings that keep row order."""

from benchmarks.harness import BIN, python

_POLARS = "import sys, polars_readstat as p; p.scan_readstat(sys.argv[1], preserve_order=True)"
_PYREADSTAT = (
    "import sys, pyreadstat; pyreadstat.read_sas7bdat(sys.argv[1], output_format='polars')[0]"
)


def peers(source, output):
    how = "csv(sys.argv[2])"
    if output.endswith(".parquet"):
        how = "parquet(sys.argv[2], compression='zstd', compression_level=3)"
    if source.suffix == ".xpt":  # sas7bdat-cli reads none
        return {
            "polars-readstat": python(f"{_POLARS}.sink_{how}", source, output),
            "pyreadstat": python(
                f"{_PYREADSTAT.replace('sas7bdat', 'xport')}.write_{how}", source, output
            ),
        }
    return {
        "polars-readstat": python(f"{_POLARS}.sink_{how}", source, output),
        "sas7bdat-cli": [BIN / "sas7bdat", "convert", source, "--out", output],
        "pyreadstat": python(f"{_PYREADSTAT}.write_{how}", source, output),
    }
