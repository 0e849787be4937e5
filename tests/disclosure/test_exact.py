"""`disclosure: exact` keeps figures exact, and protects each table on its own."""

import random
from collections import defaultdict
from itertools import product

import duckdb
import pytest
from support.commands import read_dicts, record_of
from support.people import add

from sascsv.disclosure.banded import Banded
from sascsv.disclosure.exact import Exact
from sascsv.engine.run.context import open_context
from sascsv.engine.run.scope import Scope

SUMMARY = {"kind": "summary", "from": "a", "suppress_below": 11}
DESCRIBE = SUMMARY | {"kind": "describe"}


def published(study, query=SUMMARY, **settings):
    return study.query(config={"person": "ID", "disclosure": "exact"}, **query | settings)


def rounded(name="q"):
    return record_of(f"results/queries/{name}.csv").get("notes", {}).get("rounded", {})


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize(
    "query",
    [
        SUMMARY | {"distinct": "ID"} | dict.fromkeys(["sum", "mean", "std", "median"], "PAY"),
        DESCRIBE | {"means": "PAY", "counts": "DX", "unit": "rows"},
    ],
)
def test_a_table_with_no_small_group_is_the_unprotected_one(study, query, repeats):
    draw, rows = random.Random(0), 300 * repeats
    columns = {"ID": [*range(300)] * repeats, "G": ["a", "b"] * (rows // 2)}
    columns["PAY"] = [draw.choice([None, draw.lognormvariate(4, 1)]) for _ in range(rows)]
    columns["DX"] = [draw.choice("xy" if group == "a" else "xyz") for group in columns["G"]]
    study.add("a", columns)
    plain = published(study, query, by="G", suppress_below=None)
    assert published(study, query, by="G") == plain
    assert not rounded()


@pytest.mark.parametrize(("threshold", "shown"), [(11, ["11"]), (5, ["5", "10", "11"])])
def test_small_groups_go_with_their_labels(study, threshold, shown):
    add(study, ["G"], {(size,): size for size in (1, 4, 5, 10, 11)})
    rows = published(study, by="G", suppress_below=threshold)
    assert rows == [{"G": size, "rows": size} for size in shown]


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([1] * 3 + [0] * 197, []),
        ([0] * 3 + [1] * 197, []),
        ([None] * 197 + [5, 6, 7], []),
        ([*range(199), 10**7], []),
        ([0] * 100 + [1] * 97 + [2] * 3, ["sum_X", "mean_X"]),
        ([0] * 100 + [1] * 98 + [2, 3], ["sum_X", "mean_X"]),
        ([1] * 11 + [0] * 189, ["sum_X", "mean_X", "std_X"]),
        ([0] * 200, ["sum_X", "mean_X", "std_X"]),
    ],
)
def test_a_measure_that_rests_on_a_few_is_hidden(study, values, shown):
    study.add("a", {"ID": [*range(200)], "X": values})
    [row] = published(study, sum="X", mean="X", std="X")
    assert [name for name, value in row.items() if value] == ["rows", *shown]


def test_a_majority_that_is_itself_small_is_recognised(study):
    study.add("a", {"ID": [*range(13)], "DOSE": [125] * 9 + [250] * 4})
    assert published(study, sum="DOSE") == [{"rows": "13", "sum_DOSE": ""}]


def test_distinct_values_do_not_count_the_few_who_lack_one(study):
    study.add("a", {"ID": [*range(47)], "CLAIM": [None] * 3 + [*range(44)]})
    assert published(study, distinct="CLAIM") == [{"rows": "47", "distinct_CLAIM": ""}]


@pytest.mark.parametrize("others", [{("a",): 11, ("c",): 1}, {("a",): 6, ("c",): 6}])
def test_eleven_and_one_look_like_six_and_six(study, others):
    add(study, ["G"], others | {("b",): 11})
    rows = published(study, DESCRIBE, counts="G")
    assert [(row["level"], row["n"]) for row in rows] == [("b", "11"), ("(other)", "12")]


def test_no_id_name_or_lone_extreme_is_shown(study):
    names = [f"N{n:02}" for n in range(31)]
    study.add("a", {"ID": [*range(31)], "NAME": names, "X": [n + 0.25 for n in range(31)]})
    [row] = published(study, median="*", min="*", max="*")
    assert {k: v for k, v in row.items() if v} == {"rows": "31", "median_X": "15.25"}


