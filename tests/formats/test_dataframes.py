"""`sascsv.write`, and Parquet from other programs."""

import os
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.built_files import write_table
from support.stored_tables import described, stored_values

import sascsv

COLUMNS = {
    "id": [1, None, 3],
    "code": ["007", None, "é"],
    "day": [date(1960, 1, 2), None, date(1959, 12, 31)],
    "at": [datetime(1960, 1, 1, 0, 1, 0, 250_000), None, datetime(1960, 1, 2)],
    "clock": [time(1), None, time(0, 0, 1, 500_000)],
}
STORED = {
    "id": [1, ".", 3],
    "code": ["007", "", "é"],
    "day": [1, ".", -1],
    "at": [60.25, ".", 86_400],
    "clock": [3600, ".", 1.5],
}


@pytest.mark.parametrize("make", [pl.DataFrame, pl.LazyFrame, pd.DataFrame, pa.table])
@pytest.mark.parametrize("extension", ["sas7bdat", "xpt", "csv", "parquet"])
def test_each_library_to_each_format(make, extension):
    record = sascsv.write(make(COLUMNS), f"t.{extension}", label="Cohort")
    assert stored_values(f"t.{extension}") == STORED
    found = sascsv.info(f"t.{extension}")
    assert list(described(found, "type").values()) == ["number", "text", "date", "datetime", "time"]
    assert (found["label"], record["rows"]) == ("Cohort", 3)


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.array([2**53, -(2**53)]), [2**53, -(2**53)]),
        (pa.array([1, 2**53 + 1, None]), ["1", "9007199254740993", ""]),
        (pa.array([-(2**53) - 1]), ["-9007199254740993"]),
        (pa.array([2**64 - 1], pa.uint64()), ["18446744073709551615"]),
        (pa.array([255, None], pa.uint8()), [255, "."]),
        (pa.array([0.5, float("nan")], pa.float32()), [0.5, "."]),
        (pa.array([Decimal("0.10"), None]), [0.1, "."]),
        (pa.array([Decimal("0.12345678901234567891")]), ["0.12345678901234567891"]),
        (pa.array([True, None]), ["true", ""]),
        (pa.array([None, None]), ["", ""]),
        (pa.array(["a", None, "a"]).dictionary_encode(), ["a", "", "a"]),
        (pa.array([5, None]).dictionary_encode(), [5, "."]),
        (pa.array([timedelta(hours=25), timedelta(seconds=-1)]), [90_000, -1]),
        (pa.array([datetime(1960, 1, 1, tzinfo=UTC)]), [0]),
        (pa.array([datetime(1960, 1, 1, 2, tzinfo=timezone(timedelta(hours=2)))]), [0]),
        (pa.array([1], pa.timestamp("ns")), ["1970-01-01 00:00:00.000000001"]),
        (pa.array([date(4000, 2, 29)]), ["4000-02-29"]),
        (pa.array([date(1960, 1, 3)], pa.date64()), [2]),
        (pa.chunked_array([[0, 1, 2], [], [None, 4]])[2:], [2, ".", 4]),
        (pa.chunked_array([["a", "bb", None], [], ["c"]])[1:], ["bb", "", "c"]),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_a_column_is_a_number_only_if_nothing_is_lost(array, expected):
    sascsv.write(pa.table({"x": array}), "t.sas7bdat")
    assert stored_values("t.sas7bdat") == {"x": expected}
    pq.write_table(pa.table({"x": array}), "other.parquet")
    assert stored_values("other.parquet") == {"x": expected}


def test_polars_categories():
    kinds = {"a": pl.Categorical, "b": pl.Enum(["y", "x"])}
    sascsv.write(pl.DataFrame(dict.fromkeys(kinds, ("x", None, "y")), kinds), "t.sas7bdat")
    assert stored_values("t.sas7bdat") == {"a": ["x", "", "y"], "b": ["x", "", "y"]}


