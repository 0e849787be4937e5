"""What reruns, what is refused before any data is read, and `sascsv sql`."""

import os
import re
from pathlib import Path

import duckdb
import pytest
from support.commands import cli, read_csv, snakemake

import sascsv
from sascsv import SasCsvError

CONFIG = """
tables: {years: "y_*"}
codes: {wanted: codes.txt}
queries:
  last: {kind: sql, file: last.sql}
  hit: {kind: substring, from: years, columns: "DX*", codes: wanted, at: start}
  apart: {kind: unique, from: people, columns: ID}
"""


@pytest.fixture
def done(study):
    for year in (1, 2):
        study.add(f"y_{year}", {"ID": [1, 2], "DX1": ["E119", "I10"]})
    study.add("people", {"ID": [1, 2]})
    study.add("unused", {"ID": [1]})
    Path("codes.txt").write_text("E11\n")
    Path("last.sql").write_text("SELECT count(*) AS n FROM hit")
    study.run(CONFIG)
    return study


def redone(study, text=""):
    return {name for name in study.run(text) if not name.endswith("csv")}


def test_parquet_is_made_only_for_datasets_that_a_query_reads(done):
    assert sorted(
        path.stem
        for path in (
            *Path("results").glob("parquet/*.parquet"),
            *Path("results").glob(".work/tables/*/*.parquet"),
        )
    ) == [
        "people",
        "y_1",
        "y_2",
    ]
    assert done.run() == set()


def test_a_new_year_with_a_new_column_is_the_only_one_scanned(done):
    done.add("y_3", {"DX2": ["E11"], "id": [3]})
    assert redone(done) == {
        "parquet/y_3",
        "queries/hit/datasets/y_3",
        "queries/hit",
        "queries/last",
    }
    assert done.result("hit")[-1] == {"ID": "3", "DX1": "", "DX2": "E11", "source_dataset": "y_3"}
    os.remove("data/y_1.sas7bdat")
    assert redone(done) == {"queries/hit", "queries/last"}
    assert done.result("last") == [{"n": "2"}]


def test_a_change_redoes_what_it_touches(done):
    Path("codes.txt").write_text("E11\n")
    assert done.run() == set()
    Path("codes.txt").write_text("I1\n")
    pieces = {f"queries/hit/datasets/y_{year}" for year in (1, 2)}
    assert redone(done) == pieces | {"queries/hit", "queries/last"}
    Path("last.sql").write_text("SELECT min(ID) AS n FROM hit")
    assert redone(done) == {"queries/last"}
    assert done.result("last") == [{"n": "2"}]
    assert done.run(CONFIG.replace("at: start", "at: start, formats: [csv, xlsx]")) == {
        "queries/hit",
        "queries/last",
    }
    os.remove("results/queries/apart.csv")
    assert done.run() == {"queries/apart"}


def test_the_sql_beside_a_result_gives_that_result(done):
    script = Path("results/queries/hit.sql").read_text()
    assert duckdb.connect().execute(script).fetchall() == [(1, "E119", "y_1"), (1, "E119", "y_2")]


def test_an_empty_result_is_a_header_and_can_be_read_on(done):
    Path("codes.txt").write_text("nothing\n")
    done.run()
    assert read_csv("results/queries/hit.csv") == [["ID", "DX1", "source_dataset"]]
    assert done.result("last") == [{"n": "0"}]


FAULTS = {
    "{kind: filter, from: yeras}": "there is no table 'yeras'. Did you mean 'years'",
    "{kind: unique, from: years, columns: [DX9]}": "no column 'DX9'. Did you mean 'DX1'",
    "{kind: filter, from: hit, where: DXX = 'a'}": "Did you mean 'DX1'",
    "{kind: filter, from: years, where: ID = 'abc'}": "'abc'",
    "{kind: filter, from: years, where: DX1 = 250}": "compares the text column DX1 with a number",
    "{kind: filter, from: years, where: 'DX1 IN (250.0)'}": "compares the text column DX1",
    "{kind: filter, from: years, where: 'true) FROM x WHERE (true'}": "one SQL condition",
    "{kind: filter, from: [years, y_1]}": "includes y_1 twice",
    "{kind: exact, from: years, columns: ID, values: [E11]}": "'E11' is not a number, as column",
    "{kind: exact, from: years, columns: DX1, values: ['']}": "the code list is empty",
    "{kind: exact, from: years, columns: DX1, codes: wantd}": "Did you mean 'wanted'",
    "{kind: summary, from: years, sum: DX1}": "DX1 holds text",
    "{kind: summary, from: years, sums: ID}": "Did you mean 'sum'",
    "{kind: sumary, from: years}": "Did you mean 'summary'",
    "{kind: join, from: years, other: people, keys: DX1}": "in people, there is no column 'DX1'",
    "{kind: join, from: years, other: people, keys: ID, "
    "window: {date: ID, other_date: ID, days: [0, 1]}}": "needs dates",
    "{kind: sql, sql: SELEC 1}": "the SQL is not valid",
    "{kind: sql, sql: DROP TABLE years}": "must be one query",
    "{kind: sql, sql: FROM peeple}": "Did you mean 'people'",
    "{kind: sql, file: absent.sql}": "absent.sql: cannot read",
    "{kind: filter, from: years, formats: [excel]}": "there is no format 'excel'",
}


