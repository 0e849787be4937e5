"""The text of the generated SAS program. No test runs SAS."""

import os
import re
from datetime import date, datetime, time
from pathlib import Path

import polars as pl
import pytest
from support.commands import cli

import sascsv


def program_for(columns, name="t.csv", **options):
    sascsv.write(pl.DataFrame(columns), name, sas_program=True, **options)
    return Path(name).with_suffix(".sas").read_text()


def test_whole_program():
    Path("in.csv").write_text("zip,pay ($),seen\n00501,1.5,2016-01-08\né,.A,\n")
    declared = ["--label", "zip=Patient's &zip", "--format", "pay*=DOLLAR10.2"]
    cli("convert", "in.csv", "-o", "2016 visits.csv", "--sas-program", *declared)
    assert Path("2016 visits.sas").read_text().splitlines()[1:] == [
        "options nofmterr;",
        "missing _ A B C D E F G H I J K L M N O P Q R S T U V W X Y Z;",
        "data _2016_visits;",
        "  infile '2016 visits.csv' dsd dlm=',' firstobs=2 truncover",
        "    encoding='utf-8' termstr=lf lrecl=32767;",
        "  attrib zip length=$5 label='Patient''s &zip';",
        "  attrib pay length=8 format=DOLLAR10.2 label='pay ($)';",
        "  attrib seen length=8 format=YYMMDD10.;",
        "  length _cell_ $40;",
        "  drop _cell_;",
        "  input zip :$char5. @;",
        "  input pay :best32. @;",
        "  input _cell_ :$40. @;",
        "  if prxmatch('/^(-?[0-9.]+(e[-+][0-9]+)?|[.][A-Z_])? *$/', _cell_)",
        "    then seen = input(_cell_, best32.);",
        "    else seen = input(_cell_, yymmdd10.);",
        "run;",
    ]


def test_its_pattern_tells_stored_numbers_from_dates_and_times():
    program = program_for({"at": [datetime(2016, 1, 8, 1, 2)], "clock": [time(3)]})
    pattern = re.search(r"prxmatch\('/(.*?)/'", program)[1]
    numbers = ["", ".A", "._", "-1.5", "1e+300", "20461"]
    others = ["2016-01-08", "2016-01-08 01:02:00", "03:00:00", "-00:00:01.5"]
    assert [text for text in numbers + others if re.match(pattern, text.ljust(40))] == numbers
    assert "else at = 86400 * input(_cell_, yymmdd10.) + (3600 * abs(" in program
    assert "else clock = ifn(_cell_ =: '-', -1, 1) * (3600 * abs(" in program


def test_tabs_long_lines_and_the_dataset_label():
    program = program_for({"a": ['"' * 30_000], "b": ["x" * 30_000]}, "t.tsv", label="Two\tparts")
    assert "dlm='09'x" in program
    assert f"data t (label='{b'Two'.hex()}09{b'parts'.hex()}'x);" in program
    assert int(re.search(r"lrecl=(\d+)", program)[1]) >= os.path.getsize("t.tsv")


def test_its_own_variable_hides_no_column():
    assert "drop _cell__2;" in program_for({"_CELL_": [date(2016, 1, 8)]})


@pytest.mark.parametrize(
    "values", [["a", "b\nc"], ["a", " b"], ["a", "'t Hooft"], [date.max, date(1500, 1, 1)]]
)
def test_what_sas_would_misread_is_refused(values):
    with pytest.raises(sascsv.SasCsvError, match=r"row 2, column x: .*SAS7BDAT or XPT instead"):
        program_for({"x": values})
    assert os.listdir() == []


@pytest.mark.parametrize(
    ("column", "name", "message"), [("x", "t.csv.gz", "plain CSV"), ("x\ny", "t.csv", "header")]
)
def test_files_that_it_cannot_load_are_refused(column, name, message):
    with pytest.raises(sascsv.SasCsvError, match=message):
        program_for({column: [1]}, name)
