"""By default every figure of a summary, a description or an attrition table is rounded."""

import math
import random
from datetime import date, timedelta
from pathlib import Path

import pytest
from support import bands
from support.bands import numbers
from support.commands import read_dicts
from support.people import add

from sascsv import SasCsvError

SUMMARY = {"kind": "summary", "from": "a", "suppress_below": 11}
DESCRIBE = SUMMARY | {"kind": "describe"}


def published(study, query=SUMMARY, threads=2, **settings):
    return study.query(threads, {"person": "ID"}, **query | settings)


def close_to(*values):
    return [None if value is None else pytest.approx(float(value), rel=1e-9) for value in values]


def random_claims(draw, repeats):
    amounts = {
        "PAY": lambda: round(draw.lognormvariate(4, 1.5), 2) * draw.choice([1, 1, 1, -1, 0]),
        "AGE": lambda: draw.choice([None, *range(60, 70)]),
        "FLAG": lambda: int(draw.random() < 0.15),
        "LAB": lambda: draw.gauss(0.007, 0.002),
    }
    sizes = {f"g{size}": size for size in (1, 10, 11, 21, 40, 90, 400)}
    return [
        {"ID": 1000 * size + n, "G": group} | {name: make() for name, make in amounts.items()}
        for group, size in sizes.items()
        for n in range(size)
        for _ in range(draw.choice([1, 1, 2, 3, 30 * (n == 7) + 1]) if repeats else 1)
    ]


@pytest.mark.parametrize(("threshold", "width"), [(11, 10), (5, 10), (12, 20)])
@pytest.mark.parametrize("repeats", [False, True])
def test_a_summary_agrees_with_plain_loops(study, threshold, width, repeats):
    claims = random_claims(random.Random(threshold), repeats)
    study.add("a", {name: [claim[name] for claim in claims] for name in claims[0]})
    names = ["PAY", "AGE", "FLAG", "LAB"]
    settings = {"sum": names, "mean": names, "std": names, "suppress_below": threshold}
    rows = published(study, by="G", distinct="ID", **settings)
    assert {row["G"] for row in rows} == {f"g{n}" for n in (11, 21, 40, 90, 400) if n > width}
    for row in rows:
        own = [claim for claim in claims if claim["G"] == row["G"]]
        assert numbers(row, "rows", "distinct_ID") == close_to(
            bands.total([(claim["ID"], 1) for claim in own], width),
            bands.count(len({claim["ID"] for claim in own}), width),
        )
        for name in names:
            pairs = [(claim["ID"], claim[name]) for claim in own if claim[name] is not None]
            assert numbers(row, f"sum_{name}", f"mean_{name}", f"std_{name}") == close_to(
                bands.total(pairs, width), *bands.moments(pairs, width)[1:]
            ), (row["G"], name)
    assert all(next(row for row in rows if row["G"] == "g400").values())
    Path("results/queries/q.csv").unlink()
    assert published(study, threads=1, by="G", distinct="ID", **settings) == rows


@pytest.mark.parametrize(
    ("size", "shown"), [(0, ""), (10, ""), (11, "15"), (20, "15"), (21, "25"), (1000, "995")]
)
def test_a_count_is_the_middle_of_its_band(study, size, shown):
    study.add("a", {"ID": [*range(1000)], "FLAG": [int(n < size) for n in range(1000)]})
    [everyone], [flagged] = published(study, sum="FLAG"), published(study, where="FLAG = 1")
    assert (everyone["sum_FLAG"], flagged["rows"]) == (shown, shown)


def test_a_small_group_goes_with_its_labels(study):
    study.add("a", {"ID": [*range(43), *[99] * 50], "ZIP": ["usual"] * 40 + ["Zxqv"] * 53})
    formats = ["csv", "parquet", "sas7bdat"]
    assert published(study, by="ZIP", formats=formats) == [{"ZIP": "usual", "rows": "35"}]
    files = [*Path("results/queries").iterdir(), *Path("results").glob("*.*")]
    assert not any(b"Zxqv" in path.read_bytes() for path in files if path.is_file())


def test_a_band_is_as_wide_as_any_one_persons_part(study):
    """Two sums that differ by one person differ by nothing, or by a power of two."""
    study.add("a", {"ID": [*range(901)], "PAY": [100] * 900 + [5000]})
    assert published(study, sum="PAY")[0]["sum_PAY"] == str(int(11.5 * 8192))


