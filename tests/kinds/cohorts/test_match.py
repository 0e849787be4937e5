"""`match`: each promise is checked by comparing every case with every other row."""

import random
from collections import Counter
from datetime import date, timedelta

import numpy as np
import pytest

from sascsv.kinds.cohorts.match.nearest import matches

MATCH = {"kind": "match", "from_": "a", "cases": "ILL = 1"}


@pytest.mark.parametrize(
    "within", [{}, {"AGE": 2}, {"AGE": 0, "PS": 0.1}, {"AGE": 3, "PS": 0.3, "DAY": 9}]
)
@pytest.mark.parametrize("seed", range(2))
def test_random_people(study, within, seed):
    rng, rows = random.Random(seed), {}
    for person in range(300):
        rows[person] = {"ID": person, "ILL": int(rng.random() < 0.25), "PS": rng.random()}
        rows[person] |= {"SEX": rng.choice(["F", "M", None]), "DAY": rng.randrange(30)}
        rows[person] |= {"AGE": rng.choice([None, *range(40, 60)])}
    columns = {name: [row[name] for row in rows.values()] for name in rows[0]}
    days = [date(2015, 1, 1) + timedelta(n) for n in columns["DAY"]]
    study.add("a", columns | {"DAY": days}, formats={"DAY": "DATE9"})
    found = study.query(**MATCH, exact="SEX", within=within, ratio=3, seed=seed)

    def distance(a, b):
        if a["SEX"] is None or a["SEX"] != b["SEX"] or any(None in (a[k], b[k]) for k in within):
            return None
        apart = {name: abs(a[name] - b[name]) for name in within}
        if all(apart[name] <= limit for name, limit in within.items()):
            return sum(apart[name] / limit for name, limit in within.items() if limit)
        return None

    used = [int(row["ID"]) for row in found]
    assert len(set(used)) == len(used) > 20
    sets = {}
    for row in found:
        assert row["is_case"] == row["ILL"]
        sets.setdefault(row["match_id"], []).append(rows[int(row["ID"])])
    assert list(sets) == [str(n + 1) for n in range(len(sets))]
    chosen = {case["ID"]: controls for case, *controls in sets.values()}
    assert all(1 <= len(own) <= 3 and not any(c["ILL"] for c in own) for own in chosen.values())
    free = [row for row in rows.values() if not row["ILL"] and row["ID"] not in used]
    for case in (row for row in rows.values() if row["ILL"]):
        own = [distance(case, control) for control in chosen.get(case["ID"], [])]
        others = [d for row in free if (d := distance(case, row)) is not None]
        assert None not in own
        assert not others or (len(own) == 3 and max(own) <= min(others))


def test_a_case_with_no_control_is_counted_and_each_gets_one_before_any_gets_two(study, capsys):
    study.add("a", {"ILL": [1, 1, 1, 0, 0], "AGE": [50, 50, 90, 48, 52]})
    found = study.query(**MATCH, within={"AGE": 2}, ratio=2)
    assert [(row["match_id"], row["is_case"]) for row in found] == list(
        zip("1122", "1010", strict=True)
    )
    assert "1 cases have no control" in capsys.readouterr().err


def test_the_seed_alone_decides_a_tie(study):
    study.add("a", {"ID": range(5), "ILL": [1, 0, 0, 0, 0], "AGE": [50, 49, 51, 51, 52]})
    picks = [study.query(**MATCH, within={"AGE": 2}, seed=seed)[1]["ID"] for seed in range(9)]
    assert set(picks) == set("123")
    assert study.query(**MATCH, within={"AGE": 2}, seed=3, threads=1)[1]["ID"] == picks[3]


def test_no_case(study):
    study.add("a", {"ILL": [0, 0]})
    assert study.query(**MATCH) == []


def test_many_cases_that_want_the_same_controls():
    rng = np.random.default_rng(0)
    controls, cases = np.sort(rng.random((3000, 1)), axis=0), 1 + rng.random((500, 1)) / 100
    pairs = list(matches(cases, controls, rng.permutation(3000).astype("u8"), np.array([2.0]), 2))
    assert [control for _, control in pairs] == list(range(2999, 1999, -1))
    assert set(Counter(case for case, _ in pairs).values()) == {2}


@pytest.mark.parametrize(("control", "rows"), [(7.0, 2), (7.2, 2), (7.2000001, 0)])
def test_a_control_may_be_exactly_at_the_limit(study, control, rows):
    study.add("a", {"ILL": [1, 0], "A1C": [7.1, control]})
    assert len(study.query(**MATCH, within={"A1C": 0.1})) == rows
