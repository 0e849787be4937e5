"""SAS transport files as inputs."""

import math
import os
from fractions import Fraction
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.built_xpt import library, member
from support.commands import cli, read_csv
from support.corpus import CORPUS, for_each
from support.stored_tables import described, stored_values

import sascsv


@for_each("xpt")
def test_real_files_give_their_expected_values_and_go_back(entry):
    source = CORPUS / entry["path"]
    sascsv.convert(source, "t.parquet", raw=True, special_missing="blank")
    expected = pq.read_table(CORPUS / entry["expected"]).to_pydict()
    expected = {name: [None if v == "" else v for v in values] for name, values in expected.items()}
    assert pq.read_table("t.parquet").to_pydict() == expected

    sascsv.convert(source, "t.xpt")
    assert stored_values("t.xpt") == stored_values(source)
    for key in ("type", "label", "format", "informat"):
        assert described(sascsv.info("t.xpt"), key) == described(sascsv.info(source), key)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-7], "cut off"),
        (lambda data: data[:-80], "cut off"),
        (lambda data: data[:500], "cut off"),
        (lambda data: data + data[240:], "several datasets"),
        (lambda data: b"**COMPRESSED** " * 20, "CPORT"),
    ],
)
def test_damaged_files_are_refused(change, message):
    sascsv.write(pl.DataFrame({"long_name": range(100)}), "t.xpt")
    Path("bad.xpt").write_bytes(change(Path("t.xpt").read_bytes()))
    with pytest.raises(sascsv.SasCsvError, match=rf"bad\.xpt: .*{message}"):
        sascsv.convert("bad.xpt", "t.csv")


def test_text_that_is_not_utf_8_needs_its_encoding():
    sascsv.write(pl.DataFrame({"t": ["cafe noir"]}), "t.xpt")
    Path("old.xpt").write_bytes(Path("t.xpt").read_bytes().replace(b"cafe", b"caf\xe9"))
    with pytest.raises(sascsv.SasCsvError, match=r"row 1, column t: .*--encoding"):
        stored_values("old.xpt")
    assert stored_values("old.xpt", encoding="cp1252") == {"t": ["café noir"]}


def built(*members):
    Path("t.xpt").write_bytes(library(*members))
    return "t.xpt"


@pytest.mark.kernel
@given(cells=st.lists(st.binary(min_size=8, max_size=8), min_size=1), length=st.integers(2, 8))
def test_any_ibm_number_of_any_length_agrees_with_exact_fractions(cells, length):
    def value(cell):
        fraction = int.from_bytes(cell[1:length].ljust(7, b"\0"))
        if not fraction:
            letter = chr(cell[0])
            return (
                "."
                if letter == "."
                else f".{letter}"
                if "A" <= letter <= "Z" or letter == "_"
                else 0
            )
        excess = max(0, fraction.bit_length() - 53)
        exact = Fraction(fraction >> excess << excess, 2**56) * Fraction(16) ** (cell[0] % 128 - 64)
        return math.copysign(exact, 127 - cell[0])

    path = built(member("T", {"x": length}, [[cell] for cell in cells], version=8))
    assert stored_values(path) == {"x": list(map(value, cells))}


@pytest.mark.kernel
@pytest.mark.parametrize(("version", "size"), [(5, 140), (5, 136), (8, 140)])
def test_short_numbers_odd_zeros_and_row_ranges(version, size):
    rows = [[n, "a" * (n % 3)] for n in (0, 3, 25, -1)] + [[b"\x80", "z"], [".Z", ""], [None, "b"]]
    path = built(member("T", {"n": 2, "t": -2}, rows * 3000, version, size=size))
    assert stored_values(path)["n"] == [0, 3, 25, -1, 0, ".Z", "."] * 3000
    assert stored_values(path, rows=(7001, 7003), columns=("t", "n")) == {
        "t": ["", "a"],
        "n": [3, 25],
    }
    record = sascsv.convert(path, "t.csv")
    assert ("no count of rows" in record["source"]["proof"]) == (version == 5)
    done = cli("verify", path, "t.csv", ok=False)
    assert (done.returncode, "not checked" in done.stderr, "differ" in done.stderr) == (
        3,
        True,
        False,
    )


def test_long_labels_and_formats_of_version_9():
    long = member(
        "T",
        {"a_long_name": 8},
        [[1]],
        8,
        {"a_long_name": b"x" * 50},
        {"a_long_name": "my_long_fmt8.2"},
    )
    [column] = sascsv.info(built(long))["columns"]
    assert (column["name"], column["label"], column["format"]) == (
        "a_long_name",
        "x" * 50,
        "MY_LONG_FMT8.2",
    )


def test_members_under_any_name_of_the_file():
    same = member("B", {"y": -3}, [["two"]])
    os.rename(built(member("A", {"x": 8}, [[1]]), same, same, member("NONE", {}, [])), "trial.dat")
    assert "--member A" in cli("convert", "trial.dat", "-o", "t.csv", ok=False).stderr
    cli("convert", "trial.dat", "-o", "t.csv", "--member", "b")
    assert read_csv("t.csv") == [["y"], ["two"]]
    cli("verify", "trial.dat", "t.csv")
    cli("convert", "trial.dat", "-o", "out/")
    assert sorted(path.name for path in Path("out/trial.dat").glob("*.csv")) == [
        "A.csv",
        "B.csv",
        "B_3.csv",
        "NONE.csv",
    ]


def test_nul_padding_is_a_doubt_only_where_it_could_be_rows():
    assert stored_values(built(member("T", {"x": 8, "t": -8}, [[1, "a"]], fill=b"\0"))) == {
        "x": [1],
        "t": ["a"],
    }
    path = built(member("T", {"x": 8, "y": 8}, [[1, 2]], fill=b"\0"))
    with pytest.raises(sascsv.SasCsvError, match="--rows 0:1 or --rows 0:5"):
        stored_values(path)
    assert stored_values(path, rows=(0, 5))["x"] == [1, 0, 0, 0, 0]
    assert stored_values(built(member("T", {"x": 8}, [[1], [0], [0]])))["x"] == [1, 0, 0]


@pytest.mark.parametrize(("text", "label"), [(b"caf\xe9", b""), (b"cafe", b"\xb5mol")])
def test_a_last_byte_or_a_label_in_cp1252_is_not_taken_for_half_a_character(text, label):
    path = built(member("T", {"t": -4}, [[text]], labels={"t": label}))
    with pytest.raises(sascsv.SasCsvError, match="--encoding cp1252"):
        stored_values(path)
    record = sascsv.convert(path, "t.csv", encoding="cp1252")
    assert record["columns"][0]["label"] == label.decode("cp1252")
    assert read_csv("t.csv")[1] == [text.decode("cp1252")]


@pytest.mark.parametrize("start", [4096, -4096])
@pytest.mark.parametrize("text", ["a", "a" * 12])
def test_a_zeroed_block_is_refused(start, text):
    data = bytearray(library(member("T", {"x": 8, "t": -12}, [[n, text] for n in range(1000)])))
    data[start : (start + 4096) or None] = bytes(4096)
    Path("t.xpt").write_bytes(data)
    with pytest.raises(sascsv.SasCsvError, match=r"t\.xpt: .*NUL"):
        sascsv.convert("t.xpt", "t.csv", columns=["x"])
