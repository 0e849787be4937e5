"""Compressed outputs, and inputs in archives."""

import bz2
import gzip
import io
import os
import tempfile
import zipfile
from pathlib import Path

import polars as pl
import pytest
import zstandard
from support.built_xpt import library, member
from support.commands import cli
from support.stored_tables import stored_values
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
        for entry, data in members.items():
            archive.writestr(entry, data)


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


def packed(name, data, packing):
    if packing == "zip":
        zipped(f"{name}.zip", {f"folder/{name}": data, "read.me": "x"})
    else:
        Path(f"{name}.{packing}").write_bytes({"gz": gzip, "bz2": bz2}[packing].compress(data))
    return f"{name}.{packing}"


@pytest.mark.parametrize("packing", ["zip", "gz", "bz2"])
@pytest.mark.parametrize("name", ["t.sas7bdat", "t.XPT", "t.csv", "t.tsv", "t.parquet"])
def test_any_format_in_any_archive_whole_or_cut_off(name, packing):
    sascsv.write(pl.DataFrame({"n": range(999), "t": ["é"] * 999}), name)
    path = packed(name, Path(name).read_bytes(), packing)
    assert stored_values(path) == {"n": list(range(999)), "t": ["é"] * 999}
    Path(path).write_bytes(Path(path).read_bytes()[:-9])
    with pytest.raises(sascsv.SasCsvError, match=f"^{path}: .*cut off"):
        stored_values(path)


@pytest.mark.parametrize("name", ["t.sas7bdat", "t.xpt", "t.csv"])
def test_the_first_rows_of_a_packed_file_need_only_its_start(name):
    sascsv.write(pl.DataFrame({"n": range(10**6), "t": ["x" * 20] * 10**6}), name)
    whole = gzip.compress(Path(name).read_bytes(), 1)
    Path(f"{name}.gz").write_bytes(whole[: len(whole) * 2 // 3])
    assert stored_values(f"{name}.gz", rows=(0, 3))["n"] == [0, 1, 2]


def test_a_member_of_a_transport_file_in_an_archive():
    both = library(member("A", {"x": 8}, [[1]]), member("B", {"x": 8}, [[2]]))
    zipped("in.zip", {"trial.xpt": both, "other.xpt": library(member("C", {"x": 8}, [[3]]))})
    assert (
        stored_values("in.zip", member="trial/B")
        == stored_values("in.zip/trial.xpt/B")
        == {"x": [2]}
    )
    assert stored_values("in.zip", member="OTHER") == {"x": [3]}


def test_an_archive_that_unpacks_without_end_is_refused(monkeypatch):
    monkeypatch.setattr(unpack, "ANY_RATIO_BYTES", 2**20)
    path = packed("t.xpt", library(member("A", {"x": -80}, [])) + b" " * 8_000_000, "bz2")
    with pytest.raises(sascsv.SasCsvError, match="more than the limit"):
        stored_values(path)


def test_a_damaged_member_that_uses_lzma_gets_one_message():
    with zipfile.ZipFile("t.zip", "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("t.csv", "n\n" + "".join(f"{n}\n" for n in range(9000)))
    data = bytearray(Path("t.zip").read_bytes())
    data[60:80] = b"\xff" * 20
    Path("t.zip").write_bytes(data)
    assert "damaged" in cli("convert", "t.zip", "-o", "t.csv", ok=False).stderr
