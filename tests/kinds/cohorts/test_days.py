"""`episodes` and `measure`, against plain loops over sets of days."""

import random
from collections import defaultdict
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from support.commands import cli, record_of

from sascsv import SasCsvError
from sascsv.kinds.cohorts.measure import query

PERSON = {"person": "ID"}


def day(number):
    return None if number is None else date(2015, 1, 1) + timedelta(number)


def text(value):
    return "" if value is None else str(value)


def add(study, name, rows, names, dates):
    columns = {key: [row[n] for row in rows] for n, key in enumerate(names.split())}
    columns |= {key: list(map(day, columns[key])) for key in dates.split()}
    study.add(name, columns, formats=dict.fromkeys(dates.split(), "DATE9"))


def random_fills(seed):
    draw = random.Random(seed)
    return [
        (draw.randrange(40), draw.randrange(400), draw.choice([1, 7, 30, 90])) for _ in range(300)
    ]


PLANTED = [
    *[(101, 0, 10), (101, 40, 5)],  # a gap of exactly 30 days
    *[(102, 0, 10), (102, 41, 5)],  # and of 31
    *[(103, 0, 100), (103, 10, 5), (103, 130, 1)],  # a span inside another
    *[(104, 5, 30), (104, 5, 30), (104, 5, 7), (104, 72, 1)],  # fills on one day
    *[(105, 0, 1), (105, 1, 1), (105, 3, 1)],
]


def plain_episodes(fills, gap, stockpile, extend):
    by_person = defaultdict(list)
    for person, start, length in sorted(fills):
        by_person[person].append((start, length))
    for person, own in by_person.items():
        covered, starts = set(), []
        for start, length in own:
            while stockpile and covered and start <= max(covered):
                start += 1
            covered |= set(range(start, start + length))
            starts.append(start)
        spells = []
        for today in sorted(covered):
            if not spells or today - spells[-1][-1] - 1 > gap:
                spells.append([])
            spells[-1].append(today)
        for number, days in enumerate(spells, 1):
            rows = sum(start in days for start in starts)
            yield person, number, day(days[0]), day(days[-1] + extend), rows, len(days)


@pytest.mark.parametrize("seed", [0, 1])
def test_episodes(study, seed):
    fills = random_fills(seed) + PLANTED
    random.Random(seed).shuffle(fills)
    add(study, "fills", [(*fill, fill[1] + fill[2] - 1) for fill in fills], "ID S N E", "S E")
    cases = {
        f"q{gap}_{stockpile}_{key}": (gap, stockpile, extend, {key: column})
        for gap, extend in ((0, 0), (30, 14))
        for stockpile in (False, True)
        for key, column in (("length", "N"), ("end", "E"))
    }
    common = {"kind": "episodes", "from": "fills", "start": "S"}
    queries = {
        name: common | {"gap": gap, "stockpile": stockpile, "extend": extend} | last
        for name, (gap, stockpile, extend, last) in cases.items()
    }
    study.run(queries=queries, **PERSON)
    for name, (*settings, _) in cases.items():
        found = study.result(name)
        assert list(found[0]) == ["ID", "episode", "start", "end", "rows", "days_covered"]
        expected = [list(map(text, row)) for row in plain_episodes(fills, *settings)]
        assert [list(row.values()) for row in found] == expected, name


@pytest.mark.parametrize("bad", [(1, None, 5), (1, 3, None), (1, 3, 0), (1, 3, 0.5), (1, 3, 1e12)])
def test_an_invalid_interval_stops_the_run_or_is_counted(study, capsys, bad):
    add(study, "fills", [(1, 0, 2.5), bad, (None, 0, 5)], "ID S N", "S")
    settings = {"kind": "episodes", "from_": "fills", "start": "S", "length": "N", "config": PERSON}
    with pytest.raises(SasCsvError, match=r"(?s)query q: .*invalid: drop"):
        study.query(**settings)
    capsys.readouterr()
    assert [row["end"] for row in study.query(**settings, invalid="drop")] == ["2015-01-02"]
    said = capsys.readouterr().err
    assert "q: 1 rows have a missing date" in said
    assert "q: 1 rows have no ID, and are left out" in said


