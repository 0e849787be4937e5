"""A quoted path or glob is read by our rules, in `sascsv sql` and in a study."""

from pathlib import Path

import polars as pl
import pytest
from support.commands import cli

from sascsv import SasCsvError


@pytest.fixture(autouse=True)
def files(in_empty_folder):
    Path("in").mkdir()
    Path("in/a.csv").write_text("dx,seen\n250.00,01/02/2016\n401.9,13/02/2016\n")
    Path("in/b.csv").write_text("Visits\n\nDX;seen\n0389;2016-03-04\nE11;2016-03-05\n")
    pl.DataFrame({"x": [float("nan"), 8.0], "t": ["", "a"]}).write_parquet("in/other.parquet")


ANSWERS = {
    "SELECT dx, seen FROM 'in/*.csv'": "250.00,2016-02-01 401.9,2016-02-13 0389,2016-03-04 "
    "E11,2016-03-05",
    "SELECT count(*) FROM 'in/other.parquet' WHERE x > 6": "1",
    "SELECT count(x), count(t), max(t) FROM 'in/*.parquet'": "1,1,a",
    "SELECT 1 WHERE 8 IN (SELECT x FROM 'in/other.parquet')": "1",
}


@pytest.mark.parametrize("sql", ANSWERS)
def test_the_command_and_a_study_agree(study, sql):
    study.add("t", {"ID": [1]})
    assert cli("sql", sql).stdout.split()[1:] == ANSWERS[sql].split()
    rows = study.query(kind="sql", sql=sql)
    assert [",".join(row.values()) for row in rows] == ANSWERS[sql].split()


def test_an_ambiguous_date_is_not_guessed(study):
    study.add("t", {"ID": [1]})
    Path("in/c.csv").write_text("dx,seen\nE11,01/02/2016\n")
    assert "--date-order" in cli("sql", "FROM 'in/*.csv'", ok=False).stderr
    with pytest.raises(SasCsvError, match="day"):
        study.query(kind="sql", sql="FROM 'in/*.csv'")


def test_a_condition_may_read_a_file_too(study):
    study.add("t", {"DX": ["250.00", "250"]})
    where = "DX IN (SELECT dx FROM 'in/a.csv')"
    assert study.query(kind="filter", from_="t", where=where) == [{"DX": "250.00"}]


def test_another_programs_parquet_keeps_its_types_and_its_hive_columns():
    Path("hive/year=2016").mkdir(parents=True)
    columns = {"id": [2**53 + 1, 95, 100], "ok": [True, False, True], "more": [[1], [], [2]]}
    pl.DataFrame(columns).write_parquet("hive/year=2016/a.parquet")
    sql = "SELECT year, min(id), count_if(ok) FROM 'hive/*/*.parquet' GROUP BY 1"
    assert cli("sql", sql).stdout.split()[1] == "2016,95,2"


def test_codes_that_are_digits_in_only_one_file_of_a_glob_stay_text(study):
    study.add("t", {"ID": [1]})
    Path("in/a.csv").write_text("C\n250.10\n401.90\n")
    Path("in/b.csv").write_text("C\nV10\n")
    rows = study.query(kind="sql", sql="SELECT C FROM 'in/*.csv'")
    assert [row["C"] for row in rows] == ["250.10", "401.90", "V10"]
