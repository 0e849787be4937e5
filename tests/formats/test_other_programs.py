"""Our outputs in R and pandas, and our Stata and SPSS files in readers other than their writer."""

import random
from datetime import date, datetime, time
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
from support.built_files import write_table
from support.commands import ROOT, in_r, require_r_packages

import sascsv
from sascsv import SasCsvError
from sascsv.formats.statistics import table

LABEL = 'Âge "at" entry? \\ 100%'
TABLE = {
    "ZIP": ["00501", "", "NA", ' a,"b"\nc\ré'],
    "FLAG": ["F", "F", "F", "F"],
    "SEX": [1, 2, ".R", None],
    "PAY": [0.1 + 0.2, -1e-7, ".A", "._"],
    "DAY": [date(1959, 12, 31), date(2015, 10, 1), None, ".B"],
    "AT": [0.0, 1_759_323_909.25, None, None],
    "CLOCK": [47_109.5, 0, None, None],
}
FORMATS = {"DAY": "DATE9", "AT": "DATETIME20", "CLOCK": "TIME8", "SEX": "SEXF", "FLAG": "$FLAGF"}
READER = f"source({str(ROOT / 'workflow/scripts/read_sascsv.R')!r})\n"


@pytest.fixture(autouse=True)
def source():
    write_table(Path("t.sas7bdat"), TABLE, FORMATS, {"SEX": LABEL, "DAY": "Day"})
    Path("f.sas").write_text(
        "proc format; value sexf 1='Male' 2='Fémale' .r='Refused' 5-9='Range';"
        "value $flagf 'F'='False';",
        "utf-8",
    )


def convert(output, **options):
    return sascsv.convert("t.sas7bdat", output, catalog="f.sas", **options)


@pytest.mark.parametrize(
    ("output", "options"),
    [
        ("a.csv", {}),
        ("a.csv", {"special_missing": "keep"}),
        ("a.tsv", {}),
        ("a.csv.gz", {}),
        ("a.parquet", {}),
    ],
)
def test_read_sascsv_gives_what_haven_reads_from_the_sas_file(output, options):
    require_r_packages("haven", "jsonlite", *["arrow"] * output.endswith("parquet"))
    convert(output, **options)
    program = """
        ours <- read_sascsv(commandArgs(TRUE)); theirs <- haven::read_sas("t.sas7bdat")
        stopifnot(identical(names(ours), names(theirs)), inherits(ours, "tbl_df"))
        for (name in names(ours)) {
          a <- ours[[name]]; b <- theirs[[name]]; bare <- function(x) as.vector(unclass(x))
          stopifnot(identical(bare(a), bare(b)))
          stopifnot(identical(attr(a, "label", TRUE), attr(b, "label")))
          stopifnot(inherits(a, c(class(b)[1], "haven_labelled")))
          if (is.double(a)) stopifnot(identical(haven::na_tag(bare(a)), haven::na_tag(bare(b))))
        }
        cat(as.character(haven::as_factor(ours$SEX)) %in% c("Male", "F\\u00e9male", "Refused", NA))
        cat("", as.character(haven::as_factor(ours$FLAG))[1])"""
    assert in_r(READER + program, output) == [["TRUE", "TRUE", "TRUE", "TRUE", "False"]]


def test_r_reads_every_digit_and_notices_a_changed_file():
    require_r_packages("haven", "jsonlite")
    rng = random.Random(0)
    write_table(
        Path("t.sas7bdat"), {"X": [None, *(rng.lognormvariate(0, 30) for _ in range(20_000))]}
    )
    sascsv.convert("t.sas7bdat", "a.csv")
    program = """cat(identical(read_sascsv("a.csv")$X, as.vector(haven::read_sas("t.sas7bdat")$X)))
        cat("1\\n", file = "a.csv", append = TRUE)
        cat("", grepl("was changed", try(read_sascsv("a.csv"), silent = TRUE)))"""
    assert in_r(READER + program) == [["TRUE", "TRUE"]]


