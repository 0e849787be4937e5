"""Blank text and arithmetic mean the same in `where`, `steps`, `compute` and `sql`."""

import random
from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from unittest import mock

import polars as pl
import pytest
from support.commands import cli, read_csv, snakemake

import sascsv
from sascsv import SasCsvError
from sascsv.engine.sql import expression_types

TABLE = {
    "ID": [1, 2, 3, 4],
    "FL": ["Y", "", "", "N"],
    "OTHER": ["Y", "", "x", ""],
    "AGE": [63, -7, None, 20],
    "N": [2, 0, 1, None],
    "YEAR": [2014, 2015, None, 2016],
}


@pytest.fixture
def table(study):
    study.add("t", TABLE)
    return study


def notices():
    return snakemake("-s", sascsv.workflow_root() / "Snakefile")


@pytest.mark.slow
def test_each_expression_gives_the_same_in_every_place(table):
    expected = {
        "FL = 'Y'": "1,0,0,0",
        "FL <> 'Y'": "0,1,1,1",
        "NOT FL = 'Y'": "0,1,1,1",
        "FL IN ('Y', 'N')": "1,0,0,1",
        "FL NOT IN ('Y', 'x')": "0,1,1,1",
        "FL LIKE 'Y%'": "1,0,0,0",
        "FL NOT LIKE 'Y%'": "0,1,1,1",
        "starts_with(FL, 'N')": "0,0,0,1",
        "upper(FL) = OTHER": "1,1,0,0",
        "CASE WHEN FL <> 'Y' THEN 1 ELSE 0 END = 1": "0,1,1,1",
        "length(FL) = 0": "0,1,1,0",
        "instr(OTHER, 'x') > 0": "0,0,1,0",
        "FL || OTHER = 'x'": "0,0,1,0",
        "list_contains(['Y'], FL)": "1,0,0,0",
        "AGE > 30": "1,0,,0",
        "AGE // 10 * 10 = 60": "1,0,,0",
        "AGE / N >= 0.8": "1,,,",
    }
    names = {f"c{n}": text for n, text in enumerate(expected)}
    fields = ", ".join(f"{text} AS {name}" for name, text in names.items())
    queries = {
        "compute": {"kind": "filter", "from": "t", "compute": names},
        "sql": {"kind": "sql", "sql": f"SELECT {fields} FROM t"},
    }
    tests = {name: text for name, text in names.items() if "AGE" in text or name < "c3"}
    for name, text in tests.items():
        queries[f"where_{name}"] = {"kind": "filter", "from": "t", "where": text}
        queries[f"steps_{name}"] = {"kind": "filter", "from": "t", "steps": {"s": text}}
        queries[f"sql_{name}"] = {"kind": "sql", "sql": f"FROM t WHERE {text}"}
    table.run(queries=queries)
    for place in ("compute", "sql"):
        found = {text: ",".join(row[n] for row in table.result(place)) for n, text in names.items()}
        assert found == expected
    for name, text in tests.items():
        passing = [str(n) for n, value in enumerate(expected[text].split(","), 1) if value == "1"]
        for place in ("where", "steps", "sql"):
            assert [row["ID"] for row in table.result(f"{place}_{name}")] == passing


def test_arithmetic(table):
    expected = {
        "AGE // 10 * 10": "60,-10,,20",
        "AGE::INTEGER // 10": "6,-1,,2",
        "0.3 // 0.1": "3,3,3,3",
        "AGE / N": "31.5,,,",
        "AGE % N": "1,,,",
        "round(ID * 42.65::DOUBLE, 1)": "42.7,85.3,128,170.6",
        "(ID * 42.65::DOUBLE).round(1)": "42.7,85.3,128,170.6",
        "AGE.divide(10)": "6,-1,,2",
        "fdiv(AGE, N)": "31,,,",
        "round(AGE / 2)": "32,-4,,10",
        "make_date(YEAR, 1, 1)": "2014-01-01,2015-01-01,,2016-01-01",
        "substr('abc', ID, 1)": "a,b,c,",
    }
    names = {f"c{n}": text for n, text in enumerate(expected)}
    rows = table.query(kind="filter", from_="t", compute=names)
    assert {text: ",".join(row[n] for row in rows) for n, text in names.items()} == expected


@pytest.mark.parametrize("places", [0, 1, 2, 3])
def test_rounding_agrees_with_decimal_arithmetic(places):
    rng = random.Random(places)
    sizes = (rng.randint(-(10 ** rng.randint(1, 9)), 10**6) for _ in range(3000))
    typed = [Decimal(size * 10 + rng.choice([4, 5, 5, 6])).scaleb(-places - 1) for size in sizes]
    sascsv.write(pl.DataFrame({"x": list(map(float, typed))}), "t.parquet")
    found = cli("sql", f"SELECT round(x, {places}) AS r FROM 't.parquet'").stdout.split()[1:]
    unit = Decimal(1).scaleb(-places)
    assert list(map(Decimal, found)) == [x.quantize(unit, ROUND_HALF_UP) for x in typed]


