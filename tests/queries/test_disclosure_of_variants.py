"""A variant's results less the main analysis's, or another variant's, give no small group back."""

import random
from itertools import combinations, product
from operator import contains
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp
from support.commands import read_dicts
from support.people import add

from sascsv import SasCsvError

SUMMARY = {"kind": "summary", "from": "a", "where": "BAND <= ${band}", "suppress_below": 11}
FOLDERS = ["queries", "variants/v1", "variants/v2"]


def run(study, queries, count=1, **config):
    """The main analysis has the rows of band 0. Each variant has one more band."""
    variants = {f"v{band}": {"band": band} for band in range(1, count + 1)}
    return study.run(
        **{"person": "ID"} | config, queries=queries, params={"band": 0}, variants=variants
    )


def column(name, folder="variants/v1", query="t"):
    return [row[name] for row in read_dicts(f"results/{folder}/{query}.csv")]


@pytest.mark.parametrize("person", ["ID", "none"])
def test_a_cell_that_gains_a_few_is_hidden_and_the_main_analysis_stays(study, person):
    add(study, ["G", "BAND"], {("x", 0): 40, ("x", 1): 3, ("y", 0): 5, ("z", 0): 50, ("z", 1): 20})
    queries = {"t": SUMMARY | {"by": "G", "person": person}}
    run(study, queries, 0)
    assert run(study, queries) == {"variants/v1/t"}
    assert column("rows", "queries") == ["40", "", "50"]
    assert column("rows") == ["", "", "70"]


def test_a_variant_yields_to_the_variants_before_it(study):
    add(study, ["BAND"], {(0,): 40, (1,): 20, (2,): 4})
    run(study, {"t": SUMMARY}, 2)
    assert [column("rows", folder) for folder in FOLDERS] == [["40"], ["60"], [""]]


def test_one_persons_many_rows_are_a_few(study):
    study.add("a", {"ID": [*range(40), *[7] * 30], "BAND": [0] * 40 + [1] * 30})
    run(study, {"t": SUMMARY})
    assert column("rows") == [""]


def test_a_few_more_people_among_many_more_rows(study):
    study.add("a", {"ID": [*range(40), *range(22, 42)], "BAND": [0] * 40 + [1] * 20})
    run(study, {"t": SUMMARY | {"distinct": "ID"}, "rows": SUMMARY})
    assert (column("distinct_ID"), column("rows", query="rows")) == ([""], ["60"])


@pytest.mark.parametrize("person", ["ID", "none"])
@pytest.mark.parametrize(("more", "total"), [(0, "40"), (2, ""), (11, "51")])
def test_a_few_more_values_of_any_column_that_is_counted(study, person, more, total):
    homes = [*range(40), *range(20 + more, 40 + more)]
    study.add("a", {"ID": [*range(60)], "HOME": homes, "BAND": [0] * 40 + [1] * 20})
    run(study, {"t": SUMMARY | {"distinct": ["ID", "HOME"], "person": person}})
    assert (column("distinct_ID"), column("distinct_HOME")) == (["60"], [total])


@pytest.mark.parametrize(("flag", "count", "total"), [(1, 2, ""), (None, 2, ""), (1, 15, "35")])
def test_a_measure_of_the_rows_that_were_added(study, flag, count, total):
    add(study, ["HIV", "BAND"], {(1, 0): 20, (0, 0): 50, (0, 1): 30, (flag, 1): count})
    run(study, {"t": SUMMARY | {"sum": "HIV"}})
    assert (column("rows"), column("sum_HIV")) == ([str(100 + count)], [total])


def test_a_value_that_changes_for_a_few(study):
    add(study, ["BAND"], {(0,): 40, (1,): 2, (9,): 40})
    flags = {"kind": "filter", "from": "a", "compute": {"F": "BAND <= ${band}"}}
    run(study, {"flags": flags, "t": SUMMARY | {"from": "flags", "where": None, "sum": "F"}})
    assert (column("rows"), column("sum_F", "queries"), column("sum_F")) == (["82"], ["40"], [""])


def test_people_are_compared_though_their_columns_are_computed_anew(study):
    add(study, ["BAND"], {(0,): 90, (1,): 2})
    computed = {"F": "ID < 30 + 30 * ${band}"}
    flags = {"kind": "filter", "from": "a", "where": SUMMARY["where"], "compute": computed}
    run(study, {"flags": flags, "t": SUMMARY | {"from": "flags", "where": None, "by": "F"}})
    assert (column("rows", "queries"), column("rows")) == (["60", "30"], ["", "60"])


