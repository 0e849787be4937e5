"""Medians, totals, weights and people in a `describe`, against NumPy, R and plain loops."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from support import bands
from support.commands import in_r, require_r_packages

from sascsv import SasCsvError
from sascsv.engine.run.aggregator import Aggregator

ID = {"person": "ID"}


def add_people(study, rng, count=90):
    columns = {
        "ID": list(range(count)),
        "ARM": [rng.choice("AB") for _ in range(count)],
        "X": [rng.choice([None, *range(8), rng.random()]) for _ in range(count)],
        "F": [rng.choice([0, 1]) for _ in range(count)],
        "W": [rng.choice([0, 1, rng.uniform(0.1, 5)]) for _ in range(count)],
    }
    study.add("a", columns)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def printed(name="q"):
    record = json.loads(Path(f"results/.work/results/{name}.parquet.json").read_text())
    table = record["notes"]["printed"]
    return [row["cells"] for row in table["rows"]], table["footnotes"]


@pytest.mark.parametrize("spills", [False, True])
@pytest.mark.parametrize("count", [2, 5, 8, 41, 90])
def test_quartiles_are_of_type_2(study, monkeypatch, count, spills):
    monkeypatch.setattr(Aggregator, "_fit_in_memory", lambda *_: not spills)
    if count % 2:  # as if no value were repeated
        monkeypatch.setattr("sascsv.engine.run.aggregator._SAMPLE", 0)
    rows = add_people(study, random.Random(count), count)
    [line] = study.query(kind="describe", from_="a", by="ARM", medians="X", total=True)
    for group in {row["ARM"] for row in rows} | {"total"}:
        own = [r["X"] for r in rows if group in (r["ARM"], "total") and r["X"] is not None]
        found = [line[f"{figure}_{group}"] for figure in ("min", "q1", "median", "q3", "max")]
        assert int(line[f"n_{group}"]) == len(own)
        if own:
            expected = np.quantile(own, [0, 0.25, 0.5, 0.75, 1], method="averaged_inverted_cdf")
            assert list(map(float, found)) == pytest.approx(expected, rel=1e-15)


def test_weights_agree_with_the_survey_package_of_r(study):
    require_r_packages("survey")
    add_people(study, random.Random(1))
    settings = {"by": "ARM", "means": "X", "counts": "F", "weight": "W"}
    mean, _, flag = study.query(kind="describe", from_="a", config={"formats": "csv"}, **settings)
    program = """
        suppressMessages(library(survey)); rows <- read.csv("results/csv/a.csv")
        for (arm in c("A", "B")) {
          design <- svydesign(~1, weights = ~W, data = rows[rows$ARM == arm, ])
          cat(sprintf("%.17g", c(svymean(~X, design, na.rm = TRUE),
            sqrt(svyvar(~X, subset(design, !is.na(X)))), 100 * svymean(~F, design))), "")
        }"""
    a, s, p, b, t, q = expected = list(map(float, in_r(program)[0]))
    found = [x for g in "AB" for x in (mean[f"mean_{g}"], mean[f"sd_{g}"], flag[f"percent_{g}"])]
    assert list(map(float, found)) == pytest.approx(expected)
    assert float(mean["smd"]) == pytest.approx((a - b) / ((s**2 + t**2) / 2) ** 0.5)
    assert float(flag["smd"]) == pytest.approx(
        (p - q) / ((p * (100 - p) + q * (100 - q)) / 2) ** 0.5
    )


def test_a_missing_weight_is_refused(study):
    study.add("a", {"X": [1, 2], "W": [1, None]})
    with pytest.raises(SasCsvError, match="the weight W is missing"):
        study.query(kind="describe", from_="a", means="X", weight="W")


@pytest.mark.parametrize("seed", range(3))
def test_people_are_counted_once_against_a_denominator(study, seed):
    people = add_people(study, rng := random.Random(seed), 30)
    events = [(rng.choice(people[:20]), rng.choice("pqr")) for _ in range(70)]
    events.append(({"ID": 99, "ARM": "A"}, "p"))
    columns = {name: [who[name] for who, _ in events] for name in ("ID", "ARM")}
    study.add("events", columns | {"TERM": [term for _, term in events]})
    settings = {"kind": "describe", "from_": "events", "by": "ARM", "counts": "TERM", "config": ID}
    with pytest.raises(SasCsvError, match="some people have several rows"):
        study.query(**settings)
    assert (
        sum(int(line["n_A"]) + int(line["n_B"]) for line in study.query(**settings, unit="rows"))
        == 71
    )
    for more, everyone in (({}, [who for who, _ in events]), ({"denominator": "a"}, people)):
        for line in study.query(**settings, unit="people", total=True, **more):
            for group in ("A", "B", "total"):
                whole = {who["ID"] for who in everyone if group in (who["ARM"], "total")}
                own = {who["ID"] for who, term in events if term == line["level"]} & whole
                assert int(line[f"n_{group}"]) == len(own)
                assert float(line[f"percent_{group}"]) == pytest.approx(100 * len(own) / len(whole))


def test_a_group_with_no_event_and_a_person_s_own_mean(study):
    study.add("a", {"ID": [1, 2, 3], "ARM": list("AAB")})
    study.add("labs", {"ID": [1, 1, 1, 2], "X": [1, 2, 3, 6], "HIGH": [0, 0, 1, 0]})
    settings = {"by": "ARM", "means": "X", "counts": "HIGH", "unit": "people", "denominator": "a"}
    mean, _, high = study.query(kind="describe", from_="labs", config=ID, **settings)
    assert (mean["n_A"], mean["mean_A"], mean["n_B"]) == ("2", "4", "0")
    assert (high["n_A"], high["percent_A"], high["n_B"], high["percent_B"]) == ("1", "50", "0", "0")


def test_the_printed_table(study):
    columns = {"ARM": list("AAAB"), "AGE": [44, 45, 70.5, None], "F": [1, 0, None, 0]}
    study.add("a", columns | {"NONE": [0] * 4}, labels={"AGE": "Age"})
    cut = {"G": {"cut": "AGE", "at": [18, 45], "label": "Age group"}}
    table = {"from": "b", "by": "ARM", "means": "AGE", "counts": ["G", "F", "NONE"], "total": True}
    study.run(
        queries={
            "b": {"kind": "filter", "from": "a", "compute": cut},
            "q": {"kind": "describe"} | table,
        }
    )
    rows, footnotes = printed()
    assert [row[:4] for row in rows] == [
        ["Age, mean (SD)", "53.2 (15.0)", "\N{EN DASH}", "53.2 (15.0)"],
        ["Age group, n (%)", "", "", ""],
        ["<18", "0 (0.0)", "0 (0.0)", "0 (0.0)"],
        ["18 to <45", "1 (33.3)", "0 (0.0)", "1 (25.0)"],
        ["45+", "2 (66.7)", "0 (0.0)", "2 (50.0)"],
        ["Missing", "0 (0.0)", "1 (100.0)", "1 (25.0)"],
        ["F, n (%)", "1 (33.3)", "0 (0.0)", "1 (25.0)"],
        ["NONE, n (%)", "0 (0.0)", "0 (0.0)", "0 (0.0)"],
    ]
    assert "Age is missing for 0 (ARM: A), 1 (ARM: B)." in footnotes
    assert "F is missing for 1 (ARM: A), 0 (ARM: B)." in footnotes


def add_levels(study, sizes):
    rows = [key for key, size in sizes.items() for _ in range(size)]
    columns = {"ARM": [key[0] for key in rows], "L": [key[1] for key in rows]}
    study.add("a", columns | {"ID": range(len(rows)), "X": [n % 7 for n in range(len(rows))]})


def test_a_total_is_rounded_on_its_own(study):
    add_levels(study, {"Ap": 43, "Aq": 21, "Bp": 38, "Bq": 4, "Cp": 3})
    p, q = study.query(
        kind="describe", from_="a", by="ARM", counts="L", total=True, suppress_below=11, config=ID
    )
    assert [int(p["n_total"]), int(q["n_total"]), q["n_B"]] == [
        bands.count(84),
        bands.count(25),
        "",
    ]
    assert "n_C" not in p


@pytest.mark.parametrize(
    ("sizes", "totals"),
    [
        ({"Ap": 43, "Aq": 21, "Bp": 38, "Bq": 14}, ["116", "81", "35"]),
        ({"Ap": 43, "Aq": 21, "Bp": 38, "Bq": 4}, ["106", "78", ""]),  # 38 is shown as 35
        ({"Ap": 43, "Aq": 21, "Bp": 38, "Bq": 14, "Cp": 3}, ["", "", ""]),
    ],
)
def test_an_exact_total_only_adds_up_what_is_published(study, sizes, totals):
    add_levels(study, sizes)
    settings = {"by": "ARM", "means": "X", "counts": "L", "total": True, "suppress_below": 11}
    lines = study.query(kind="describe", from_="a", config=ID | {"disclosure": "exact"}, **settings)
    assert [line["n_total"] for line in lines] == totals
    if totals[0]:
        values = [n % 7 for n in range(int(totals[0]))]
        expected = [np.mean(values), np.std(values, ddof=1)]
        assert bands.numbers(lines[0], "mean_total", "sd_total") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("policy", "counts"),
    [("bands", {"all": "55", "most": "45", "some": "25"}), ("exact", {"all": "53", "some": "24"})],
)
def test_people_with_several_levels_are_protected(study, policy, counts):
    sizes = {"all": 53, "most": 50, "some": 24, "few": 4, "rare": 9}
    rows = [(person, term) for term, size in sizes.items() for person in range(size)] * 2
    study.add("a", {"ID": [person for person, _ in rows], "TERM": [term for _, term in rows]})
    settings = {
        "counts": "TERM",
        "unit": "people",
        "suppress_below": 11,
        "formats": ["csv", "html"],
    }
    lines = study.query(kind="describe", from_="a", config=ID | {"disclosure": policy}, **settings)
    assert {line["level"]: line["n"] for line in lines} == counts
    for path in ("results/queries/q.html", "results/report.html"):
        assert "some" in (page := Path(path).read_text())
        assert "rare" not in page


@pytest.mark.parametrize("policy", ["bands", "exact"])
def test_weighted_figures_and_medians_are_rounded(study, policy):
    add_people(study, random.Random(2), 900)
    settings = {"by": "ARM", "means": "X", "medians": "X", "counts": "F", "weight": "W"}
    settings |= {"kind": "describe", "from_": "a", "total": True}
    exact = study.query(**settings, config=ID)
    rounded = study.query(**settings, config=ID | {"disclosure": policy}, suppress_below=11)
    for line, figure in ((0, "mean"), (0, "sd"), (3, "percent")):
        for name in (f"{figure}_A", f"{figure}_total"):
            true, shown = float(exact[line][name]), float(rounded[line][name])
            assert (shown == true) == (policy == "exact" and figure == "percent")
            assert shown == pytest.approx(true, rel=0.15)
    assert rounded[1]["median_total"]


def test_the_weight_comes_from_the_denominator_even_if_the_events_have_one(study):
    study.add("a", {"ID": [1, 2, 3, 4], "ARM": list("AABB"), "W": [1, 2, 1, 2]})
    study.add("e", {"ID": [1, 3, 4], "T": list("xxx"), "W": [70, 80, 2]})
    people = {"unit": "people", "denominator": "a", "weight": "W", "config": ID}
    line = study.query(kind="describe", from_="e", by="ARM", counts="T", **people)[0]
    assert (line["n_A"], line["n_B"], line["percent_B"]) == ("1", "2", "100")
    assert float(line["percent_A"]) == pytest.approx(100 / 3)


@pytest.mark.parametrize("rare", [0, 2])
def test_weighted_percentages_are_exact_unless_a_level_is_hidden(study, rare):
    flags = [1] * 21 + [0] * 19 + [1] * 20 + [0] * (20 - rare) + [9] * rare
    study.add("a", {"ID": range(80), "ARM": list("A" * 40 + "B" * 40), "F": flags, "W": [1] * 80})
    settings = {"by": "ARM", "counts": "F", "weight": "W", "total": True, "suppress_below": 11}
    line = study.query(kind="describe", from_="a", **settings, config=ID | {"disclosure": "exact"})[
        1
    ]
    shares = [line[f"percent_{group}"] for group in ("A", "B", "total")]
    assert (shares == ["52.5", "50", "51.25"]) == (not rare)
    assert not rare or "Some others are rounded" in Path("results/report.html").read_text()


@pytest.mark.parametrize("levels", [None, {0: "No", 1: "Yes", 9: "Refused"}])
def test_the_printed_layout_is_the_same_with_a_hidden_level(study, levels):
    tables = []
    for refused in (0, 1):
        study.add("a", {"ID": range(70), "F": [0] * 35 + [1] * (35 - refused) + [9] * refused})
        compute = {"compute": {"F": {"sql": "F", "levels": levels}}} if levels else {}
        study.run(
            **ID,
            queries={
                "b": {"kind": "filter", "from": "a", "where": "ID >= 0", **compute},
                "q": {"kind": "describe", "from": "b", "counts": "F", "suppress_below": 11},
            },
        )
        tables.append(printed())
    assert tables[0] == tables[1]


def test_a_label_gives_no_code_of_the_data_away(study):
    Path("f.csv").write_text("FMTNAME,START,END,LABEL\nG,18,64,adult\nG,65,120,old\n")
    ages = [19, *[30] * 29, 97, *[99] * 29]
    study.add("a", {"ID": range(60), "AGE": ages}, formats={"AGE": "G"})
    config = ID | {"options": {"catalog": "f.csv", "value_labels": True}}
    settings = {"by": "AGE", "suppress_below": 11, "compute": {"A": "AGE + 0"}}
    rows = study.query(kind="summary", from_="a", **settings, config=config)
    assert [(row["AGE"], row["A"]) for row in rows] == [("adult", "18"), ("old", "65")]


def test_a_group_with_a_missing_part_says_so(study):
    study.add("a", {"ARM": ["A", "A", ""], "U": [1, None, 1], "X": [1, 2, 3]})
    [line] = study.query(kind="describe", from_="a", by=["ARM", "U"], means="X")
    assert (line["mean_A_1"], line["mean_A_missing"], line["mean_missing_1"]) == ("1", "2", "3")
