"""Attrition and Table 1, against plain loops; and what they may show."""

import math
import random
import statistics
from itertools import combinations
from pathlib import Path

import pytest
from support.commands import read_dicts


def attrition(study, ids, passed, steps=4, config=None, **settings):
    study.add("a", {"ID": ids, "PASSED": passed})
    conditions = {f"s{n}": f"PASSED >= {n}" for n in range(1, steps + 1)}
    queries = {"q": {"kind": "filter", "from": "a", "steps": conditions} | settings}
    study.run(queries=queries | (config or {}), person="ID")
    assert [row["ID"] for row in study.result("q")] == [
        str(person) for person, n in zip(ids, passed, strict=True) if (n or 0) >= steps
    ]
    return [tuple(row.values()) for row in read_dicts("results/queries/q.attrition.csv")]


def test_rows_and_people_after_each_step(study):
    draw = random.Random(0)
    ids, passed = draw.choices(range(50), k=200), draw.choices([None, 0, 1, 3, 4], k=200)
    left = [[p for p, n in zip(ids, passed, strict=True) if (n or 0) >= step] for step in range(5)]
    assert attrition(study, ids, passed) == [
        (name, str(len(own)), str(len(set(own))), str(len(before) - len(own)))
        for name, own, before in zip(
            ["a", "s1", "s2", "s3", "s4"], left, left[:1] + left, strict=False
        )
    ]
    page = Path("results/report.html").read_text()
    assert f"{len(left[0]) - len(left[1])} excluded" in page
    assert f"{len(set(left[4]))} people, {len(left[4])} rows" in page


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ([20, 3, 20, 0, 50], [("a", "93"), ("s1", "73"), ("s2; s3", "50"), ("s4", "50")]),
        ([20, 0, 20, 3, 50], [("a", "93"), ("s1", "73"), ("s2", "73"), ("s3; s4", "50")]),
        ([6, 6, 11, 0, 50], [("a", "73"), ("s1; s2", "61"), ("s3", "50"), ("s4", "50")]),
        ([1, 0, 2, 0, 50], [("a; s1; s2; s3; s4", "50")]),
        ([20, 20, 0, 1, 4], [("a", "45"), ("s1", "25"), ("s2; s3; s4", "")]),
        ([20, 20, 5, 0, 0], [("a", "45"), ("s1", "25"), ("s2; s3", "0"), ("s4", "0")]),
    ],
)
def test_a_step_that_removes_a_few_is_merged(study, sizes, expected):
    passed = [step for step, size in enumerate(sizes) for _ in range(size)]
    lines = attrition(study, list(range(len(passed))), passed, suppress_below=11)
    assert [line[:2] for line in lines] == expected
    shown = [int(line[1]) for line in lines if line[1]]
    assert not any(0 < a - b < 11 for a, b in combinations([*shown, 0], 2))


def test_the_studys_threshold_and_its_people_count_too(study):
    ids, passed = [0] * 30 + list(range(1, 41)), [0] * 30 + [1] * 20 + [2] * 20
    table = {"t": {"kind": "summary", "from": "q", "suppress_below": 11}}
    assert attrition(study, ids, passed, 2, table) == [
        ("a", "70", "41", "0"),
        ("s1; s2", "20", "20", "50"),
    ]


def people(seed, count=300):
    draw = random.Random(seed)
    return {
        "ID": list(range(count)),
        "ARM": draw.choices(["b", "a"], k=count),
        "AGE": [draw.choice([None, *range(18, 23), draw.uniform(30, 80)]) for _ in range(count)],
        "SEX": draw.choices(["M", "F", ""], k=count),
        "cov_x": draw.choices([1, 0, 10, ".R"], k=count),
    }


def figures(row, *names):
    return [float(row[name]) if row[name] else None for name in names]


@pytest.mark.parametrize("threshold", [{}, {"suppress_below": 5}])
def test_means_levels_and_standardised_differences(study, threshold):
    study.add("a", table := people(0))
    settings = {"kind": "describe", "from_": "a", "means": "AGE", "counts": ["SEX", "cov_*"]}
    mean, *levels = rows = study.query(**settings, **threshold, by="ARM", config={"person": "ID"})
    figures_of = [f"{kind}_{arm}" for arm in "ab" for kind in ("n", "percent", "mean", "sd")]
    assert list(mean) == ["variable", "level", *figures_of, "smd"]
    assert [row["level"] for row in rows] == ["", "F", "M", "", "0", "1", "10", ".R"]

    def values(name, arm):
        return [v for v, own in zip(table[name], table["ARM"], strict=True) if own == arm]

    a, b = ([age for age in values("AGE", arm) if age is not None] for arm in "ab")
    pooled = math.sqrt((statistics.variance(a) + statistics.variance(b)) / 2)
    assert figures(mean, "n_a", "percent_a", "mean_b", "sd_b", "smd") == pytest.approx(
        [
            len(a),
            None,
            statistics.mean(b),
            statistics.stdev(b),
            (statistics.mean(a) - statistics.mean(b)) / pooled,
        ]
    )
    for row in levels:
        a, b = ([str(v) == row["level"] for v in values(row["variable"], arm)] for arm in "ab")
        p, q = statistics.mean(a), statistics.mean(b)
        smd = (p - q) / math.sqrt((p * (1 - p) + q * (1 - q)) / 2)
        assert figures(row, "n_a", "percent_b", "mean_a", "smd") == pytest.approx(
            [sum(a), 100 * q, None, smd]
        )
    whole = study.query(**settings, **threshold)
    assert (list(whole[1]), whole[1]["n"]) == (
        ["variable", "level", "n", "percent", "mean", "sd"],
        str(table["SEX"].count("F")),
    )