def test_what_the_main_analysis_hides_for_a_small_cells_sake_stays_hidden(study):
    add(study, ["G", "BAND"], {("w", 0): 3, ("x", 0): 30, ("y", 0): 40, ("z", 0): 50})
    fewer = {"where": "G <> 'w' OR ${band} = 0", "by": "G"}
    run(study, {"t": SUMMARY | fewer, "all": SUMMARY | {"where": None}})
    assert column("rows", "queries") == ["", "", "40", "50"]
    assert column("rows")[0] == ""


@pytest.mark.parametrize(
    "where",
    [
        "ID IN (SELECT kept.ID FROM kept)",
        "ID IN (SELECT ID FROM kept) AND ID NOT IN (SELECT ID FROM 'none.csv')",
    ],
)
def test_the_main_analysis_is_read_with_its_own_tables_and_files(study, where):
    add(study, ["BAND"], {(0,): 40, (1,): 2, (2,): 30})
    Path("none.csv").write_text("ID\n999\n")
    kept = {"kind": "filter", "from": "a", "where": SUMMARY["where"]}
    run(study, {"kept": kept, "t": SUMMARY | {"where": where}}, 2)
    assert [column("rows", folder) for folder in FOLDERS] == [["40"], [""], ["72"]]


def attrition(study, sizes, **others):
    add(study, ["AGE", "BAND", "ARM"], sizes)
    steps = {"band": SUMMARY["where"], "adult": "AGE >= 18"}
    run(
        study, {"c": {"kind": "filter", "from": "a", "steps": steps, "suppress_below": 11}} | others
    )
    return column("rows", query="c.attrition")


@pytest.mark.parametrize(
    ("adults", "minors", "lines"),
    [
        (20, 15, ["135", "105", "70"]),
        (20, 2, ["122", "70"]),
        (3, 15, ["118", "88", ""]),
        (0, 0, ["100", "70", "50"]),
    ],
)
def test_attrition_beside_that_of_the_main_analysis(study, adults, minors, lines):
    sizes = {(30, 0, "x"): 50, (9, 0, "x"): 20, (30, 9, "x"): 30}
    assert attrition(study, sizes | {(30, 1, "x"): adults, (9, 1, "x"): minors}) == lines
    assert column("rows", "queries", "c.attrition") == [lines[0], "70", "50"]


def test_a_total_less_an_arm_that_the_variant_leaves_alone(study):
    table = SUMMARY | {"from": "c", "where": None, "by": "ARM"}
    sizes = {(30, -1, "x"): 60, (30, -1, "y"): 4, (30, 0, "y"): 40, (30, 9, "x"): 30}
    add(study, ["AGE", "BAND", "ARM"], sizes)
    cohort = {"kind": "filter", "from": "a", "steps": {"band": "BAND <= -${band}"}}
    run(study, {"c": cohort, "t": table})
    assert column("rows", query="c.attrition") == ["134", ""]


def test_a_description_hides_the_levels_that_gain_a_few(study):
    sizes = {("F", "n", 0): 50, ("M", "s", 0): 50, ("F", "n", 1): 2}
    add(study, ["SEX", "REGION", "BAND"], sizes | {("M", "n", 1): 15, ("M", "s", 1): 15})
    run(study, {"t": SUMMARY | {"kind": "describe", "counts": ["SEX", "REGION"]}})
    assert column("n") == ["", "", "67", "65"]


@pytest.mark.parametrize(
    ("settings", "figure"),
    [
        ({"sum": "D${band}"}, "sum_D1"),
        ({"mean": "P${band}"}, "mean_P1"),
        ({"kind": "describe", "counts": "D${band}"}, "n"),
    ],
)
@pytest.mark.parametrize(("more", "is_shown"), [(2, False), (20, True)])
def test_a_parameter_that_names_the_column(study, settings, figure, more, is_shown):
    flags = {f"D{n}": [int(row < 30 + n * more) for row in range(100)] for n in (0, 1)}
    pays = {f"P{n}": [row + 500 * n * (row < more) for row in range(100)] for n in (0, 1)}
    study.add("a", {"ID": [*range(100)]} | flags | pays)
    run(study, {"t": SUMMARY | {"where": None} | settings})
    assert any(column(figure)) == is_shown


