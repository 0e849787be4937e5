"""Figures of two columns give no small group back, if one column lies within the other."""

import random

import pytest
from support.commands import read_dicts
from support.people import add

QUERY = {"from": "a", "suppress_below": 11}


def run(study, names, sizes, person="ID", **queries):
    add(study, names, sizes)
    study.run(person=person, queries={name: QUERY | query for name, query in queries.items()})
    return [row for name in queries for row in read_dicts(f"results/queries/{name}.csv")]


@pytest.mark.parametrize("person", ["ID", None])
@pytest.mark.parametrize(("more", "total"), [(2, ""), (20, "60")])
def test_a_flag_within_another(study, person, more, total):
    sizes = {(1, 1): 40, (0, 1): more, (0, 0): 60}
    query = {"kind": "summary", "sum": ["STRICT", "LOOSE"]}
    [row] = run(study, ["STRICT", "LOOSE"], sizes, person, t=query)
    assert (row["sum_STRICT"], row["sum_LOOSE"]) == ("40", total)


@pytest.mark.parametrize("person", ["ID", None])
@pytest.mark.parametrize(("neither", "total"), [(2, ""), (0, "42"), (20, "42")])
def test_flags_that_cover_nearly_everyone(study, person, neither, total):
    sizes = {(1, 0): 40, (0, 1): 42, (0, 0): neither}
    [row] = run(study, "MF", sizes, person, t={"kind": "summary", "sum": ["M", "F"]})
    assert (row["sum_M"], row["sum_F"]) == ("40", total)


@pytest.mark.parametrize("person", ["ID", None])
def test_flags_that_are_close_by_chance_are_shown(study, person):
    sizes = {(1, 1): 14, (0, 1): 3, (1, 0): 2, (0, 0): 60}
    rows = run(study, "AB", sizes, person, t={"kind": "describe", "counts": ["A", "B"]})
    assert [row["n"] for row in rows] == ["63", "16", "62", "17"]


def test_a_description_with_no_small_level(study):
    sizes = {(1, 1): 40, (0, 1): 2, (0, 0): 60}
    rows = run(study, "AB", sizes, t={"kind": "describe", "counts": ["A", "B"]})
    assert [row["n"] for row in rows] == ["62", "40", "", ""]


@pytest.mark.parametrize("is_split", [False, True])
@pytest.mark.parametrize("order", [["REGION", "STATE"], ["STATE", "REGION"]])
@pytest.mark.parametrize("seed", range(3))
def test_a_region_less_its_shown_states(study, seed, order, is_split):
    draw = random.Random(seed)
    sizes = {
        (region, f"{region}{n}"): draw.randint(*((6, 9) if region < "c" and not n else (30, 300)))
        for region in "abcd"
        for n in range(4)
    }
    parts = [[name] for name in order] if is_split else [order]
    queries = {f"t{n}": {"kind": "describe", "counts": part} for n, part in enumerate(parts)}
    rows = run(study, ["REGION", "STATE"], sizes, **queries)
    shown = {row["level"]: int(row["n"]) for row in rows if row["n"]}
    assert {"c", "d"} < set(shown)
    for region in set("abcd") & set(shown):
        rest = shown[region] - sum(shown.get(f"{region}{n}", 0) for n in range(4))
        assert rest == 0 or rest >= 11


@pytest.mark.parametrize("person", ["ID", None])
@pytest.mark.parametrize("key", ["by", "sum"])
@pytest.mark.parametrize("more", [2, 20])
def test_a_summary_for_each_of_the_two(study, person, key, more):
    queries = {f"t{name}": {"kind": "summary", key: name} for name in "AB"}
    rows = run(study, "AB", {(1, 1): 40, (0, 1): more, (0, 0): 60}, person, **queries)
    assert rows[-1]["rows" if key == "by" else "sum_B"] == ("" if more == 2 else "60")


@pytest.mark.parametrize("person", ["ID", None])
@pytest.mark.parametrize("cap", [1000, None])
@pytest.mark.parametrize(("capped", "is_shown"), [(1, False), (20, True)])
def test_an_amount_beside_the_same_with_a_cap(study, person, cap, capped, is_shown):
    sizes = {(n, n): 1 for n in range(100)} | {(5000 + n, cap): 1 for n in range(capped)}
    query = {"kind": "summary", "sum": ["PAID", "CAPPED"]}
    [row] = run(study, ["PAID", "CAPPED"], sizes, person, t=query)
    assert (bool(row["sum_PAID"]), bool(row["sum_CAPPED"])) == (True, is_shown)


