"""Printed tables, the flow diagram and the report, as other programs read them."""

import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import docx
import lxml.html
import openpyxl
import pytest
from support.commands import require

from sascsv import SasCsvError
from sascsv.formats.journal.numbers import number, percent, places_for

TEXTS = ["=1+1", "<b>a & b</b>", "50% \\input{x} $_^#~", "[1] a--b ≥ 5"]
FORMATS = ["csv", "docx", "html", "tex", "xlsx"]


@pytest.fixture
def described(study):
    study.add("a", {"T": TEXTS, "X": [1, 2, 3, 4]}, labels={"T": TEXTS[1], "X": TEXTS[0]})
    study.query(kind="describe", from_="a", means="X", counts="T", title=TEXTS[2], formats=FORMATS)
    return ["Characteristic", "=1+1, mean (SD)", "<b>a & b</b>, n (%)", *sorted(TEXTS)]


def test_labels_stay_text(described):
    document = docx.Document("results/queries/q.docx")
    assert [row.cells[0].text for row in document.tables[0].rows] == described
    page = lxml.html.parse("results/queries/q.html")
    assert page.xpath("//thead//th[1]/text() | //tbody//td[1]/text()") == described
    first, data = openpyxl.load_workbook("results/queries/q.xlsx")
    title, *cells = first["A"]
    assert [cell.value for cell in cells[:7]] == described
    assert {cell.data_type for cell in cells} == {"s"}
    assert title.value == document.paragraphs[0].text == page.findtext(".//caption") == TEXTS[2]
    assert (data.title, data["A1"].value) == ("Sheet1", "variable")


@pytest.mark.parametrize("rows", [0, 100])
def test_latex_compiles_and_shows_the_labels(study, described, rows):
    require(shutil.which("pdflatex") and shutil.which("pdftotext"), "LaTeX is not installed")
    if rows:
        study.add("a", {"T": [*TEXTS, *map(str, range(rows))]})
        study.query(kind="summary", from_="a", by="T", formats=["csv", "tex"])
    start = r"\documentclass{article}\usepackage{longtable}\begin{document}"
    Path("paper.tex").write_text(start + r"\input{results/queries/q.tex}\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], check=True, capture_output=True)
    text = subprocess.run(["pdftotext", "paper.pdf", "-"], capture_output=True, text=True).stdout
    for expected in ("=1+1", "<b>a&b</b>", "50%\\input{x}$", "[1]a--b≥5"):
        assert expected in text.replace(" ", "")


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([75.20930232558139, 0.25], ["75.2", "0.3"]),
        ([0.125, -0.0001], ["0.13", "0.00"]),
        ([12345.5, -2.5], ["12,346", "-3"]),
        ([0.00042, None], ["0.00042", "\N{EN DASH}"]),
    ],
)
def test_digits(values, texts):
    assert [number(value, places_for(values)) for value in values] == texts


def test_a_few_are_not_zero_percent():
    assert list(map(percent, [0, 0.01, 99.99, 100])) == ["0.0", "<0.1", ">99.9", "100.0"]


def test_a_printed_summary(study):
    study.add("a", {"YEAR": [2015, 2015, None], "PAY": [1000, 3001, 7]}, labels={"PAY": "Paid"})
    study.query(kind="summary", from_="a", by="YEAR", mean="PAY", std="PAY", formats=FORMATS)
    rows = docx.Document("results/queries/q.docx").tables[0].rows
    assert [[cell.text for cell in row.cells] for row in rows] == [
        ["YEAR", "N", "Paid,\nmean (SD)"],
        ["2015", "2", "2,001 (1,415)"],
        ["Missing", "1", "7"],
    ]


def test_only_tables_of_a_printable_size_and_kind(study):
    study.add("a", {"ID": range(2001)})
    study.query(kind="summary", from_="a", by="ID", formats=["csv", "xlsx"])
    with pytest.raises(SasCsvError, match="at most 2,000 rows"):
        study.query(kind="summary", from_="a", by="ID", formats=["docx"])
    with pytest.raises(SasCsvError, match="only of a describe, rates or summary"):
        study.query(kind="filter", from_="a", formats=["docx"])


def test_attrition_by_arm_and_its_diagram(study):
    arms = ["a<b"] * 40 + ["c"] * 33 + ["tiny"] * 4
    study.add("a", {"ID": range(77), "ARM": arms, "AGE": [n % 4 * 10 for n in range(77)]})
    settings = {"kind": "filter", "from_": "a", "by": "ARM", "steps": {"Age & <5": "AGE >= 20"}}
    for more, expected in (
        ({}, ["a<b 40 0", "a<b 20 20", "c 33 0", "c 16 17", "tiny 4 0", "tiny 2 2"]),
        ({"suppress_below": 11}, ["a<b 35 0", "a<b 15 15", "c 35 0", "c 15 15"]),
    ):
        study.query(**settings, **more, config={"person": "ID"})
        lines = study.result("q.attrition")
        assert [f"{x['ARM']} {x['people']} {x['excluded']}" for x in lines] == expected
        texts = set(ElementTree.parse("results/queries/q.attrition.svg").getroot().itertext())
        assert {"a<b", "Not met: Age & <5", *(f"n = {x['people']}" for x in lines)} <= texts
        assert (
            ("tiny" in texts) == ("tiny" in Path("results/report.html").read_text()) == (not more)
        )


def test_the_report_shows_protected_tables_and_links_to_the_others(study):
    study.add("a", {"ID": range(60), "L": ["Zxqv"] * 60, "M": ["Wkjh"] * 60})
    table = {"kind": "describe", "from": "a", "where": "ID < ${n}"}
    queries = {
        "open": table | {"counts": "L"},
        "safe": table | {"counts": "M", "suppress_below": 11},
    }
    study.run(queries=queries, params={"n": 60}, variants={"half": {"n": 30}})
    page = lxml.html.parse("results/report.html")
    assert page.findtext(".//h2") == "Results"
    _, safe = page.xpath("//div[@class='versions']")
    assert safe.xpath(".//tbody//td[2]/text()") == ["55 (100.0)", "25 (100.0)"]
    assert "Zxqv" not in page.getroot().text_content()
    assert all(Path("results", link).exists() for link in page.xpath("//a/@href"))
    assert "queries/open.csv" in page.xpath("//a/@href")


def test_two_arms_may_have_one_label(study):
    study.add("a", {"G": ["White", "Missing", "", "White"], "X": [1, 1, 1, 0]})
    study.query(kind="filter", from_="a", by="G", steps={"s": "X = 1"})
    texts = list(ElementTree.parse("results/queries/q.attrition.svg").getroot().itertext())
    assert texts.count("Missing") == 2