@pytest.mark.parametrize("backwards", [False, True])
def test_a_flags_sum_is_a_count(study, backwards):
    add(study, ["X", "BAND"], {(0, 0): 40, (1, 0): 40, (0, 1): 30, (1, 1): 3})
    queries = {"s": SUMMARY | {"sum": "X"}, "t": SUMMARY | {"by": "X", "where": None}}
    run(study, dict(reversed(queries.items())) if backwards else queries, 0)
    shown = column("sum_X", "queries", "s")[0], column("rows", "queries")[1]
    assert shown == (("", "43") if backwards else ("40", ""))


def test_two_spreads_do_not_give_back_a_rare_third_value(study):
    sizes = {(1, 0): 40, (2, 0): 40, (3, 0): 40, (1, 1): 20, (2, 1): 20, (3, 1): 2}
    add(study, ["N", "BAND"], sizes)
    run(study, {"t": SUMMARY | {"mean": "N", "std": "N"}})
    assert (column("rows"), column("std_N")) == (["162"], [""])


def test_a_step_with_a_window_function(study):
    study.add("a", {"ID": [*range(100)] * 2, "BAND": ([0] * 60 + [1] * 2 + [9] * 38) * 2})
    steps = {"first": "row_number() OVER (PARTITION BY ID) = 1", "band": SUMMARY["where"]}
    cohort = {"kind": "filter", "from": "a", "steps": steps}
    run(study, {"c": cohort, "t": SUMMARY | {"from": "c", "where": None}})
    assert (column("rows", "queries"), column("rows")) == (["60"], [""])


def test_the_main_analysis_cannot_wait_for_a_variant(study):
    add(study, ["BAND"], {(0,): 40})
    late = SUMMARY | {"where": "ID < (SELECT max(rows) FROM 'results/variants/v1/t.csv')"}
    with pytest.raises(SasCsvError, match="a variant is made after the main analysis"):
        run(study, {"t": SUMMARY, "late": late})


def test_the_report_gives_no_count_near_a_published_total(study):
    add(study, ["BAND"], {(0,): 80, (1,): 3})
    run(study, {"t": SUMMARY}, 0)
    assert column("rows", "queries") == ["80"]
    assert ">83<" not in Path("results/report.html").read_text()


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize(
    ("settings", "figure"),
    [
        ({}, "rows"),
        ({"by": "source_dataset"}, "rows"),
        ({"kind": "correlate", "columns": ["X", "Y"]}, "r"),
    ],
)
def test_a_profile_and_a_result_over_a_few_rows_less(study, settings, figure, backwards):
    for year, rows in (("y1", range(100)), ("y2", range(100, 250))):
        study.add(year, {"ID": [*rows], "X": [*rows], "Y": [n % 7 for n in rows]})
    whole = {"kind": "profile", "from": "y?", "columns": "X", "suppress_below": 11}
    queries = {"p": whole, "t": SUMMARY | {"from": "y?", "where": "ID > 2"} | settings}
    run(study, dict(reversed(queries.items())) if backwards else queries, 0)
    shown = all(column("rows", "queries", "p")), all(column(figure, "queries"))
    assert shown == (not backwards, backwards)


def test_a_variant_may_fit_the_same_rows_otherwise_but_not_cut_them(study):
    study.add("a", {"ID": [*range(200)], "X0": [*range(200)], "X1": [n % 50 for n in range(200)]})
    fit = {"kind": "mixture", "where": None, "response": "X${band}", "components": 1}
    curve = {"kind": "density", "where": None, "column": "X0", "bandwidth": "2${band}"}
    run(study, {"t": SUMMARY | fit, "d": SUMMARY | curve})
    assert any(column("estimate"))
    assert [any(column("density", folder, "d")) for folder in FOLDERS[:2]] == [True, False]


MINING = [
    ({"kind": "profile", "columns": "X"}, "rows"),
    ({"kind": "density", "column": "X"}, "density"),
    ({"kind": "correlate", "columns": ["X", "Y"]}, "r"),
    ({"kind": "associations", "columns": ["A", "B"]}, "lift"),
    ({"kind": "mixture", "response": "X", "components": 1}, "estimate"),
]


@pytest.mark.parametrize(("settings", "figure"), MINING, ids=[s["kind"] for s, _ in MINING])
def test_mining_shows_nothing_in_a_variant_or_beside_nearly_the_same_rows(
    study, capsys, settings, figure
):
    draw = random.Random(0)
    columns = {name: [draw.gauss(0, 1) for _ in range(600)] for name in "XY"}
    columns |= {"A": draw.choices("ab", k=600), "B": draw.choices("cd", k=600)}
    study.add("a", columns | {"ID": [*range(600)], "BAND": [0] * 500 + [1] * 100})
    query = SUMMARY | settings
    others = {"near": query | {"where": "ID < 497"}, "far": query | {"where": "ID < 400"}}
    run(study, {"t": query} | others)
    assert [any(column(figure, "queries", q)) for q in ("t", *others)] == [True, False, True]
    assert not any(column(figure))
    said = capsys.readouterr().err
    assert "v1/t: suppress_below leaves out all" in said
    assert "near: suppress_below leaves out the figures" in said


