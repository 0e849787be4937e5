"""Ways in which other tools give a wrong answer in silence, each with the right one."""

import math
import random
import re
from datetime import date
from pathlib import Path

import openpyxl
import polars as pl
import pyreadstat
import pytest
from support.commands import cli, read_csv, read_dicts, record_of

from sascsv import SasCsvError


def column(rows, name):
    return [row[name] for row in rows]


def test_codes_keep_their_text_through_chained_queries(study):
    codes = ["00501", "00845", "0845", "NA", "1E10", "10.6", "F"]
    study.add("a", {"CODE": codes, "ID": [29085743763] * 7})
    study.run(
        queries={"one": {"kind": "filter", "from": "a"}, "two": {"kind": "sql", "sql": "FROM one"}}
    )
    assert study.result("two") == [{"CODE": code, "ID": "29085743763"} for code in codes]


def test_an_outside_csv_is_typed_by_all_its_rows_and_loses_none(study):
    codes = [*map(str, range(1, 40_000)), "0389", "10.6", "V5867"]
    Path("data/a.csv").write_text("dx,sex\n" + "".join(f"{code},F\n" for code in codes))
    found = study.query(kind="filter", from_="a", where="sex = 'F'", config={"input": "data/*.csv"})
    assert column(found, "dx") == codes


def test_years_stack_by_name_in_any_case_and_order(study):
    study.add("y_1", {"DX1": ["a"], "DX2": ["b"]})
    study.add("y_2", {"dx2": ["d"], "DXVER": ["0"], "Dx1": ["c"]})
    study.query(kind="filter", from_="y", where="DXVER <> '9'", config={"tables": {"y": "y_*"}})
    assert read_csv("results/queries/q.csv") == [
        ["DX1", "DX2", "DXVER", "source_dataset"],
        ["a", "b", "", "y_1"],
        ["c", "d", "0", "y_2"],
    ]
    assert list(record_of("results/queries/q.csv")["notes"]["absent_columns"]["DXVER"]) == ["y_1"]


def test_a_type_clash_stops_the_run_and_its_message_settles_it(study):
    study.add("drug_1", {"NDC": [93104801, None], "DAY": [20461, 2936547]}, formats={"NDC": "Z11"})
    study.add("drug_2", {"NDC": ["00093104801"], "DAY": [date(2016, 1, 8)]})
    query = "queries: {q: {kind: unique, from: drugs, columns: [NDC, DAY]}}\n"
    with pytest.raises(SasCsvError) as caught:
        study.run(f"tables: {{drugs: 'drug_*'}}\n{query}", formats=["csv"])
    assert "number in drug_1, and text in drug_2" in str(caught.value)
    assert not Path("results").exists()
    lines = re.findall(r"columns: \{(.*)\}", str(caught.value))
    assert lines == ["NDC: {type: text, pad: 11}", "DAY: {type: date}"]
    assert lines[0] in cli("init", "new", "--input", "data").stdout
    assert 'drug:\n    datasets: "drug_*"' in Path("new/config/config.yaml").read_text()

    study.run(
        f"tables: {{drugs: {{datasets: 'drug_*', columns: {{{', '.join(lines)}}}}}}}\n{query}"
    )
    assert read_csv("results/queries/q.csv")[1:] == [
        ["00093104801", "2016-01-08", "2"],
        ["", "9999-12-31", "1"],
    ]


def test_a_date_that_does_not_fit_in_one_year_loses_nothing(study):
    study.add("y_1", {"DAY": [date(2016, 1, 8)]})
    study.add("y_2", {"DAY": [0.5, 2936547]}, formats={"DAY": "DATE9"})
    assert column(study.query(kind="filter", from_="y_*"), "DAY") == [
        "2016-01-08",
        "0.5",
        "9999-12-31",
    ]


def test_text_that_is_no_number_is_refused_without_showing_it(study):
    study.add("a", {"X": ["1", "SECRET"]})
    table = {"t": {"datasets": "a", "columns": {"X": {"type": "number"}}}}
    for settings in (
        {"kind": "filter", "from_": "t"},
        {"kind": "sql", "sql": "SELECT X::INT FROM a"},
    ):
        with pytest.raises(SasCsvError, match=r"not a number|stopped at a value") as caught:
            study.query(config={"tables": table}, **settings)
        logs = "".join(path.read_text() for path in Path("logs").rglob("*.log"))
        assert "SECRET" not in str(caught.value) + logs


