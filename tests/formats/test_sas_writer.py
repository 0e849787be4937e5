"""Our SAS7BDAT files are laid out as SAS lays them out, and other readers read them exactly."""

import os
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from support.commands import cli, files_below, record_of
from support.sas_checker import SasFile, broken_rules
from support.stored_tables import described, stored_values

import sascsv


def write_and_check(table, with_pandas=True, **options):
    record = sascsv.write(table, "t.sas7bdat", **options)
    assert broken_rules("t.sas7bdat", own=True) == []
    expected = list(table.to_dict(as_series=False).values())
    values, found = pyreadstat.read_sas7bdat("t.sas7bdat", output_format="dict")
    assert [list(column) for column in values.values()] == expected
    if with_pandas:
        frame = pd.read_sas("t.sas7bdat", encoding="utf-8")
        assert frame.to_numpy(object).T.tolist() == expected
    return record, found


def mixed_table(rows):
    random = np.random.default_rng(rows)
    return pl.DataFrame(
        {
            "id": np.arange(rows, dtype=float),
            "name": pl.Series([f"name {n:05}" for n in range(rows)], dtype=pl.String),
            "born": random.normal(size=rows) * 10.0 ** random.integers(-300, 300, rows),
        }
    )


@pytest.mark.parametrize("rows", [0, 1, 1972, 1973, 1974, 1972 + 2038, 1973 + 2038, 30_000])
def test_row_counts_around_the_ends_of_pages(rows):
    record, found = write_and_check(mixed_table(rows), with_pandas=rows > 0)
    assert record["rows"] == found.number_rows == rows


def test_geometry_of_a_known_example():
    sascsv.write(mixed_table(5000), "t.sas7bdat", declare={"born": {"format": "DATE9."}})
    with Path("t.sas7bdat").open("rb") as stream:
        file = SasFile(stream)
    assert [len(s.data) for s in file.subheaders] == [808, 24, 600, 72, 52, 76, 56, 64, 64, 64]
    assert [(p.blocks, p.free) for p in file.pages] == [(1983, 1), (2038, 25), (990, 33561)]


@pytest.mark.parametrize("values", [[1.5] * 9000, ["x"] * 130_000], ids=["number", "one byte"])
def test_one_column(values):
    record, _ = write_and_check(pl.DataFrame({"only": values}))
    assert record["rows"] == len(values)


@pytest.mark.parametrize("count", [6000, 13_000])
@pytest.mark.slow
def test_thousands_of_columns(count):
    columns = {f"column_{n}": [f"a{n}", "é"] if n % 3 else [n + 0.5, -1.0] for n in range(count)}
    _, found = write_and_check(pl.DataFrame(columns), declare={"*7": {"label": "seven " * 40}})
    assert found.column_names == list(columns)
    assert found.column_labels[-3].startswith("seven")


def test_rows_longer_than_the_usual_page():
    table = pl.DataFrame({name: ["x" * 32_767, "y", "z"] for name in "abc"})
    record, _ = write_and_check(table)
    assert set(described(record, "length").values()) == {32_767}


def test_text_in_any_script_is_measured_in_bytes():
    table = pl.DataFrame({"t": ["naïve", "日本語のテキスト", "🙂", "  indented", 'a,"b"\nc']})
    record, found = write_and_check(table, label="Données", declare={"t": {"label": "名前"}})
    assert described(record, "length") == {"t": 24}
    assert (found.file_label, found.column_labels) == ("Données", ["名前"])
    assert found.file_encoding == "UTF-8"


def test_special_missings_as_pyreadstat_sees_them():
    Path("in.csv").write_text("id,x\n1,.A\n2,.Z\n3,._\n4,\n5,.\n6,7\n")
    sascsv.convert("in.csv", "t.sas7bdat")
    values, _ = pyreadstat.read_sas7bdat("t.sas7bdat", user_missing=True, output_format="dict")
    assert list(values["x"]) == ["A", "Z", "_", None, None, 7]


def test_late_dates_follow_the_calendar_of_sas():
    sascsv.write(pl.DataFrame({"d": [date(1960, 1, 2), date(9999, 12, 31)]}), "t.sas7bdat")
    assert stored_values("t.sas7bdat") == {"d": [1, 2_936_547]}
    assert pd.read_sas("t.sas7bdat")["d"].dt.strftime("%F").tolist() == ["1960-01-02", "9999-12-31"]


def test_forbidden_names_are_mapped_and_kept():
    names = {
        "count_star()": "count_star_2",
        "count_star": "count_star",
        "2016": "_2016",
        "Größe (cm)": "Gro_e_cm",
        "_N_": "__N_",
        "x" * 40: "x" * 32,
        "x" * 41: "x" * 30 + "_2",
        "age": "age",
        "AGE": "AGE_2",
        "日本": "COLUMN",
    }
    record, found = write_and_check(pl.DataFrame({name: [1.0] for name in names}))
    assert found.column_names == list(names.values())
    originals = [name if name != mapped else None for name, mapped in names.items()]
    assert found.column_labels == list(described(record, "original_name").values()) == originals


