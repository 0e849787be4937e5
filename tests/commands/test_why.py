"""`sascsv why`."""

from pathlib import Path

import pytest
from support.commands import cli

STUDY = """
person: ID
params: {age: 18}
variants: {old: {age: 65}}
queries:
  people: {kind: first, from: a, by: ID, intermediate: true}
  dm: {kind: exact, from: claims, columns: DX, values: E11}
  both: {kind: join, from: dm, other: people, keys: ID}
  cohort: {kind: filter, from: both, steps: {Adult: "AGE >= ${age}", Known sex: SEX <> ''}}
  table: {kind: summary, from: cohort}
"""


@pytest.fixture(autouse=True)
def finished(study):
    study.add("a", {"ID": [1, 2, 3, 5], "AGE": [40, 17, ".R", 50], "SEX": list("FMFM")})
    study.add("claims", {"ID": [1, 1, 2, 3, 4, 5], "DX": ["E11"] * 5 + ["I10"]})
    study.run(STUDY)


def why(*words):
    return [" ".join(line.split()) for line in cli("why", *words).stdout.splitlines()]


def files():
    return {path: path.stat().st_mtime_ns for path in Path().rglob("*")}


def test_it_names_the_step_and_its_values_and_writes_nothing():
    before = files()
    assert why("table", 1) == [
        "dm 2 rows",
        "people 1 row",
        "both 2 rows",
        "cohort 2 rows",
        "table no person column",
    ]
    assert why("cohort", 2)[3:] == [
        "cohort 0 rows",
        "Excluded by the step 'Adult': AGE >= 18",
        "AGE = 17",
    ]
    assert why("cohort", 3)[-1] == "AGE = .R"
    assert why("cohort", 1, "--variant", "old")[-3:] == [
        "Excluded by the step 'Adult': AGE >= 65",
        "AGE = 40",
        "AGE = 40",
    ]
    assert "Left out by this join: none of their rows has a match in people." in why("cohort", 4)
    assert why("cohort", 5)[:3] == [
        "dm 0 rows",
        "Left out by this exact: none of their rows has one of its codes.",
        "people 1 row",
    ]
    assert files() == before


def test_mistakes(study):
    assert "cohort" in cli("why", "cohrt", 1, ok=False).stderr
    assert "not a number" in cli("why", "cohort", "1 OR true", ok=False).stderr
    study.configure(STUDY.replace("E11", "I10"))
    assert "missing or outdated" in cli("why", "cohort", 1, ok=False).stderr


def test_an_intermediate_result_that_starts_from_a_table_without_people(study):
    study.add("drugs", {"NDC": [1, 2]})
    study.add("bought", {"ID": [1, 1, 2], "NDC": [1, 2, 1]})
    fills = {"kind": "join", "from": "drugs", "other": "bought", "keys": "NDC"}
    queries = {
        "some": {"kind": "filter", "from": "bought", "where": "ID = 1 AND NDC = 1", "select": "ID"},
        "fills": fills | {"intermediate": True},
        "both": {"kind": "join", "from": "some", "other": "fills", "keys": "ID"},
    }
    study.run(person="ID", queries=queries)
    assert why("both", 1)[-2:] == ["fills 2 rows", "both 2 rows"]
