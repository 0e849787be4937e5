"""A numeric column of a CSV file holds only numbers, and its letters are in a side file."""

import gzip
import json
import os
import random
from pathlib import Path

import polars as pl
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.built_files import write_table
from support.commands import ROOT, cli, in_r, read_csv, record_of, side_letters, snakemake
from support.stored_tables import stored_values

import sascsv
from sascsv.formats.shards import join_parts
from sascsv.records.guard import Guard

TABLE = {"ID": [1, 2, 3], "NOTE": ["a", "b", "c"], "PAY": [1.5, ".R", None], "N": ["._", 2, ".Z"]}
SAMPLE = ROOT / "examples/data"


@pytest.fixture
def source():
    write_table(Path("t.sas7bdat"), TABLE)
    return "t.sas7bdat"


def test_r_reads_every_numeric_column_of_the_sample_with_the_right_sum():
    cli("convert", SAMPLE, "-o", "out/")
    program = """for (path in commandArgs(TRUE)) {
        table <- read.csv(path)
        for (name in names(table)) if (is.numeric(x <- table[[name]]) || all(is.na(x)))
            cat(basename(path), name, format(sum(as.double(x), na.rm = TRUE), digits = 17), "\\n")
    }"""
    sums = {(a, b): float(c) for a, b, c in in_r(program, *Path("out").glob("*.csv"))}
    expected = {}
    for path in SAMPLE.glob("*.sas7bdat"):
        frame, _ = pyreadstat.read_sas7bdat(path, output_format="polars")
        numbers = frame.select(pl.col(pl.Float64)).fill_nan(None).sum().row(0, named=True)
        expected |= {(f"{path.stem}.csv", name): total for name, total in numbers.items()}
    assert len(expected) > 30
    assert {key: sums.get(key) for key in expected} == pytest.approx(expected, rel=1e-12)
    rich = "cat(sum(read.csv('out/enrol_2016.csv')$INCOME > 100000, na.rm = TRUE))"
    assert in_r(rich) == [["201"]]


def test_the_manuals_r_code_gets_the_letters(source):
    sascsv.convert(source, "enrol.csv")
    code = (ROOT / "docs/values.md").read_text().split("```r\n")[1].partition("```")[0]
    shown = in_r(code + "write.table(special, quote = FALSE, row.names = FALSE, col.names = FALSE)")
    assert shown == [["1", "N", "_"], ["2", "PAY", "R"], ["3", "N", "Z"]]


def test_the_three_modes(source):
    record = sascsv.convert(source, "t.csv")
    aside = Path("t.csv").read_text()
    assert aside == "ID,NOTE,PAY,N\n1,a,1.5,\n2,b,,2\n3,c,,\n"
    assert side_letters("t.csv") == {3: "_", 6: "R", 11: "Z"}
    assert record["side_file"]["name"] == "t.csv.missing"

    assert "side_file" not in sascsv.convert(source, "t.csv", special_missing="keep")
    assert Path("t.csv").read_text() == "ID,NOTE,PAY,N\n1,a,1.5,._\n2,b,.R,2\n3,c,,.Z\n"
    assert not Path("t.csv.missing").exists()

    sascsv.convert(source, "t.csv", special_missing="blank")
    assert (Path("t.csv").read_text(), Path("t.csv.missing").exists()) == (aside, False)


def test_a_table_without_letters_has_no_side_file(source):
    sascsv.convert(source, "t.csv", columns=["ID", "NOTE"])
    assert sorted(os.listdir()) == ["t.csv", "t.csv.json", "t.sas7bdat"]


@pytest.mark.parametrize("extension", ["parquet", "sas7bdat", "xpt"])
def test_other_formats_are_the_same_under_keep(source, extension):
    for mode in ("aside", "keep"):
        Path(mode).mkdir()
        sascsv.convert(source, f"{mode}/t.{extension}", special_missing=mode)
    assert Path(f"aside/t.{extension}").read_bytes() == Path(f"keep/t.{extension}").read_bytes()


@pytest.mark.parametrize("extension", ["csv", "tsv", "csv.gz", "csv.zst"])
def test_every_reader_gets_the_letters_back(source, extension):
    sascsv.convert(source, path := f"t.{extension}")
    cli("verify", source, path)
    sascsv.convert(path, "back.sas7bdat")
    assert stored_values("back.sas7bdat") == stored_values(source)
    assert stored_values(path, columns=("N",), rows=(1, 3)) == {"N": [2, ".Z"]}
    assert sascsv.scan(path).collect().equals(sascsv.scan(source).collect())
    assert cli("sql", f"SELECT ID FROM '{path}' WHERE PAY__missing = 'R'").stdout == "ID\n2\n"