def test_declarations_on_the_command_line():
    Path("in.csv").write_text("zip,pay,day,id\n12345,1.5,20160108,007\n")
    declared = "--type zip=text --type day=date --format day=date9. --format pay=DOLLAR10.2"
    cli(
        "convert",
        "in.csv",
        "-o",
        "t.sas7bdat",
        *declared.split(),
        "--format=id=Z3.",
        "--label=pay=a=b",
    )
    values, found = pyreadstat.read_sas7bdat("t.sas7bdat", output_format="dict")
    assert [column[0] for column in values.values()] == ["12345", 1.5, date(2016, 1, 8), 7]
    assert list(found.original_variable_types.values())[1:] == ["DOLLAR10.2", "DATE9.", "Z3."]
    assert found.column_names_to_labels["pay"] == "a=b"


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1.0] * 70_000 + [np.inf], {}, "row 70001, column x: SAS cannot store infinity"),
        (["a", "é" * 16_384], {}, "row 2, column x: the text is longer than SAS's 32,767 bytes"),
        ([1], {"declare": {"x": {"label": "é" * 129}}}, "label of column x takes 258 bytes"),
        ([1], {"label": "x" * 257}, "label of the dataset takes 257 bytes"),
        ([1], {"declare": {"x": {"format": "no good"}}}, "which SAS does not allow"),
        ([1], {"declare": {"x": {"format": "$8."}}}, "does not suit column x"),
    ],
)
def test_what_cannot_be_stored_is_refused(values, options, message):
    with pytest.raises(sascsv.SasCsvError, match=message):
        sascsv.write(pl.DataFrame({"x": values}), "t.sas7bdat", **options)
    assert os.listdir() == []


def test_too_many_columns_are_refused():
    with pytest.raises(sascsv.SasCsvError, match="32,768 columns, and SAS takes 1 to 32,767"):
        sascsv.write(pl.DataFrame(np.zeros((1, 32_768))), "t.sas7bdat")


def test_a_fault_is_one_line_without_the_value():
    Path("in.csv").write_text("id,note\n1,fine\n2," + "secret" * 6000 + "\n")
    message = cli("convert", "in.csv", "-o", "t.sas7bdat", ok=False).stderr
    assert message.startswith("sascsv: in.csv: row 2, column note:")
    assert message.count("\n") == 1
    assert "secret" not in message
    assert files_below(".") == ["in.csv"]


def test_bytes_do_not_depend_on_threads():
    mixed_table(300_000).write_csv("in.csv")
    outputs = set()
    for threads in (1, 3):
        sascsv.convert("in.csv", "t.sas7bdat", threads=threads)
        outputs.add(Path("t.sas7bdat").read_bytes())
    assert len(outputs) == 1
    assert broken_rules("t.sas7bdat", own=True) == []
    assert pl.DataFrame(stored_values("t.sas7bdat")).equals(mixed_table(300_000))


def test_a_study_takes_csv_files_to_sas(study):
    Path("incoming").mkdir()
    Path("incoming/a.csv").write_text("zip,seen\n00501,2016-01-08\n10001,\n")
    Path("incoming/b.csv").write_text("zip;pay\n00501;1,5\n00501;2,25\n")
    query = {"kind": "summary", "from": "b", "by": ["zip"], "sum": ["pay"], "formats": ["sas7bdat"]}
    study.run(input="incoming/*.csv", formats=["sas7bdat"], queries={"q": query})
    expected = {
        "sas7bdat/a": {"zip": ["00501", "10001"], "seen": [20461, "."]},
        "sas7bdat/b": {"zip": ["00501", "00501"], "pay": [1.5, 2.25]},
        "queries/q": {"zip": ["00501"], "rows": [2], "sum_pay": [3.75]},
    }
    for name, values in expected.items():
        assert stored_values(f"results/{name}.sas7bdat") == values
        assert broken_rules(f"results/{name}.sas7bdat", own=True) == []
    assert described(record_of("results/sas7bdat/a.sas7bdat"), "type")["seen"] == "date"


def test_a_query_result_keeps_labels_and_formats(study):
    study.add(
        "d",
        {"id": [1, 2], "day": [date(2016, 1, 8)] * 2},
        formats={"id": "Z5"},
        labels={"day": "Seen"},
    )
    query = {"kind": "filter", "from": "d", "where": "id = 2", "formats": ["sas7bdat"]}
    study.run(queries={"q": query})
    found = sascsv.info("results/queries/q.sas7bdat")
    assert described(found, "format") == {"id": "Z5.", "day": "DATE9."}
    assert described(found, "label")["day"] == "Seen"
