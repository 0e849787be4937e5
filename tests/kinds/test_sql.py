"""What a user's SQL passes on from its tables, and what it must not."""

from datetime import date
from pathlib import Path

import pytest
from support.commands import read_csv

from sascsv import SasCsvError


@pytest.fixture
def tables(study):
    days = [date(2015, 1, 1), date(2015, 1, 2)]
    columns = {"ID": [1, 2], "D": days, "Z": [42, 7], "PAY": [".A", 5]}
    study.add("a", columns, formats={"Z": "Z5"})
    study.add("b", {"ID": [1, 2], "D": [5, 6], "PAY": [9, ".B"]})
    study.add("ids", {"ID": [2]})
    return study


@pytest.mark.parametrize(
    ("sql", "first_lines"),
    [
        ("SELECT year(D) AS D FROM a", "D 2015"),
        ("SELECT count(D) AS D, count(Z) AS Z FROM a", "D,Z 2,2"),
        ("SELECT * FROM (SELECT Z + 1 AS Z FROM a)", "Z 43"),
        ("SELECT * REPLACE (Z + 1 AS Z) FROM (SELECT Z FROM a)", "Z 43"),
        ("SELECT b.D FROM a JOIN b USING (ID)", "D 5"),
        ("SELECT y AS zip FROM (SELECT Z AS y FROM a)", "zip 00042"),
        ("SELECT max(Z) AS Z, min(D) AS start FROM a", "Z,start 00042,2015-01-01"),
        ("SELECT ID, PAY AS paid FROM a", "ID,paid 1,.A 2,5"),
        ("SELECT a.PAY, b.PAY AS other FROM a JOIN b USING (ID)", "PAY,other 5,.B .A,9"),
        (
            "FROM b JOIN (SELECT * EXCLUDE (D, Z) FROM a) USING (ID)",
            "ID,D,PAY,PAY_2 1,5,9,.A 2,6,.B,5",
        ),
        ("SELECT PAY.sum() AS n FROM a", "n 5"),
        ("SELECT ID FROM a WHERE ID IN (SELECT * FROM ids) AND Z__missing IS NULL", "ID 2"),
    ],
)
def test_results(tables, sql, first_lines):
    tables.query(kind="sql", sql=sql)
    lines = first_lines.split()
    assert list(map(",".join, read_csv("results/queries/q.csv")))[: len(lines)] == lines


def test_special_missings_that_cannot_be_kept_are_mentioned(tables):
    tables.query(kind="sql", sql="SELECT DISTINCT PAY FROM a")
    assert "select PAY__missing too" in Path("results/report.html").read_text()


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ("ID__missing IS NULL AND PAY__missing IS NULL", ["2"]),
        ("ID IN (SELECT * FROM ids)", ["2"]),
        ("PAY IN (1, '')", ["1"]),
        ("PAY NOT IN ('')", ["2"]),
    ],
)
def test_conditions(tables, where, ids):
    assert [row["ID"] for row in tables.query(kind="filter", from_="a", where=where)] == ids


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("left(ID::VARCHAR, 1) IN (1)", "with a number"),
        ("ID::VARCHAR BETWEEN 1 AND 2", "with a number"),
        ("D > '06/01/14'", "two-digit year"),
        ("D BETWEEN DATE '06-01-14' AND '2015-01-01'", "two-digit year"),
        ("D > '01JAN2014'd", "Write '2014-01-01'"),
        ("D > 2014-06-01", "in single quotes"),
    ],
)
def test_conditions_that_would_be_misread(tables, where, message):
    with pytest.raises(SasCsvError, match=message):
        tables.query(kind="filter", from_="a", where=where)


@pytest.mark.parametrize(
    "query",
    [
        {"kind": "filter", "from_": "a", "where": "ID IN (FROM read_csv('ids.txt', header = 0))"},
        {"kind": "sql", "sql": "PIVOT read_csv('ids.txt', header = 0) ON column0 USING count(*)"},
        {"kind": "stream", "from_": "a", "map": "cut -d, -f1|grep -w --file=ids.txt|cat"},
    ],
)
def test_editing_a_file_that_a_query_reads_redoes_it(tables, query):
    Path("ids.txt").write_text("1\n")
    before = tables.query(**query)
    Path("ids.txt").write_text("2\n")
    assert tables.query(**query) != before