def test_plain_arrow_and_pandas_get_the_labels():
    convert("a.parquet")
    attributes = pd.read_parquet("a.parquet").attrs
    assert attributes["column_labels"]["SEX"] == LABEL
    assert attributes["value_labels"]["FLAG"] == {"F": "False"}
    require_r_packages("arrow", "haven")
    program = """table <- arrow::read_parquet("a.parquet")
        first <- function(x) as.character(haven::as_factor(x))[1]
        cat(first(table$SEX), first(table$FLAG),
          class(table$DAY), attr(table$DAY, "label"), charToRaw(attr(table$SEX, "label")))"""
    assert in_r(program) == [["Male", "False", "Date", "Day", *LABEL.encode().hex(" ").split()]]


def test_pandas_reads_our_stata_file():
    record = convert("a.dta")
    with pd.io.stata.StataReader(
        "a.dta", convert_dates=False, convert_missing=True, convert_categoricals=False
    ) as reader:
        frame, labels = reader.read(), reader.variable_labels()
        assert [list(own.values()) for own in reader.value_labels().values()] == [
            ["Male", "Fémale", "Refused"]
        ]
    assert labels["SEX"] == LABEL
    assert list(frame["ZIP"]) == TABLE["ZIP"]
    assert list(map(str, frame["PAY"])) == ["0.30000000000000004", "-1e-07", ".a", "."]
    frame = pd.read_stata("a.dta", convert_categoricals=False)
    assert [day.date() for day in frame["DAY"][:2]] == TABLE["DAY"][:2]
    assert frame["AT"][1] == datetime(2015, 10, 1, 13, 5, 9, 250_000)
    assert frame["CLOCK"][0].time() == time(13, 5, 9, 500_000)
    assert record["unusual"]["underscore_as_plain_missing"] == {"PAY": 1}
    assert record["unusual"]["value_labels_left_out"] == {"FLAG": 1, "SEX": 1}


def test_r_reads_our_spss_file():
    record = convert("a.sav")
    assert record["unusual"]["special_as_user_missing"] == {"DAY": 1, "PAY": 2, "SEX": 1}
    columns, described = pyreadstat.read_sav("a.sav", output_format="dict")
    assert (columns["PAY"], columns["DAY"]) == (
        [0.1 + 0.2, -1e-7, None, None],
        [*TABLE["DAY"][:3], None],
    )
    assert (columns["ZIP"], described.column_names_to_labels["SEX"]) == (TABLE["ZIP"], LABEL)
    require_r_packages("foreign")
    program = """table <- suppressMessages(suppressWarnings(foreign::read.spss("a.sav", FALSE)))
        cat(table$SEX, names(which(attr(table$SEX, "value.labels") == -1018)),
          format(as.POSIXct(table$AT[2], "UTC", origin = "1582-10-14")))"""
    assert in_r(program) == [["1", "2", "-1018", "NA", "Refused", "2015-10-01", "13:05:09"]]


@pytest.mark.parametrize(
    ("output", "read"), [("a.dta", pyreadstat.read_dta), ("a.sav", pyreadstat.read_sav)]
)
def test_what_does_not_fit_is_named_or_refused(output, read, monkeypatch):
    names = ["with", "a b", "a_b", "_N", "x" * 70]
    frame = pd.DataFrame({name: [1.0] for name in names} | {"long_text": ["é" * 3000]})
    record = sascsv.write(frame, output, declare={"a_b": {"label": "é" * 200}})
    columns, _ = read(output, output_format="dict")
    assert list(columns)[:4] == ["vwith", "a_b_2", "a_b", "v_N"]
    assert columns["long_text"] == ["é" * 3000]
    assert len(record["unusual"]["renamed_columns"]) == 4
    assert record["unusual"]["shortened_labels"] == {"a_b": 1}
    assert convert(output, rows=(0, 0))["rows"] == 0
    with pytest.raises(SasCsvError, match=r"row 2, column x: .* cannot hold"):
        sascsv.write(pd.DataFrame({"x": [1, float("inf")]}), output)
    monkeypatch.setattr(table, "MAX_BYTES", 10)
    with pytest.raises(SasCsvError, match="larger than the limit"):
        convert(output)


def test_a_study_writes_them(study):
    Path("t.sas7bdat").rename("data/t.sas7bdat")
    study.query(
        kind="filter", from_="t", formats=["csv", "dta", "sav"], config={"formats": ["dta"]}
    )
    assert (
        len(pd.read_stata("results/dta/t.dta")) == len(pd.read_spss("results/queries/q.sav")) == 4
    )
