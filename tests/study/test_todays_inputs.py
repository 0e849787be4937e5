"""A run that ends with status 0 describes today's inputs."""

from pathlib import Path

import pytest
from support.commands import cli, snakemake

import sascsv
from sascsv import SasCsvError

SNAKEFILE = sascsv.workflow_root() / "Snakefile"
FIND = {"kind": "exact", "from": "t", "columns": "DX", "codes": "list"}


@pytest.fixture(autouse=True)
def delivery(study):
    study.add("t", {"ID": [1, 2, 3], "DX": ["a", "b", "b"]})
    Path("codes.txt").write_text("a\n")
    Path("labels.csv").write_text("FMTNAME,START,LABEL\nYN,1,yes\n")


@pytest.mark.parametrize(
    "mistyped",
    [
        {"codes": {"list": {"file": "typo.txt"}}},
        {"options": {"catalog": "typo.csv"}},
        {"queries": {"q": FIND | {"inputs": ["typo.txt"]}}},
        {"queries": {"q": {"kind": "sql", "sql": "FROM 'typo.csv'"}}},
        {"input": ["data", "typo.sas7bdat"]},
    ],
)
def test_a_mistyped_path_fails_a_run_that_has_results(study, mistyped):
    config = {"codes": {"list": {"file": "codes.txt"}}, "queries": {"q": FIND}, "formats": ["csv"]}
    study.run(**config)
    study.configure(**config | mistyped)
    assert "typo." in snakemake("-s", SNAKEFILE, ok=False)


@pytest.mark.slow
def test_an_input_that_is_replaced_during_the_run_fails_it(study):
    study.add("new", {"ID": [9], "DX": ["z"]})
    Path("data/new.sas7bdat").rename("new.sas7bdat")
    swap = "cat; cd data; [ ! -e ../new.sas7bdat ] || mv ../new.sas7bdat t.sas7bdat"
    study.configure(queries={"q": {"kind": "stream", "from": "t", "map": swap}})
    assert "t.sas7bdat changed during the run" in snakemake("-s", SNAKEFILE, ok=False)
    cli("check", "--manifest", ok=False)
    snakemake("-s", SNAKEFILE)
    assert study.result("q") == [{"ID": "9", "DX": "z"}]
    cli("check", "--manifest")


def test_a_renamed_querys_old_result_is_no_code_list(study):
    codes = {"list": {"file": "results/queries/old.csv", "column": "DX"}}
    made = {"kind": "unique", "from": "t", "columns": "DX"}
    study.run(codes=codes, queries={"old": made, "q": FIND})
    with pytest.raises(SasCsvError, match=r"old\.csv: a query reads this file, but the config no"):
        study.run(codes=codes, queries={"new": made, "q": FIND})
    assert "old.csv" in cli("clean").stdout


def test_a_removed_dataset_is_not_read_through_a_glob(study):
    study.add("u", {"ID": [4], "DX": ["c"]})
    count = {"kind": "sql", "sql": "SELECT count(*) AS n FROM read_csv('results/csv/*.csv')"}
    study.run(formats=["csv"], queries={"q": count})
    Path("data/u.sas7bdat").unlink()
    with pytest.raises(SasCsvError, match=r"u\.csv.*sascsv clean --yes"):
        study.run()
    cli("clean", "--yes")
    study.run()
    assert study.result("q") == [{"n": "3"}]


def test_a_query_waits_for_the_variants_whose_files_it_reads(study):
    queries = {
        "some": {"kind": "filter", "from": "t", "where": "ID > ${least}"},
        "q": {"kind": "sql", "sql": "SELECT count(*) AS n FROM 'results/variants/*/some.csv'"},
    }
    variants = {"one": {"least": 1}}
    study.run(params={"least": 0}, variants=variants, queries=queries)
    assert study.result("q") == [{"n": "2"}]
    study.run(params={"least": 0}, variants=variants | {"two": {"least": 2}}, queries=queries)
    assert study.result("q") == [{"n": "3"}]
    assert study.run() == set()


def test_an_earlier_versions_output_of_a_file_that_is_now_refused_is_not_kept(study, monkeypatch):
    Path("u.csv").write_text("id,weight\n,kg\n1,70\n2,80\n")
    with monkeypatch.context() as earlier:
        earlier.setattr("sascsv.formats.csv.cells.refuse_rows_below_header", lambda *_: None)
        earlier.setattr("sascsv.formats.convert.REVISION", None)
        study.run(input="u.csv", formats=["parquet"])
    with pytest.raises(SasCsvError, match="--data-line"):
        study.run()
