"""A column may have any name, even one that our own SQL uses for something else."""

import random
import re
from datetime import date, timedelta
from pathlib import Path

import pytest
from support.commands import ROOT, read_csv

from sascsv import SasCsvError

FOLDERS = [ROOT / "src/sascsv" / name for name in ("engine", "disclosure", "kinds")]
SOURCES = "".join(path.read_text() for folder in FOLDERS for path in folder.rglob("*.py"))
OURS = sorted({*re.findall(r"\bAS \"?([a-z]\w*)", SOURCES), "key0", "select", "it's {a} 100%"})


def queries(person, code, pay, day):
    pair = {"other": "b", "keys": person}
    window = {"date": day, "other_date": day, "days": [0, 9]}
    return {
        "exact": {"columns": code, "values": ["a1", "B2"], "ignore_case": True},
        "substring": {"columns": code, "values": "A", "at": "start", "where": f'"{pay}" > 1'},
        "search": {"columns": [code, pay], "values": ["A1", "3"]},
        "unique": {"columns": [code, day]},
        "first": {"by": person, "order_by": day},
        "except": pair,
        "join": pair | {"how": "full", "window": window},
        "summary": {"by": code, "distinct": person, "std": pay, "median": day, "suppress_below": 2},
        "transpose": {"by": person, "names_from": code, "values_from": pay, "aggregate": "sum"},
        "profile": {"columns": [code, pay, day], "suppress_below": 2},
        "correlate": {"columns": [person, pay], "suppress_below": 2},
        "density": {"column": pay, "by": code, "points": 8, "suppress_below": 2},
        "associations": {"columns": code, "by": day, "suppress_below": 2},
        "mixture": {"response": pay, "covariates": person, "components": 1, "membership": True},
    }


def results(study, roles, others):
    """The cells of every kind's result, with the names of the columns put back."""
    others = [*others, *(f"X{n}" for n in range(len(OURS) - len(others)))]
    for seed, dataset in enumerate("ab"):
        rng, rows = random.Random(seed), range(300)
        values = [
            [rng.randrange(40 + 9 * seed, 99) for _ in rows],
            [rng.choice(["A1", "A2", "B2"]) for _ in rows],
            [rng.randrange(9) for _ in rows],
            [date(2016, 1, 1) + timedelta(rng.randrange(150)) for _ in rows],
        ]
        study.add(dataset, dict(zip(roles, values, strict=True)) | {key: [*rows] for key in others})
    kinds = queries(*roles)
    study.run(
        person=roles[0],
        queries={f"q_{kind}": {"kind": kind, "from": "a"} | kinds[kind] for kind in kinds},
    )
    tables = {kind: read_csv(Path("results/queries", f"q_{kind}.csv"))[1:] for kind in kinds}
    return {
        kind: [[roles.index(cell) if cell in roles else cell for cell in row] for row in rows]
        for kind, rows in tables.items()
    }


@pytest.mark.slow
def test_names_change_no_result(study):
    plain = results(study, ["ID", "DX", "PAY", "DAY"], [])
    for roles in (
        ["person", "code", "value", "n"],
        ["value", "name", "n", "key0"],
        ["n", "dataset", "grp", "code"],
        ["key0", "it's {a} 100%", "rows", "select"],
    ):
        found = results(study, roles, [name for name in OURS if name not in roles])
        for kind in plain:
            assert found[kind] == plain[kind], (kind, roles)


@pytest.mark.parametrize(
    "query",
    [
        {"kind": "unique", "from": "wide", "columns": "NAME_SMYTH"},
        {"kind": "summary", "from": "wide", "sum": "NAME_*"},
        {"kind": "filter", "from": "wide", "where": "NAME_SMYTH = 'x'"},
        {"kind": "sql", "sql": "SELECT NAME_SMYTH FROM wide"},
    ],
)
def test_no_name_that_came_from_data_is_in_a_message(study, query):
    study.add("a", {"ID": [1], "NAME": ["SMITH"]})
    wide = {"kind": "transpose", "from": "a", "by": "ID", "names_from": "NAME"}
    with pytest.raises(SasCsvError) as fault:
        study.run(queries={"wide": wide | {"values_from": "NAME"}, "q": query})
    logs = "".join(path.read_text() for path in Path("logs").rglob("*.log"))
    assert "failed" in logs
    assert "SMITH" not in str(fault.value) + logs