@pytest.mark.kernel
@given(seed=st.integers(0, 10**6), share=st.sampled_from([0.0002, 0.02, 0.33, 1]))
def test_the_bytes_do_not_depend_on_threads_or_shards(seed, share):
    rng = random.Random(seed)

    def cell():
        return f".{rng.choice('_AMZ')}" if rng.random() < share else rng.choice([None, 7])

    table = {name: [cell() for _ in range(3000)] for name in "abc"}
    write_table(Path("t.sas7bdat"), table, page_size=4096)
    whole = sascsv.convert("t.sas7bdat", "whole.csv", threads=1)
    assert read_csv("whole.csv")[1:] == [
        [str(value or "") for value in row] for row in zip(*table.values(), strict=True)
    ]
    count = rng.randint(2, 5)
    parts = [Path(f"{n}.csv") for n in range(1, count + 1)]
    for number, part in enumerate(parts, 1):
        sascsv.convert("t.sas7bdat", part, part=(number, count), threads=2)
    joined = join_parts(parts, Path("joined.csv"), Guard([]))
    assert bool(joined.side_file) == ("side_file" in whole) == Path("joined.csv.missing").exists()
    if joined.side_file:
        assert Path("joined.csv.missing").read_bytes() == Path("whole.csv.missing").read_bytes()
    assert stored_values("joined.csv") == stored_values("t.sas7bdat")


def test_a_lost_or_changed_side_file_is_noticed(source):
    sascsv.convert(source, "t.csv")
    side = Path("t.csv.missing")
    side.write_bytes(side.read_bytes()[:-1] + b"\x09")
    with pytest.raises(sascsv.SasCsvError, match=r"t\.csv\.missing no longer matches"):
        sascsv.convert("t.csv", "back.sas7bdat")
    assert "row 3" in cli("verify", source, "t.csv", ok=False).stderr
    side.unlink()
    with pytest.raises(sascsv.SasCsvError, match=r"t\.csv\.missing, which holds the letters"):
        sascsv.convert("t.csv", "back.sas7bdat")


def test_a_users_file_under_that_name_is_never_replaced(source):
    Path("t.csv.missing").write_text("my notes")
    with pytest.raises(sascsv.SasCsvError, match=r"did not write t\.csv\.missing"):
        sascsv.convert(source, "t.csv")
    assert Path("t.csv.missing").read_text() == "my notes"


def test_standard_output_says_what_it_left_out(source):
    for words in (["convert", source, "-o", "-"], ["sql", f"FROM '{source}'"]):
        done = cli(*words)
        assert ".R" not in done.stdout
        assert "letters of 3 special missing values, in " in done.stderr
        kept = cli(*words, "--special-missing", "keep")
        assert (".R" in kept.stdout, "left out" in kept.stderr) == (True, False)


def test_a_study_redoes_only_the_files_that_have_letters(study):
    study.add("some", TABLE)
    study.add("none", {"ID": [1]})
    queries = {
        "rows": {"kind": "filter", "from": "some", "formats": ["csv", "csv.gz"]},
        "each": {"kind": "split", "from": "some", "by": "NOTE"},
        "total": {"kind": "summary", "from": "rows", "sum": "ID"},
    }
    config = {"formats": ["csv", "parquet"], "queries": queries}
    study.run(**config, options={"special_missing": "keep"})
    assert ".R" in Path("results/queries/each/b.csv").read_text()
    assert study.run(**config) == {"csv/some", "queries/rows", "queries/each"}
    for path in ("csv/some.csv", "queries/rows.csv", "queries/each/b.csv"):
        assert ".R" not in Path("results", path).read_text()
        assert "R" in side_letters(f"results/{path}").values()
    assert b".R" not in gzip.decompress(Path("results/queries/rows.csv.gz").read_bytes())
    assert study.run() == set()

    Path("results/csv/some.csv.missing").unlink()
    assert study.run() == {"csv/some"}
    assert json.loads(Path("results/manifest.json").read_text()).get("unfinished") is None
    study.run(formats=["parquet"])
    cli("clean", "--yes")
    assert not list(Path("results").rglob("*.missing"))


def test_a_studys_shards_leave_one_side_file(study):
    study.add("t", {"ID": list(range(90_000)), "PAY": [".A", 1, 2] * 30_000})
    study.configure(formats=["csv"], shard_mb=1)
    snakemake("-s", sascsv.workflow_root() / "Snakefile", "--cores", 2)
    assert list(Path("results").rglob("*.missing")) == [Path("results/csv/t.csv.missing")]
    assert record_of("results/csv/t.csv")["side_file"]["cells"] == 179_996
    assert stored_values("results/csv/t.csv") == stored_values("data/t.sas7bdat")
