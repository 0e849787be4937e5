"""Code lists as papers print them, and as Excel shows them."""

import random
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest
from support.commands import read_dicts

from sascsv import SasCsvError
from sascsv.engine.code_lists.read import CodeList

VALUES = [
    "E11",
    "E11.9",
    "E119",
    "E10.9",
    "250",
    "250.00",
    "25001",
    "250.93",
    "250.94",
    "2510",
    "X60",
]


def matched(study, codes, kind="exact", **settings):
    lists = {"wanted": {"values": codes, "patterns": True} | settings.pop("list", {})}
    rows = study.query(
        kind=kind, from_="a", columns="DX", codes="wanted", config={"codes": lists}, **settings
    )
    return " ".join(row["DX"] for row in rows)


@pytest.mark.parametrize(
    ("codes", "settings", "found"),
    [
        ("E11.x", {"list": {"ignore_dots": False}}, "E11 E11.9"),
        ("E11.x", {"list": {"ignore_dots": True}}, "E11 E11.9 E119"),
        ("E11*", {}, "E11 E11.9 E119"),
        ("e11%", {"ignore_case": True}, "E11 E11.9 E119"),
        ("E1x.9", {"list": {"ignore_dots": False}}, "E11.9 E10.9"),
        ("250.x0", {}, "250.00"),
        ("E11.X", {}, ""),
        ("250.00-250.93", {}, "250.00 25001 250.93"),
        ("250.xx \u2013 251.xx", {}, "250 250.00 25001 250.93 250.94 2510"),
        ("E10-E11", {"kind": "substring", "at": "start"}, "E11 E11.9 E119 E10.9"),
        ("1x9", {"kind": "substring"}, "E11.9 E119"),
        ("X60; 250, E10.x", {}, "E10.9 250 X60"),
        ("E11*", {"list": {"patterns": False}}, ""),
    ],
)
def test_patterns(study, codes, settings, found):
    study.add("a", {"DX": VALUES})
    assert matched(study, [codes], **settings) == found


def test_ranges_agree_with_a_plain_loop(study):
    rng = random.Random(1)
    values = ["".join(rng.choices("0123", k=rng.randint(1, 5))) for _ in range(400)]
    pairs = (sorted(rng.sample(values, 2)) for _ in range(40))
    ends = [
        (a[:3].ljust(3, "0") + "." + a[3:], b[:3].ljust(3, "3") + "." + b[3:]) for a, b in pairs
    ]
    study.add("a", {"DX": values})
    matched(study, [f"{a}-{b}" for a, b in ends])
    hits = {row["code"]: int(row["rows"]) for row in read_dicts("results/queries/q.hits.csv")}
    assert hits == {
        f"{low}-{high}": sum(v[: len(a)] >= a and v[: len(b)] <= b for v in values)
        for low, high in ends
        for a, b in [(low.replace(".", ""), high.replace(".", ""))]
    }


def test_patterns_on_numbers_and_in_search(study):
    study.add("a", {"DX": [99213, 99214, 99301]})
    assert matched(study, ["99211-99213", "993x"]) == "99213 99301"
    found = study.query(kind="search", values=["9921x"], patterns=True)
    assert [row["value"] for row in found] == ["99213", "99214"]


@pytest.mark.parametrize("code", ["E11.x", "250.00-250.93", "E11*", "250.x0", "E10, E11"])
def test_a_list_with_patterns_must_say_so(code):
    Path("codes.txt").write_text(f"Diabetes codes\nE13\n{code}\n")
    with pytest.raises(SasCsvError, match=r"line 3.*\n  patterns: true.*\n  patterns: false"):
        CodeList(file="codes.txt").read()
    assert CodeList(file="codes.txt", patterns=False).read() == ["E13", code]


def test_words_and_drug_codes_are_no_patterns():
    codes = ["Essex", "non-smoker", "00093-1048-01", "2016-01-08", "-5", "T36.0X1A"]
    assert CodeList(values=codes).read() == codes


