"""Columns across datasets: numbered ranges, other names, gaps, and text as numbers or dates."""

import random
from datetime import date, timedelta
from pathlib import Path

import pytest
from support.commands import cli, read_csv, record_of

from sascsv import SasCsvError
from sascsv.core.columns import find_columns

NAMES = [
    "DXVER",
    *(f"DX{n}" for n in (2, 1, *range(3, 16))),
    "PAY_2014",
    "PAY_2015",
    "P01_A",
    "P02_A",
]


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("dx1-DX3", "DX1 DX2 DX3"),
        ("DX14-DX25", "DX14 DX15"),
        ("P1_A-P9_A", "P01_A P02_A"),
        ("*_2014", "PAY_2014"),
        ("PAY_*", "PAY_2014 PAY_2015"),
    ],
)
def test_ranges_and_globs(pattern, found):
    assert [NAMES[place] for place in find_columns(NAMES, [pattern])] == found.split()


@pytest.mark.parametrize("kind", ["exact", "search"])
@pytest.mark.parametrize("glob", ["DX?", "DX1*", "DX[0-9]"])
def test_a_glob_that_splits_a_family_is_refused(study, kind, glob):
    study.add("a1", {f"DX{n}": ["I10"] for n in range(1, 5)})
    study.add("a2", {f"DX{n}": ["I10" if n < 12 else "E11"] for n in range(1, 16)})
    with pytest.raises(SasCsvError, match="Write DX1-DX15"):
        study.query(kind=kind, from_="a?", columns=glob, values="E11")
    assert study.query(kind=kind, from_="a?", columns="DX1-DX15", values="E11")


@pytest.fixture
def claims(study):
    study.add(
        "outp", {"ID": [1, 2, 3], "SVCDATE": [date(2015, 1, 1)] * 2 + [None], "DX": ["E11"] * 3}
    )
    study.add("inp", {"ID": [1], "ADMDATE": [date(2014, 1, 1)], "DX": ["E11"]})
    return study


DM = {"kind": "exact", "from": ["outp", "inp"], "columns": "DX", "values": "E11"}
FIRST = {"kind": "first", "from": "dm", "by": "ID", "order_by": "SVCDATE"}
WINDOW = {"date": "SVCDATE", "other_date": "SVCDATE", "days": [0, 9]}


@pytest.mark.parametrize(
    "query",
    [
        FIRST,
        FIRST | {"from": ["outp", "inp"]},
        {"kind": "join", "from": "outp", "other": "dm", "keys": "ID", "window": WINDOW},
        {"kind": "except", "from": "dm", "other": "outp", "keys": ["ID", "SVCDATE"]},
    ],
)
def test_rows_whose_dataset_lacks_the_date_stop_the_run(claims, query):
    claims.configure(queries={"dm": DM | {"select": ["ID", "SVCDATE"]}, "q": query})
    said = cli("check", ok=False).stderr
    assert "SVCDATE is not in inp" in said
    assert "columns: {SVCDATE: {also: ADMDATE}}" in said


@pytest.mark.parametrize(
    "dm",
    [
        DM | {"where": "source_dataset <> 'x'"},
        {"kind": "sql", "sql": "SELECT ID, SVCDATE FROM claims"},
    ],
)
def test_the_job_stops_if_only_the_data_can_tell(claims, dm):
    with pytest.raises(SasCsvError, match="also: ADMDATE"):
        claims.run(tables={"claims": ["outp", "inp"]}, queries={"dm": dm, "q": FIRST})


def test_a_column_under_another_name(claims, capsys):
    table = {"datasets": ["inp", "outp"], "columns": {"SVCDATE": {"also": "ADMDATE"}}}
    claims.run(tables={"claims": table}, queries={"dm": DM | {"from": "claims"}, "q": FIRST})
    assert [row["SVCDATE"] for row in claims.result("q")] == ["2014-01-01", "2015-01-01", ""]
    *findings, _ = capsys.readouterr().err.splitlines()
    assert findings == ["q: 1 rows have no SVCDATE, and so come last."]


@pytest.mark.parametrize("where", ["SVCDATE IS NOT NULL", "source_dataset = 'outp'"])
def test_rows_that_are_left_out_on_purpose_stop_nothing(claims, where):
    claims.run(queries={"dm": DM | {"where": where}, "q": FIRST})
    assert claims.result("q")[0]["SVCDATE"] == "2015-01-01"


def typed(study, texts, setting, **config):
    study.add("a", {"X": texts}, formats={"X": "$"})
    config["tables"] = {"t": {"datasets": "a", "columns": {"X": setting}}}
    return [row["X"] for row in study.query(kind="filter", from_="t", config=config)]


@pytest.mark.parametrize(
    ("texts", "kind", "values"),
    [
        (
            ["08JAN2016", "20160109", "2016-01-10 13:00", ""],
            "date",
            "2016-01-08,2016-01-09,2016-01-10,",
        ),
        (["06/01/2014"] * 3000 + ["13/01/2014"], "date", "2014-01-06," * 3000 + "2014-01-13"),
        (["007", " 1.5", ".A", "NA"], "number", "7,1.5,.A,"),
        (["1:05 PM"], "time", "13:05:00"),
    ],
    ids=["dates", "day first", "numbers", "time"],
)
def test_text_is_read_as_in_a_csv_file(study, texts, kind, values):
    assert typed(study, texts, {"type": kind}) == values.split(",")


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("06/01/14", "date", "two-digit years"),
        ("06/01/2014", "date", "date_order"),
        ("epoch", "date", "not a date"),
        ("1_000", "number", "not a number"),
        ("12345678901234567", "number", "not a number"),
    ],
)
def test_text_that_a_csv_file_could_not_hold_is_refused(study, text, kind, message):
    with pytest.raises(SasCsvError, match=message) as fault:
        typed(study, [text], {"type": kind})
    assert text not in str(fault.value)


