from collections import Counter
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from support.commands import record_of

from sascsv.core.errors import SasCsvError

HIGH_DATE = 2_936_547
PERCENTS = {"min": 0, "p1": 1, "p25": 25, "median": 50, "p75": 75, "p99": 99, "max": 100}


def profile(study, person=None, **settings):
    config = {"person": person} if person else None
    rows = study.query(kind="profile", config=config, **{"from_": "a"} | settings)
    return {row["column"]: row for row in rows}


def fields(row, *names):
    return [row[name] for name in names]


def test_counts_quantiles_and_commonest_values(study):
    numbers = np.random.default_rng(1).integers(0, 150, 400).tolist()
    study.add("a", {"X": [*numbers, None, None, ".R", ".R", "._"]})
    row = profile(study)["X"]
    assert fields(row, "rows", "missing", "special_missing") == ["405", "2", "3"]
    assert row["special_values"] == ".R: 2; ._: 1"
    assert int(row["distinct"]) == len(set(numbers))
    expected = np.percentile(numbers, list(PERCENTS.values()), method="averaged_inverted_cdf")
    assert [float(row[name]) for name in PERCENTS] == expected.tolist()
    commonest = sorted(Counter(numbers).items(), key=lambda item: (-item[1], item[0]))[:3]
    assert [(int(row[f"top{i}"]), int(row[f"top{i}_rows"])) for i in (1, 2, 3)] == commonest


@pytest.mark.parametrize(("extra", "latest"), [([], "2016-03-01"), ([20600.5], "20600.5")])
def test_placeholder_dates_stay_out_of_the_quantiles(study, extra, latest):
    days = [date(2016, 1, 1), date(2016, 3, 1), date(1900, 1, 1), HIGH_DATE, HIGH_DATE, *extra]
    study.add("a", {"END": days})
    assert fields(profile(study)["END"], "placeholder_dates", "max") == ["3", latest]


def test_drift_between_datasets(study):
    study.add("y1", {"NDC": [1, 2], "OLD": ["a", ""]})
    study.add("y2", {"ndc": ["01", "01"]})
    study.add("y3", {"NDC": []})
    rows = study.query(kind="profile", from_="y*")
    assert [fields(row, "column", "dataset", "type", "rows", "top1") for row in rows] == [
        ["NDC", "y1", "number", "2", "1"],
        ["NDC", "y2", "text", "2", "01"],
        ["NDC", "y3", "number", "0", ""],
        ["OLD", "y1", "text", "2", "a"],
        ["OLD", "y2", "absent", "", ""],
        ["OLD", "y3", "absent", "", ""],
    ]
    assert "text: 01 in 100%" in Path("results/queries/q.svg").read_text()


def test_a_column_need_be_in_only_one_dataset(study):
    study.add("y1", {"A": [1]})
    study.add("y2", {"B": [1]})
    rows = study.query(kind="profile", from_="y*", columns=["B"])
    assert [row["type"] for row in rows] == ["absent", "number"]
    with pytest.raises(SasCsvError, match="no column 'C'"):
        study.query(kind="profile", from_="y*", columns=["C"])


def test_protected_counts_are_rounded_and_rare_values_are_not_named(study):
    study.add(
        "a",
        {
            "SEX": ["F"] * 57 + ["M"] * 40 + ["RARE"] * 3,
            "FLAG": [1] * 97 + [None] * 3,
            "SPARSE": [None] * 97 + [5] * 3,
            "SERIAL": [*range(97), None, None, None],
            "WHY": [1] * 60 + [".R"] * 37 + [".D"] * 3,
        },
    )
    rows = profile(study, suppress_below=11)
    names = ["rows", "missing", "special_missing", "distinct", "top1", "top1_rows", "top2", "top3"]
    assert {name: fields(row, *names) for name, row in rows.items()} == {
        "SEX": ["95", "", "", "", "F", "55", "M", ""],
        "FLAG": ["95", "", "", "", "1", "95", "", ""],
        "SPARSE": ["95", "95", "", "", "", "", "", ""],
        "SERIAL": ["95", "", "", "95", "", "", "", ""],
        "WHY": ["95", "", "35", "", "1", "55", "", ""],
    }
    assert fields(rows["SERIAL"], *PERCENTS) == ["", "", "24", "48", "72", "", ""]
    assert fields(rows["SPARSE"], "median") + fields(rows["WHY"], "special_values") == [
        "",
        ".R: 35",
    ]
    assert "RARE" not in Path("results/queries/q.svg").read_text()
    assert list(record_of("results/queries/q.csv")["notes"]) == ["rounded"]


def test_one_persons_many_rows_are_hidden(study):
    study.add("a", {"ID": [*range(60), *[99] * 40], "PAY": [10] * 30 + [20] * 30 + [7777] * 40})
    rows = profile(study, person="ID", suppress_below=11)
    assert fields(rows["PAY"], "min", "median", "p75", "max") == ["10", "20", "", ""]
    assert fields(rows["PAY"], "top1", "top2", "top3") == ["10", "20", ""]
    assert fields(rows["ID"], "median", "top1") == ["", ""]
    few = profile(study, person="ID", suppress_below=11, where="ID > 55")["PAY"]
    assert [name for name, value in few.items() if value] == ["column", "dataset", "type"]
