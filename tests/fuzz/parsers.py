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


TARGETS = {"metadata": metadata, "xpt": xpt, "catalog": catalog}

if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(include=["sascsv"]):
        for target in TARGETS.values():
            target(b"")
        xpt(b"HEADER RECORD*******LIB")
    atheris.Setup(sys.argv, TARGETS[os.environ["TARGET"]])
    atheris.Fuzz()