@pytest.mark.parametrize("names", [["ANY", "STAYS"], ["STAYS", "ANY"]])
@pytest.mark.parametrize(("twice", "is_shown"), [(2, False), (20, True)])
def test_a_count_beside_its_flag(study, names, twice, is_shown):
    sizes = {(0, 0): 60, (1, 1): 40, (1, 2): twice}
    [row] = run(study, ["ANY", "STAYS"], sizes, t={"kind": "summary", "sum": names})
    assert [bool(row[f"sum_{name}"]) for name in names] == [True, is_shown]


@pytest.mark.parametrize(("twice", "is_shown"), [(2, False), (20, True)])
def test_a_mean_count_beside_the_levels_of_its_flag(study, twice, is_shown):
    sizes = {(0, 0): 60, (1, 1): 40, (1, 2): twice}
    query = {"kind": "describe", "counts": "ANY", "means": "STAYS"}
    stays, *levels = run(study, ["ANY", "STAYS"], sizes, t=query)
    assert (bool(stays["mean"]), [row["n"] for row in levels]) == (
        is_shown,
        ["60", f"{40 + twice}"],
    )


@pytest.mark.parametrize("settings", [{"counts": "DIED", "means": "Y"}, {"means": ["X", "Y"]}])
@pytest.mark.parametrize(("lacking", "n"), [(0, "40"), (2, ""), (20, "40")])
def test_those_with_a_value_beside_those_who_could_have_one(study, settings, lacking, n):
    sizes = {(1, n, 500 + n): 1 for n in range(40)} | {(0, None, None): 60}
    sizes |= {(1, n, None): 1 for n in range(lacking)}
    rows = run(study, ["DIED", "X", "Y"], sizes, t={"kind": "describe"} | settings)
    [row] = [row for row in rows if row["variable"] == "Y"]
    assert (row["n"], float(row["mean"])) == (n, pytest.approx(519.5, abs=1))


@pytest.mark.parametrize(
    ("kind", "key", "values", "figure"),
    [
        ("describe", "counts", ["N = 1", "N >= 1"], "n"),
        ("summary", "sum", ["least(5 * N, 5)", "5 * N"], "sum_V1"),
    ],
)
@pytest.mark.parametrize(("more", "is_shown"), [(2, False), (20, True)])
def test_columns_that_two_filters_compute(study, kind, key, values, figure, more, is_shown):
    study.add("a", {"ID": [*range(100)], "N": [0] * 30 + [1] * (70 - more) + [2] * more})
    queries = {}
    for n, value in enumerate(values):
        queries[f"f{n}"] = {"kind": "filter", "from": "a", "compute": {f"V{n}": value}}
        queries[f"t{n}"] = QUERY | {"kind": kind, "from": f"f{n}", key: f"V{n}"}
    study.run(person="ID", queries=queries)
    assert any(row[figure] for row in read_dicts("results/queries/t1.csv")) == is_shown


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("full", "abc")
def test_people_in_many_cells_beside_their_total(study, full, backwards):
    people = {group: [*range(0, 100, 2)] for group in "abc"} | {full: [*range(98)]}
    people |= {"all": [*range(100)]}
    rows = [(group, who) for group, ids in people.items() for who in ids]
    study.add("a", {"G": [group for group, _ in rows], "ID": [who for _, who in rows]})
    total = QUERY | {"kind": "summary", "distinct": "ID"}
    queries = [("s", total), ("t", total | {"by": "G"})]
    study.run(person="ID", queries=dict(reversed(queries) if backwards else queries))
    [everyone] = read_dicts("results/queries/s.csv")
    shown = {row["G"]: row["distinct_ID"] for row in read_dicts("results/queries/t.csv")}
    assert (everyone["distinct_ID"], shown[full]) == (("", "98") if backwards else ("100", ""))


def test_a_distinct_count_is_not_hidden_for_anothers_sake(study):
    sizes = {(arm, site): 5 for arm, sites in (("x", 28), ("y", 30)) for site in range(sites)}
    total = {"kind": "summary", "distinct": "SITE"}
    rows = run(study, ["ARM", "SITE"], sizes, s=total, t=total | {"by": "ARM"})
    assert [(row["rows"], row["distinct_SITE"]) for row in rows] == [
        ("290", "30"),
        ("140", ""),
        ("150", "30"),
    ]
