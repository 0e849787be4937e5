"""What the `spark` kind computes and says. These tests share one real Spark, for its slow start."""

import os
import random
import shutil
import sys
from datetime import date, timedelta
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from support.commands import ROOT, read_dicts, record_of
from support.spark import require_spark

import sascsv
from sascsv import SasCsvError
from sascsv.kinds.spark import query
from sascsv.kinds.spark.installation import find_spark
from sascsv.kinds.spark.launch import RIGHT_VALUES

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("spark")]

SECRET = "Zq9Secret"


@pytest.fixture(scope="module")
def session():
    require_spark()
    from pyspark.sql import SparkSession

    settings = {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "3"}
    variables = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable, "PYTHONPATH": ""}
    with mock.patch.dict(os.environ, variables | {"SPARK_HOME": str(find_spark().home)}):
        spark = SparkSession.builder.master("local[2]").config(map=RIGHT_VALUES | settings)
        with spark.getOrCreate() as started:
            started.sparkContext.setLogLevel("OFF")
            yield started


@pytest.fixture(autouse=True)
def shared_spark(session, monkeypatch):
    from sascsv.kinds.spark.driver import attempt

    monkeypatch.setattr(query, "run_driver", lambda _, work, *__: attempt(session, work))
    monkeypatch.setattr(sys, "path", [*sys.path])


@pytest.fixture
def claims(study):
    """Two years that differ in their columns, and a table that settles that."""
    dice = random.Random(1)

    def year(number, rows=60):
        return {
            "ID": [29085743763 + dice.randrange(12) for _ in range(rows)],
            "DAY": [date(number, 1, 1) + timedelta(dice.randrange(9)) for _ in range(rows)],
            "PAY": [dice.choice([None, ".A", ".Z", 0.25, 7, -3]) for _ in range(rows)],
            "ZIP": [dice.choice([501, 90210, None]) for _ in range(rows)],
        }

    settings = {"formats": {"ZIP": "Z5"}, "labels": {"PAY": "Payment"}}
    study.add("_c14", year(2014) | {"DIAG": [389, 4019, None] * 20}, **settings)
    study.add("c15", year(2015) | {"DX": ["00389", "V1000", ""] * 20, "NEW": [1] * 60}, **settings)
    study.add("c16", year(2016) | {"PAY": [2.5] * 60}, **settings)
    columns = {"DX": {"type": "text", "pad": 5, "also": "DIAG"}}
    return {
        "tables": {"claims": {"datasets": ["_c14", "c15", "c16"], "columns": columns}},
        "codes": {"sepsis": {"values": ["00389"]}},
    }


def csv_of(name):
    return Path(f"results/queries/{name}.csv").read_text()


SAME = [
    "SELECT * FROM claims ORDER BY ID",
    "SELECT * FROM later ORDER BY ID DESC",
    "SELECT * FROM c15 WHERE ID < 0",
    "SELECT year(DAY) AS y, DX, count(*) AS n, sum(PAY) AS s FROM claims GROUP BY 1, 2",
    "SELECT ID, PAY AS COST, ZIP AS Z FROM claims ORDER BY DAY, ID DESC LIMIT 17",
    "SELECT a.ID, b.PAY, a.DAY > DATE '2015-01-04' AS l FROM c15 a JOIN claims b USING (ID, DAY)",
    "WITH n AS (SELECT ID, count(*) AS n FROM claims GROUP BY ID) SELECT * FROM n ORDER BY n DESC",
    "SELECT DISTINCT concat(ID, '-', CAST(ZIP AS STRING)) AS key FROM claims WHERE ZIP > 0",
    "SELECT CAST(PAY AS STRING) AS p, count(*) AS n FROM claims GROUP BY CAST(PAY AS STRING)",
    "SELECT count(*) AS n FROM claims WHERE DX = '' OR DX IN ('V1000 ', 'x')",
    "SELECT count(*) AS n FROM claims WHERE ID IN (SELECT ID FROM c15 WHERE DX <> '')",
    "SELECT count(*) AS n FROM c16 WHERE ID NOT IN (SELECT ZIP FROM c15)",
    "SELECT DISTINCT ID FROM claims JOIN sepsis ON DX = code WHERE try_cast(DX AS DOUBLE) = 389;",
    "SELECT DISTINCT ID, ID FROM claims",
]


