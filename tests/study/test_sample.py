"""The sample study, against plain loops over what pyreadstat reads."""

import re
import runpy
import shutil
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

import pyreadstat
import pytest
from support.commands import ROOT

DATA = ROOT / "examples/data"


def rows_of(*patterns, folder=DATA):
    for path in sorted(path for pattern in patterns for path in folder.glob(pattern)):
        columns, _ = pyreadstat.read_sas7bdat(path, output_format="dict", user_missing=True)
        for values in zip(*columns.values(), strict=True):
            yield dict(zip(columns, values, strict=True))


@pytest.fixture
def sample(study):
    shutil.copytree(ROOT / "config", "config", dirs_exist_ok=True)
    Path("examples").symlink_to(ROOT / "examples")
    study.run()
    return study


def test_the_cohorts_table(sample):
    onset = {}
    for row in rows_of("outp_*", "inp_*"):
        if any(row[name].startswith(("250", "E11")) for name in ("DX1", "DX2")):
            onset[row["ENROLID"]] = min(row["SVCDATE"], onset.get(row["ENROLID"], row["SVCDATE"]))
    for row in rows_of("outp_*"):
        if {row["DX1"], row["DX2"]} & {"5853", "N183"}:
            onset.pop(row["ENROLID"], None)
    fills = defaultdict(list)
    for row in rows_of("drug_*"):
        if row["ENROLID"] in onset and 0 <= (row["SVCDATE"] - onset[row["ENROLID"]]).days <= 90:
            fills[f"{int(row['NDCNUM']):011}"].append(row)
    assert len(sample.result("cohort")) == len(onset) > 100
    assert [
        (row["NDCNUM"], int(row["rows"]), int(row["distinct_ENROLID"]), Decimal(row["sum_PAY"]))
        for row in sample.result("table1")
    ] == [
        (code, len(r), len({x["ENROLID"] for x in r}), sum(Decimal(str(x["PAY"])) for x in r))
        for code, r in sorted(fills.items())
    ]


def test_every_step_can_be_redone_in_place_with_the_same_bytes(sample):
    def outputs():
        files = (path for path in Path("results/queries").rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files if path.suffix != ".json"}

    before = outputs()
    shutil.rmtree("results/.work")
    sample.run(threads=1)
    assert outputs() == before


def test_the_report_is_one_offline_page_with_no_data_values(study):
    study.add("a", {"NAME": ["Zxqv", "Wkjh"], "PAY": [7654321, ".R"]}, labels={"PAY": "<b>Paid"})
    study.run(formats=["csv"], queries={"q": {"kind": "unique", "from": "a", "columns": "NAME"}})
    page = Path("results/report.html").read_text()
    for expected in ("Complete.", "special missing", "&lt;b&gt;Paid", "parallel efficiency"):
        assert expected in page
    assert not re.search(r"https?:|src=|href=", page)
    logs = "".join(path.read_text() for path in Path("logs").rglob("*.log"))
    assert not re.search("Zxqv|7,?654,?321", page + logs)


def test_the_sample_data_is_what_its_program_makes():
    runpy.run_path(ROOT / "examples/make_sample.py")["main"](Path("made"))
    assert list(rows_of("*", folder=Path("made"))) == list(rows_of("*"))
