"""Monthly flags, values at an event, scores, several joins and windows, against plain loops."""

import calendar
import random
from datetime import date, timedelta
from pathlib import Path

import pytest
from support.commands import cli

from sascsv import SasCsvError
from sascsv.kinds.cohorts.measure import query as measure
from sascsv.kinds.pairs import base as pairs

DAY = {"DAY": "DATE9"}


def day(number):
    return date(2015, 1, 1) + timedelta(number)


def add_events(study, rng, name, count, **choices):
    columns = {"ID": [rng.randrange(8) for _ in range(count)]}
    columns |= {"DAY": [day(rng.randrange(15)) for _ in range(count)]}
    columns |= {key: [rng.choice(own) for _ in range(count)] for key, own in choices.items()}
    study.add(name, columns, formats=DAY)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def in_window(row, events, low=-5, high=2):
    return [
        e for e in events if e["ID"] == row["ID"] and low <= (e["DAY"] - row["DAY"]).days <= high
    ]


@pytest.mark.parametrize(
    ("flags", "covered"), [([0, 1, 1, None], [1]), (["C", "3", "0", ""], ["3", "C"])]
)
def test_monthly_flags_are_one_interval_for_each_covered_month(study, flags, covered):
    rng, years = random.Random(0), [(p, y) for p in range(6) for y in (2016, 2015, 2019)]
    months = {f"M{m}": [rng.choice(flags) for _ in years] for m in range(1, 13)}
    study.add("a", {"ID": [p for p, _ in years], "Y": [y for _, y in years]} | months)
    spans = [
        (person, date(year, m, 1), date(year, m, calendar.monthrange(year, m)[1]))
        for row, (person, year) in enumerate(years)
        for m in range(1, 13)
        if months[f"M{m}"][row] in covered
    ]
    columns = dict(zip(["ID", "S", "E"], zip(*spans, strict=True), strict=True))
    study.add("b", columns, formats={"S": "DATE9", "E": "DATE9"})
    shared = {"kind": "episodes", "by": "ID", "gap": 30}
    found = study.query(**shared, from_="a", months="M1-M12", year="Y", covered=covered)
    assert found == study.query(**shared, from_="b", start="S", end="E") != []
    with pytest.raises(SasCsvError, match="must name 12 columns"):
        study.query(**shared, from_="a", months="M1-M11", year="Y", covered=covered)
    with pytest.raises(SasCsvError, match="no four-digit year"):
        study.query(**shared, from_="a", months="M1-M12", year="ID", covered=covered)


@pytest.mark.parametrize("few", [0, 40])
def test_values_and_scores(study, monkeypatch, few):
    monkeypatch.setattr(measure, "_FEW_PER_KEY", few)
    rows = add_events(study, rng := random.Random(few), "a", 25)
    events = add_events(study, rng, "e", 90, DX=list("mscz"), V=[1, 2.5, 7, None, ".A"])
    Path("list.csv").write_text(
        "code,group,points,over\nm,mild,0.1,\ns,severe,3,Mild\nS2,severe,,\nc,cancer,-0.3,\n"
    )
    codes = {"file": "list.csv", "group": "group", "weight": "points", "replaces": "over"}
    window = {"date": "DAY", "days": [-5, 2]}
    add = {
        "F": {"first": "e", "column": "V", "where": "DX <> 'z'"} | window,
        "L": {"last": "e", "column": "DX"} | window,
        "G": {"last": "dx", "column": "V", "each": "group"} | window,
        "S": {"score": "dx", "each": "group"} | window,
    }
    queries = {
        "dx": {"kind": "tag", "from": "e", "columns": "DX", "codes": "c", "intermediate": True},
        "q": {"kind": "measure", "from": "a", "index": "DAY", "add": add},
    }
    config = {"person": "ID", "codes": {"c": codes}, "options": {"special_missing": "keep"}}
    study.run(**config, queries=queries)
    for row, found in zip(rows, study.result("q"), strict=True):
        own, nothing = in_window(row, events), {"V": None, "DX": ""}
        first = min((e for e in own if e["DX"] != "z"), key=lambda e: e["DAY"], default=nothing)
        mild = max((e for e in own if e["DX"] == "m"), key=lambda e: e["DAY"], default=nothing)
        assert (found["F"], found["G_mild"]) == (str(first["V"] or ""), str(mild["V"] or ""))
        assert found["L"] == max(own, key=lambda e: e["DAY"], default=nothing)["DX"]
        has = {event["DX"] for event in own}
        tenths = (30 if "s" in has else "m" in has) - 3 * ("c" in has)
        assert float(found["S"]) == tenths / 10
    Path("list.csv").write_text("code,group,points,over\nm,mild,5,\n")
    study.run()
    assert {row["S"] for row in study.result("q")} == {"0", "5"}
    Path("list.csv").write_text("code,group,points,over\nm,mild,5,\ns,mild,6,\n")
    with pytest.raises(SasCsvError, match="mild has several weights"):
        study.run()


@pytest.mark.parametrize("how", ["inner", "left", "full", "semi"])
def test_a_join_to_several_tables_is_one_join_after_another(study, how):
    rng = random.Random(how)
    for name in "abc":
        add_events(study, rng, name, 9, **{name.upper(): [1, 2, ".R"]})
    shared = {"kind": "join", "keys": "ID", "how": how}
    queries = {"ab": {"from": "a", "other": "b"}, "abc": {"from": "ab", "other": "c"}}
    queries["q"] = {"from": "a", "other": ["b", "c"]}
    options = {"special_missing": "keep"}
    study.run(queries={name: shared | own for name, own in queries.items()}, options=options)
    assert study.result("q") == study.result("abc") != []


@pytest.mark.parametrize("few", [0, 200])
def test_a_window_with_an_index_reads_as_in_measure(study, monkeypatch, few):
    monkeypatch.setattr(pairs, "FEW_PER_KEY", few)
    rng = random.Random(few)
    rows, events = add_events(study, rng, "a", 30), add_events(study, rng, "e", 14)
    window = {"index": "DAY", "date": "DAY", "days": [-5, -1]}
    shared = {"from_": "a", "other": "e", "keys": "ID", "window": window}
    clean = [str(row["DAY"]) for row in rows if not in_window(row, events, -5, -1)]
    assert [row["DAY"] for row in study.query(kind="except", **shared)] == clean
    matched = [str(event["DAY"]) for row in rows for event in in_window(row, events, -5, -1)]
    assert [row["DAY_e"] for row in study.query(kind="join", **shared)] == matched != []


def test_check_spells_each_window_out(study):
    study.add("a", {"ID": [1], "START": [day(0)]}, formats={"START": "DATE9"})
    study.add("e", {"ID": [1], "DAY": [day(0)]}, formats=DAY)
    shared = {"kind": "except", "from": "a", "other": "e", "keys": "ID"}
    windows = {
        "new": {"index": "START", "date": "DAY", "days": [-365, -1]},
        "old": {"date": "START", "other_date": "DAY", "days": [0, "any"]},
    }
    study.configure(queries={name: shared | {"window": own} for name, own in windows.items()})
    said = cli("check").stdout
    assert "DAY of e lies from 365 days before START of a to 1 day before START of a." in said
    assert "START of a lies from the day of DAY of e onwards." in said