def test_it_equals_duckdb_for_the_same_sql(study, claims):
    queries = {"later": {"kind": "filter", "from": "claims", "where": "DAY > '2014-01-05'"}}
    for number, sql in enumerate(SAME):
        views = [name for name in ("claims", "c15", "c16", "later", "sepsis") if name in sql]
        queries[f"spark{number}"] = {"kind": "spark", "sql": sql, "from": views}
        queries[f"duck{number}"] = {"kind": "sql", "sql": sql}
    study.run(queries=queries, **claims)
    for number, sql in enumerate(SAME):
        assert csv_of(f"spark{number}") == csv_of(f"duck{number}"), sql
        assert study.result(f"spark{number}") == study.result(f"duck{number}"), sql
    assert [csv_of(f"spark{n}").count("\n") for n in (0, 2, 4)] == [181, 1, 18]
    assert ".A" in [row["COST"] for row in study.result("spark4")]
    assert record_of("results/queries/spark4.csv")["columns"][1]["label"] == "Payment"


def test_only_the_columns_that_it_names_are_decoded(study):
    study.add("a", {"K": [1, 2], "N": [3, 4], "UNUSED": [5, 6]})
    sql = "SELECT `K`, count(*) AS n, count(N__missing) AS m FROM a WHERE N <=> 3 GROUP BY K"
    assert study.query(kind="spark", from_="a", sql=sql) == [{"K": "1", "n": "1", "m": "0"}]
    [copy] = Path("results/.work/tables").rglob("*.parquet")
    assert pq.read_schema(copy).names == ["K", "N"]
    assert [*study.query(kind="spark", from_="a", sql="TABLE a")[0]] == ["K", "N", "UNUSED"]


def test_lost_special_missings_are_said(study, claims, capfd):
    study.query(kind="spark", from_="claims", sql="SELECT DISTINCT PAY FROM claims", config=claims)
    assert "select PAY__missing too" in capfd.readouterr().err


def test_the_example(study):
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copy("examples/spark/config.yaml", "config")
    study.run()
    assert [row["year"] for row in read_dicts("results/spark/queries/by_year.csv")] == [
        str(year) for year in (2014, 2015, 2016)
    ]
    stays = (sascsv.scan(path).select("DAYS", "PAY") for path in ROOT.glob("examples/data/inp_*"))
    days, pay = pl.concat(stays).drop_nulls().collect()
    found = [float(row["estimate"]) for row in read_dicts("results/spark/queries/model.csv")]
    assert found == pytest.approx(np.polyfit(days, pay, 1))


def script(study, body, **settings):
    Path("scripts").mkdir(exist_ok=True)
    Path("scripts/model.py").write_text(f"def run(spark):\n    {body}\n")
    return study.query(kind="spark", from_="a", script="scripts/model.py", **settings)


def test_a_script_keeps_its_order_and_its_special_missings(study):
    study.add("a", {"K": [2, 1, 2, 1], "N": [4, 9, 3, 8], "PAY": [".B", 1, 2, None]})
    rows = script(study, "return spark.table('a').orderBy('K', ascending=False).select('N', 'PAY')")
    assert [[*row.values()] for row in rows] == [["3", "2"], ["4", ".B"], ["8", ""], ["9", "1"]]


