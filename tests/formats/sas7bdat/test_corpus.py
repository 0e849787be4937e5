"""Every real file gives exactly its expected values."""

import re
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq
import pytest
from support.commands import read_csv
from support.corpus import CORPUS, for_each, needs_corpus
from support.reference import cell_text, csv_bytes

import sascsv
from sascsv.core.options import Options
from sascsv.formats.verify import verify_file

pytestmark = pytest.mark.kernel

MISREAD_BY_PYREADSTAT = ("helpmkh.sas7bdat",)  # it takes the first row's zeros for padding


def expected_columns(entry):
    return pq.read_table(CORPUS / entry["expected"]).to_pydict()


@for_each("sas7bdat")
@pytest.mark.parametrize("raw", [True, False], ids=["raw", "default"])
def test_csv_has_exactly_the_expected_bytes(entry, raw):
    record = sascsv.convert(CORPUS / entry["path"], "out.csv", raw=raw, special_missing="blank")
    expected = expected_columns(entry)
    texts = []
    for values, column in zip(expected.values(), record["columns"], strict=True):
        pad = int(z[1]) if (z := re.fullmatch(r"Z(\d+)\.", column["format"])) and not raw else 0
        texts.append([cell_text(value, column["type"], pad) for value in values])
    lines = [list(expected), *zip(*texts, strict=True)] if expected else []
    assert Path("out.csv").read_bytes() == csv_bytes(lines)
    assert record["rows"] == entry["rows"]


@for_each("sas7bdat", lambda entry: entry["columns"])
def test_parquet_holds_the_values_of_the_csv(entry):
    source = CORPUS / entry["path"]
    sascsv.convert(source, "raw.parquet", raw=True, special_missing="blank")
    expected = {
        k: [v if v != "" else None for v in vs] for k, vs in expected_columns(entry).items()
    }
    assert pl.read_parquet("raw.parquet").to_dict(as_series=False) == expected

    sascsv.convert(source, "direct.csv")
    sascsv.convert(source, "typed.parquet")
    sascsv.convert("typed.parquet", "back.csv")
    assert Path("back.csv").read_bytes() == Path("direct.csv").read_bytes()
    assert sascsv.scan(source).collect().equals(pl.read_parquet("typed.parquet"))


@for_each("sas7bdat", lambda entry: entry["special_missings"])
def test_special_missings_keep_their_letters(entry):
    record = sascsv.convert(CORPUS / entry["path"], "out.csv")
    numeric = [column["type"] != "text" for column in record["columns"]]
    cells = {c for row in read_csv("out.csv")[1:] for c, n in zip(row, numeric, strict=True) if n}
    letters = {cell for cell in cells if cell.startswith(".")}
    assert letters == {f".{kind[-1]}" for kind in entry["special_missings"]} - {".."}


@for_each("sas7bdat")
def test_metadata_agrees_with_the_manifest(entry):
    info = sascsv.info(CORPUS / entry["path"])
    assert (info["rows"], len(info["columns"])) == (entry["rows"], entry["columns"])
    assert (info["bits"], info["byte_order"]) == (entry["bits"], entry["endianness"])
    assert info["compression"] == entry["compression"].lower()
    names = {re.sub(r"\d*\.\d*$", "", column["format"]) for column in info["columns"]}
    assert names - {""} == set(entry["formats"])


@for_each("sas7bdat")
def test_verify_agrees_except_where_pyreadstat_is_known_to_be_wrong(entry):
    source = CORPUS / entry["path"]
    record = sascsv.convert(source, "out.csv")
    windows_underscore = (
        "_" in "".join(entry["special_missings"]) and b"\xd2\xff\xff" in source.read_bytes()
    )
    if source.name in MISREAD_BY_PYREADSTAT or windows_underscore:
        with pytest.raises(sascsv.SasCsvError, match=r"row \d+, column \w+"):
            verify_file(source, Path("out.csv"), Options())
    else:
        assert verify_file(source, Path("out.csv"), Options()) == (record["rows"], entry["columns"])


@needs_corpus
def test_known_dates_in_a_real_file():
    sascsv.convert(CORPUS / "files/parser-rs/max_sas_date.sas7bdat", "out.csv")
    header, first, *_ = read_csv("out.csv")
    row = dict(zip(header, first, strict=True))
    assert row["date_as_date"] == "9999-12-31"
    assert row["dt_as_dt"].startswith("9999-12-31 23:59:59.99")


@needs_corpus
def test_a_catalog_is_refused_by_name():
    with pytest.raises(sascsv.SasCsvError, match="format catalog"):
        sascsv.convert(CORPUS / "files/haven/formats.sas7bcat", "out.csv")
