"""Attrition and Table 1, against plain loops."""

import math
import random
import statistics
from pathlib import Path

import pytest
from support.commands import read_dicts


def attrition(study, ids, passed, steps=4):
    study.add("a", {"ID": ids, "PASSED": passed})
    conditions = {f"s{n}": f"PASSED >= {n}" for n in range(1, steps + 1)}
    study.run(queries={"q": {"kind": "filter", "from": "a", "steps": conditions}}, person="ID")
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
    assert f"Rows excluded: n = {len(left[0]) - len(left[1])}" in page
    assert f"{len(set(left[4]))} people, {len(left[4])} rows" in page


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


def test_means_levels_and_standardised_differences(study):
    study.add("a", table := people(0))
    settings = {"kind": "describe", "from_": "a", "means": "AGE", "counts": ["SEX", "cov_*"]}
    mean, *levels = rows = study.query(**settings, by="ARM", config={"person": "ID"})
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
    whole = study.query(**settings)
    assert (list(whole[1]), whole[1]["n"]) == (
        ["variable", "level", "n", "percent", "mean", "sd"],
        str(table["SEX"].count("F")),
    )


def test_full_separation_is_told_from_a_covariate_that_nobody_has(study):
    study.add("a", {"ARM": ["x", "x", "y", "y"], "ALL": [1, 1, 0, 0], "NONE": [0] * 4})
    rows = study.query(kind="describe", from_="a", by="ARM", counts=["ALL", "NONE"])
    assert [row["smd"] for row in rows] == ["-inf", "inf", ""]
    assert "ALL separates the groups" in Path("results/report.html").read_text()


def test_codes_that_share_a_label_are_one_line_or_group(study):
    Path("f.csv").write_text("FMTNAME,START,END,LABEL\nAGEG,0,17,child\nAGEG,18,64,adult\n")
    study.add("a", {"ID": [1, 2, 3, 4], "AGE": [10, 30, 40, 41]}, formats={"AGE": "AGEG"})
    union = "SELECT AGE AS x FROM a WHERE ID = 1 UNION ALL SELECT ID FROM a WHERE ID = 2"
    queries = {
        "lines": {"kind": "describe", "from": "a", "counts": "AGE", "means": "AGE"},
        "groups": {"kind": "summary", "from": "a", "by": "AGE", "sum": "AGE"},
        "values": {"kind": "unique", "from": "a", "columns": "AGE"},
        "mixed": {"kind": "sql", "sql": union},
    }
    study.run(queries=queries, options={"catalog": "f.csv", "value_labels": True})
    lines = [(row["level"], row["n"], row["mean"]) for row in study.result("lines")]
    assert lines == [("", "4", "30.25"), ("child", "1", ""), ("adult", "3", "")]
    assert [list(row.values()) for row in study.result("groups")][1] == ["adult", "3", "111"]
    assert [row["rows"] for row in study.result("values")] == ["1", "3"]
    assert {row["x"] for row in study.result("mixed")} == {"10", "2"}
