"""`tag`, code lists with groups and systems, and `compute`."""

import random
from datetime import date
from pathlib import Path

import openpyxl
import pytest
from support.commands import cli, read_dicts, record_of

from sascsv import SasCsvError

LIST = [
    ("diabetes", 9, "250.x"),
    ("diabetes", 10, "E11.x; E11.9"),
    ("injury", 9, "E11.0"),
    ("any_e", "10.0", "E00-E89"),
    ("it's rare", 10, "Z99.9"),
]
CODES = {"conditions": {"file": "lists.xlsx", "group": "condition", "system": "icd"}}
CODES["conditions"] |= {"patterns": True, "ignore_dots": True}
DX = {"kind": "tag", "from": "y*", "columns": "DX1-DX15", "codes": "conditions"}
DX["system"] = "if(DXVER = '0', 10, 9)"


def save_list(rows=LIST, title="Conditions"):
    book = openpyxl.Workbook()
    for row in [[title], [], ["Condition", "ICD", "Code"], *rows]:
        book.active.append(row)
    book.active["B4"].number_format = "#,##0;[Red]-#,##0"  # as Polars writes a number
    book.save("lists.xlsx")


def groups_of(value, system):
    tests = {
        "diabetes": value.startswith("250" if system == 9 else "E11"),
        "injury": system == 9 and value == "E110",
        "any_e": system == 10 and "E00" <= value[:3] <= "E89",
    }
    return [group for group, is_found in tests.items() if is_found]


@pytest.fixture
def years(study):
    draw, found = random.Random(0), {}
    for name, columns in (("y1", ["DX1", "DX2"]), ("y2", ["dx10", "dx1", "DXVER"]), ("y3", [])):
        found[name] = {"ID": [draw.randrange(20) for _ in range(60)], "D": [date(2015, 1, 1)] * 60}
        for column in columns:
            choices = ["0", "9", ""] if column == "DXVER" else ["25000", "E110", "E119", "E90", ""]
            found[name][column] = draw.choices(choices, k=60)
        study.add(name, found[name])
    save_list()
    return found


def test_a_row_for_each_column_and_group(study, years):
    expected = [
        (name, str(table["ID"][row]), column.upper() if column != "dx10" else column, group)
        for name, table in years.items()
        for row in range(60)
        for column in ("DX1", "dx1", "DX2", "dx10")
        if column in table
        for group in groups_of(
            table[column][row], 10 if table.get("DXVER", "9" * 60)[row] == "0" else 9
        )
    ]
    study.run(codes=CODES, queries={"dx": DX})
    rows = study.result("dx")
    assert list(rows[0])[-3:] == ["source_dataset", "source_column", "condition"]
    assert [
        (r["source_dataset"], r["ID"], r["source_column"], r["condition"]) for r in rows
    ] == expected
    assert record_of("results/queries/dx.csv")["notes"]["unmatched_codes"] == ["Z99.9"]
    study.run(codes=CODES, queries={"dx": DX | {"from": "y2"}})
    assert len(study.result("dx")) == sum(row[0] == "y2" for row in expected)


def test_each_group_gets_a_column_whether_it_is_found_or_not(study, years):
    entry = {"any": "kept", "date": "D", "days": [0, 0], "each": "condition"}
    queries = {
        "dx": DX | {"select": ["ID", "D", "condition"]},
        "kept": {"kind": "sql", "sql": "SELECT ID, D, condition FROM dx WHERE ID > 4"},
        "q": {"kind": "measure", "from": "y3", "index": "D", "add": {"cov": entry}},
    }
    study.run(codes=CODES, queries=queries, person="ID")
    tagged = {(row["ID"], row["condition"]) for row in study.result("kept")}
    for row in study.result("q"):
        assert list(row)[2:] == ["cov_diabetes", "cov_injury", "cov_any_e", "cov_it's rare"]
        for name in list(row)[2:]:
            assert row[name] == str(int((row["ID"], name[4:]) in tagged))