def test_a_pandas_index_is_kept_if_it_has_a_name():
    frame = pd.DataFrame({"id": [1, 2, 3], 5: [4, 5, 6]})
    sascsv.write(frame.set_index("id"), "named.csv")
    sascsv.write(frame.iloc[[2, 0, 1]], "unnamed.csv")
    assert Path("named.csv").read_text() == "id,5\n1,4\n2,5\n3,6\n"
    assert Path("unnamed.csv").read_text() == "id,5\n3,6\n1,4\n2,5\n"


@pytest.mark.parametrize("declared", [{"type": "date"}, {"format": "DATE9."}])
def test_pandas_datetimes_can_be_declared_dates(declared):
    frame = pd.DataFrame({"d": pd.to_datetime(["1960-01-03", None])})
    sascsv.write(frame, "t.sas7bdat", declare={"d": declared})
    assert stored_values("t.sas7bdat") == {"d": [2, "."]}
    with pytest.raises(sascsv.SasCsvError, match=r"row 1, column d: .*time of day"):
        sascsv.write(frame + pd.Timedelta(hours=1), "t.sas7bdat", declare={"d": declared})


def test_dates_can_be_declared_datetimes():
    sascsv.write(pl.DataFrame(COLUMNS), "t.sas7bdat", declare={"day": {"type": "datetime"}})
    assert stored_values("t.sas7bdat")["day"] == [86_400, ".", -86_400]


def test_scan_then_write_folds_special_missings_back():
    Path("in.csv").write_text("x,y\n1,a\n.A,b\n,c\n")
    sascsv.convert("in.csv", "t.sas7bdat")
    sascsv.write(sascsv.scan("t.sas7bdat").filter(pl.col("y") > "a"), "back.sas7bdat")
    assert stored_values("back.sas7bdat") == {"x": [".A", "."], "y": ["b", "c"]}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pl.DataFrame({"x": [[1]]}), "column x has the type .*Cast it"),
        (pd.DataFrame({"x": [1, "secret"]}), "column x mixes types"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "name of their own"),
        (pa.table([[1], [2]], ["x", "x"]), "same name"),
        (
            pl.DataFrame({"x": [None, 1], "x__missing": ["secret", None]}),
            "row 1, column x__missing",
        ),
        (pl.DataFrame(), "0 columns"),
        ("secret", "not a Polars, pandas or Arrow table"),
    ],
)
def test_faults(table, message):
    with pytest.raises(sascsv.SasCsvError, match=message) as raised:
        sascsv.write(table, "t.sas7bdat")
    assert "secret" not in str(raised.value)
    assert os.listdir() == []


def test_labels_and_formats_survive_a_scan_that_is_written_again():
    table = {"ID": [1, 2], "PAY": [5, 50], "DX": ["a", "b"]}
    write_table(Path("t.sas7bdat"), table, {"PAY": "DOLLAR10"}, {"PAY": "Payment"})
    frame = sascsv.scan("t.sas7bdat").filter(pl.col("ID") > 1).select("PAY", "DX")
    for record in (
        sascsv.write(frame, "lazy.sas7bdat"),
        sascsv.write(frame.collect(), "eager.xpt", like="t.sas7bdat"),
    ):
        assert (record["rows"], described(record, "label")) == (1, {"PAY": "Payment", "DX": ""})
        assert described(record, "format")["PAY"] == "DOLLAR10."


def test_a_glob_stacks_files_by_column_name():
    sascsv.write(pl.DataFrame({"ID": [1.0], "DX": ["A"]}), "c_1.sas7bdat")
    sascsv.write(pl.DataFrame({"PAY": [2.5], "id": [2.0]}), "c_2.sas7bdat")
    assert sascsv.scan("c_*.sas7bdat").collect().to_dicts() == [
        {"ID": 1, "DX": "A", "PAY": None, "source_dataset": "c_1"},
        {"ID": 2, "DX": None, "PAY": 2.5, "source_dataset": "c_2"},
    ]
    assert sascsv.sql("SELECT sum(ID) AS n FROM 'c_*.sas7bdat'").rows() == [(3,)]
    sascsv.write(pl.DataFrame({"ID": ["3"]}), "c_3.sas7bdat")
    with pytest.raises(sascsv.SasCsvError, match=r"ID is Float64 in c_1, and String in c_3"):
        sascsv.scan("c_*.sas7bdat")
