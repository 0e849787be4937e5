"""Typical mistakes in a config. Each gives its line, and says what to type."""

import json
import re
from datetime import date
from pathlib import Path

import jsonschema
import pytest
import yaml
from support.commands import ROOT, cli

from sascsv import SasCsvError
from sascsv.commands.check import check_study
from sascsv.kinds import MODULES
from sascsv.study.config.model import Origin

CONFIG = """\
input: data
person: ENROLID
tables:
  claims: "visits_*"
codes:
  diabetes: [E119, E110]
queries:
  found:
    kind: exact
    from: claims
    columns: [DX1, DX2]
    values: [E119, I10]
  cohort:
    kind: filter
    from: found
    where: AGE >= 18
    steps:
      Women: SEX = 'F'
      Recent: DAY >= '2015-01-01'
    compute: {OLD: AGE > 65}
  history:
    kind: measure
    from: cohort
    index: DAY
    add:
      PRIOR: {any: claims, date: DAY, days: [-365, -1]}
  table1:
    kind: describe
    from: history
    by: SEX
    means: [AGE]
    suppress_below: 11
    formats: [csv, docx]
"""
# The text that is right, what is typed in its place, and part of the advice.
MISTAKES = [
    ("AGE >= 18", "AGE ge 18", "Write >="),
    ("SEX = 'F'", "SEX ne 'M'", "Write <>"),
    ("SEX = 'F'", "SEX ^= 'M'", "Write <>"),
    ("SEX = 'F'", "SEX ~= 'M'", "Write <>"),
    ("'2015-01-01'", "'01JAN2015'd", "Write '2015-01-01'"),
    ("'2015-01-01'", "'01/01/2015'", "'2015-10-01'"),
    ("'2015-01-01'", "2015-01-01", "in single quotes"),
    ("SEX = 'F'", 'SEX = "F"', "single quotes: 'F'"),
    ("SEX = 'F'", "SEX = Female", "single quotes: 'Female'"),
    ("SEX = 'F'", "SEX = \u2018F\u2019", "straight quotes"),
    ("SEX = 'F'", "SEX = 'F", "not closed"),
    ("SEX = 'F'", "SEX = 1", "single quotes"),
    ("SEX = 'F'", "DX1 =: 'E11'", "double quotes|LIKE 'E11%'"),
    ("SEX = 'F'", "DX1 in ('E11' 'E13')", "commas"),
    ("SEX = 'F'", "DX1 %in% c('E11')", "IN \\('E11'"),
    ("AGE >= 18", "AGE = .", "IS NULL"),
    ("AGE >= 18", "not missing(AGE)", "IS NULL"),
    ("AGE >= 18", "(AGE >= 18) & (AGE < 65)", "AND or OR"),
    ("AGE >= 18", "AGEE >= 18", "Did you mean 'AGE'"),
    ("AGE >= 18", "AGE >= 'adult'", "a number is needed"),
    ("AGE >= 18", "intck('year', DAY, DAY) > 1", "date_diff"),
    ("[E119, I10]", "[E119 I10]", "comma"),
    ("[E119, I10]", "['E119' 'I10']", "comma"),
    ("[E119, E110]", "[E119 E110]", "comma"),
    ("[DX1, DX2]", "[DX1 DX2]", "commas"),
    ("[DX1, DX2]", "[DX1, DX2", "bracket is not closed"),
    ("{OLD: AGE > 65}", "{OLD: age_years(DAY, DAY)}", "double quotes around"),
    ("{OLD: AGE > 65}", "{OLD: DX1 IN ('a', 'b')}", "double quotes around"),
    ("{OLD: AGE > 65}", "{OLD: AGE gt 65}", "Write >"),
    ("person: ENROLID", "person: ENROLLID", "Did you mean 'ENROLID'"),
    ("person: ENROLID", "persn: ENROLID", "Did you mean 'person'"),
    ("input: data", "input: dta", "Check the path"),
    ('"visits_*"', "*_2015", "in quotes"),
    ('"visits_*"', "visit_2015", "Did you mean 'visits_2015'"),
    ("kind: exact", "kind: lookup", "The choices are"),
    ("from: found", "from: fond", "Did you mean 'found'"),
    ("    means: [AGE]", "    mean: [AGE]", "Did you mean 'means'"),
    ("    means: [AGE]", "\tmeans: [AGE]", "spaces"),
    ("    means: [AGE]", "   means: [AGE]", "indent"),
    ("means: [AGE]", "means: [DX1]", "not numbers"),
    ("by: SEX", "by: SEXE", "Did you mean 'SEX'"),
    ("[-365, -1]", "[-1, -365]", "smaller number comes first"),
    ("index: DAY", "index: AGE", "needs dates"),
    ("suppress_below: 11", "suppress_below: eleven", "whole number"),
    ("[csv, docx]", "[csv, word]", "The choices are"),
]


@pytest.fixture
def delivery(study):
    columns = {"ENROLID": [1], "AGE": [40], "SEX": ["F"], "DX1": ["E119"], "DX2": [""]}
    study.add("visits_2015", columns | {"DAY": [date(2015, 1, 1)]}, formats={"DAY": "DATE9"})


def checked(text):
    Path("config/config.yaml").write_text(text, "utf-8")
    return check_study(Origin(), lambda _: None)


@pytest.mark.parametrize(("right", "wrong", "advice"), MISTAKES, ids=[m[1] for m in MISTAKES])
def test_a_mistake(delivery, right, wrong, advice):
    assert CONFIG.count(right) == 1
    line = CONFIG[: CONFIG.index(right)].count("\n") + 1
    with pytest.raises(SasCsvError) as error:
        checked(CONFIG.replace(right, wrong))
    first = str(error.value).splitlines()[0]
    assert re.match(rf"config/config.yaml: line {line}\b", first)
    assert re.search(advice, str(error.value))
    assert not re.search("Error|DuckDB|syntax error|cannot be run|Input should|_\\$", first)


def test_a_name_is_suggested_only_if_it_is_close(delivery):
    assert "No errors" in checked(CONFIG)
    with pytest.raises(SasCsvError, match=r"there is no column 'INCOME'\.$"):
        checked(CONFIG.replace("by: SEX", "by: INCOME"))


def test_the_schema_accepts_our_configs_and_finds_mistakes(delivery):
    schema = json.loads(text := cli("schema").stdout)
    assert text == (ROOT / "config/schema.json").read_text(), "run python docs/update_tables.py"
    jsonschema.Draft7Validator.check_schema(schema)
    assert set(MODULES) == {
        own["if"]["properties"]["kind"]["const"]
        for own in schema["properties"]["queries"]["additionalProperties"]["allOf"]
    }
    cli("init", "new", "--input", "data")
    drafted = Path("new/config/config.yaml").read_text()
    assert "$schema=schema.json" in drafted
    assert Path("new/config/schema.json").read_text() == text
    ours = [ROOT / "config/config.yaml", *ROOT.glob("examples/*/config.yaml")]
    is_valid = jsonschema.Draft7Validator(schema).is_valid
    for config in (CONFIG, drafted, *(path.read_text() for path in ours)):
        jsonschema.validate(yaml.safe_load(config), schema)
    for right, wrong in [
        ("means:", "mean:"),
        ("exact", "lookup"),
        (": 11", ": x"),
        ("any:", "ani:"),
    ]:
        assert not is_valid(yaml.safe_load(CONFIG.replace(right, wrong)))