def test_codes_typed_in_the_config_keep_their_text(study):
    study.add("a", {"C": ["0042", "34", "250.00", "250.0", "NO", "False", "12:30"]})
    study.run("queries: {q: {kind: exact, from: a, columns: C, values: [0042, 250.00, NO, 12:30]}}")
    assert column(study.result("q"), "C") == ["0042", "250.00", "NO", "12:30"]


def test_excluding_people_survives_missing_ids(study):
    study.add("dm", {"ID": [1, 1, 2, 3, None]})
    study.add("ckd", {"ID": [None, 2, 2]})
    assert column(study.query(kind="except", from_="dm", other="ckd", keys="ID"), "ID") == [
        "1",
        "1",
        "3",
        "",
    ]


def test_rows_that_where_could_not_judge_are_counted(study):
    study.add("y_1", {"PAY": [5, None, 50]})
    study.add("y_2", {"PAY": [None, ".R"]})
    assert column(study.query(kind="filter", from_="y_*", where="PAY < 10"), "PAY") == ["5"]
    assert record_of("results/queries/q.csv")["notes"]["missing_in_where"] == {"PAY": 3}


def test_multiplied_rows_and_high_dates_are_flagged(study, capsys):
    study.add("pay", {"ID": [1, None], "PAY": [10, 10]})
    study.add("enrol", {"ID": [1, 1, 1, None], "END": [0, 0, 2936547, 0]}, formats={"END": "DATE9"})
    joined = {"kind": "join", "from": "pay", "other": "enrol", "keys": "ID"}
    study.run(queries={"j": joined, "s": {"kind": "summary", "from": "j", "max": "END"}})
    assert study.result("s") == [{"rows": "3", "max_END": "9999-12-31"}]
    for place in (capsys.readouterr().err, Path("results/report.html").read_text()):
        assert "appear more than once" in place
        assert "END holds placeholder dates" in place


def test_special_missings_labels_and_formats_pass_through(study):
    study.add(
        "a",
        {"ID": [1, 2, 3], "INC": [".R", None, 5]},
        labels={"INC": "Income"},
        formats={"INC": "DOLLAR8"},
    )
    study.add("b", {"ID": [1, 2, 3], "INC": [7, ".D", None]})
    joined = {"kind": "join", "from": "a", "other": "b", "keys": "ID", "select": ["INC*"]}
    by = {"kind": "summary", "from": "j", "by": "INC", "sum": "INC_b"}
    study.run(queries={"j": joined | {"formats": ["csv", "sas7bdat", "parquet"]}, "s": by})
    assert read_csv("results/queries/j.csv") == [
        ["INC", "INC_b"],
        [".R", "7"],
        ["", ".D"],
        ["5", ""],
    ]
    assert read_csv("results/queries/s.csv")[1:] == [
        ["5", "1", ""],
        [".R", "1", "7"],
        ["", "1", ""],
    ]
    data, meta = pyreadstat.read_sas7bdat(
        "results/queries/j.sas7bdat", user_missing=True, output_format="dict"
    )
    assert (data["INC"], meta.column_labels[0], meta.original_variable_types["INC"]) == (
        ["R", None, 5],
        "Income",
        "DOLLAR8.",
    )
    assert pl.read_parquet("results/queries/j.parquet")["INC_b__missing"].to_list() == [
        None,
        "D",
        None,
    ]


@pytest.mark.parametrize("late", [1 / 3, 1e300, None])
def test_a_sum_is_exact_when_only_a_late_value_has_many_digits(study, late):
    values = [0.25] * 60_000 + [late]
    pl.DataFrame({"X": values}).write_parquet("data/a.parquet")
    [row] = study.query(kind="summary", from_="a", sum="X", config={"input": "data/a.parquet"})
    assert float(row["sum_X"]) == math.fsum(filter(None, values))


def test_sql_results_of_every_type_stay_exact(study):
    study.add("a", {"X": [1]})
    sql = """SELECT 12345678901234567 AS id, sum(2) AS total, 1.10 AS amount, 0.1::FLOAT AS small,
        true AS flag, [1, 2] AS list, INTERVAL 1 DAY AS span, 'nan'::DOUBLE AS nan,
        1 AS id FROM a"""
    study.query(kind="sql", sql=sql)
    assert read_csv("results/queries/q.csv") == [
        ["id", "total", "amount", "small", "flag", "list", "span", "nan", "id_2"],
        ["12345678901234567", "2", "1.1", "0.1", "1", "[1, 2]", "1 day", "", "1"],
    ]


