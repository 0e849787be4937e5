"""Hits, records, SQL, the manifest, the report and the terminal give no exact count away."""

import json
import re
from pathlib import Path

import pytest
from support.commands import files_below, record_of

from sascsv import SasCsvError
from sascsv.core.ranges import Ranges

SUMMARY = {"kind": "summary", "from": "a", "suppress_below": 11}


def report():
    """Without the times, which differ from run to run."""
    return Path("results/report.html").read_text().partition("<h2>Timeline")[0]


@pytest.mark.parametrize(
    ("threshold", "count", "people", "rows"),
    [
        (0, 1234, "1,234", "1,234"),
        (11, 0, "<11", "<11"),
        (11, 10, "<11", "<11"),
        (5, 11, "11 to 20", "11 to 100"),
        (11, 1200, "1,191 to 1,200", "1,101 to 1,200"),
        (21, 20, "<21", "<21"),
        (21, 201, "201 to 220", "201 to 400"),
    ],
)
def test_ranges(threshold, count, people, rows):
    assert (Ranges(threshold).people(count), Ranges(threshold).rows(count)) == (people, rows)


@pytest.mark.slow
def test_a_few_people_with_a_code_leave_the_same_files_as_none(study):
    published = []
    for few in (0, 3):
        codes, ages = ["B20"] * few + ["E11"] * (437 - few), [None] * few + [40] * (437 - few)
        reasons = [".R"] * few + [1] * (437 - few)
        study.add("a", {"ID": [*range(437)], "DX": codes, "AGE": ages, "WHY": reasons})
        queries = {
            "hit": {"kind": "exact", "from": "a", "columns": "DX", "values": ["B20", "E11"]},
            "cohort": {"kind": "filter", "from": "hit", "steps": {"adult": "AGE >= 18"}},
            "table": SUMMARY | {"kind": "describe", "counts": "DX", "means": "AGE"},
            "drift": SUMMARY | {"kind": "profile", "columns": ["DX", "AGE"]},
        }
        study.run(person="ID", queries=queries, formats=["csv"])
        names = ["hit.hits.csv", "cohort.attrition.csv", "table.csv", "table.sql", "drift.csv"]
        published.append([report(), *(Path("results/queries", n).read_text() for n in names)])
    assert published[0] == published[1]
    assert "B20,a,<11" in published[0][1]


def test_no_exact_count_or_size_is_anywhere(study, capsys):
    for name, rows in (("a1", 5003), ("a2", 2111)):
        values = [None] * 1437 + [7777.123456789] * 3 + [1 / 3] * (rows - 1440)
        study.add(name, {"ID": [*range(rows)], "G": ["rare"] * 3 + ["x"] * (rows - 3), "X": values})
    common = {"from": "a?", "suppress_below": 11}
    queries = {
        "kept": {"kind": "filter", "from": "a?", "where": "X > 0"},
        "q": SUMMARY | common | {"by": "G", "sum": "X", "std": "X"},
        "d": common | {"kind": "density", "column": "X", "by": "G"},
    }
    study.run(person="ID", queries=queries, formats=["csv"])
    manifest = json.loads(Path("results/manifest.json").read_text())
    assert [sorted(own) for own in manifest["inputs"].values()] == [["checksum", "path"]] * 2
    files = [Path("results/queries", name) for name in ("q.sql", "d.sql", "q.csv.json")]
    text = "".join([report(), capsys.readouterr().err, *map(Path.read_text, files)])
    assert not re.search(r"\b(5,?003|2,?111|7,?114|2,?874|4,?240|7777)\b|>MB<|pow\(", text)
    assert "2,801 to 2,900 rows have no X" in text
    assert re.search(r'<td><b>q</b>.*?"number">(.*?)<', report(), re.S)[1] == "1"


def test_the_record_the_terminal_and_the_report_say_what_is_rounded(study, capsys):
    study.add("a", {"ID": [*range(437)]})
    queries = {
        "cohort": {"kind": "filter", "from": "a", "steps": {"late": "ID > 50"}},
        "t": SUMMARY | {"from": "cohort"},
        "later": {"kind": "sql", "sql": "SELECT 2 * rows AS twice FROM t"},
        "plain": {"kind": "summary", "from": "cohort"},
    }
    study.run(person="ID", queries=queries)
    names = [*queries, "cohort.attrition"]
    notes = {name: record_of(f"results/queries/{name}.csv").get("notes", {}) for name in names}
    assert [name for name in names if "rounded" in notes[name]] == ["t", "later", names[-1]]
    said = capsys.readouterr().err
    assert "cohort.attrition, t: All figures are rounded" in said
    assert "later: It reads t, which is rounded." in said
    assert "<td>cohort.attrition, t</td><td>All figures are rounded" in report()
    assert "Counts are rounded to protect privacy" in report()


def test_the_report_embeds_only_protected_figures(study):
    study.add("a", {"ID": [*range(200)], "X": [n % 17 for n in range(200)]})
    curve = {"kind": "density", "from": "a", "column": "X"}
    study.run(person="ID", queries={"open": curve, "safe": curve | {"suppress_below": 11}})
    assert re.findall(r'alt="Figure for (\w+)', report()) == ["safe"]
    assert "results/queries/open.svg" in report()


@pytest.mark.parametrize("earlier", [{"kind": "split", "by": "G"}, {"kind": "profile"}])
def test_a_querys_unprotected_files_go(study, earlier):
    study.add("a", {"ID": [1, 2], "G": ["x", "y"]})
    study.query(from_="a", **earlier)
    study.query(**SUMMARY, by="G")
    assert files_below("results/queries") == ["q.csv", "q.csv.json", "q.sql"]


@pytest.mark.parametrize("codes", [{"codes": "cases"}, {"values": ["P0017"]}])
def test_hits_name_no_id(study, codes):
    study.add("a", {"ID": [f"P{n % 20:04}" for n in range(400)]})
    queries = {
        "rare": {"kind": "filter", "from": "a", "where": "ID = 'P0017'"},
        "theirs": {"kind": "exact", "from": "a", "columns": "ID"} | codes,
        "t": SUMMARY,
    }
    lists = {"cases": {"file": "results/queries/rare.csv", "column": "ID"}}
    study.run(person="ID", queries=queries, codes=lists)
    assert study.result("theirs.hits") == [
        {"code": "(all codes)", "dataset": "a", "rows": "11 to 100"}
    ]


def test_attrition_needs_the_studys_person(study):
    study.add("a", {"ID": [1], "PATID": [1]})
    rows = {"kind": "filter", "from": "a", "select": "PATID"}
    cohort = {"kind": "filter", "from": "rows", "steps": {"any": "PATID > 0"}}
    with pytest.raises(SasCsvError, match="people cannot be counted"):
        study.run(person="ID", queries={"rows": rows, "cohort": cohort, "t": SUMMARY})
