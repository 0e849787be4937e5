"""A study decodes only the columns that its queries use, and keeps them."""

import shutil
from datetime import date
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq
import pytest
from support.commands import cli, snakemake
from support.studies import every_column

import sascsv
from sascsv.formats.parquet import write

CLAIMS = {
    "ID": [1, 1, 2, 3] * 150,
    "DAY": [date(2014, 1, day) for day in (5, 1, 9, 2)] * 150,
    "DX1": ["E11", "I10", "E11", ""] * 150,
    "DX2": ["", "E11", "N18", "I10"] * 150,
    "DX10": ["a", "b", "c", "d"] * 150,
    "PAY": [1.5, 2, ".R", 4] * 150,
    "NET PAY": [1, 2, 3, 4] * 150,
    "NOTE": ["w", "x", "y", "z"] * 150,
}
BY_DX = {"kind": "unique", "from": "claims", "columns": "DX1"}
TOTAL = {"kind": "summary", "from": "claims", "sum": "PAY"}


@pytest.fixture(autouse=True)
def claims(study, monkeypatch):
    monkeypatch.setattr(write, "row_group_bytes", lambda *_: 4096)
    study.add("claims", CLAIMS, page_size=4096)


def the_copy():
    [path] = Path("results/.work/tables").glob("*/claims.parquet")
    return path


def decoded():
    return [name for name in pq.read_schema(the_copy()).names if name != "PAY__missing"]


JOIN = {"kind": "join", "other": "claims", "keys": "ID"}


@pytest.mark.parametrize(
    ("query", "used"),
    [
        ({"kind": "exact", "columns": "DX1-DX2", "values": "NOTE", "select": "id"}, "ID,DX1,DX2"),
        ({"kind": "filter", "where": '"NET PAY" > 2', "select": "DX*"}, "DX1,DX2,DX10,PAY,NET PAY"),
        ({"kind": "filter", "where": "PAY__missing = 'R'", "select": "ID"}, "ID,PAY"),
        ({"kind": "first", "by": "ID", "order_by": "DA? desc", "select": "NOTE"}, "ID,DAY,NOTE"),
        ({"kind": "summary", "by": "DX1", "suppress_below": 2}, "ID,DX1"),
        ({"kind": "summary"}, "ID"),
        ({"kind": "sql", "sql": "SELECT DX10, count(*) FROM claims GROUP BY 1"}, "DX10"),
        (JOIN | {"select": "NOTE_claims", "where": "DX2 = 'N18'"}, "ID,DX2,NOTE"),
        ({"kind": "filter"}, None),
        ({"kind": "correlate"}, None),
        ({"kind": "sql", "sql": "SELECT count(COLUMNS('D.*')) FROM claims"}, None),
        ({"kind": "except", "other": "claims", "select": "ID"}, None),
        (JOIN | {"select": "*_claims", "where": "DX2 = 'N18'"}, None),
    ],
)
def test_the_result_is_that_of_the_whole_table(study, query, used):
    config = {"queries": {"q": {"from": "claims"} | query}, "person": "ID"}
    study.run(**config)
    assert Path("results/parquet").exists() == (used is None)
    assert used is None or decoded() == used.split(",")
    with every_column():
        study.run(**config, output="whole")
    assert Path("results/queries/q.csv").read_bytes() == Path("whole/queries/q.csv").read_bytes()


def test_a_column_under_another_name(study):
    study.add("older", {"ID": [7], "COST": [9], "NOTE": ["n"]})
    table = {"datasets": "*", "columns": {"PAY": {"also": "COST"}, "NOTE": {"label": "Unused"}}}
    rows = study.query(kind="summary", from_="both", max="PAY", config={"tables": {"both": table}})
    assert rows == [{"rows": "601", "max_PAY": "9"}]