def test_it_is_redone_for_its_script_inputs_and_data_alone(study):
    study.add("a", {"N": [1, 2]})
    Path("limit.txt").write_text("1")
    body = "return spark.table('a').where('N > ' + open('limit.txt').read())"
    with pytest.raises(SasCsvError, match=r'inputs: \["limit.txt"\]'):
        script(study, body)
    assert script(study, body, inputs="limit.txt") == [{"N": "2"}]
    config = Path("config/config.yaml")
    config.write_text(config.read_text().replace("kind: spark", "kind: spark\n    nodes: 3"))
    assert study.run() == set()
    Path("limit.txt").write_text("0")
    assert study.run() == {"queries/q"}
    assert len(study.result("q")) == 2
    assert script(study, body + ".selectExpr('sum(N) AS S')", inputs="limit.txt") == [{"S": "3"}]
    study.add("a", {"N": [1, 2, 3]})
    study.run()
    assert study.result("q") == [{"S": "6"}]


def test_a_file_that_spark_reads_or_a_module_must_be_known(study):
    study.add("a", {"N": [1]})
    Path("my list.csv").write_text("x\n")
    sql = f"SELECT * FROM csv.`{Path.cwd()}/my list.csv`"
    with pytest.raises(SasCsvError, match=r'inputs: \["my list.csv"\]'):
        study.query(kind="spark", from_="a", sql=sql)
    assert study.query(kind="spark", from_="a", sql=sql, inputs="my list.csv") == [{"_c0": "x"}]
    Path("scripts").mkdir()
    Path("scripts/its_helper.py").touch()
    with pytest.raises(SasCsvError, match=r'inputs: \["scripts/its_helper.py"\]'):
        script(study, "import its_helper")


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("SELECT DAY - DAY AS gap FROM a", "the column gap is an interval.*datediff"),
        ("SELECT collect_list(DX) AS all_dx FROM a", "all_dx is of the type array"),
        ("SELECT * FROM a WHERE DX = 389", "takes the text .*DX for a number"),
        ("SELECT * FROM a WHERE DX IN (SELECT N FROM a)", "takes the text .*DX for a number"),
        ("SELECT CAST(DX AS INT) FROM a", "CAST_INVALID_INPUT.*try_cast"),
        ("SELECT raise_error(DX) FROM a", "USER_RAISED_EXCEPTION"),
        ("SELECT DXX FROM a", "`DXX` cannot be resolved"),
        ("SELECT FROM WHERE (", "Syntax error"),
        ("DROP VIEW a", "one query that returns rows"),
    ],
)
def test_faults_of_sql_name_the_cause_and_no_value(study, sql, said):
    study.add("a", {"DX": [SECRET], "DAY": [date(2014, 1, 1)], "N": [1]})
    with pytest.raises(SasCsvError, match=said):
        study.query(kind="spark", from_="a", sql=sql)
    assert_fails_for_good()


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("int(spark.table('a').first().DX)", "line 2 of scripts/model.py: ValueError"),
        ("spark.table('a').select(spark.table('a').first().DX)", "line 2 .*UNRESOLVED_COLUMN"),
        ("spark.table('a').select('DXX')", r"UNRESOLVED_COLUMN\S* \(DXX\)"),
        ("import absent_package", r"ModuleNotFoundError \(absent_package\)"),
        ("return spark.table('a').rdd.map(lambda row: [int(row.DX)]).toDF()", "line 2"),
        ("return spark.table('a').collect()", "must return a Spark DataFrame, not a list"),
    ],
)
def test_faults_of_a_script_name_the_line_and_no_value(study, body, said):
    study.add("a", {"DX": [SECRET]})
    with pytest.raises(SasCsvError, match=said):
        script(study, body)
    assert_fails_for_good()


def assert_fails_for_good():
    [log] = Path("logs/queries/q").glob("*.log")
    assert " failed: " in log.read_text()
    assert SECRET not in log.read_text() + Path("results/report.html").read_text()
    assert not [*Path("results").rglob("*.tmp"), *Path("results").rglob("q.*")]
