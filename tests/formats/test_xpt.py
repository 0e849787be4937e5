"""SAS transport files, in and out."""

import math
import os
from fractions import Fraction
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.built_files import write_table
from support.built_xpt import library, member
from support.commands import cli, read_csv
from support.corpus import CORPUS, for_each
from support.stored_tables import described, stored_values

import sascsv
from sascsv.formats.sas import readstat


def version_of(path):
    return 8 if b"LIBV8" in Path(path).read_bytes()[:80] else 5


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


SIZES = st.floats(1e-78, 1e74)
NUMBERS = SIZES | SIZES.map(lambda size: -size) | st.sampled_from([0.0, None, ".A", ".Z", "._"])
TEXTS = st.text("ab é語,", max_size=8).map(str.rstrip)


@given(rows=st.lists(st.tuples(NUMBERS, TEXTS), min_size=1), name=st.sampled_from(["x", "x" * 20]))
def test_random_tables_survive(rows, name):
    numbers, texts = zip(*rows, strict=True)
    write_table(Path("t.sas7bdat"), {name: numbers, "t": texts}, {"t": "$8"}, {"t": "Étiquette"})
    sascsv.convert("t.sas7bdat", "t.xpt")
    assert version_of("t.xpt") == (5 if name == "x" else 8)
    assert stored_values("t.xpt") == stored_values("t.sas7bdat")
    assert sascsv.info("t.xpt")["columns"] == sascsv.info("t.sas7bdat")["columns"]


def test_batches_join_into_one_file(monkeypatch):
    monkeypatch.setattr(readstat, "CELLS_PER_CALL", 100)
    table = pl.DataFrame(
        {"n": [n / 7 for n in range(999)], "t": ["x" * (n % 9) for n in range(999)]}
    )
    sascsv.write(table, "t.xpt", label="Trial")
    frame, found = pyreadstat.read_xport("t.xpt", output_format="polars")
    assert frame.equals(table)
    assert found.file_label == "Trial"
    assert stored_values("t.xpt") == table.to_dict(as_series=False)


@pytest.mark.parametrize("values", [[], [""], ["a", "", ""], ["x" * 100, "", ""]])
def test_blank_last_rows_are_not_taken_for_padding(values):
    sascsv.write(pl.DataFrame({"t": pl.Series(values, dtype=pl.String)}), "t.xpt")
    assert stored_values("t.xpt") == {"t": values}


@pytest.mark.parametrize(
    "declared", [{"label": "é" * 128}, {"format": "LONG_FORMAT_NAME12.3"}, {"format": "8.2"}]
)
def test_long_labels_and_formats_are_kept(declared):
    sascsv.write(pl.DataFrame({"x": [1]}), "t.xpt", declare={"x": declared})
    assert declared.items() <= sascsv.info("t.xpt")["columns"][0].items()


def test_a_long_dataset_label_stays_in_the_record():
    record = sascsv.write(pl.DataFrame({"x": [1]}), "t.xpt", label="x" * 41)
    assert (record["label"], record["unusual"]) == ("x" * 41, {"dataset_label_only_in_record": 1})


@pytest.mark.parametrize("values", [[1.0, 1e300], [1.0, -1e-100], ["a", "a\0b"]])
def test_what_xpt_cannot_hold_is_refused(values):
    with pytest.raises(sascsv.SasCsvError, match=r"row 2, column x: XPT .* SAS7BDAT instead"):
        sascsv.write(pl.DataFrame({"x": values}), "t.xpt")
    assert os.listdir() == []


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


def test_writing_version_8_is_said():
    Path("t.csv").write_text("a_long_name\n1\n")
    assert "version 8" in cli("convert", "t.csv", "-o", "t.xpt").stderr
