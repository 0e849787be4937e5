"""Value labels from format catalogs."""

import json
from pathlib import Path

import polars as pl
import pyreadstat
import pytest
from support.commands import cli, read_dicts, record_of
from support.corpus import CORPUS, for_each, needs_corpus
from support.reference import cell_text
from support.stored_tables import described, stored_values

import sascsv
from sascsv.formats.values.labels import read_catalog


@for_each("sas7bcat")
def test_real_catalogs_give_their_expected_labels(entry):
    expected = {}
    for item in json.loads((CORPUS / entry["expected"]).read_text()):
        is_letter = isinstance(item["value"], str) and not item["format"].startswith("$")
        code = f".{item['value']}" if is_letter else cell_text(item["value"])
        expected.setdefault(item["format"], {})[code] = item["label"]
    found = read_catalog(CORPUS / entry["path"])
    for labels in found.values():
        labels.pop("", None)
    assert found == expected


@needs_corpus
def test_labels_go_in_the_record_or_in_place_of_the_codes():
    data, catalog = CORPUS / "files/haven/hadley.sas7bdat", CORPUS / "files/haven/formats.sas7bcat"
    record = sascsv.convert(data, "codes.csv", catalog=catalog)
    assert described(record, "value_labels")["gender"] == {"f": "Female", "m": "Male"}
    assert {row["gender"] for row in read_dicts("codes.csv")} == {"f", "m", ""}

    cli("convert", data, "-o", "labels.csv", "--catalog", catalog, "--value-labels")
    expected, _ = pyreadstat.read_sas7bdat(data, catalog_file=catalog)
    for name in ("gender", "workshop"):
        assert [row[name] for row in read_dicts("labels.csv")] == expected[name].tolist()


@pytest.mark.parametrize("extension", ["csv", "parquet", "sas7bdat", "xpt"])
def test_labels_in_a_record_apply_to_any_output(extension):
    Path("in.csv").write_text("n,t\n1,y\n2.5,other\n.A,\n,y\n.B,y\n")
    sascsv.convert("in.csv", "t.csv")
    record = record_of("t.csv")
    record["columns"][0]["value_labels"] = {"1": "One, only", ".A": "Refused"}
    record["columns"][1]["value_labels"] = {"y": "A longer yes"}
    Path("t.csv.json").write_text(json.dumps(record))
    sascsv.convert("t.csv", f"out.{extension}", value_labels=True)
    assert stored_values(f"out.{extension}") == {
        "n": ["One, only", "2.5", "Refused", "", ".B"],
        "t": ["A longer yes", "other", "", "A longer yes", "A longer yes"],
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"value_labels": True}, "no value labels.*--catalog"),
        ({"catalog": "t.sas7bdat"}, "not a SAS format catalog"),
        ({"catalog": "absent.sas7bcat"}, "absent.sas7bcat: cannot read"),
    ],
)
def test_faults(options, message):
    sascsv.write(pl.DataFrame({"x": [1]}), "t.sas7bdat")
    with pytest.raises(sascsv.SasCsvError, match=message):
        sascsv.convert("t.sas7bdat", "t.csv", **options)