@pytest.mark.parametrize("seed", range(4))
def test_no_small_count_can_be_read_or_worked_out(study, seed):
    draw, table = random.Random(seed), people(seed, 160)
    table["ARM"] = draw.choices("abc", [20, 20, seed % 2], k=160)
    table["FLAG"] = draw.choices([0, 1], [[1, 12], [12, 1]][seed // 2], k=160)
    table["STAGE"] = draw.choices([1, 2, 3, 4], [10, 10, 8, 1], k=160)
    table["AGE"] = [None if draw.random() < 0.04 else draw.uniform(20, 80) for _ in range(160)]
    study.add("a", table)
    counted = ["FLAG", "STAGE", "SEX"]
    settings = {
        "by": "ARM",
        "counts": counted,
        "means": ["FLAG", "STAGE", "AGE"],
        "suppress_below": 11,
    }
    rows = study.query(kind="describe", from_="a", **settings, config={"person": "ID"})
    hidden = shown = 0
    for arm in set(table["ARM"]):
        size = table["ARM"].count(arm)
        for name in counted:
            mean = [row for row in rows[:3] if row["variable"] == name]
            lines = [row for row in rows[3:] if row["variable"] == name]
            counts = [int(row[f"n_{arm}"]) for row in lines if row[f"n_{arm}"]]
            assert not any(0 < n < 11 or 0 < size - n < 11 for n in counts)
            if lacking := [row for row in lines if not row[f"n_{arm}"]]:
                assert len(lacking) > 1
                assert not counts or size - sum(counts) >= 11
                assert not any(
                    r[f"percent_{arm}"] or r[f"mean_{arm}"] or r.get("smd") for r in lacking + mean
                )
            hidden, shown = hidden + len(lacking), shown + len(counts)
        assert not 0 < size - int(rows[2][f"n_{arm}"] or size) < 11
    assert hidden > 0 < shown


def test_a_second_table_over_a_few_more_people_gives_none_of_them_away(study):
    study.add("a", people(0))
    table = {"kind": "describe", "from": "a", "by": "ARM", "counts": "SEX", "suppress_below": 11}
    study.run(queries={"most": table | {"where": "ID >= 2"}, "all": table}, person="ID")
    for first, second in zip(study.result("most"), study.result("all"), strict=True):
        for name in ("n_a", "percent_a", "n_b", "percent_b"):
            assert first[name]
            assert second[name] in ("", first[name])


@pytest.mark.parametrize("backwards", [False, True])
def test_attrition_gives_no_other_tables_hidden_count_away(study, backwards):
    study.add("a", people(0) | {"RARE": [1] * 3 + [0] * 297})
    queries = {
        "t1": {"kind": "describe", "from": "a", "counts": ["RARE", "SEX"], "suppress_below": 11},
        "usual": {"kind": "filter", "from": "a", "steps": {"usual": "RARE = 0"}},
        "late": {"kind": "filter", "from": "a", "steps": {"late": "ID >= 50"}},
        "later": {"kind": "filter", "from": "a", "steps": {"later": "ID >= 54"}},
        "t2": {
            "kind": "describe",
            "from": "late",
            "where": "ID > 51",
            "counts": "SEX",
            "suppress_below": 11,
        },
    }
    study.run(queries=dict(reversed(queries.items())) if backwards else queries, person="ID")
    totals = {
        sum(int(r["n"] or 0) for r in study.result(t) if r["variable"] == "SEX")
        for t in ("t1", "t2")
    }
    for name in ("usual", "late", "later"):
        totals |= {
            int(line["rows"] or 0) for line in read_dicts(f"results/queries/{name}.attrition.csv")
        }
    assert 300 in totals
    assert not any(abs(a - b) < 11 for a, b in combinations(totals, 2))


def test_a_means_digits_do_not_tell_how_few_lack_a_value(study):
    ages = [None] * 3 + random.Random(0).choices(range(18, 90), k=197)
    study.add("a", {"AGE": ages})
    [row] = study.query(kind="describe", from_="a", means="AGE", suppress_below=11)
    assert (row["n"], float(row["mean"])) == ("", round(statistics.mean(ages[3:])))


def test_attrition_reads_a_rivals_stacked_input(study):
    study.add("y1", people(0))
    study.add("y2", people(1))
    queries = {
        "most": {"kind": "filter", "from": "y*", "where": "ID > 0"},
        "all": {"kind": "filter", "from": "y*"},
        "count": {"kind": "summary", "from": "most", "suppress_below": 11},
        "q": {"kind": "filter", "from": "all", "steps": {"late": "ID >= 50"}},
    }
    study.run(queries=queries, person="ID")
    lines = read_dicts("results/queries/q.attrition.csv")
    assert [(line["step"], line["rows"]) for line in lines] == [("all; late", "500")]