@pytest.mark.parametrize("copies", [1, 50], ids=["by pairs", "by sorting"])
def test_more_groups_than_a_word_has_bits(study, copies):
    codes = random.Random(0).choices(range(65), k=120)
    study.add("a", {"ID": [1, 2] * 60, "D": [date(2015, 1, 1)] * 120, "DX": codes})
    study.add("b", {"ID": [1, 2] * copies, "D": [date(2015, 1, 1)] * 2 * copies})
    Path("list.csv").write_text("code,kind\n" + "".join(f"{n},k{n}\n" for n in range(65)))
    add = {key: {key: "dx", "date": "D", "each": "kind"} for key in ("any", "count")}
    queries = {
        "dx": {"kind": "tag", "from": "a", "columns": "DX", "codes": "all"},
        "q": {"kind": "measure", "from": "b", "index": "D", "add": add},
    }
    study.run(codes={"all": {"file": "list.csv", "group": "kind"}}, queries=queries, person="ID")
    for row, own in zip(study.result("q"), (codes[::2], codes[1::2]), strict=False):
        assert [int(row[f"count_k{n}"]) for n in range(65)] == list(map(own.count, range(65)))
        assert [int(row[f"any_k{n}"]) for n in range(65)] == [n in own for n in range(65)]


@pytest.mark.parametrize("where", ["condition = 'diabetis'", "condition IN ('injury', 'Diabetes')"])
def test_an_unknown_group_is_an_error(study, years, where):
    with pytest.raises(SasCsvError, match=r"queries\.q: .*no group .* Did you mean 'diabetes'"):
        study.run(
            codes=CODES, queries={"dx": DX, "q": {"kind": "filter", "from": "dx", "where": where}}
        )


def test_a_rerun_depends_on_the_codes_and_not_on_the_bytes(study, years):
    study.run(codes=CODES, queries={"dx": DX})
    save_list(title="Another title")
    assert study.run() == set()
    save_list([("sugar", *LIST[0][1:]), *LIST[1:]])
    assert "queries/dx" in study.run()
    assert "sugar" in {row["condition"] for row in study.result("dx")}


def test_a_list_is_a_table_in_sql(study, years):
    Path("list.csv").write_text("kind;Code\nA;E11.9\na ;250.00\nB;E90\n")
    codes = {"some": {"file": "list.csv", "group": "kind", "ignore_dots": True}, "y2": ["E119"]}
    sql = 'SELECT kind, count(*) AS n FROM y1 JOIN "some" ON DX1 = code GROUP BY ALL'
    among = {"kind": "filter", "from": "y*", "where": 'DX1 IN (SELECT code FROM "some")'}
    study.run(codes=codes, queries={"q": {"kind": "sql", "sql": sql}, "among": among})
    counts = [years["y1"]["DX1"].count(code) for code in ("E119", "25000", "E90")]
    assert [int(row["n"]) for row in study.result("q")] == [counts[0] + counts[1], counts[2]]
    assert {row["DX1"] for row in study.result("among")} == {"E119", "25000", "E90"}
    assert cli("sql", "SELECT count(*) AS n FROM y2").stdout == "n\n60\n"  # a table comes first
    Path("list.csv").write_text("kind;Code\nB;E90\n")
    assert {"queries/q", "queries/among"} < study.run()


@pytest.mark.parametrize(
    "query",
    [
        {"kind": "filter", "from": "y1", "where": "DX1 IN (SELECT code FROM conditions)"},
        {"kind": "sql", "sql": "FROM y1 JOIN conditions AS c ON DX1 = c.Code"},
        {"kind": "sql", "sql": "FROM y1 WHERE DX1 IN (FROM plain)"},
    ],
)
def test_sql_does_not_match_patterns_as_plain_text(study, years, query):
    Path("plain.txt").write_text("E11.x\n")
    codes = CODES | {"plain": {"file": "plain.txt", "patterns": True}}
    with pytest.raises(SasCsvError, match=r"the patterns of \w+ are plain text"):
        study.run(codes=codes, queries={"q": query})