class Reader:
    """Knows the config, and even which groups are empty. Uses integer programming."""

    def __init__(self, sizes):
        self.sizes, self.facts = sizes, []
        for band, arm, sex, flag in product(range(4), "ABC", "FM", (0, 1)):
            group = self.group([band], arm, sex, [flag])
            ends = (1, 999) if group @ list(sizes.values()) else (0, 0)
            self.facts.append(LinearConstraint([group], *ends))

    def group(self, bands, arms="ABC", sexes="FM", flags=(0, 1)):
        allowed = (bands, arms, sexes, flags)
        return np.array([all(map(contains, allowed, atom)) for atom in self.sizes], float)

    def learn(self, count, band, *others):
        if count:
            group = self.group(range(band + 1), *others)
            self.facts.append(LinearConstraint([group], int(count), int(count)))

    def small_groups_known(self):
        bands = [range(low, high) for low, high in combinations(range(4), 2)]
        for own in product(bands, [*"ABC", "AB", "ABC"], [*"FM", "FM"], [[0], [1], [0, 1]]):
            group = self.group(*own)
            if 0 < (size := group @ list(self.sizes.values())) < 11:
                others = (LinearConstraint([group], *ends) for ends in ((0, size - 1), (size + 1,)))
                if not any(self.allows(other) for other in others):
                    yield own

    def allows(self, fact):
        nothing, facts = np.zeros(len(self.sizes)), [*self.facts, fact]
        return milp(nothing, constraints=facts, integrality=1, bounds=(0, 999)).success


@pytest.mark.parametrize("seed", range(8))
def test_no_small_group_can_be_worked_out_from_all_analyses(study, seed):
    draw = random.Random(seed)
    rare = draw.choice([[1], [0, 0, 1, 4], [0, 1, 4, 10]])
    sizes = {
        atom: draw.choice([*rare, *draw.sample(range(11, 90), 3 if atom[3] else 8)])
        for atom in product(range(4), "ABC", "FM", [0, 1][: 1 + seed % 2])
    }
    reader = Reader(sizes)
    add(study, ["BAND", "ARM", "SEX", "FLAG"], reader.sizes)
    summaries = {
        f"t{n}": SUMMARY | {"by": draw.sample(["ARM", "SEX"], draw.randrange(3)), "sum": "FLAG"}
        for n in range(draw.randint(1, 2))
    }
    steps = {"band": SUMMARY["where"], "arm": "ARM < 'C'"}
    table = {"kind": "describe", "from": "c", "by": "ARM", "counts": "SEX", "suppress_below": 11}
    cohort = {"c": {"kind": "filter", "from": "a", "steps": steps}, "d": table}
    has_cohort, bands = seed % 4 > 1, draw.sample(range(3), 3)
    variants = {"v1": {"band": bands[1]}, "v2": {"band": bands[2]}}
    queries = summaries | (cohort if has_cohort else {})
    study.run(person="ID", queries=queries, params={"band": bands[0]}, variants=variants)

    for folder, band in zip(FOLDERS, bands, strict=True):
        for row in (
            row for name in summaries for row in read_dicts(f"results/{folder}/{name}.csv")
        ):
            cell = (row.get("ARM", "ABC"), row.get("SEX", "FM"))
            reader.learn(row["rows"], band, *cell)
            reader.learn(row["sum_FLAG"], band, *cell, [1])
        if has_cohort:
            for row in read_dicts(f"results/{folder}/c.attrition.csv"):
                step = row["step"].split("; ")[-1]
                reader.learn(
                    row["rows"], 3 if step == "a" else band, "AB" if step == "arm" else "ABC"
                )
            for row, arm in product(read_dicts(f"results/{folder}/d.csv"), "AB"):
                reader.learn(n := row.get(f"n_{arm}"), band, arm, row["level"])
                if int(n or 0):
                    reader.learn(round(100 * int(n) / float(row[f"percent_{arm}"])), band, arm)
    assert len(reader.facts) > len(Reader(sizes).facts)
    assert list(reader.small_groups_known()) == []
