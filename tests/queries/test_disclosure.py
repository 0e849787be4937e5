"""Nothing that is published under `suppress_below` rests on, or gives back, a small group."""

import random
import re
from datetime import date, timedelta
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp
from support.commands import files_below, read_dicts

from sascsv import SasCsvError
from sascsv.queries.disclosure.remainders import Remainder, remainders

SUMMARY = {"kind": "summary", "from": "a", "suppress_below": 11}


def summary(study, **settings):
    return study.query(config={"person": "ID"}, **SUMMARY | settings)


@pytest.mark.parametrize(("with_value", "is_shown"), [(1, False), (10, False), (11, True)])
def test_a_measure_is_judged_by_those_who_have_a_value(study, with_value, is_shown):
    pays = [100 + 7 * n if n < with_value else None for n in range(30)]
    study.add("a", {"ID": [*range(30)], "PAY": pays})
    [row] = summary(study, sum="PAY", mean="PAY", std="PAY")
    assert row.pop("rows") == "30"
    assert [bool(value) for value in row.values()] == [is_shown] * 3


def test_one_persons_many_values_are_few(study):
    study.add("a", {"ID": [*range(20), *[99] * 20], "PAY": [None] * 20 + [*range(20)]})
    assert summary(study, sum="PAY") == [{"rows": "40", "sum_PAY": ""}]


@pytest.mark.parametrize(
    ("values", "total"),
    [
        ([1] * 3 + [0] * 1997, ""),
        ([0] * 3 + [1] * 1997, ""),
        ([4, 6, 6] + [5] * 1997, ""),
        ([1] * 11 + [0] * 1989, "11"),
        ([0] * 2000, "0"),
    ],
)
@pytest.mark.parametrize("person", ["ID", "none"])
def test_a_column_that_is_constant_in_all_but_a_few(study, values, total, person):
    study.add("a", {"ID": [*range(2000)], "HIV": values})
    [row] = summary(study, sum="HIV", mean="HIV", person=person)
    assert (row["rows"], row["sum_HIV"], bool(row["mean_HIV"])) == ("2000", total, bool(total))


def test_a_spread_does_not_give_back_a_rare_third_value(study):
    study.add("a", {"ID": [*range(103)], "N": [0] * 50 + [1] * 50 + [2] * 3})
    [row] = summary(study, mean="N", std="N")
    assert (bool(row["mean_N"]), row["std_N"]) == (True, "")


def test_a_sum_over_its_mean_does_not_count_the_few_who_lack_a_value(study):
    study.add("a", {"ID": [*range(40)], "PAY": [None] * 3 + [*range(37)]})
    assert summary(study, sum="PAY", mean="PAY") == [
        {"rows": "", "sum_PAY": "666", "mean_PAY": "18"}
    ]


@pytest.mark.parametrize(
    ("settings", "shown"),
    [
        ({"mean": "PAY", "distinct": "ID"}, ["mean_PAY"]),
        ({"std": "PAY"}, ["std_PAY"]),
        ({"mean": ["PAY", "AGE"], "std": "PAY"}, ["rows", "mean_AGE"]),
        ({"mean": ["HALF", "FEWER"]}, ["rows", "mean_HALF"]),
    ],
)
def test_a_fractions_digits_do_not_count_the_few_who_lack_a_value(study, settings, shown):
    def lacking(count):
        return [None] * count + [n * n + count for n in range(count, 100)]

    columns = {"AGE": lacking(0), "PAY": lacking(3), "HALF": lacking(50), "FEWER": lacking(53)}
    study.add("a", {"ID": [*range(100)]} | columns)
    [row] = summary(study, **settings)
    assert [name for name, value in row.items() if value] == shown


def test_a_mean_yields_to_another_summarys_rows(study):
    study.add("a", {"ID": [*range(100)], "PAY": [None] * 3 + [n * n for n in range(97)]})
    study.run(queries={"all": SUMMARY, "pay": SUMMARY | {"mean": "PAY"}})
    assert study.result("pay") == [{"rows": "100", "mean_PAY": ""}]