def test_sql_may_list_patterns_and_use_their_groups(study, years):
    groups = "SELECT count(*) AS n FROM dx WHERE condition IN (SELECT condition FROM conditions)"
    queries = {"all": "SELECT code FROM conditions", "groups": groups}
    queries = {name: {"kind": "sql", "sql": sql} for name, sql in queries.items()}
    study.run(codes=CODES, queries=queries | {"dx": DX})
    assert {"code": "250x"} in study.result("all")
    assert study.result("groups") == [{"n": str(len(study.result("dx")))}]


def test_a_code_without_its_group_is_refused(study, years):
    save_list([*LIST, (None, 10, "I10")])
    with pytest.raises(SasCsvError, match="row 9 has a code, but no condition"):
        study.run(codes=CODES, queries={"dx": DX})


def test_rows_of_another_system_are_counted(study, years, capsys):
    study.run(codes=CODES, queries={"dx": DX | {"from": "y2", "system": "DXVER"}})
    others = sum(version != "9" for version in years["y2"]["DXVER"])
    assert f"dx: {others} rows have a code system that the list lacks" in capsys.readouterr().err


def test_compute(study):
    study.add(
        "y1", {"ID": [3, 1], "D": [date(2015, 1, 31)] * 2, "N": [1.0, ".R"]}, labels={"N": "Days"}
    )
    study.add("y2", {"ID": [2], "D": [date(2016, 2, 28)], "N": [2.0]})
    compute = {
        "LAST": {"sql": "D + N", "label": "Last day", "format": "YYMMDD10."},
        "LEAP": "year(LAST) = 2016",
        "TWICE": "2 * LEAP",
        "SAME": "N",
        "PLACE": "row_number() OVER ()",
        "RANK": "rank() OVER (ORDER BY ID)",
    }
    rows = study.query(kind="filter", from_="y*", compute=compute, select=list(compute))
    assert [list(row.values()) for row in rows] == [
        ["2015-02-01", "0", "0", "1", "1", "3"],
        ["", "", "", ".R", "2", "1"],
        ["2016-03-01", "1", "2", "2", "3", "2"],
    ]
    columns = record_of("results/queries/q.csv")["columns"]
    assert (columns[0]["label"], columns[0]["format"]) == ("Last day", "YYMMDD10.")
    assert columns[3]["label"] == "Days"
    rows = study.query(kind="summary", from_="y*", sum="N", compute={"EACH": "sum_N / rows"})
    assert rows == [{"rows": "3", "sum_N": "3", "EACH": "1"}]
    study.query(kind="split", from_="y*", by="YEAR", compute={"YEAR": "year(D)"}, select="ID")
    assert [row["ID"] for row in read_dicts("results/queries/q/2015.csv")] == ["3", "1"]


def test_compute_sees_columns_that_are_not_selected(study):
    for name in ("y1", "y2"):
        study.add(name, {"DX1": ["a"], "DX2": ["b"]})
    compute = {"ALL": "concat_ws('|', *COLUMNS('DX.*'))"}
    assert (
        study.query(kind="filter", from_="y*", compute=compute, select="ALL")
        == [{"ALL": "a|b"}] * 2
    )


@pytest.mark.parametrize(
    ("compute", "message"),
    [
        ({"A": "B", "B": "1"}, "compute.A"),
        ({"A": {"sql": "ID", "format": "$5."}}, "does not suit"),
        ({"A": "CODE = 389"}, "compares the text column"),
    ],
)
def test_faults_in_compute(study, compute, message):
    study.add("a", {"ID": [1], "CODE": ["0389"]})
    with pytest.raises(SasCsvError, match=message):
        study.query(kind="filter", from_="a", compute=compute)
    assert not Path("results").exists()
