"""Compressed outputs, and inputs in archives."""

import gzip
import io
import os
import tempfile
import zipfile
from pathlib import Path

import pytest
import zstandard
from support.commands import cli
from support.tables import expected_csv, mixed_file

import sascsv
from sascsv.formats.archives import unpack
from sascsv.formats.csv import write

BUILT = mixed_file(1000, amended=True)


@pytest.fixture(autouse=True)
def scratch(monkeypatch, in_empty_folder):
    Path("scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", os.path.abspath("scratch"))
    yield
    assert os.listdir("scratch") == []


def zipped(name, members):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, data in members.items():
            archive.writestr(member, data)


def test_packed_outputs_unpack_to_the_plain_csv(monkeypatch):
    monkeypatch.setattr(write, "PIECE_BYTES", 8192)
    for output in ("out.csv.gz", "out.csv.zst"):
        sascsv.convert(BUILT.write("in.sas7bdat"), output)
    frames = io.BytesIO(Path("out.csv.zst").read_bytes())
    unpacked = zstandard.ZstdDecompressor().stream_reader(frames, read_across_frames=True).read()
    assert unpacked == gzip.decompress(Path("out.csv.gz").read_bytes()) == expected_csv(BUILT)


@pytest.mark.parametrize("reader", ["native", "pyreadstat"])
@pytest.mark.parametrize("name", ["in.sas7bdat.gz", "in.zip"])
def test_packed_inputs(name, reader):
    Path("in.sas7bdat.gz").write_bytes(gzip.compress(BUILT.to_bytes()))
    zipped(
        "in.zip", {"a/in.sas7bdat": BUILT.to_bytes(), "__MACOSX/a/._in.sas7bdat": "", "read.me": ""}
    )
    sascsv.convert(name, "out.csv", reader=reader)
    assert Path("out.csv").read_bytes() == expected_csv(BUILT)
    assert sascsv.info(name)["rows"] == 1000


def test_an_archive_of_several_gives_an_output_each_and_none_outside_the_folder():
    zipped("in.zip", {"a.sas7bdat": BUILT.to_bytes(), "../../b.sas7bdat": BUILT.to_bytes()})
    assert "holds 2 datasets" in cli("convert", "in.zip", "-o", "out.csv", ok=False).stderr
    cli("convert", "in.zip", "-o", "out", "--to", "csv")
    assert sorted(map(str, Path().rglob("*.csv"))) == ["out/in/__/__/b.csv", "out/in/a.csv"]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("in.sas7bdat.gz", gzip.compress(BUILT.to_bytes())[:-20], "damaged or cut off"),
        ("in.sas7bdat.gz", gzip.compress(BUILT.to_bytes())[:-8] + bytes(8), "damaged or cut off"),
        ("in.sas7bdat.gz", gzip.compress(mixed_file().to_bytes()[:-9]), "cut off"),
        (
            "in.sas7bdat.gz",
            gzip.compress(BUILT.to_bytes() + bytes(2**23)),
            "far more than its header",
        ),
        ("in.sas7bdat.gz", b"not gzip", "damaged or cut off"),
        ("in.zip", b"PK not zip", "damaged or cut off"),
    ],
    ids=range(6),
)
def test_bad_archives(name, data, message, monkeypatch):
    monkeypatch.setattr(unpack, "MAX_TRAILING_BYTES", 2**20)
    Path(name).write_bytes(data)
    with pytest.raises(sascsv.SasCsvError, match=message):
        sascsv.convert(name, "out.csv")
    assert not Path("out.csv").exists()


def test_an_archive_too_large_for_scratch_is_refused_before_unpacking():
    data = bytearray(mixed_file().to_bytes())
    data[208:216] = (2**48).to_bytes(8, "little")
    Path("in.sas7bdat.gz").write_bytes(gzip.compress(data))
    with pytest.raises(sascsv.SasCsvError, match="TMPDIR"):
        sascsv.convert("in.sas7bdat.gz", "out.csv")