def test_payments_that_were_reversed_do_not_count_as_people(study):
    reversed_ = [(n, pay) for n in range(40) for pay in (10.1, 20.2, -30.3)]
    ids, pays = zip(*reversed_, (40, 900), (41, 900), (42, 900), strict=True)
    study.add("a", {"ID": ids, "PAY": pays})
    assert published(study, sum="PAY")[0]["sum_PAY"] == ""


def test_rows_with_no_id_are_one_part_and_no_person(study):
    study.add("a", {"ID": [*range(10), *[None] * 30, *range(500)], "G": ["x"] * 40 + ["y"] * 500})
    assert [row["G"] for row in published(study, by="G")] == ["y"]
    assert published(study)[0]["rows"] == "528"  # a band of 32, for the 30 rows


def test_a_spread_that_would_be_all_rounding_error_is_left_out(study):
    draw = random.Random(0)
    study.add("a", {"ID": [*range(300)], "X": [draw.gauss(1_040_000, 5) for _ in range(300)]})
    [row] = published(study, mean="X", std="X")
    assert (float(row["mean_X"]), row["std_X"]) == (pytest.approx(1_040_000, rel=0.002), "")


def test_quantiles_are_coarse_unless_shared_and_ends_are_hidden_unless_shared(study):
    steps = range(30)
    columns = {
        "ID": [*steps],
        "DOB": [date(1950, 3, 1) + timedelta(n) for n in steps],
        "SEEN": [1_778_400_000 + 3600 * n for n in steps],
        "AT": [13 * 3600 + 60 * n for n in steps],
        "NAME": [f"N{n:02}" for n in steps],
        "PAY": [1234.5 + n for n in steps],
        "AGE": [18] * 11 + [*range(140, 159)],
        "DAYS": [1] * 5 + [365] * 20 + [400] * 5,
    }
    study.add("a", columns, formats={"SEEN": "DATETIME", "AT": "TIME"})
    [row] = published(study, min="*", max="*", median="*", mean="ID")
    assert {key: value for key, value in row.items() if value} == {
        "rows": "25",
        "min_AGE": "18",
        "median_DOB": "1950-03-01",
        "median_SEEN": "2016-05-01 00:00:00",
        "median_AT": "13:00:00",
        "median_PAY": "1200",
        "median_AGE": "140",
        "median_DAYS": "365",
    }
    assert published(study, median="PAY", where="ID < 20")[0]["median_PAY"] == ""


def test_distinct_values_have_bands_as_wide_as_each_person_needs(study):
    ids = [n for n in range(100) for _ in range(5)]
    columns = {"ID": ids, "CLAIM": [*range(500)], "SITE": [n % 28 for n in range(500)]}
    columns["RARE"] = [n if n < 50 else None for n in range(500)]
    study.add("a", columns)
    study.add("b", {"ID": [*range(200), *[200] * 100], "CLAIM": [*range(300)]})
    [row] = published(study, distinct=["CLAIM", "SITE", "RARE"])
    assert list(row.values()) == ["475", "475", "25", ""]
    assert published(study, SUMMARY | {"from": "b"}, distinct="CLAIM")[0]["distinct_CLAIM"] == "320"


def test_without_a_person_the_counted_column_may_be_one(study):
    study.add("a", {"ID": [*range(30), *[99] * 30], "G": ["x"] * 30 + ["y"] * 30})
    assert [row["G"] for row in study.query(**SUMMARY, by="G", distinct="ID")] == ["x"]


def test_many_columns_and_special_missing_groups(study):
    columns = {f"X{n}": [n + 1] * 90 for n in range(30)}
    study.add("a", {"ID": [*range(45)] * 2, "G": [".A", None, 1] * 30} | columns)
    rows = published(study, by="G", sum="X*")
    assert sorted(row["G"] for row in rows) == ["", ".A", "1"]
    assert [rows[0][f"sum_X{n}"] for n in range(30)] == [str(30 * (n + 1)) for n in range(30)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"by": "ID"}, "the person's column"),
        ({"compute": {"N": "(SELECT count(*) FROM a)"}}, "only the result's columns"),
        ({"from": "endless", "sum": "X"}, "holds an infinite value"),
    ],
)
def test_refusals(study, settings, message):
    study.add("a", {"ID": [*range(30)]})
    endless = {"kind": "sql", "sql": "SELECT ID, 'inf'::DOUBLE AS X FROM a"}
    with pytest.raises(SasCsvError, match=message):
        study.run(person="ID", queries={"endless": endless, "q": SUMMARY | settings})


def test_a_threshold_of_one_protects_nothing(study):
    study.add("a", {"ID": [1, 2]})
    assert published(study, suppress_below=1) == [{"rows": "2"}]


