"""The guards on users' SQL, in `where`, in the `sql` kind and in `sascsv sql`."""

import json
import random
from datetime import date
from pathlib import Path

import pytest
from support.commands import cli, record_of

import sascsv
from sascsv import SasCsvError

NOON = (date(2014, 1, 31) - date(1960, 1, 1)).days * 86_400 + 43_200


@pytest.fixture
def tables(study):
    columns = {
        "ID": [20062578993, 2, 3],
        "CODE": ["0389", "389", "250"],
        "A": ["", "x", ""],
        "B": ["", "x", "y"],
        "D": [date(2013, 5, 1), date(2014, 7, 1), None],
        "DAYS": [30, 1.5, None],
        "TS": [NOON, NOON + 86_400, None],
        "NDC": [93104801, 1, None],
    }
    study.add("t", columns, formats={"TS": "DATETIME20", "NDC": "Z11"})
    study.add("u", {"ID": [2, None], "CODE": [389, 1]})
    return study


def values(study, sql):
    return [value for row in study.query(kind="sql", sql=sql) for value in row.values()]


def kept(study, where):
    return [row["CODE"] for row in study.query(kind="filter", from_="t", where=where)]


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("ID::VARCHAR", "20062578993"),
        ("CAST(ID + 1 AS TEXT)", "20062578994"),
        ("ID || 'x'", "20062578993x"),
        ("concat(ID, '-', DAYS / 4)", "20062578993-7.5"),
        ("concat_ws('-', ID, CODE)", "20062578993-0389"),
        ("format('{}', ID)", "20062578993"),
        ("format('{:.1f}', DAYS)", "30.0"),
        ("string_agg(ID)", "20062578993"),
        ("NDC::VARCHAR", "00093104801"),
        ("(SELECT x::VARCHAR FROM (SELECT max(NDC) AS x FROM t))", "00093104801"),
        ("(SELECT string_agg(DISTINCT ID, ';' ORDER BY ID) FROM t)", "2;3;20062578993"),
        ("array_to_string([ID, DAYS], ';')", "20062578993;30"),
        ("(SELECT count(*) FROM t WHERE D >= ALL (SELECT D FROM t WHERE D IS NOT NULL))", "1"),
        (
            "(SELECT count(*) FROM (SELECT D + INTERVAL 9 DAY AS E FROM t) "
            "WHERE E <= '2014-02-01')",
            "1",
        ),
        ("COLUMNS('^ID')::VARCHAR", "20062578993"),
        ("(SELECT n::VARCHAR FROM (SELECT max(ID) AS n FROM t))", "20062578993"),
        ("D + DAYS", "2013-05-31"),
        ("DAYS + D - 1", "2013-05-30"),
        ("D - DAYS / 20", "2013-04-29"),
        ("D + (D - DATE '2013-04-01')", "2013-05-31"),
        ("CODE = '0389'", "1"),
        ("CODE = '1'", "0"),
    ],
)
def test_expressions(tables, expression, text):
    assert values(tables, f"SELECT {expression} FROM t WHERE ID > 9") == [text]


def test_mended_expressions_keep_their_names_and_their_groups(tables):
    sql = "WITH c AS (SELECT D AS day, DAYS AS n FROM t) SELECT day + n, count(*) AS k FROM c "
    found = tables.query(kind="sql", sql=sql + "GROUP BY day + n HAVING day + n > '2014-01-01'")
    assert [list(row.values()) for row in found] == [["2014-07-02", "1"]]
    assert "floor" not in "".join(found[0])


@pytest.mark.parametrize(
    ("where", "codes"),
    [
        ("ID::VARCHAR = '20062578993'", "0389"),
        ("D + DAYS > '2014-01-01'", "389"),
        ("A = B", "0389 389"),
        ("A <> B", "250"),
        ("A IN (B, 'q')", "0389 389"),
        ("CODE = '250 '", "250"),
        ("CODE NOT IN ('250 ', '389')", "0389"),
        ("TS::DATE <= '2014-01-31'", "0389"),
        ("TS < '2014-02-01'", "0389"),
        ("D >= D - INTERVAL 3 DAY", "0389 389"),
        ("DAYS > ALL (SELECT 2)", "0389"),
        ("EXISTS (FROM u WHERE u.ID = DAYS)", ""),
    ],
)
def test_conditions(tables, where, codes):
    assert kept(tables, where) == codes.split()


@pytest.mark.slow
def test_a_condition_and_its_negation_split_the_rows(tables):
    rng = random.Random(0)
    tests = ["A = B", "A <> B", "DAYS < 10", "A = ''", "B IN ('x', '')", "B NOT LIKE 'x%'"]
    tests += ["DAYS NOT BETWEEN 1 AND 2", "ID IN (SELECT ID FROM u)", "A NOT IN (B)", "DAYS = NDC"]
    conditions = [f"({rng.choice(tests)}) {rng.choice(['AND', 'OR'])} ({b})" for b in tests]
    queries = {
        f"q{n}{sign}": {"kind": "filter", "from": "t", "where": f"{sign} ({where})"}
        for n, where in enumerate(conditions + tests)
        for sign in ("", "NOT")
    }
    tables.run(queries=queries)
    for n in range(len(conditions + tests)):
        found = [row["CODE"] for sign in ("", "NOT") for row in tables.result(f"q{n}{sign}")]
        assert sorted(found) == ["0389", "250", "389"]


