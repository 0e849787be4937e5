"""Input past a stated limit is refused before it costs memory or CPU time."""

import gzip
import os
import resource
import zipfile
from functools import cache
from pathlib import Path

import pytest
from support.built_files import Built, Var, rle
from support.commands import cli
from support.tables import mixed_file

SIZES = 1024 + 4096 - 808


def capped():
    # Unlike a limit on address space, this one ignores the libraries that are mapped.
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def refusal(*words):
    threads = {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1", "SLURM_CPUS_PER_TASK": "1"}
    done = cli(*words, ok=False, preexec_fn=capped, env=os.environ | threads)
    assert done.returncode == 1
    return done.stderr


@pytest.mark.parametrize(
    ("offset", "value", "size", "limit"),
    [
        (204, 2**26 + 1, 4, "pages of 67,108,865 bytes, and the limit is 67,108,864"),
        (SIZES + 40, 2**26 + 1, 8, "rows of 67,108,865 bytes, and the limit is 67,108,864"),
        (SIZES - 16, 10**6 + 1, 8, "1,000,001 columns, and the limit is 1,000,000"),
    ],
)
def test_sizes_that_a_file_claims(offset, value, size, limit):
    data = bytearray(mixed_file().to_bytes())
    data[offset : offset + size] = value.to_bytes(size, "little")
    Path("in.sas7bdat").write_bytes(data)
    os.truncate("in.sas7bdat", 2**36)  # so that the claim could be true
    assert limit in refusal("convert", "in.sas7bdat", "-o", "out.csv")


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
@pytest.mark.parametrize(("byte", "limit"), [(" ", "4096 times"), ("x", "256 MiB")])
def test_a_page_that_unpacks_to_gigabytes(output, byte, limit):
    variables = [Var(f"t{n}", True, 32_000) for n in range(30)]
    built = Built(variables, [[byte * 32_000] * 30], compression="rle", page_size=2**20)
    data = bytearray(built.to_bytes())
    count = int.from_bytes(data[1060:1062], "little")
    table = 1024 + 40 + 24 * count
    data[table : table + 24 * 5000] = data[table - 24 : table] * 5000  # the one row, over and over
    data[1058:1062] = (count + 5000).to_bytes(2, "little") * 2
    Path("in.sas7bdat").write_bytes(data)
    assert f"the limit, {limit}" in refusal("convert", "in.sas7bdat", "-o", output)


def test_wide_blank_columns_are_within_the_limits(monkeypatch):
    """Tables that come from a database often declare every text column as $32767."""
    variables = [Var(f"t{n}", True, 32_767) for n in range(32)]
    built = Built(variables, [["a"] * 32] * 1400, compression="rle", page_size=2**20)
    row = built.row_bytes(built.rows[0])
    monkeypatch.setattr(Built, "row_bytes", lambda *_: row)  # only to build it quickly
    monkeypatch.setattr("support.built_files.rle", cache(rle))
    built.write("in.sas7bdat")
    cli("convert", "in.sas7bdat", "-o", "out.csv", preexec_fn=capped)
    assert Path("out.csv").read_text().splitlines()[1:] == [",".join("a" * 32)] * 1400


def test_an_archive_that_unpacks_to_more_than_its_header_says():
    zeros = gzip.compress(bytes(2**26))
    Path("in.sas7bdat.gz").write_bytes(gzip.compress(mixed_file().to_bytes()) + zeros * 100)
    assert "far more than its header" in refusal("convert", "in.sas7bdat.gz", "-o", "out.csv")


def test_an_endless_line_of_csv():
    Path("in.csv.gz").write_bytes(gzip.compress(b"a,b\n") + gzip.compress(b"x" * 2**26) * 100)
    assert "longer than the limit" in refusal("convert", "in.csv.gz", "-o", "out.sas7bdat")


LAUGHS = "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9 if n else ''}x]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("#" * 2**22 + "\n", "at most 4,194,304 bytes"),
        ("a: " + "[" * 40 + "]" * 40, "more than 32 deep"),
        ("a: " + "[" * 10**6, "nest"),
        (LAUGHS, "past 1,000,000 values"),
    ],
    ids=["size", "nesting", "endless nesting", "aliases"],
)
def test_configs(text, limit):
    Path("config.yaml").write_text(text)
    assert limit in refusal("check", "--configfile", "config.yaml")


@pytest.mark.parametrize("name", ["codes.txt", "codes.xlsx"])
def test_code_lists(study, name):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("sheet.xml", bytes(2**28 + 1))
    if name == "codes.txt":
        os.truncate(name, 2**36)
    study.add("a", {"DX": ["E11"]})
    query = {"kind": "exact", "from": "a", "columns": "DX", "codes": "list"}
    study.configure(codes={"list": name}, queries={"q": query})
    assert "than the limit" in refusal("check")