def test_an_open_enrolment_stays_a_date(study):
    study.add("spans", {"ID": [1], "S": [date(2015, 1, 1)], "E": [2936547]}, formats={"E": "DATE9"})
    [row] = study.query(
        kind="episodes", from_="spans", by="ID", start="S", end="E", gap=9, extend=9
    )
    assert row["end"] == "9999-12-31"


WINDOWS = [(-30, 0), (0, 0), (1, "any"), ("any", -1), (5, 60)]
KINDS = ["any", "count", "count_days", "sum", "first", "last", "spread", "days_covered"]


def plain_measure(kind, window, row, events, is_cut):
    person, index, until = row
    if index is None:
        return None
    low, high = -999 if window[0] == "any" else window[0], 999 if window[1] == "any" else window[1]
    days = {
        d for d in range(index + low, index + high + 1) if not is_cut or until is None or d <= until
    }
    own = [e for e in events if person is not None and e[0] == person and e[1] is not None]
    own = [e for e in own if not is_cut or e[4] != "x"]
    if kind == "days_covered":
        return len(days & {d for e in own for d in range(e[1], e[2] + 1)})
    inside = [e for e in own if e[1] in days]
    dates = {e[1] for e in inside}
    if kind in ("first", "last", "spread") and dates:
        return {
            "first": day(min(dates)),
            "last": day(max(dates)),
            "spread": max(dates) - min(dates),
        }[kind]
    total = float(sum(Decimal(str(e[3] or 0)) for e in inside))
    counts = {"any": int(bool(inside)), "count": len(inside), "count_days": len(dates)}
    return (counts | {"sum": int(total) if total.is_integer() else total}).get(kind)


@pytest.mark.parametrize("few_per_key", [1000, 0], ids=["by pairs", "by sorting"])
def test_measure(study, monkeypatch, few_per_key):
    monkeypatch.setattr(query, "_FEW_PER_KEY", few_per_key)
    draw = random.Random(few_per_key)
    events = [
        (
            person,
            start,
            start + length - 1,
            draw.choice([0.1, 19.99, -3, None]),
            draw.choice(["x", "y", ""]),
        )
        for person, start, length in random_fills(2) + PLANTED
    ]
    events += [(1, None, 5, 1, "y"), (None, 100, 200, 1, "y"), (2, 100, 90, 1, "y")]
    events += [(200, start, start, 1, "y") for start in (69, 70, 100, 101, 105, 160, 161)]
    rows = [(draw.randrange(45), draw.randrange(400), draw.choice([None, 200])) for _ in range(80)]
    rows += [(200, 100, 105), (200, 100, 99), (1, None, None), (None, 150, None), (103, 12, 12)]
    add(study, "events", events, "PATID S E PAY TAG", "S E")
    add(study, "people", rows, "ID IX OUT", "IX OUT")
    cases = [
        (k, w, is_cut)
        for k in KINDS
        for n, w in enumerate(WINDOWS)
        for is_cut in ([0, 1] if n == 4 else [n % 2])
    ]
    entries = {
        f"m{n}": {kind: "events", "days": list(window), "keys": {"ID": "PATID"}}
        | {"date": ["S", "E"] if kind == "days_covered" else "S"}
        | ({"column": "PAY"} if kind == "sum" else {})
        | ({"until": "OUT", "where": "TAG <> 'x'"} if is_cut else {})
        for n, (kind, window, is_cut) in enumerate(cases)
    }
    found = study.query(kind="measure", from_="people", index="IX", add=entries)
    assert [row["ID"] for row in found] == [text(row[0]) for row in rows]
    for name, (kind, window, is_cut) in zip(entries, cases, strict=True):
        expected = [text(plain_measure(kind, window, row, events, is_cut)) for row in rows]
        assert [row[name] for row in found] == expected, entries[name]
    notes = record_of("results/queries/q.csv")["notes"]
    assert notes["missing_index"] == {"IX": 1}
    assert notes["missing_in_keys"] == {"ID": 1, "PATID in events": 1}
    assert notes["missing_in_window"]["S in events"] == notes["reversed_intervals"]["events"] == 1