@pytest.mark.parametrize("on", ["a.FL = b.FL", "CASE WHEN a.ID > 0 THEN a.FL = b.FL END"])
def test_a_blank_key_joins_nothing(table, on):
    sql = f"SELECT count(*) AS n FROM t AS a JOIN t AS b ON {on}"
    assert table.query(kind="sql", sql=sql) == [{"n": "2"}]


def test_what_cannot_be_checked_around_a_pivot_is_refused(table):
    pivot = "PIVOT {} ON FL USING {} GROUP BY ID"
    for sql in (
        f"SELECT ID // 2 FROM ({pivot.format('t', 'count(*)')})",
        pivot.format("t", "max((OTHER = 'x')::INTEGER)"),
    ):
        with pytest.raises(SasCsvError, match="cannot be checked in or around a PIVOT"):
            table.query(kind="sql", sql=sql)
    inside = pivot.format("(SELECT *, AGE // 10 AS TENS FROM t)", "max(TENS)")
    assert table.query(kind="sql", sql=inside)[0]["Y"] == "6"
    listed = "SELECT Y // 10 AS x FROM (PIVOT t ON FL IN ('Y') USING max(AGE) GROUP BY ID)"
    assert table.query(kind="sql", sql=listed)[0] == {"x": "6"}


def test_the_run_counts_missing_results_and_zero_divisors(table):
    ratio = {"kind": "filter", "from": "t", "compute": {"RATIO": "AGE / N"}}
    table.configure(
        queries={"a": ratio, "b": {"kind": "filter", "from": "t", "where": "ID / N > 0"}}
    )
    said = notices()
    assert "3 rows have no RATIO" in said
    assert "1 rows have a divisor of 0" in said


@pytest.mark.slow
def test_notes_say_what_became_of_the_rows_that_reached_each_test(table):
    steps = {"Not one": "N <> 1", "Adult": "AGE >= 18"}
    table.configure(
        queries={"q": {"kind": "filter", "from": "t", "where": "ID > 1", "steps": steps}}
    )
    said = notices()
    assert "no AGE" not in said  # that row had failed the step before
    assert "IS NULL" not in said
    assert [row[:2] for row in read_csv("results/queries/q.attrition.csv")[1:]] == [
        ["t", "4"],
        ["where", "3"],
        ["Not one", "2"],
        ["Adult", "1"],
    ]
    table.configure(queries={"q": {"kind": "filter", "from": "t", "where": "AGE < 30 OR ID = 9"}})
    assert "1 rows have no AGE, and `where` left them out. Add OR AGE IS NULL" in notices()
    table.configure(queries={"q": {"kind": "filter", "from": "t", "where": "NOT AGE < 30"}})
    assert "1 rows have no AGE, and `where` kept them." in notices()


def test_the_guards_do_not_read_duckdbs_messages_and_refuse_in_doubt(table):
    where = {"kind": "filter", "from_": "t", "where": "upper(FL) = 389"}
    with pytest.raises(SasCsvError, match="single quotes"):
        table.query(**where)
    with (
        mock.patch.object(expression_types, "_noting", lambda fields: "no_such_function()"),
        pytest.raises(SasCsvError, match="cannot be checked"),
    ):
        table.query(**where)


def test_the_advice_in_messages_works(table):
    with pytest.raises(SasCsvError, match=r"gives 2 columns.*list_contains"):
        table.query(kind="filter", from_="t", compute={"ANY": "COLUMNS('FL|OTHER') = 'x'"})
    hint = {"ANY": "list_contains([*COLUMNS('FL|OTHER')], 'x')"}
    assert [row["ANY"] for row in table.query(kind="filter", from_="t", compute=hint)] == [*"0010"]
    shuffled = "SELECT row_number() OVER (ORDER BY {}) AS n FROM t"
    with pytest.raises(SasCsvError, match=r"hash\(ID\)"):
        table.query(kind="sql", sql=shuffled.format("random()"))
    assert len(table.query(kind="sql", sql=shuffled.format("hash(ID, 2)"))) == 4


def test_names_like_those_in_our_sql_are_the_users_own(study):
    own = {name: [7, 8] for name in ("__start", "__end", "__passed", "__row", "__latest")}
    study.add("t", {"D": [date(2014, 1, 1), date(2015, 1, 1)], "N": [10, 20]} | own)
    spans = {"kind": "episodes", "from": "t", "by": "__start", "start": "D", "length": "N"}
    study.run(queries={"a": spans, "b": {"kind": "filter", "from": "t", "steps": {"s": "N > 10"}}})
    assert [(row["__start"], row["end"]) for row in study.result("a")] == [
        ("7", "2014-01-10"),
        ("8", "2015-01-20"),
    ]
    assert study.result("b") == [{"D": "2015-01-01", "N": "20"} | dict.fromkeys(own, "8")]
    study.add("t", {"_$passed": [1]})
    with pytest.raises(SasCsvError, match="name is taken"):
        study.query(kind="filter", from_="t")