REFUSED = {
    "CODE = 389": "text column CODE with a number",
    "CODE IN (SELECT 'x') OR CODE = ID": "text column CODE with a number",
    "trim(CODE) BETWEEN 1 AND 400": "with a number",
    "D >= '06/01/14'": "two-digit year",
    "D >= DATE '06-01-14'": "two-digit year",
    "TS <= '2014-01-31'": r"TS::DATE <= '2014-01-31'.*TS < '2014-02-01'",
    "'2014-01-31' >= TS": "time of day",
    "TS BETWEEN '2014-01-01' AND '2014-01-31'": "time of day",
    "TS = D": "time of day",
    "TS > D": "TS::DATE > D",
    "nullif(CODE, 389) IS NULL": "with a number",
    "least(D, '06/01/14') = D": "two-digit year",
}


@pytest.mark.parametrize("condition", REFUSED)
def test_the_same_conditions_are_refused_everywhere(tables, condition):
    for query in (
        {"kind": "filter", "from_": "t", "where": condition},
        {"kind": "sql", "sql": f"WITH c AS (FROM t) SELECT ID FROM (FROM c WHERE {condition})"},
        {"kind": "sql", "sql": f"PIVOT (FROM t WHERE {condition}) ON A USING count(*)"},
    ):
        with pytest.raises(SasCsvError, match=REFUSED[condition]):
            tables.query(**query)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM (SELECT CODE AS c FROM t) WHERE c = 389",
        "SELECT CASE CODE WHEN 389 THEN 1 END FROM t",
        "SELECT t.ID FROM t JOIN u ON t.CODE = u.CODE",
        "SELECT t.ID FROM t JOIN u USING (CODE)",
        "SELECT CODE FROM t UNION ALL SELECT CODE FROM u",
        "FROM t NATURAL JOIN u",
        "FROM t UNION ALL BY NAME FROM u",
    ],
)
def test_text_never_meets_a_number(tables, sql):
    with pytest.raises(SasCsvError, match="a number"):
        values(tables, sql)


def test_the_sql_command_has_the_guards(tables):
    tables.configure()
    assert "text column" in cli("sql", "FROM t WHERE CODE = 389", ok=False).stderr
    sql = "SELECT ID || '' AS ID FROM t WHERE ID NOT IN (SELECT ID FROM u)"
    assert cli("sql", sql).stdout.split() == ["ID", "20062578993", "3"]


def test_sql_knows_blanks(tables):
    assert values(tables, "SELECT CODE FROM t WHERE A <> 'q'") == ["0389", "389", "250"]
    assert values(tables, "SELECT CODE FROM t WHERE B = ''") == ["0389"]


@pytest.mark.parametrize("sample", ["5% (bernoulli)", "100 ROWS"])
def test_a_sample_is_the_same_on_every_run(study, sample):
    study.add("a", {"ID": [*range(5000)]})
    sql = f"SELECT ID FROM a USING SAMPLE {sample}"
    study.run(queries={name: {"kind": "sql", "sql": sql} for name in "pq"})
    assert 50 < len(study.result("p")) < 500
    assert study.result("p") == study.result("q")


def test_a_truth_value_is_a_number(tables):
    flags = {"kind": "sql", "sql": "SELECT CODE = '389' AS EVENT FROM t", "formats": ["sas7bdat"]}
    tables.run(queries={"f": flags, "q": {"kind": "summary", "from": "f", "sum": "EVENT"}})
    assert tables.result("q") == [{"rows": "3", "sum_EVENT": "1"}]
    assert sascsv.info("results/queries/f.sas7bdat")["columns"][0]["type"] == "number"


def test_queries_see_codes_and_results_show_labels(study):
    study.add("raw", {"gender": ["f", "m", "f"]})
    sascsv.convert("data/raw.sas7bdat", "in/a.csv")
    record = record_of("in/a.csv")
    record["columns"][0]["value_labels"] = {"f": "Female", "m": "Male"}
    Path("in/a.csv.json").write_text(json.dumps(record))
    config = {"input": "in/a.csv", "options": {"value_labels": True}}
    found = study.query(kind="filter", from_="a", where="gender = 'f'", config=config)
    assert found == [{"gender": "Female"}] * 2
    assert cli("sql", "FROM a WHERE gender = 'm'").stdout == "gender\nMale\n"
    with pytest.raises(SasCsvError, match=r"a label of gender.*Write 'f'"):
        study.query(kind="filter", from_="a", where="gender = 'Female'", config=config)