def test_entries_on_one_table_share_a_scan(study):
    add(study, "a", [(1, 0)], "ID S", "S")
    entries = {kind: {kind: "a", "date": "S", "days": [n, 9]} for n, kind in enumerate(KINDS[:3])}
    study.query(kind="measure", from_="a", index="S", add=entries, config=PERSON)
    assert Path("results/queries/q.sql").read_text().count('FROM "_events_') == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"index": "N"}, "index: it needs dates, and N holds number"),
        ({"add": {"x": {"any": "a", "date": "N"}}}, "add.x: it needs dates"),
        ({"add": {"x": {"any": "a", "date": "S", "days": [0, -1]}}}, "window is reversed"),
        (
            {"add": {"x": {"any": "a", "date": "S", "days": [0, "all"]}}},
            "whole number of days, or any",
        ),
        ({"add": {"x": {"any": "a", "last": "a", "date": "S"}}}, "exactly one of"),
        ({"add": {"x": {"days_covered": "a", "date": "S"}}}, "[start, end]"),
        ({"add": {"x": {"any": "a", "date": "S", "each": "N"}}}, "`each` needs a column of groups"),
        ({"add": {"n": {"any": "a", "date": "S"}}}, "has a column n already"),
        ({"add": {"x": {"any": "b", "date": "S"}}}, "there is no table 'b'"),
    ],
)
def test_faults_show_before_any_data_is_read(study, settings, message):
    add(study, "a", [(1, 0, 1)], "ID S N", "S")
    usual = {"kind": "measure", "from": "a", "index": "S", "add": {"x": {"any": "a", "date": "S"}}}
    with pytest.raises(SasCsvError, match=r"queries\.mine") as fault:
        study.run(queries={"mine": usual | settings}, **PERSON)
    assert message in str(fault.value)
    assert not Path("results").exists()


def test_age_in_years(study):
    born = [date(2000, 2, 29)] * 4 + [date(1960, 12, 31)] * 2 + [None]
    today = [date(2018, 2, 28), date(2018, 3, 1), date(2020, 2, 28), date(2020, 2, 29)]
    today += [date(2015, 12, 30), date(2015, 12, 31), date(2015, 1, 1)]
    study.add("a", {"DOB": born, "D": today})
    rows = study.query(kind="filter", from_="a", compute={"AGE": "age_years(DOB, D)"})
    assert [row["AGE"] for row in rows] == ["17", "18", "19", "20", "54", "55", ""]
    assert "MACRO age_years" in Path("results/queries/q.sql").read_text()
    assert cli("sql", "SELECT max(age_years(DOB, D)) AS n FROM a").stdout == "n\n55\n"


@pytest.mark.parametrize("copies", [1, 250], ids=["by pairs", "by sorting"])
def test_except_with_an_open_window_and_two_names_for_a_key(study, copies):
    left = [(1, 9), (1, 10), (1, 11), (2, 0), (1, None)]
    add(study, "a", left, "ID D", "D")
    add(study, "b", [(1, 10)] * copies, "PATID D", "D")
    window = {"date": "D", "other_date": "D", "days": [1, "any"]}
    rows = study.query(kind="except", from_="a", other="b", keys={"ID": "PATID"}, window=window)
    assert [row["D"] for row in rows] == [text(day(n)) for n in (9, 10, 0, None)]


def test_stockpiled_days_past_the_last_date_are_not_covered(study):
    first, last = (
        (date(year, 12, day) - date(1960, 1, 1)).days for year, day in [(9999, 22), (9999, 31)]
    )
    # SAS's calendar lacks two leap days before then.
    columns = {"ID": [1, 1], "A": [first - 2] * 2, "B": [last - 2] * 2}
    study.add("a", columns, formats={"A": "DATE9", "B": "DATE9"})
    [row] = study.query(kind="episodes", from_="a", start="A", end="B", stockpile=True, by="ID")
    assert (row["start"], row["end"], row["days_covered"]) == ("9999-12-22", "9999-12-31", "10")