def test_a_tables_types_apply_when_csv_text_is_parsed(study):
    Path("data/y1.csv").write_text("ID,PRIN,DAY\n1,250.00,20140601\n")
    Path("data/y2.csv").write_text("ID,PRIN,DAY\n2,V58.69,2015-06-01\n")
    table = {"datasets": "y?", "columns": {"prin": {"type": "text"}, "DAY": {"type": "date"}}}
    study.query(kind="filter", from_="t", config={"input": "data/*.csv", "tables": {"t": table}})
    assert read_csv("results/queries/q.csv")[1:] == [
        ["1", "250.00", "2014-06-01", "y1"],
        ["2", "V58.69", "2015-06-01", "y2"],
    ]


def test_settings_from_several_patterns_are_merged(study):
    study.add("a", {"NDCNUM": [1234]})
    columns = {"NDC*": {"type": "text", "pad": 6}, "NDCNUM": {"label": "Drug"}}
    config = {"tables": {"t": {"datasets": "a", "columns": columns}}}
    assert study.query(kind="filter", from_="t", config=config)[0]["NDCNUM"] == "001234"
    assert record_of("results/queries/q.csv")["columns"][0]["label"] == "Drug"


@pytest.mark.parametrize("how", ["inner", "left", "full", "semi"])
def test_a_window_over_one_busy_person_agrees_with_a_plain_loop(study, how):
    rng = random.Random(2)

    def side(name):
        days = [rng.choice([None, *rng.sample(range(4000), 9)]) for _ in range(400)]
        rows = [(rng.choice([1] * 8 + [2, None]), day) for day in days]
        dates = [None if day is None else date(2010, 1, 1) + timedelta(day) for day in days]
        study.add(name, {"ID": [r[0] for r in rows], "SVCDATE": dates, name.upper(): [*range(400)]})
        return rows

    left, right = side("l"), side("r")
    window = WINDOW | {"days": [-3, 9]}
    found = study.query(kind="join", from_="l", other="r", keys="ID", how=how, window=window)
    assert "ASOF" in Path("results/queries/q.sql").read_text()
    expected, used = [], set()
    for i, (a, day) in enumerate(left):
        near = [
            j
            for j, (b, other) in enumerate(right)
            if None not in (a, day, other) and a == b and -3 <= day - other <= 9
        ]
        used.update(near)
        partners = {"inner": near, "semi": [""] * bool(near)}.get(how, near or [""])
        expected += [(str(i), str(j)) for j in partners]
    expected += [("", str(j)) for j in range(400) if how == "full" and j not in used]
    assert [(row["L"], row.get("R", "")) for row in found] == expected


@pytest.mark.parametrize("select", [[], ["ID"]])
def test_a_dataset_with_both_names_keeps_both_columns(study, select):
    study.add("a", {"ID": [1, 2], "COST": [0, 0], "PAY": [5, 6]})
    tables = {"t": {"datasets": "a", "columns": {"COST": {"also": "PAY"}}}}
    rows = study.query(
        kind="filter", from_="t", where="PAY > 0", select=select, config={"tables": tables}
    )
    assert [row["ID"] for row in rows] == ["1", "2"]


def as_dates(study, values, **more):
    study.add("a", {"D": values})
    tables = {"t": {"datasets": "a", "columns": {"D": {"type": "date"} | more}}}
    return [row["D"] for row in study.query(kind="filter", from_="t", config={"tables": tables})]


def test_numbers_that_spell_dates_are_read_as_from_csv(study):
    assert as_dates(study, [20071231, None, 19600102]) == ["2007-12-31", "", "1960-01-02"]
    cli("convert", "data/a.sas7bdat", "-o", "a.csv", "--type", "D=date")
    assert read_csv("a.csv")[1:] == [["2007-12-31"], [""], ["1960-01-02"]]
    assert as_dates(study, [20071231], type="datetime") == ["2007-12-31 00:00:00"]
    assert as_dates(study, [1, None]) == ["1960-01-02", ""]
    for wrong in ([20071231, 20070230], [20071231, 17000], [5e6], [201307]):
        with pytest.raises(SasCsvError, match=r"column D of a holds .*no (such )?date"):
            as_dates(study, wrong)
    said = cli("convert", "data/a.sas7bdat", "-o", "a.csv", "--type", "D=date", ok=False).stderr
    assert "looks like a year and month" in said


def test_partial_dates_are_refused_until_an_end_is_chosen(study):
    with pytest.raises(SasCsvError, match=r"(?s)first in row 2\. In 2 row.*partial: first"):
        as_dates(study, text := ["2012-02-03", "2012-02", "2013", ""])
    assert as_dates(study, text, partial="first") == ["2012-02-03", "2012-02-01", "2013-01-01", ""]
    last = ["2012-02-03", "2012-02-29", "2013-12-31", ""]
    assert as_dates(study, text, partial="last") == last
    assert as_dates(study, [20120203, 201202, 2013, None], partial="last") == last