def test_ends_and_middles_need_enough_at_or_beyond_them(study):
    days = [date(1950, 1, 1) + timedelta(n) for n in range(30)]
    names = [f"N{n:02}" for n in range(30)]
    study.add(
        "a", {"ID": [*range(30)], "DOB": days, "NAME": names, "AGE": [18] * 11 + [*range(40, 59)]}
    )
    columns = ["DOB", "NAME", "AGE", "ID"]
    [row] = summary(study, min=columns, max=columns, median=["DOB", "ID"])
    assert {key: value for key, value in row.items() if value} == {
        "rows": "30",
        "min_AGE": "18",
        "median_DOB": "1950-01-15",
    }
    assert summary(study, median="DOB", where="ID < 15")[0]["median_DOB"] == ""


def test_groups_by_person_are_refused(study):
    study.add("a", {"ID": [*range(30)]})
    with pytest.raises(SasCsvError, match="only the ids"):
        summary(study, by="ID")


def test_the_sql_holds_no_figure_from_the_data(study):
    for name, rows in (("a1", 503), ("a2", 211)):
        groups = ["rare"] * 3 + ["usual"] * (rows - 3)
        study.add(name, {"ID": [*range(rows)], "G": groups, "X": [7777.0] * 3 + [1.0] * (rows - 3)})
    common = {"from": "a?", "suppress_below": 11}
    density = {"kind": "density", "column": "X", "by": "G"}
    study.run(person="ID", queries={"q": SUMMARY | common | {"by": "G"}, "d": density | common})
    for name in ("q.sql", "d.sql", "q.csv.json"):
        assert not re.search(r"\b(503|211|714|4900)\b", Path("results/queries", name).read_text())


def test_a_count_that_is_blurred_in_one_table_is_blurred_in_all(study):
    study.add("a", {"ID": [*range(437)], "G": ["rare"] * 3 + ["usual"] * 434})
    study.add("b", {"ID": [*range(437)] * 2})
    queries = {"t": SUMMARY | {"by": "G"}, "same": {"kind": "filter", "from": "b"}}
    study.run(person="ID", queries=queries)
    report = Path("results/report.html").read_text()
    assert ">400 to 499<" in report
    assert ">437<" not in report


def test_a_small_step_blurs_both_counts_wherever_they_stand(study):
    study.add("a", {"ID": [*range(437)]})
    study.add("b", {"ID": [*range(437)] * 2})
    fewer = {"kind": "filter", "from": "a", "where": "ID > 2"}
    study.run(
        person="ID", queries={"f": fewer, "t": SUMMARY, "b2": {"kind": "filter", "from": "b"}}
    )
    report = Path("results/report.html").read_text()
    assert [f">{count}<" in report for count in (437, 434, 874)] == [False, False, True]


@pytest.mark.parametrize("earlier", [{"kind": "split", "by": "G"}, {"kind": "profile"}])
def test_a_querys_old_files_go(study, earlier):
    study.add("a", {"ID": [1, 2], "G": ["x", "y"]})
    study.query(from_="a", **earlier)
    summary(study, by="G")
    assert files_below("results/queries") == ["q.csv", "q.csv.json", "q.sql"]


@pytest.mark.parametrize(
    "query",
    [
        {"kind": "unique", "from": "wide", "columns": "NAME_SMYTH"},
        {"kind": "summary", "from": "wide", "sum": "NAME_*"},
        {"kind": "filter", "from": "wide", "where": "NAME_SMYTH = 'x'"},
        {"kind": "sql", "sql": "SELECT NAME_SMYTH FROM wide"},
    ],
)
def test_no_name_that_came_from_data_is_in_a_message(study, query):
    study.add("a", {"ID": [1], "NAME": ["SMITH"]})
    wide = {"kind": "transpose", "from": "a", "by": "ID", "names_from": "NAME"}
    with pytest.raises(SasCsvError) as fault:
        study.run(queries={"wide": wide | {"values_from": "NAME"}, "q": query})
    logs = "".join(path.read_text() for path in Path("logs").rglob("*.log"))
    assert "failed" in logs
    assert "SMITH" not in str(fault.value) + logs