def test_all_faults_are_reported_at_once_by_query_before_any_data_is_read(done):
    lines = [f"  bad{number}: {query}\n" for number, query in enumerate(FAULTS)]
    lines += ["  hen: {kind: filter, from: egg}\n  egg: {kind: filter, from: hen}\n"]
    lines += ["  follows: {kind: filter, from: bad0}\n  ../up: {kind: filter, from: years}\n"]
    done.configure(CONFIG + "".join(lines), output="fresh")
    said = cli("check", ok=False).stderr.removeprefix("sascsv: ").splitlines()
    for number, message in enumerate(FAULTS.values()):
        assert any(
            re.search(rf"line \d+: queries.bad{number}\b.*{re.escape(message)}", s) for s in said
        ), message
    assert any("cycle: " in line and "hen" in line and "egg" in line for line in said)
    assert len(said) == len(FAULTS) + 3
    assert not Path("fresh").exists()


def test_names_with_quotes_and_wildcards_stay_literal(study):
    study.add("it's [1]", {'a"b': ["x'; --"], "50%_{n}": [1], "[x]": [2]})
    name = "what's (this) 100%"
    query = {
        "kind": "exact",
        "from": "*",
        "columns": 'a"b',
        "values": ["x'; --"],
        "select": ["50%_{n}", "[x]"],
    }
    study.run(output="o'ut [*]", queries={name: query, "next": {"kind": "filter", "from": name}})
    assert read_csv("o'ut [*]/queries/next.csv") == [["50%_{n}", "[x]"], ["1", "2"]]
    with pytest.raises(SasCsvError, match="Snakemake allows no braces"):
        study.run(queries={"{q}": query})


def test_a_query_on_an_unreadable_dataset_fails_in_that_datasets_job(done):
    Path("data/y_2.sas7bdat").write_text("damaged")
    with pytest.raises(SasCsvError, match=r"^data/y_2\.sas7bdat: this is not a SAS7BDAT file"):
        done.run()


def test_sql_command(done):
    assert (
        cli("sql", "SELECT ID, count(*) AS n FROM years JOIN hit USING (ID) GROUP BY ID").stdout
        == "ID,n\n1,4\n"
    )
    fresh = cli("sql", "FROM unused")
    assert (fresh.stdout, "Converting unused" in fresh.stderr) == ("ID\n1\n", True)
    assert (
        cli("sql", "PIVOT years ON DX1 USING count(*) GROUP BY ID").stdout
        == "ID,E119,I10\n1,2,0\n2,0,2\n"
    )
    assert "Did you mean 'years'" in cli("sql", "FROM yeers", ok=False).stderr
    Path("codes.txt").write_text("I10\n")
    assert "outdated. Run snakemake" in cli("sql", "FROM hit", ok=False).stderr


@pytest.mark.slow
def test_no_value_reaches_a_log_through_a_made_list_or_a_made_name(study):
    study.add("a", {"ID": [1, 2], "NAME": ["SMITH", "JONES"], "PAY": [5, 6]})
    study.configure("""
codes: {made: {file: results/queries/names.csv, column: NAME}}
queries:
  names: {kind: unique, from: a, columns: NAME}
  unfit: {kind: exact, from: a, columns: PAY, codes: made}
  wide: {kind: transpose, from: a, by: ID, names_from: NAME, values_from: PAY}
  ordered: {kind: first, from: wide, by: ID, order_by: "PAY_*"}
  pivoted: {kind: sql, sql: "PIVOT a ON NAME USING sum(PAY) GROUP BY ID"}
  stacked: {kind: sql, sql: "SELECT * FROM pivoted UNION ALL SELECT * FROM a"}
""")
    said = snakemake("-s", sascsv.workflow_root() / "Snakefile", "--keep-going", ok=False)
    logs = [path.read_text() for path in Path("logs").rglob("*.log")]
    assert any("unfit" in log for log in logs)
    for text in (said, Path("results/report.html").read_text(), *logs):
        assert not re.search("(?i)smith|jones", text)
