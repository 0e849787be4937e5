"""The atheris targets: a whole file through a parser, and on into the kernel.

Any error but a SasCsvError is a finding.
"""

import contextlib
import os
import sys
import tempfile
from pathlib import Path


@contextlib.contextmanager
def as_file(data, ending):
    from sascsv.core.errors import SasCsvError

    with (
        tempfile.NamedTemporaryFile(buffering=0, suffix=ending) as file,
        contextlib.suppress(SasCsvError),
    ):
        file.write(data)
        yield Path(file.name)


def read_all(path, is_lenient, member=None):
    from sascsv.core.options import Options
    from sascsv.formats.opening import open_source

    options = Options(member, threads=1, invalid_text="replace" if is_lenient else "error")
    with open_source(path, options) as source:
        list(source.map(lambda _, piece: source.csv(piece, b",", bytearray()), 2**20))
        assert source.rows_read == source.total_rows


def metadata(data):
    with as_file(data, ".sas7bdat") as path:
        read_all(path, len(data) % 2)


def xpt(data):
    with as_file(data, ".xpt") as path:
        read_all(path, data[-1:] == b" ", "A" if len(data) % 160 else None)


def catalog(data):
    from sascsv.core.errors import SasCsvError
    from sascsv.core.value_labels import ValueLabels
    from sascsv.formats.catalogs.definition import Resolver, Unusable
    from sascsv.formats.catalogs.sas7bcat import SasCatalog
    from sascsv.formats.sas7bdat.text import Codec

    with contextlib.suppress(SasCsvError):
        opened = SasCatalog(data, Codec.for_file(20, None, len(data) % 2))
        for name in opened.entries:
            with contextlib.suppress(Unusable):
                labels = Resolver(opened.definition).labels(name)
                assert ValueLabels.from_json(labels.to_json(), name.startswith("$")) == labels


def read_text(program_text, lines, **options):
    from sascsv.core.options import Options
    from sascsv.formats.opening import open_source

    with (
        as_file(program_text, ".sas") as layout,
        as_file(lines, ".dat") as path,
        open_source(path, Options(layout=str(layout), threads=1, **options)) as source,
    ):
        list(source.map(lambda _, piece: source.csv(piece, b",", bytearray()), 2**6))


def program(data):
    read_text(data, b"12 -9 ab 20150131\n", short_lines="pad", invalid_numbers="missing")


# Every way of reading a field, each on the same bytes.
INFORMATS = "$char3. $20. 1. 8. 9.2 70. comma12.1 yymmdd10. mmddyy6. date11. yymmn6. time15. "
INFORMATS += "datetime26. e8601dt26. n2pf."


def fields(data):
    inputs = " ".join(f"@1 v{n} {informat}" for n, informat in enumerate(INFORMATS.split()))
    how = ["pad", "missover", "recfm=f", "firstobs=2 pad"][len(data) % 4]
    text = f"missing a _; data; infile x lrecl=70 {how}; input {inputs};".encode()
    read_text(text, data, invalid_numbers="missing", year_cutoff=1926, invalid_text="replace")


TARGETS = {
    "metadata": metadata,
    "xpt": xpt,
    "catalog": catalog,
    "program": program,
    "fields": fields,
}

if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(include=["sascsv"]):
        for target in TARGETS.values():
            target(b"")
        xpt(b"HEADER RECORD*******LIB")
    atheris.Setup(sys.argv, TARGETS[os.environ["TARGET"]])
    atheris.Fuzz()
