"""Parquet output, its parts, and `sascsv.scan`."""

import json
from datetime import date, datetime, time
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.parquet as pq
import pytest
from support.built_files import Built, Var
from support.commands import record_of
from support.tables import expected_csv, mixed_file

import sascsv
from sascsv.formats.dataframes import scan
from sascsv.formats.parquet import write
from sascsv.formats.shards import join_parts
from sascsv.records.guard import Guard

TYPED = [
    Var("n", label="A number"),
    Var("t", True, 4),
    Var("d", format="DATE", width=9),
    Var("dt", format="DATETIME"),
    Var("tm", format="TIME"),
]
USUAL = (1.5, " a", 2936547, 1767877509.25, 3600.5)
BLANK = (None, "", None, None, None)


@pytest.fixture(autouse=True)
def small_row_groups(monkeypatch):
    monkeypatch.setattr(write, "row_group_bytes", lambda *_: 16384)


def test_types_nulls_and_metadata():
    sascsv.convert(Built(TYPED, [USUAL, BLANK]).write("in.sas7bdat"), "out.parquet")
    assert pl.read_parquet("out.parquet").rows() == [
        (
            1.5,
            " a",
            date(9999, 12, 31),
            datetime(2016, 1, 8, 13, 5, 9, 250000),
            time(1, 0, 0, 500000),
        ),
        (None,) * 5,
    ]
    embedded = json.loads(pq.read_metadata("out.parquet").metadata[b"sascsv"])
    assert embedded["columns"] == record_of("out.parquet")["columns"]
    assert embedded["columns"][0]["label"] == "A number"


def test_many_row_groups_read_the_same_in_three_libraries():
    built = mixed_file(3000, gaps=True)
    sascsv.convert(built.write("in.sas7bdat"), "out.parquet", threads=3)
    assert pq.read_metadata("out.parquet").num_row_groups > 10
    expected = [(row[0], row[4] or None) for row in built.live_rows]
    assert pl.read_parquet("out.parquet").select("id", "note").rows() == expected
    assert duckdb.sql("SELECT id, note FROM 'out.parquet'").fetchall() == expected
    assert duckdb.sql(
        f"SELECT id, note FROM 'out.parquet' WHERE id = {expected[-9][0]}"
    ).fetchall() == [expected[-9]]
    assert pq.read_table("out.parquet")["id"].to_pylist() == [row[0] for row in expected]


def test_the_same_bytes_on_any_threads():
    mixed_file(3000).write("in.sas7bdat")
    sums = {sascsv.convert("in.sas7bdat", "out.parquet", threads=n)["checksum"] for n in (1, 2, 5)}
    assert len(sums) == 1


def late_oddities():
    return Built(TYPED, [USUAL] * 2000 + [(".R", "", 0.5, "._", 90_000)]).write("in.sas7bdat")


def test_late_oddities_widen_the_schema_and_fold_back():
    sascsv.convert(late_oddities(), "out.parquet")
    frame = pl.read_parquet("out.parquet")
    assert frame.columns == ["n", "n__missing", "t", "d", "dt", "dt__missing", "tm"]
    assert frame.row(-1) == (None, "R", None, 0.5, None, "_", 90_000)
    assert frame["d"][0] == 2936547
    Path("out.parquet.json").unlink()
    sascsv.convert("out.parquet", "back.csv", special_missing="keep")
    assert Path("back.csv").read_text().splitlines()[-2:] == [
        "1.5, a,9999-12-31,2016-01-08 13:05:09.25,01:00:00.5",
        ".R,,0.5,._,25:00:00",
    ]


def test_blank_needs_no_letters():
    sascsv.convert(late_oddities(), "out.parquet", special_missing="blank")
    assert pq.read_schema("out.parquet").names == ["n", "t", "d", "dt", "tm"]


def test_parts_share_one_schema_and_join_to_the_whole():
    source, parts = late_oddities(), [Path(f"{i}.parquet") for i in (1, 2, 3)]
    whole = sascsv.convert(source, "whole.parquet")
    for number, part in enumerate(parts, 1):
        sascsv.convert(source, part, part=(number, 3))
    joined = join_parts(parts, Path("joined.parquet"), Guard([])).to_json()
    assert pl.read_parquet("joined.parquet/*").equals(pl.read_parquet("whole.parquet"))
    assert (joined["rows"], joined["unusual"]) == (whole["rows"], whole["unusual"])
    assert sascsv.convert("joined.parquet", "back.csv")["rows"] == 2001


def test_joining_proves_the_rows():
    built, parts = mixed_file(gaps=True), [Path("1.csv"), Path("2.csv")]
    built.write("in.sas7bdat")
    for number, part in enumerate(parts, 1):
        sascsv.convert("in.sas7bdat", part, part=(number, 2))
    joined, whole = (
        join_parts(parts, Path("joined.csv"), Guard([])).to_json(),
        sascsv.convert("in.sas7bdat", "whole.csv"),
    )
    assert Path("joined.csv").read_bytes() == expected_csv(built)
    differing = {"parts": 2, "side_file": whole["side_file"] | {"name": "joined.csv.missing"}}
    assert record_of("joined.csv") == record_of("whole.csv") | differing
    assert joined["checksum"] == whole["checksum"]
    with pytest.raises(sascsv.SasCsvError, match="not part 2/2"):
        join_parts([parts[0], parts[0]], Path("doubled.csv"), Guard([]))
    Path("2.csv.json").write_text(json.dumps(record_of("2.csv") | {"rows": 0}))
    with pytest.raises(sascsv.SasCsvError, match="header says 240"):
        join_parts(parts, Path("short.csv"), Guard([]))


def test_scan_filters_selects_and_limits():
    built = mixed_file(500)
    frame = sascsv.scan(built.write("in.sas7bdat"))
    assert frame.select(pl.len()).collect().item() == 500
    coded = [row[0] for row in built.rows if row[1] == "E119"]
    wanted = frame.filter(pl.col("code") == "E119").select("id")
    assert wanted.collect()["id"].to_list() == coded
    assert wanted.head(3).collect()["id"].to_list() == coded[:3]
    assert frame.slice(7, 2).collect()["id"].to_list() == [row[0] for row in built.rows[7:9]]
    letters = frame.select("pay__missing").drop_nulls().collect()
    assert len(letters) == sum(row[3] == ".R" for row in built.rows)


def test_scan_decodes_only_the_columns_and_rows_asked_for():
    rows = [(1, "fine")] * 10 + [(2, b"\xff\xff")]
    frame = sascsv.scan(Built([Var("n"), Var("t", True, 8)], rows).write("in.sas7bdat"))
    assert frame.select("n").sum().collect().item() == 12
    assert frame.head(10).collect()["t"].to_list() == ["fine"] * 10
    with pytest.raises(Exception, match="row 11, column t"):
        frame.collect()


def test_scan_never_drops_an_oddity_past_its_survey(monkeypatch):
    monkeypatch.setattr(scan, "SURVEY_BYTES", 1)
    Built([Var("n"), Var("t", True, 4000)], [(1, "")] * 2500 + [(".R", "")], page_size=8192).write(
        "in.sas7bdat"
    )
    with pytest.raises(Exception, match="survey_all=True"):
        sascsv.scan("in.sas7bdat").collect()
    assert sascsv.scan("in.sas7bdat", survey_all=True).collect()["n__missing"][-1] == "R"
