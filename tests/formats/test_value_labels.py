"""Value labels from format catalogs."""

import gzip
import json
import random
from pathlib import Path

import polars as pl
import pyreadstat
import pytest
from support.built_catalogs import LAYOUTS, catalog
from support.built_files import write_table
from support.commands import cli, read_csv, read_dicts, record_of, snakemake
from support.corpus import CORPUS, for_each, needs_corpus
from support.reference import cell_text
from support.stored_tables import described, stored_values

import sascsv


@for_each("sas7bcat")
def test_real_catalogs_give_their_expected_labels(entry):
    expected = {}
    for item in json.loads((CORPUS / entry["expected"]).read_text()):
        is_letter = isinstance(item["value"], str) and not item["format"].startswith("$")
        code = f".{item['value']}" if is_letter else cell_text(item["value"])
        expected.setdefault(item["format"], {})[code] = item["label"]
    columns = {f"c{n}": ["x" if name[0] == "$" else 1] for n, name in enumerate(expected)}
    write_table(Path("t.sas7bdat"), columns, dict(zip(columns, expected, strict=True)))
    found = sascsv.info("t.sas7bdat", catalog=CORPUS / entry["path"])["columns"]
    for column, labels in zip(found, expected.values(), strict=True):
        assert labels.items() <= column["value_labels"].items()


@needs_corpus
def test_labels_go_in_the_record_or_in_place_of_the_codes():
    data, labels = CORPUS / "files/haven/hadley.sas7bdat", CORPUS / "files/haven/formats.sas7bcat"
    record = sascsv.convert(data, "codes.csv", catalog=labels)
    assert described(record, "value_labels")["gender"] == {"f": "Female", "m": "Male"}
    assert {row["gender"] for row in read_dicts("codes.csv")} == {"f", "m", ""}

    cli("convert", data, "-o", "labels.csv", "--catalog", labels, "--value-labels")
    expected, _ = pyreadstat.read_sas7bdat(data, catalog_file=labels)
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


FORMATS = {
    "TENS": [((1, 10), "1"), ((11, 20), "2")],
    "YES": [(1, "yes"), (2, "yes"), (3, "yes"), ("other", "no")],
    "AGE": [((None, 3, "-<"), "low"), ((3, 6, "-<"), "mid"), ((6, None), "high"), (".A", "asked")],
    "$DX": [(("E10", "E14"), "diabetes"), ("", "none"), ("other", ["$MORE"])],
    "$MORE": [("I10", "pressure")],
    "PHONE": [((None, None), None)],
    "BOTH": [((1, 5), "a"), ((3, 8), "b")],
    "SHOWN": [(1, "one"), ("other", ["COMMA"])],
    "LOOP": [(1, ["LOOP"])],
}
CONTROL = """fmtname,start,end,label,type,hlo,eexcl
tens,1,10,1,N,,N
tens,11,20,2,N,,N
YES,1,3,yes,N,,N
YES,**OTHER**,**OTHER**,no,N,O,N
AGE,LOW,3,low,N,L,Y
AGE,3,6,mid,N,,Y
AGE,6,HIGH,high,N,H,N
AGE,.A,.A,asked,N,,N
DX,E10,E14,diabetes,C,,N
DX,,,none,C,,N
DX,**OTHER**,**OTHER**,$MORE8.,C,OF,N
MORE,I10,I10,pressure,C,,N
PHONE,LOW,HIGH,999-9999,P,LH,N
BOTH,1,5,a,N,M,N
BOTH,3,8,b,N,M,N
SHOWN,1,1,one,N,,N
SHOWN,**OTHER**,**OTHER**,COMMA8.,N,OF,N
LOOP,1,1,LOOP.,N,F,N
"""
CASES = {
    "TENS": ([1, 2, 11, 15, 10.5], ["1", "1", "2", "2", "10.5"]),
    "YES": ([1, 2, 3, 4, None], ["yes", "yes", "yes", "no", "no"]),
    "AGE": ([-9, 3, 5.9999999999999, ".A", None], ["low", "mid", "mid", "asked", ""]),
    "$DX": (
        ["E10", "E119", "E141", "I10", ""],
        ["diabetes", "diabetes", "E141", "pressure", "none"],
    ),
    "PHONE": ([1, 2, 3, 4, 5], ["1", "2", "3", "4", "5"]),
    "BOTH": ([1, 2, 3, 4, 8], ["1", "2", "3", "4", "8"]),
    "SHOWN": ([1, 1 + 1e-13, 3, 4, 5], ["one", "one", "3", "4", "5"]),
    "LOOP": ([1, 2, 3, 4, 5], ["1", "2", "3", "4", "5"]),
}