def test_a_description_derives_all_else_from_its_rounded_figures(study):
    sizes = {("a", "F", 40): 63, ("a", "M", 57): 38, ("b", "F", 44): 21, ("b", "M", 61): 90}
    add(study, ["ARM", "SEX", "AGE"], sizes | {("Zxqv", "F", 30): 4})
    age, women, men = published(study, DESCRIBE, by="ARM", means="AGE", counts="SEX")
    assert "n_Zxqv" not in age
    assert numbers(women, "n_a", "percent_a", "n_b") == close_to(65, 6500 / 105, 25)
    p, q = 35 / 105, 85 / 115
    assert float(men["smd"]) == pytest.approx((p - q) / math.sqrt((p - p * p + q - q * q) / 2))
    ages = list(enumerate([40] * 63 + [57] * 38))
    assert numbers(age, "n_a", "mean_a", "sd_a") == close_to(*bands.moments(ages))


@pytest.mark.parametrize(("rare", "pooled"), [(0, []), (3, []), (8, [("(other)", "25")])])
def test_rare_levels_are_pooled_and_a_few_look_like_none(study, rare, pooled):
    sizes = {("usual",): 100 - 3 * rare * (rare < 8)} | {(f"r{n}",): rare for n in range(3)}
    add(study, ["DX"], sizes)
    rows = published(study, DESCRIBE, counts="DX")
    assert [(row["level"], row["n"]) for row in rows] == [("usual", "95"), *pooled]


def test_a_description_of_a_small_group_names_no_level(study):
    add(study, ["ARM", "DX", "AGE"], {("a", "x", 40): 7})
    rows = published(study, DESCRIBE, by="ARM", counts="DX", means="AGE")
    assert rows == [{"variable": "AGE", "level": ""}]


@pytest.mark.slow
def test_a_variants_table_is_as_complete_as_the_main_one_and_waits_for_nothing(study):
    draw = random.Random(0)
    flags = {f"F{n}": draw.choices([0, 1], [3, 1], k=500) for n in range(20)}
    ages = [draw.gauss(50, 12) for _ in range(500)]
    study.add("a", {"ID": [*range(500)], "ARM": ["a", "b"] * 250, "AGE": ages} | flags)
    table = DESCRIBE | {"where": "ID >= ${n}", "by": "ARM", "counts": "F*", "means": "AGE"}
    config = {"person": "ID", "queries": {"t": table}, "variants": {"v": {"n": 3}}}
    study.run(**config, params={"n": 0})
    main, variant = (read_dicts(f"results/{f}/t.csv") for f in ("queries", "variants/v"))
    assert all(row["n_a"] and row["n_b"] and row["smd"] for row in [*main, *variant])
    assert len(main) == len(variant) == 41
    assert study.run(**config, params={"n": 1}) == {"queries/t"}


def attrition(study, ids, passed, **others):
    study.add("a", {"ID": ids, "PASSED": passed})
    steps = {f"s{n}": f"PASSED >= {n}" for n in range(1, max(passed) + 1)}
    query = {"kind": "filter", "from": "a", "steps": steps}
    own = {} if others else {"suppress_below": 11}
    study.run(person="ID", queries={"q": query | own} | others)
    return [tuple(row.values()) for row in read_dicts("results/queries/q.attrition.csv")]


def test_every_step_has_its_line_and_excluded_rows_are_rounded_on_their_own(study):
    passed = [0] * 19 + [1] * 3 + [3] * 45 + [4] * 4
    assert attrition(study, [*range(71)], passed) == [
        ("a", "75", "75", "0"),
        ("s1", "55", "55", "15"),
        ("s2", "45", "45", ""),
        ("s3", "45", "45", ""),
        ("s4", "", "", "45"),
    ]
    assert len(study.result("q")) == 4


def test_attrition_follows_the_studys_threshold_and_counts_people(study):
    ids, passed = [0] * 30 + [*range(1, 61)], [0] * 30 + [1] * 20 + [2] * 40
    assert attrition(study, ids, passed, t=SUMMARY | {"from": "q"}) == [
        ("a", "80", "65", "0"),
        ("s1", "55", "55", ""),
        ("s2", "35", "35", "15"),
    ]


def test_a_profiles_outer_percentiles_do_not_count_a_few(study):
    flags = {f"F{few}": [1] * few + [0] * (150 - few) for few in (1, 2, 5)}
    study.add("a", {"ID": [*range(150)]} | flags)
    rows = published(study, kind="profile", columns="F*")
    assert {(row["p1"], row["p75"], row["p99"], row["max"]) for row in rows} == {("0", "0", "", "")}