def test_results_have_the_same_bytes_on_any_threads(study):
    rng, rows = random.Random(3), 400_000
    frame = pl.DataFrame(
        {
            "ID": [float(rng.randrange(5000)) for _ in range(rows)],
            "W": [rng.random() for _ in range(rows)],
        }
    )
    frame.write_parquet("data/a.parquet")
    queries = {
        "s": {
            "kind": "summary",
            "from": "a",
            "sum": "W",
            "std": "W",
            "formats": ["csv", "parquet", "xlsx", "sas7bdat", "xpt"],
        },
        "e": {
            "kind": "exact",
            "from": "a",
            "columns": "ID",
            "values": [str(n) for n in range(900)],
        },
        "f": {"kind": "first", "from": "a", "by": "ID"},
        "g": {"kind": "sql", "sql": "SELECT ID % 7, sum(W), first(W) FROM a GROUP BY 1"},
        "t": {"kind": "sql", "sql": "SELECT * FROM a ORDER BY ID DESC LIMIT 500"},
        "d": {"kind": "sql", "sql": "SELECT DISTINCT ID FROM a"},
    }
    results = []
    for threads in (1, 4):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("sascsv.formats.parquet.write.row_group_bytes", lambda *_: 2**19)
            study.run(
                input="data/a.parquet", output=f"out{threads}", queries=queries, threads=threads
            )
        files = Path(f"out{threads}/queries").iterdir()
        results.append({p.name: p.read_bytes() for p in files if p.suffix not in (".json", ".sql")})
    assert results[0] == results[1]


def suppressing_study(study):
    cells = {"A": range(100, 1337), "B": range(2000, 2007), "C": [3000, 3001] * 29}
    rows = [(code, id_) for code, ids in cells.items() for id_ in ids] + [("X", 1)] * 3
    study.add(
        "a",
        {
            "DX": [code for code, _ in rows],
            "ID": [id_ for _, id_ in rows],
            "PAY": [1.25] * len(rows),
        },
    )
    study.run(
        queries={
            "hit": {"kind": "exact", "from": "a", "columns": "DX", "values": ["A", "B", "C"]},
            "t": {
                "kind": "summary",
                "from": "hit",
                "by": "DX",
                "distinct": "ID",
                "sum": "PAY",
                "suppress_below": 11,
                "formats": ["csv", "parquet"],
            },
        }
    )


def test_suppression_drops_cells_with_few_rows_or_few_people(study):
    suppressing_study(study)
    assert read_csv("results/queries/t.csv")[1:] == [["A", "1235", "1235", "1543.75"]]
    assert pl.read_parquet("results/.work/results/t.parquet").height == 1


def test_nothing_that_describes_the_study_gives_a_suppressed_cell_back(study):
    suppressing_study(study)
    assert column(read_dicts("results/queries/hit.hits.csv"), "rows") == [
        "1201 to 1300",
        "<11",
        "11 to 100",
    ]
    report = Path("results/report.html").read_text()
    assert ">1,301 to 1,400<" in report
    texts = [
        report,
        *(
            p.read_text()
            for p in Path("results/queries").glob("t.*")
            if p.suffix in (".json", ".sql")
        ),
    ]
    texts += [re.sub("started.*", "", path.read_text()) for path in Path("logs").rglob("*.log")]
    # The total of the summary's input, and the total before three rows were excluded.
    assert not re.search(r"\b1,?30[25]\b", "".join(texts))


def test_the_studys_person_column_guards_a_summary_that_counts_no_people(study):
    study.add("a", {"ID": [1] * 20, "PAY": [1] * 20})
    found = study.query(
        kind="summary", from_="a", sum="PAY", suppress_below=11, config={"person": "id"}
    )
    assert found == [{"rows": "", "sum_PAY": ""}]


def test_xlsx_keeps_text_as_text(study):
    texts = ["075E00", "=1+1", "007", "https://example.org"]
    study.add(
        "a",
        {"T": texts, "N": [1.5, 29085743763123, ".A", None], "D": [20461, 2936547, -30000, None]},
        formats={"D": "DATE9"},
    )
    study.run(queries={"q": {"kind": "filter", "from": "a", "formats": ["xlsx"]}})
    sheet = openpyxl.load_workbook("results/queries/q.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [
        (text, "s") for text in texts
    ]
    assert [cell.value for cell in sheet["B"][1:]] == [1.5, "29085743763123", ".A", None]
    assert [str(cell.value) for cell in sheet["C"][1:4]] == [
        "2016-01-08 00:00:00",
        "9999-12-31",
        "1877-11-11",
    ]


def test_xlsx_is_refused_past_excels_rows(study):
    study.add("a", {"X": [1]})
    with pytest.raises(SasCsvError, match="Excel's limit of 1,048,576 rows"):
        study.query(kind="sql", sql="FROM range(1048576)", formats=["xlsx"])