def test_two_summaries_that_differ_by_a_few_people(study):
    study.add(
        "a", {"ID": [*range(100)], "AGE": [17] * 3 + [30] * 97, "G": ["x", "y"] * 49 + ["z"] * 2}
    )
    adults, young = SUMMARY | {"where": "AGE >= 18"}, SUMMARY | {"where": "ID < 50"}
    study.run(person="ID", queries={"all": SUMMARY, "adults": adults, "young": young})
    rows = [study.result(name)[0]["rows"] for name in ("all", "adults", "young")]
    assert rows == ["100", "", "50"]


@pytest.mark.parametrize("person", ["ID", "none"])
@pytest.mark.parametrize(
    "others",
    [
        [{"by": "SEX"}, {"where": "SEX = 'F' AND AGE >= 18"}],
        [{"where": "SEX = 'F' AND AGE >= 18"}, {"by": "SEX", "select": ["SEX", "sum_PAY"]}],
        [{}, {"from": "adults"}],
        [{"by": "SEX"}, {}, {"where": "REGION = 'A'"}, {"where": "REGION = 'B'"}],
    ],
)
def test_the_last_of_several_summaries_hides_what_would_single_one_out(study, others, person):
    ids = [*range(200)]
    columns = {
        "ID": ids,
        "SEX": ["F", "M"] * 100,
        "AGE": [17] + [30] * 199,
        "PAY": [n * n for n in ids],
    }
    study.add("a", columns | {"REGION": ["X"] + ["A"] * 99 + ["B"] * 100})
    queries = {
        f"t{n}": SUMMARY | {"sum": "PAY", "person": person} | s for n, s in enumerate(others)
    }
    study.run(queries={"adults": {"kind": "filter", "from": "a", "where": "AGE >= 18"}} | queries)
    shown = [bool(study.result(name)[0]["sum_PAY"]) for name in queries]
    assert shown == [True] * (len(others) - 1) + [False]


def test_a_cell_that_is_hidden_for_a_small_ones_sake_is_not_shown_elsewhere(study):
    study.add("a", {"ID": [*range(123)], "G": ["w"] * 3 + ["x"] * 30 + ["y"] * 40 + ["z"] * 50})
    queries = {"all": SUMMARY, "t": SUMMARY | {"by": "G"}, "x": SUMMARY | {"where": "G = 'x'"}}
    study.run(person="ID", queries=queries)
    shown = [[row["rows"] for row in study.result(name)] for name in queries]
    assert shown == [["123"], ["", "", "40", "50"], [""]]


def test_a_cell_yields_to_a_line_of_an_attrition_table(study):
    study.add("a", {"ID": [*range(100)], "G": ["x"] * 2 + ["y"] * 58 + ["z"] * 20 + ["zz"] * 20})
    cohort = {"kind": "filter", "from": "a", "steps": {"early": "G < 'z'"}}
    study.run(person="ID", queries={"t": SUMMARY | {"by": "G"}, "cohort": cohort})
    assert read_dicts("results/queries/cohort.attrition.csv")[-1]["rows"] == "60"
    assert study.result("t")[1] == {"G": "y", "rows": ""}


@pytest.mark.parametrize(("least", "people"), [(3, ""), (20, "80")])
def test_the_people_among_claims_are_compared_with_a_cohort(study, least, people):
    study.add("a", {"ID": [*range(100)] * 5})
    queries = {
        "each": {"kind": "unique", "from": "a", "columns": "ID"},
        "cohort": {"kind": "filter", "from": "each", "steps": {"any": "ID >= 0"}},
        "t": SUMMARY | {"where": f"ID >= {least}", "distinct": "ID"},
    }
    study.run(person="ID", queries=queries)
    assert study.result("t")[0]["distinct_ID"] == people


