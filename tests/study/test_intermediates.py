"""`intermediate: true`: no files and no job, but the same results and the same warnings."""

from datetime import date
from pathlib import Path

import pytest
from support.commands import cli, snakemake

import sascsv
from sascsv import SasCsvError

STUDY = """
person: ID
params: {code: A}
queries:
  dx: {kind: exact, from: claims, columns: DX, values: ["${code}", C, ZZ], intermediate: true}
  starts: {kind: first, from: claims, by: ID, where: ID = 1, intermediate: true}
  seen: {kind: measure, from: starts, index: DAY, add: {N: {count: dx, date: DAY}}, select: [ID, N]}
"""


@pytest.fixture(autouse=True)
def claims(study):
    columns = {"ID": [1, 1, 1, 2, 2], "DX": list("AABAC"), "DAY": [date(2015, 1, 1)] * 5}
    study.add("claims", columns, formats={"DAY": "DATE9"})


def test_only_the_codes_that_nobody_has_are_named(study, capsys):
    study.run(STUDY)
    assert study.result("seen") == [{"ID": "1", "N": "2"}]
    assert not list(Path("results/queries").glob("dx*"))
    said = "".join(capsys.readouterr())
    assert "1 of" in said
    assert "ZZ" in said


def test_all_of_its_rows_are_given_on_request(study):
    study.run(STUDY)
    assert sascsv.table("dx").collect()["ID"].to_list() == [1, 1, 2, 2]
    assert sascsv.sql("SELECT count(*) AS n FROM dx")["n"].to_list() == [4]
    assert cli("sql", "SELECT count(*) AS n FROM dx").stdout.split() == ["n", "4"]
    assert study.run() == set()


@pytest.mark.slow
def test_it_runs_in_its_reader_s_job_for_each_variant(study):
    study.configure(STUDY + "variants: {other: {code: B}}")
    run = ["-s", sascsv.workflow_root() / "Snakefile", "--cores", "2"]
    assert snakemake(*run, "-n").count("rule query_intermediate:") == 1  # both read `starts`
    snakemake(*run)
    assert study.result("seen") == [{"ID": "1", "N": "2"}]
    assert Path("results/variants/other/seen.csv").read_text().split() == ["ID,N", "1,1"]
    assert "Nothing to be done" in snakemake(*run)


def test_a_change_of_codes_does_not_redo_the_other_queries(study):
    study.run(STUDY)
    redone = study.run(STUDY.replace("code: A", "code: B"))
    assert study.result("seen") == [{"ID": "1", "N": "1"}]
    assert redone == {"queries/dx/for/queries/starts", "queries/seen"}


def test_a_kept_result_that_becomes_intermediate_and_back(study):
    for text in (STUDY.replace("true", "false"), STUDY, STUDY.replace("true", "false")):
        study.run(text)
        assert study.result("seen") == [{"ID": "1", "N": "2"}]
    assert len(study.result("dx")) == 4


def test_it_cannot_have_formats(study):
    with pytest.raises(SasCsvError, match="writes no files"):
        study.query(kind="filter", from_="claims", intermediate=True, formats=["csv"])


def test_in_a_protected_study_its_rare_codes_are_named_with_those_that_nobody_has(study, capsys):
    days = [date(2015, 1, 1)] * 31
    study.add("claims", {"ID": [1] + [2] * 30, "DX": ["C"] + ["A"] * 30, "DAY": days})
    study.run(STUDY + "  total: {kind: summary, from: seen, suppress_below: 11}")
    assert "2 of its 3 codes match no row, or fewer than 11: C, ZZ" in "".join(capsys.readouterr())
