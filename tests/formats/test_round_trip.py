"""SAS to CSV or Parquet and back changes nothing."""

from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.built_files import Built, Var, write_table
from support.commands import files_below
from support.corpus import CORPUS, for_each
from support.sas_checker import broken_rules
from support.stored_tables import described, stored_values

import sascsv


def assert_survives(source, middle, **options):
    record = sascsv.convert(source, f"middle.{middle}", **options)
    sascsv.convert(f"middle.{middle}", "back.sas7bdat")
    assert broken_rules("back.sas7bdat", own=True) == []

    values, back = stored_values(source), stored_values("back.sas7bdat")
    for name in record["unusual"].get("rounded_to_microsecond", ()):
        for was, now in zip(values[name], back.pop(name), strict=True):
            assert was == now or abs(was - now) <= 1e-6
    assert back == {name: values[name] for name in back}

    before, after = sascsv.info(source), sascsv.info("back.sas7bdat")
    for column in before["columns"]:
        if column["type"] == "text":
            column["length"] = max(
                [column["length"], *(len(v.encode()) for v in values[column["name"]])]
            )
    for key in ("columns", "label", "rows"):
        assert after[key] == before[key]
    return record


@for_each("sas7bdat", lambda entry: entry["columns"])
@pytest.mark.parametrize("middle", ["csv", "parquet"])
@pytest.mark.slow
def test_real_files(entry, middle):
    if "rounded_to_microsecond" in assert_survives(CORPUS / entry["path"], middle)["unusual"]:
        record = assert_survives(CORPUS / entry["path"], middle, raw=True)
        assert "rounded_to_microsecond" not in record["unusual"]


MISSINGS = st.sampled_from([None, "._", ".A", ".M", ".Z"])
ANY_NUMBER = st.floats(allow_nan=False, allow_infinity=False)
TEXT = st.text(st.characters(codec="utf-8") | st.sampled_from(',"\t\r\n .\ufeff'), max_size=12)
KINDS = {
    "": ANY_NUMBER | st.integers(-(2**53), 2**53).map(float) | MISSINGS,
    "Z": st.integers(-999, 10**12).map(float) | ANY_NUMBER | MISSINGS,
    "DATE": st.integers(-800_000, 3_000_000).map(float) | ANY_NUMBER | MISSINGS,
    "DATETIME": st.floats(-7e10, 3e11) | ANY_NUMBER | MISSINGS,
    "TIME": st.floats(-1e6, 1e6) | ANY_NUMBER | MISSINGS,
    "$": TEXT | st.sampled_from(["NA", "007", ".A", "1E10", "2016-01-08"]),
}


@st.composite
def tables(draw):
    kinds = draw(st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=5))
    variables = [
        Var(
            f"v{n}",
            kind == "$",
            48 if kind == "$" else 8,
            kind,
            9,
            draw(st.text("ab é'", max_size=5)),
        )
        for n, kind in enumerate(kinds)
    ]
    rows = draw(st.lists(st.tuples(*(KINDS[kind] for kind in kinds)), max_size=20))
    return Built(variables, rows, page_size=16384)


@pytest.mark.parametrize("middle", ["csv", "tsv", "csv.gz", "csv.zst", "parquet", "sas7bdat"])
@given(table=tables(), raw=st.booleans())
def test_random_tables(middle, table, raw):
    table.write(Path("source.sas7bdat"))
    assert_survives("source.sas7bdat", middle, raw=raw)


def test_raw_keeps_fractions_of_a_microsecond():
    write_table(Path("t.sas7bdat"), {"t": [1 / 3]}, {"t": "TIME8"})
    sascsv.convert("t.sas7bdat", "t.csv", raw=True)
    sascsv.convert("t.csv", "back.sas7bdat")
    assert stored_values("back.sas7bdat") == {"t": [1 / 3]}
    assert described(sascsv.info("back.sas7bdat"), "format") == {"t": "TIME8."}


def test_rows_with_no_value_survive():
    write_table(Path("t.sas7bdat"), {"a": [None, 1, None], "b": ["", "x", ""]})
    assert_survives("t.sas7bdat", "csv")


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("change", ["longer", "same size"])
def test_a_stale_record_is_noticed(name, change):
    sascsv.write(pl.DataFrame({"code": ["0123", "4567"]}), name)
    data = Path(name).read_bytes()
    if name == "t.parquet" and change == "longer":
        pl.DataFrame({"code": ["0123"]}).write_parquet(name)
    else:
        Path(name).write_bytes(data + b"8\n" if change == "longer" else data.replace(b"45", b"54"))
    with pytest.raises(
        sascsv.SasCsvError, match=rf"{name}: .*no longer matches.*delete the record"
    ):
        sascsv.convert(name, "t.sas7bdat")
    assert files_below(".") == [name, f"{name}.json"]


def test_parquet_carries_its_own_metadata():
    write_table(Path("t.sas7bdat"), {"id": [7, ".B"]}, {"id": "Z5"}, {"id": "Person"})
    sascsv.convert("t.sas7bdat", "t.parquet")
    Path("t.parquet.json").unlink()
    sascsv.convert("t.parquet", "back.sas7bdat")
    assert sascsv.info("back.sas7bdat")["columns"] == sascsv.info("t.sas7bdat")["columns"]
    assert stored_values("back.sas7bdat") == {"id": [7, ".B"]}


def test_a_part_without_a_header_loses_no_row():
    write_table(Path("t.sas7bdat"), {"id": list(range(9000))})
    ids = []
    for part in (1, 2):
        sascsv.convert("t.sas7bdat", "part.csv", part=(part, 2))
        ids += stored_values("part.csv")["id"]
    assert ids == list(range(9000))