@pytest.mark.parametrize("seed", range(20))
def test_each_remainder_has_the_size_of_its_sum_and_the_plain_ones_are_found(seed):
    rng = random.Random(seed)
    cells = [set(rng.sample(range(200), rng.randrange(30, 200))) for _ in range(4)]
    cells += [set(range(200, 260)), set(range(260, 300)), set(range(200, 303))]
    overlaps = [
        (i, j, len(a & b)) for (i, a), (j, b) in product(enumerate(cells), repeat=2) if a & b
    ]
    found = remainders(overlaps, {3, 6})
    for each in found:
        times = (
            sum(n for cell, n in each.cells.items() if row in cells[cell]) for row in range(303)
        )
        assert each.size == sum(n * n for n in times)
    assert Remainder({6: 1, 4: -1, 5: -1}, 3) in found


def test_no_measure_counts_the_few_who_lack_a_value(study):
    study.add("a", {"ID": [*range(200)], "FLAG": [None] * 3 + [1] * 197, "P": [None, *range(199)]})
    study.run(queries={"s": SUMMARY | {"sum": ["FLAG", "P"]}, "m": SUMMARY | {"mean": "P"}})
    assert study.result("s") == [{"rows": "200", "sum_FLAG": "", "sum_P": "19701"}]
    assert study.result("m") == [{"rows": "200", "mean_P": ""}]


def published_bounds(text):
    if match := re.fullmatch(r"<(\d+)", text):
        return 1, int(match[1]) - 1
    ends = [int(end.replace(",", "")) for end in text.split(" to ")]
    return ends[0], ends[-1]


@pytest.mark.parametrize("seed", range(12))
def test_no_small_cell_can_be_worked_out_from_all_that_is_published(study, seed):
    """The reader knows the rules, and solves for each cell by integer programming."""
    rng = random.Random(seed)
    cells = list(product(["y1", "y2"], "ABC", "FM"))
    sizes = [rng.choice([1, 3, 10, *rng.sample(range(11, 90), 9)]) for _ in cells]
    rows = [cell for cell, size in zip(cells, sizes, strict=True) for _ in range(size)]
    for year in ("y1", "y2"):
        own = [(n, g, s) for n, (y, g, s) in enumerate(rows) if y == year]
        study.add(year, dict(zip(["ID", "G", "S"], map(list, zip(*own, strict=True)), strict=True)))
    names = ["source_dataset", "G", "S"]
    groupings = [names, *(rng.sample(names, rng.randrange(3)) for _ in range(seed % 4))]
    rng.shuffle(groupings)
    queries = {f"t{n}": SUMMARY | {"from": "y?", "by": by} for n, by in enumerate(groupings)}
    queries["hit"] = {"kind": "exact", "from": "y?", "columns": "G", "values": [*"ABC"]}
    study.run(person="ID", queries=queries)

    facts = []

    def know(bounds, **values):
        places = {names.index(name): value for name, value in values.items()}
        line = [all(cell[p] == value for p, value in places.items()) for cell in cells]
        facts.append(LinearConstraint(np.array([line], float), *bounds))

    for number, by in enumerate(groupings):
        for row in study.result(f"t{number}"):
            if row["rows"]:
                know(published_bounds(row["rows"]), **{name: row[name] for name in by})
    for row in read_dicts("results/queries/hit.hits.csv"):
        know(published_bounds(row["rows"]), source_dataset=row["dataset"], G=row["code"])
    report = Path("results/report.html").read_text()
    for name, where in (("y?", {}), *((y, {"source_dataset": y}) for y in ("y1", "y2"))):
        line = re.search(rf"<tr><td>(<b>)?{re.escape(name)}<.*?</tr>", report, re.DOTALL)[0]
        counts = re.findall(r'"number">((?:&lt;)?[\d,]+(?: to \d+)?)<', line)
        know(published_bounds(counts[0].replace("&lt;", "<")), **where)

    def extreme(place, sign):
        aim = sign * np.eye(len(cells))[place]
        return round(sign * milp(aim, constraints=facts, integrality=1, bounds=(1, 9999)).fun)

    for place, size in enumerate(sizes):
        low, high = extreme(place, 1), extreme(place, -1)
        assert low <= size <= high
        assert size >= 11 or low < high, cells[place]
    assert any(row["rows"] for row in study.result(f"t{groupings.index(names)}"))