def write_cases(path="t.sas7bdat"):
    columns = {name.strip("$"): values for name, (values, _) in CASES.items()}
    write_table(Path(path), columns, dict(zip(columns, CASES, strict=True)))


@pytest.mark.parametrize("kind", [*LAYOUTS, "big-endian", "packed", "csv", "sas7bdat", "xpt"])
def test_ranges_other_nesting_and_what_cannot_be_applied(kind):
    write_cases()
    Path("f.csv").write_text(CONTROL)
    Path("f.sas7bcat").write_bytes(
        catalog(FORMATS, kind) if kind in LAYOUTS else catalog(FORMATS, order="big")
    )
    Path("f.packed.gz").write_bytes(gzip.compress(catalog(FORMATS)))
    if kind in ("sas7bdat", "xpt"):
        sascsv.convert("f.csv", f"f.{kind}")
    path = min(Path().glob(f"f.{kind}*"), default="f.sas7bcat")
    said = cli("convert", "t.sas7bdat", "-o", "t.csv", "--catalog", path, "--value-labels").stderr
    expected = [list(row) for row in zip(*(labels for _, labels in CASES.values()), strict=True)]
    assert read_csv("t.csv")[1:] == expected
    for name in ("PHONE: a picture", "BOTH: overlapping", "COMMA, inside SHOWN", "LOOP: nested"):
        assert name in said
    sascsv.convert("t.sas7bdat", "codes.csv", catalog=path)
    sascsv.convert("codes.csv", "later.csv", value_labels=True)
    assert read_csv("later.csv")[1:] == expected


@pytest.mark.parametrize("seed", range(10))
def test_random_formats_agree_with_a_plain_loop(seed):
    rng = random.Random(seed)
    ends = sorted(rng.sample(range(-40, 40), 30))
    spans = [
        (a, b, rng.choice(["-", "<-", "-<", "<-<"]))
        for a, b in zip(ends[::2], ends[1::2], strict=True)
    ]
    pairs = [(span, f"label {n % 4}") for n, span in enumerate(spans)]
    Path("f.sas7bcat").write_bytes(catalog({"F": rng.sample(pairs, 15)}, page_size=512))
    values = [n / 2 for n in range(-90, 90)]
    write_table(Path("t.sas7bdat"), {"x": values}, {"x": "F"})

    def label(value):
        for (a, b, dash), text in pairs:
            if a < value < b or (value == a and dash[0] != "<") or (value == b and dash[-1] != "<"):
                return text
        return cell_text(value)

    found = stored_values("t.sas7bdat", catalog="f.sas7bcat", value_labels=True)
    assert found["x"] == list(map(label, values))


def test_a_catalog_in_another_encoding_is_refused_with_the_option():
    write_table(Path("t.sas7bdat"), {"x": [1]}, {"x": "F"})
    Path("f.sas7bcat").write_bytes(catalog({"F": [(1, "café")]}, encoding="cp1252"))
    options = {"catalog": "f.sas7bcat", "value_labels": True}
    with pytest.raises(sascsv.SasCsvError, match="--catalog-encoding cp1252"):
        stored_values("t.sas7bdat", **options)
    assert stored_values("t.sas7bdat", catalog_encoding="cp1252", **options) == {"x": ["café"]}


def test_a_catalog_that_is_cut_off_or_runs_in_a_circle_gets_one_message():
    write_cases()
    whole = catalog(FORMATS)
    block = 512 + 2 * 4096 + 128
    for data in (whole[:-5], whole[:200], whole[:block] + b"\3" + whole[block + 1 :]):
        Path("f.sas7bcat").write_bytes(data)
        with pytest.raises(sascsv.SasCsvError, match=r"^f.sas7bcat: the file is (cut|damaged)"):
            sascsv.info("t.sas7bdat", catalog="f.sas7bcat")


def test_init_finds_the_catalog_and_the_dictionary_shows_ranges():
    write_cases("data/t.sas7bdat")
    Path("data/FORMATS.SAS7BCAT").write_bytes(catalog(FORMATS))
    cli("init", ".", "--input", "data")
    snakemake()
    page = Path("results/report.html").read_text()
    for line in ("1 - 10 = 1", "LOW -&lt; 3 = low", "OTHER = no", "PHONE: a picture"):
        assert line in page