def test_one_more_column_redoes_no_other_query(study):
    study.run(queries={"by_dx": BY_DX})
    assert study.run(queries={"by_dx": BY_DX, "total": TOTAL}) == {
        "parquet/claims",
        "queries/total",
    }
    assert study.result("total") == [{"rows": "600", "sum_PAY": "1125"}]
    assert pq.read_metadata(the_copy()).num_row_groups > 5
    whole = sascsv.scan("data/claims.sas7bdat").select("DX1", "PAY", "PAY__missing").collect()
    assert pl.read_parquet(the_copy()).equals(whole)
    before = the_copy().read_bytes()

    assert study.run(queries={"total": TOTAL | {"by": "DX1"}}) == {"queries/total"}
    the_copy().unlink()
    study.run(queries={"total": TOTAL | {"by": ["DX1"], "max": "PAY"}})
    assert the_copy().read_bytes() == before


@pytest.mark.parametrize(
    "more", [{"formats": ["parquet"]}, {"all": {"kind": "filter", "from": "claims"}}]
)
def test_an_output_with_all_columns_redoes_no_query(study, more):
    study.run(queries={"by_dx": BY_DX})
    config = (
        {"queries": {"by_dx": BY_DX}} | more
        if "formats" in more
        else {"queries": {"by_dx": BY_DX} | more}
    )
    assert study.run(**config) - {"queries/all"} == {"parquet/claims"}
    assert (study.run(), decoded()) == (set(), ["DX1"])
    study.add("claims", CLAIMS | {"DX1": ["new"] * 600})
    study.run()
    assert study.result("by_dx") == [{"DX1": "new", "rows": "600"}]


def test_the_sql_file_is_the_same_whichever_file_was_read(study):
    study.run(queries={"by_dx": BY_DX}, formats=["parquet"])
    assert study.run(queries={"by_dx": BY_DX}, formats=["csv"]) == {"csv/claims"}
    script = Path("results/queries/by_dx.sql").read_text()
    shutil.rmtree("results")
    study.run()
    assert decoded() == ["DX1"]
    assert Path("results/queries/by_dx.sql").read_text() == script


def test_a_new_delivery_keeps_no_old_column(study):
    study.run(queries={"by_dx": BY_DX, "total": TOTAL})
    study.add("claims", CLAIMS | {"DX1": ["new"] * 600})
    study.run(queries={"total": TOTAL})
    study.run(queries={"by_dx": BY_DX})
    assert study.result("by_dx") == [{"DX1": "new", "rows": "600"}]


@pytest.mark.slow
def test_jobs_of_their_own_add_a_column_too(study):
    for queries in ({"by_dx": BY_DX}, {"by_dx": BY_DX, "total": TOTAL}):
        study.configure(queries=queries, in_place_mb=0)
        snakemake("-s", sascsv.workflow_root() / "Snakefile")
    assert decoded() == ["DX1", "PAY"]
    assert len(list(Path("logs/queries/by_dx").glob("*.log"))) == 1
    snakemake("-s", sascsv.workflow_root() / "Snakefile", "--delete-all-output")
    assert not list(Path("results").rglob("*.parquet"))


def test_the_rest_of_the_study_still_sees_every_column(study):
    study.run(queries={"by_dx": BY_DX})
    page = Path("results/report.html").read_text()
    assert "NET PAY" in page
    assert "not done" not in page
    assert cli("sql", "SELECT max(NOTE) AS m FROM claims").stdout == "m\nz\n"
    assert decoded() == ["DX1", "NOTE"]
    assert sascsv.table("claims").collect().width == len(CLAIMS) + 1
    assert study.run() == set()
    assert study.run(queries={"by_dx": BY_DX}, formats=["parquet"]) == set()


def test_a_stacked_result_is_stored_once_beside_its_csv(study):
    study.add("older", {"ID": [7, 8], "DX1": ["E11", "x"], "PAY": [9, 1]})
    found = {"kind": "exact", "from": "*", "columns": "DX1", "values": "E11"}
    last = {"kind": "first", "from": "found", "by": "ID", "order_by": "PAY desc"}
    study.run(queries={"found": found, "last": last | {"select": ["ID", "PAY", "NOTE"]}})
    assert pq.read_metadata("results/.work/results/found.parquet").num_rows == 0
    assert len(study.result("found")) == len(sascsv.table("found").collect()) == 301
    assert [tuple(row.values()) for row in study.result("last")] == [
        ("1", "1.5", "w"),
        ("2", ".R", "y"),
        ("7", "9", ""),
    ]
    Path("results/.work/pieces/found/older.parquet").unlink()
    assert "queries/found/datasets/older" in study.run()
