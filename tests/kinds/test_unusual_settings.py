"""Years that differ in odd ways, and results that must not go stale or give a cell away."""

from datetime import date
from pathlib import Path

import pytest
from support.commands import cli

from sascsv import SasCsvError


def test_valid_dates_are_found_beside_a_fractional_one(study):
    study.add("a1", {"D": [20089, 20090.5]}, formats={"D": "DATE9"})
    study.add("a2", {"D": [date(2015, 1, 1)]})
    day = {"from_": "a?", "columns": "D", "values": "2015-01-01"}
    for kind in ("exact", "substring", "search"):
        assert len(study.query(kind=kind, **day)) == 2
    with pytest.raises(SasCsvError, match=r"columns: \{D: \{type: date\}\}"):
        study.query(kind="filter", from_="a?", where="D >= '2015-01-01'")


def test_leading_zeros_of_one_year_count_in_all(study):
    study.add("a1", {"N": [123]})
    query = {"kind": "substring", "from_": "a?", "columns": "N", "values": "001", "at": "start"}
    assert study.query(**query) == []
    study.add("a2", {"N": [123]}, formats={"N": "Z5"})
    assert [row["N"] for row in study.query(**query)] == ["00123", "00123"]


def test_special_missings_survive_becoming_text(study):
    study.add("a", {"N": [".A", 5, None]})
    tables = {"t": {"datasets": "a", "columns": {"N": {"type": "text"}}}}
    rows = study.query(kind="filter", from_="t", config={"tables": tables})
    assert [row["N"] for row in rows] == [".A", "5", ""]


@pytest.mark.parametrize("kind", ["exact", "search"])
def test_dots_are_ignored_in_numbers_too(study, kind):
    study.add("a", {"DX": [4019, 401.9, 401]})
    config = {"codes": {"list": {"values": ["401.9"], "ignore_dots": True}}}
    assert len(study.query(kind=kind, from_="a", columns="DX", codes="list", config=config)) == 2


def test_search_refuses_a_column_that_no_dataset_has(study):
    study.add("a", {"DX": ["E11"]})
    with pytest.raises(SasCsvError, match="no column 'DXX'"):
        study.query(kind="search", columns="DXX", values="E11")


@pytest.mark.parametrize(
    ("commands", "lines"),
    [
        ({"map": "cut -d, -f2", "reduce": "sort -u"}, "PAY 5 7"),
        ({"map": "sort"}, "ID,PAY,source_dataset 1,7,a1 2,5,a1 1,7,a2 2,5,a2"),
        (
            {"map": "awk -F, -v OFS=, 'NR == 2 {print $2, $1, 0}'"},
            "column_1,column_2,column_3 5,2,0 5,2,0",
        ),
    ],
)
def test_a_program_that_moves_the_header_or_the_fields(study, commands, lines):
    for name in ("a1", "a2"):
        study.add(name, {"ID": [2, 1], "PAY": [5, 7]})
    study.query(kind="stream", from_="a?", **commands)
    assert Path("results/queries/q.csv").read_text().split() == lines.split()


def test_suppression_needs_the_person_that_the_study_names(study):
    study.add("a", {"ID": [1] * 12, "DX": ["RARE"] * 12})
    summary = {"kind": "summary", "from_": "a", "by": "DX", "suppress_below": 11}
    with pytest.raises(SasCsvError, match="has a column 'IDD'"):
        study.query(**summary, config={"person": "IDD"})
    study.add("b", {"IDD": [1]})
    with pytest.raises(SasCsvError, match="has no column 'IDD'"):
        study.query(**summary, config={"person": "IDD"})
    assert study.query(**summary, person="ID", config={"person": "IDD"}) == []
    assert study.query(**summary, person="none", config={"person": "ID"})[0]["rows"] == "15"


def test_a_result_in_a_dropped_format_does_not_outlive_its_query(study):
    study.add("a", {"G": ["A"]})
    summary = {"kind": "summary", "from": "a", "by": "G"}
    study.run(queries={"q": summary})
    cli("convert", "results/queries/q.csv", "-o", "results/queries/q.tsv")
    study.run(queries={"q": summary | {"suppress_below": 11, "formats": ["xlsx"]}})
    left = {path.name for path in Path("results/queries").iterdir() if path.suffix != ".json"}
    assert left == {"q.sql", "q.xlsx", "q.tsv"}


def test_a_deleted_file_of_a_split_is_made_again(study):
    study.add("a", {"G": ["A", "B"]})
    study.query(kind="split", from_="a", by="G")
    Path("results/queries/q/A.csv").unlink()
    study.run()
    assert Path("results/queries/q/A.csv").read_text() == "G\nA\n"


def test_names_made_from_values_stay_out_of_messages(study):
    study.add("a", {"K": ["secret"], "V": [1]})
    wide = {"kind": "transpose", "from": "a", "names_from": "K", "values_from": "V"}
    with pytest.raises(SasCsvError, match="V_other") as caught:
        study.run(queries={"wide": wide, "q": {"kind": "sql", "sql": "SELECT V_other FROM wide"}})
    assert "secret" not in str(caught.value)