@pytest.mark.parametrize("code", ["E14-E10", "250.00-93", "250.00-.93"])
def test_a_reversed_or_shortened_range_is_refused(code):
    with pytest.raises(SasCsvError, match=f"the range {code} "):
        CodeList(values=[code], patterns=True).read()


def test_a_first_line_of_patterns_is_no_title():
    Path("codes.txt").write_text("V*, E11\nC50\n")
    assert CodeList(file="codes.txt", patterns=True).read() == ["V*", "E11", "C50"]


def test_codes_that_match_nothing_are_named_once_at_the_end(study, capsys):
    study.add("a1", {"DX": ["E119"], "OLD": [1]})
    study.add("a2", {"DX": ["I10"]})
    study.query(kind="exact", from_="a?", columns="DX", values=["E119", "I10", "E11.9"])
    assert capsys.readouterr().err.splitlines()[:-1] == ["q: 1 of its 3 codes match no row: E11.9."]
    assert "E11.9" not in Path("results/report.html").read_text()


def workbook(value, number_format="General"):
    book = openpyxl.Workbook()
    book.active.append(["code", "note"])
    book.active.append([value, "=1+1"])
    book.active["A2"].number_format = number_format
    book.save("codes.xlsx")
    return CodeList(file="codes.xlsx")


@pytest.mark.parametrize(
    ("value", "number_format", "code"),
    [
        (93104801, r"00000\-0000\-00", "00093-1048-01"),
        (93104801, '00000"-"0000"-"00', "00093-1048-01"),
        (250, "0.00_ ", "250.00"),
        (38.9, "000.0#;[Red]-0.0", "038.9"),
        (1234567, "000", "1234567"),
        (58.67, r"\V00.00", "V58.67"),
    ],
)
def test_a_number_in_a_workbook_is_the_text_that_excel_shows(value, number_format, code):
    assert workbook(value, number_format).read() == [code]


@pytest.mark.parametrize(
    ("value", "number_format"),
    [
        ('="E"&11', "General"),
        (250.05, "0.0"),
        (25000, "#,##0"),
        (datetime(2020, 3, 1), "d-mmm"),
        ("#N/A", "General"),
    ],
)
def test_a_cell_whose_code_is_in_doubt_is_refused(value, number_format):
    with pytest.raises(SasCsvError, match="cell A2"):
        workbook(value, number_format).read()


@pytest.mark.parametrize("pattern", ["J45.x", "J45.*", "250.x0"])
def test_a_dotted_pattern_does_not_silently_miss_codes_without_dots(study, pattern):
    study.add("a", {"DX": ["J45", "J450", "25000"]})
    with pytest.raises(SasCsvError, match=r"has a dot, so it misses .*\n  ignore_dots: true"):
        matched(study, [pattern])
    is_asthma = pattern[0] == "J"
    found = matched(study, [pattern], list={"ignore_dots": True})
    assert found == ("J45 J450" if is_asthma else "25000")
    assert matched(study, [pattern], list={"ignore_dots": False}) == "J45" * is_asthma


def test_a_dotted_pattern_needs_no_setting_if_its_dot_changes_nothing(study):
    study.add("a", {"DX": ["J45", "I10"]})
    assert matched(study, ["J45.x", "E11.x"]) == "J45"


@pytest.mark.parametrize("kind", ["exact", "tag", "search"])
@pytest.mark.parametrize(
    "columns",
    [
        {"DX": ["J45", "J450", "."]},
        {"DX": ["J45", "J450", "V58.69"]},
        {"DX1": ["J45.0", "I10"], "DX2": ["I10", "J450"]},
    ],
)
def test_a_dot_elsewhere_in_the_data_does_not_hide_the_missed_codes(study, kind, columns):
    study.add("a", columns)
    with pytest.raises(SasCsvError, match="has a dot, so it misses"):
        study.query(kind=kind, from_="a", columns="DX*", values="J45.x", patterns=True)
