"""The atheris target: a whole file through the metadata parser, and on into the kernel."""

import contextlib
import sys
import tempfile
from pathlib import Path


def read_file(data):
    """Any error but a SasCsvError is a finding."""
    from sascsv.errors import SasCsvError
    from sascsv.formats.sas.read import source_of
    from sascsv.options import Options

    with tempfile.TemporaryFile(buffering=0) as file, contextlib.suppress(SasCsvError):
        file.write(data)
        options = Options(threads=1, invalid_text="replace" if len(data) % 2 else "error")
        source = source_of(file, Path("fuzzed"), options)
        list(source.map(lambda _, piece: source.csv(piece, b",", bytearray()), 2**20))
        assert source.rows_read == source.total_rows


if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(include=["sascsv"]):
        read_file(b"")
    atheris.Setup(sys.argv, read_file)
    atheris.Fuzz()
