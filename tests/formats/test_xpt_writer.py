"""Our transport files, as pyreadstat, R and our own reader see them."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.built_files import write_table
from support.built_xpt import ibm
from support.commands import cli, require
from support.corpus import CORPUS, for_each
from support.stored_tables import described, stored_values

import sascsv
from sascsv.formats.xpt import write


def version_of(path):
    return 8 if b"LIBV8" in Path(path).read_bytes()[:80] else 5


def in_pyreadstat(path):
    settings = {"output_format": "dict", "disable_datetime_conversion": True}
    return pyreadstat.read_xport(path, encoding="utf-8", **settings)


@for_each("sas7bdat", lambda entry: entry["columns"])
@pytest.mark.slow
def test_real_files_come_back_equal_in_pyreadstat(entry):
    assert_comes_back(entry)


@for_each("xpt")
def test_real_files_in_xpt_do_too(entry):
    assert_comes_back(entry)


def assert_comes_back(entry):
    expected = stored_values(CORPUS / entry["path"], special_missing="blank")
    try:
        record = sascsv.convert(CORPUS / entry["path"], "t.xpt")
    except sascsv.SasCsvError as error:
        sizes = [abs(v) for own in expected.values() for v in own if isinstance(v, float) and v]
        has_nul = any("\0" in v for own in expected.values() for v in own if isinstance(v, str))
        if not (has_nul or len(expected) > 9999 or not 1e-78 <= min(sizes) <= max(sizes) <= 1e74):
            raise error
        return
    found, facts = in_pyreadstat("t.xpt")
    for own, values, column in zip(
        found.values(), expected.values(), record["columns"], strict=True
    ):
        if column["type"] == "text":
            # It takes last rows that are all blank for padding.
            assert list(own) + [""] * (len(values) - len(own)) == values
        else:
            numbers = [np.nan if isinstance(value, str) else value for value in values]
            np.testing.assert_array_equal(np.array(own, float), numbers)
    assert [label or "" for label in facts.column_labels] == [c["label"] for c in record["columns"]]
    assert list(stored_values("t.xpt").values()) == list(
        stored_values(CORPUS / entry["path"]).values()
    )


SIZES = st.floats(1e-78, 1e74)
NUMBERS = SIZES | SIZES.map(lambda size: -size) | st.sampled_from([0.0, None, ".A", ".Z", "._"])
TEXTS = st.text("ab é語,", max_size=8).map(str.rstrip)


@pytest.mark.kernel
@given(rows=st.lists(st.tuples(NUMBERS, TEXTS), min_size=1), name=st.sampled_from(["x", "x" * 20]))
def test_random_tables_survive(rows, name):
    numbers, texts = zip(*rows, strict=True)
    write_table(Path("t.sas7bdat"), {name: numbers, "t": texts}, {"t": "$8"}, {"t": "Étiquette"})
    width = sascsv.convert("t.sas7bdat", "t.xpt")["columns"][1]["length"]
    assert version_of("t.xpt") == (5 if name == "x" else 8)
    assert stored_values("t.xpt") == stored_values("t.sas7bdat")
    assert sascsv.info("t.xpt")["columns"] == sascsv.info("t.sas7bdat")["columns"]
    expected = b"".join(ibm(number) + text.encode().ljust(width) for number, text in rows)
    assert Path("t.xpt").read_bytes().endswith(expected + b" " * (-len(expected) % 80))


def test_batches_join_into_one_file(monkeypatch):
    monkeypatch.setattr(write, "_BATCH_BYTES", 800)
    table = pl.DataFrame(
        {"n": [n / 7 for n in range(999)], "t": ["x" * (n % 9) for n in range(999)]}
    )
    sascsv.write(table, "t.xpt", label="Trial")
    frame, found = pyreadstat.read_xport("t.xpt", output_format="polars")
    assert frame.equals(table)
    assert found.file_label == "Trial"
    assert stored_values("t.xpt") == table.to_dict(as_series=False)


def test_r_reads_version_5():
    require(shutil.which("Rscript"), "R is not installed")
    table = pl.DataFrame({"N": [0.1, None, -3e40], "YN": ["Y", "", "N"]})
    sascsv.write(table, "t.xpt", declare={"YN": {"format": "$YN.", "label": "Yes or no"}})
    program = """t <- foreign::read.xport('t.xpt'); about <- foreign::lookup.xport('t.xpt')$T
        stopifnot(identical(t$N, c(0.1, NA, -3e40)), identical(t$YN, c('Y', '', 'N')))
        cat(about$format[2], about$label[2])"""
    done = subprocess.run(["Rscript", "-e", program], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("$YN Yes or no", "")


@pytest.mark.parametrize(
    ("values", "version"),
    [([], 5), (["a", "", "b"], 5), (["x" * 100, ""], 5), ([""], 8), (["a", "", ""], 8)],
)
def test_narrow_text_is_version_5_unless_its_last_row_is_blank(values, version):
    sascsv.write(pl.DataFrame({"t": pl.Series(values, dtype=pl.String)}), "t.xpt")
    Path("t.xpt.json").unlink()
    assert (stored_values("t.xpt"), version_of("t.xpt")) == ({"t": values}, version)


@pytest.mark.parametrize(
    "declared",
    [
        {"x": {"label": "é" * 128}},
        {"x": {"format": "8.2"}},
        {"x": {"format": "YN."}, "t": {"format": "$DX."}},
        {"x": {"format": "LONG_FORMAT_NAME12.3"}},
        {"x": {"format": "LONG_FORMAT_NAME."}, "t": {"label": "A long label " * 5 + "!"}},
    ],
)
def test_labels_and_formats_of_any_length(declared):
    sascsv.write(pl.DataFrame({"x": [1], "t": ["a"]}), "t.xpt", declare=declared)
    values, facts = in_pyreadstat("t.xpt")
    assert {name: list(own) for name, own in values.items()} == {"x": [1], "t": ["a"]}
    theirs = {"label": facts.column_names_to_labels, "format": facts.original_variable_types}
    for name, stated in declared.items():
        for key, text in stated.items():
            assert described(sascsv.info("t.xpt"), key)[name] == text
            assert theirs[key][name].rstrip(".") == text.rstrip(".")


def test_a_long_dataset_label_stays_in_the_record():
    record = sascsv.write(pl.DataFrame({"x": [1]}), "t.xpt", label="x" * 41)
    assert (record["label"], record["unusual"]) == ("x" * 41, {"dataset_label_only_in_record": 1})


@pytest.mark.parametrize("values", [[1.0, 1e300], [1.0, -1e-100], ["a", "a\0b"]])
def test_what_xpt_cannot_hold_is_refused(values):
    with pytest.raises(sascsv.SasCsvError, match=r"row 2, column x: XPT .* SAS7BDAT instead"):
        sascsv.write(pl.DataFrame({"x": values}), "t.xpt")
    assert os.listdir() == []


def test_the_version_can_be_chosen():
    Path("t.csv").write_text(f"a_long_name,t\n1,{'x' * 201}\n")
    said = cli("convert", "t.csv", "-o", "t.xpt", "--xpt-version", 5, ok=False).stderr
    assert "a name over 8 characters (a_long_name); text over 200 bytes (t)" in said
    assert "version 8" in cli("convert", "t.csv", "-o", "t.xpt").stderr
    sascsv.write(pl.DataFrame({"x": [1]}), "short.xpt", xpt_version=8)
    assert (version_of("short.xpt"), stored_values("short.xpt")) == (8, {"x": [1]})