def test_a_mean_is_rounded_where_a_few_lack_a_value(study, capsys):
    study.add("a", {"ID": [*range(206)], "AGE": [None] * 3 + [n % 50 for n in range(203)]})
    [row] = published(study, DESCRIBE, means="AGE")
    assert (row["n"], float(row["mean"])) == ("205", pytest.approx(24.2, abs=0.5))
    assert [each["figure"] for each in rounded()["figures"]] == [
        f"{figure} of AGE" for figure in ("n", "mean", "sd")
    ]
    assert "q: Some figures are rounded" in capsys.readouterr().err


def test_one_more_level_is_rounded_where_the_groups_size_would_give_one_back(study):
    sizes = {("a", 1): 61, ("a", 2): 42, ("a", 3): 3, ("b", 1): 31, ("b", 3): 22}
    add(study, ["ARM", "STAGE"], sizes)
    mean, *rows = published(study, DESCRIBE, by="ARM", counts="STAGE", means="STAGE")
    assert [(row["n_a"], row["n_b"]) for row in rows] == [("65", "31"), ("42", "0"), ("", "22")]
    assert float(rows[1]["percent_a"]) == 100 * 42 / 106
    assert mean["mean_a"] == ""
    assert rounded()["figures"] == [{"figure": "n", "where": {"ARM": "a", "STAGE": 1}}]


def test_the_count_before_a_small_step_is_rounded(study):
    add(study, ["PASSED"], {(0,): 31, (1,): 23, (2,): 3, (3,): 54})
    steps = {f"s{n}": f"PASSED >= {n}" for n in (1, 2, 3)}
    published(study, kind="filter", steps=steps)
    assert [tuple(row.values()) for row in read_dicts("results/queries/q.attrition.csv")] == [
        ("a", "111", "111", "0"),
        ("s1", "80", "80", "31"),
        ("s2", "55", "55", ""),
        ("s3", "54", "54", ""),
    ]
    assert {each["where"]["line"] for each in rounded("q.attrition")["figures"]} == {3}
    assert not rounded()


def tables_for(cases, publish):
    """Groups the cases by what is published for them. A reader can tell no more than the group."""
    found = defaultdict(list)
    with open_context(Scope(name="q", tables={}, codes={}, folder=""), 1, 600) as context:
        for sizes in cases:
            values = ", ".join(f"({n}, {size})" for n, size in enumerate(sizes))
            rows = f"(SELECT _$passed FROM (VALUES {values}) AS t(_$passed, n), range(n))"
            notes = {}
            shown = publish(Exact(Banded(context, None, 11, False), 11, notes), rows)
            found[repr((shown, notes))].append(sizes)
    return found.values()


@pytest.mark.parametrize(
    ("cases", "publish"),
    [
        (
            [(size - few, few) for size, few in product([40, 41, 42], range(1, 11))],
            lambda exact, rows: (
                exact.levels(rows, [], ["_$passed"]),
                duckdb.sql(f"SELECT count(*) FROM {rows}").fetchall(),
            ),
        ),
        (
            [(few, left) for left, few in product([39, 41], range(1, 11))],
            lambda exact, rows: exact.attrition(rows, 1),
        ),
        (
            [(size - few, few) for size, few in product([40, 42], range(1, 11))],
            lambda exact, rows: exact.attrition(rows, 1),
        ),
    ],
    ids=["level", "step", "remainder"],
)
def test_even_a_reader_who_knows_the_rules_cannot_fix_the_small_count(cases, publish):
    assert all(len(alike) > 1 for alike in tables_for(cases, publish))


def test_hits_and_mining_stay_rounded_and_a_change_of_policy_leaves_them_alone(study):
    add(study, ["DX"], {("x",): 437})
    queries = {
        "hit": {"kind": "exact", "from": "a", "columns": "DX", "values": "x"},
        "profile": SUMMARY | {"kind": "profile", "columns": "DX"},
        "t": SUMMARY,
    }
    study.run(person="ID", queries=queries)
    assert study.run(person="ID", queries=queries, disclosure="exact") == {"queries/t"}
    shown = [study.result(name)[0]["rows"] for name in ("hit.hits", "profile", "t")]
    assert shown == ["401 to 500", "435", "437"]
