"""No file is lost: only what is provably ours is replaced, and data reaches the disk first."""

import os
import shutil
import stat
from pathlib import Path

import pytest
from support.built_files import write_table
from support.commands import cli, files_below, snakemake

import sascsv
from sascsv import SasCsvError

EXACT = {"kind": "exact", "from": "a", "columns": "DX", "values": "E11"}


@pytest.fixture
def small(study):
    study.add("a", {"ID": [1, 2, 3], "DX": ["E11", "I10", "E11"]})
    return study


def refused_everywhere(study, path, message):
    before = Path(path).read_bytes()
    assert message in cli("check", ok=False).stderr
    with pytest.raises(SasCsvError, match=message):
        study.run()
    assert Path(path).read_bytes() == before


@pytest.mark.parametrize("has_record", [False, True])
def test_a_study_keeps_a_delivered_file_that_lies_where_its_output_goes(study, has_record):
    Path("csv").mkdir()
    Path("csv/claims.csv").write_text("ID\n1\n")
    write_table(Path("data/x.sas7bdat"), {"ID": [7]})
    sascsv.convert("data/x.sas7bdat", original := "sas7bdat/claims.sas7bdat")
    if not has_record:
        os.remove(f"{original}.json")
    study.configure(input="csv/*.csv", output=".", formats=["sas7bdat"])
    refused_everywhere(study, original, "may be an original")


def test_a_study_keeps_an_input_that_lies_where_its_output_goes(study):
    Path("data/csv").mkdir()
    Path("data/a.csv").write_text("ID\n1\n")
    Path("data/csv/a.csv").write_text("ID\n2\n")
    study.configure(input="data/**/*.csv", output="data", formats=["csv"])
    refused_everywhere(study, "data/csv/a.csv", "the output is the input")
    os.remove("data/csv/a.csv")
    assert study.run() == {"csv/a"}
    assert study.run() == set()


@pytest.mark.parametrize("name", ["q.csv", "q.sql", "q.hits.csv", "q.csv.json"])
def test_a_study_keeps_a_users_file_under_a_querys_name(small, name):
    Path("results/queries").mkdir(parents=True)
    Path("results/queries", name).write_text("{}")
    small.configure(queries={"q": EXACT})
    refused_everywhere(small, f"results/queries/{name}", "is not replaced")


def test_a_split_keeps_a_file_that_was_put_into_its_folder(small):
    small.query(kind="split", from_="a", by="DX")
    Path("results/queries/q/notes.txt").write_text("mine")
    small.configure(queries={"q": {"kind": "split", "from": "a", "by": "ID"}})
    refused_everywhere(small, "results/queries/q/notes.txt", "is not replaced")


def test_sql_keeps_the_studys_code_list_even_if_it_wrote_it(small):
    small.configure()
    cli("sql", "SELECT DISTINCT DX AS code FROM a", "-o", "codes.csv")
    before = Path("codes.csv").read_bytes()
    small.configure(codes={"mine": "codes.csv"})
    assert "is read" in cli("sql", "SELECT 1 AS x", "-o", "codes.csv", ok=False).stderr
    assert Path("codes.csv").read_bytes() == before


@pytest.mark.parametrize("name", ["out.sas7bdat", "out.csv"])
def test_convert_keeps_a_file_that_is_not_as_it_wrote_it(small, name):
    sascsv.convert("data/a.sas7bdat", name)
    sascsv.convert("data/a.sas7bdat", name)
    Path(name).write_bytes(edited := Path(name).read_bytes().replace(b"I10", b"I11"))
    with pytest.raises(SasCsvError, match="no longer matches its record"):
        sascsv.convert("data/a.sas7bdat", name)
    os.remove(f"{name}.json")
    with pytest.raises(SasCsvError, match="is not replaced"):
        sascsv.convert("data/a.sas7bdat", name)
    assert Path(name).read_bytes() == edited


def test_convert_replaces_an_empty_file(small):
    Path("out.csv").touch()
    assert sascsv.convert("data/a.sas7bdat", "out.csv")["rows"] == 3


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.sas7bdat", "out.xlsx"])
def test_data_is_on_the_disk_before_its_name(small, monkeypatch, name):
    flushed, renamed = set(), []
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.add(os.fstat(descriptor).st_ino))

    def replace(source, target, real=os.replace):
        renamed.append((Path(target).name, os.stat(source).st_ino in flushed))
        real(source, target)

    monkeypatch.setattr(os, "replace", replace)
    sascsv.convert("data/a.sas7bdat", name)
    assert sorted(renamed) == [(name, True), (f"{name}.json", True)]


@pytest.mark.parametrize(
    "path", ["csv/a.csv", "queries/q.csv", "queries/q.hits.csv", "queries/q.sql"]
)
def test_a_zeroed_output_is_made_again(small, path):
    small.run(formats=["csv"], queries={"q": EXACT})
    output = Path("results", path)
    before = output.read_bytes()
    output.write_bytes(bytes(len(before)))
    assert small.run()
    assert output.read_bytes() == before


def test_a_copied_study_is_not_made_again(small):
    small.run(formats=["csv"], queries={"q": EXACT})
    for path in Path("results").rglob("*.*"):
        if path.suffix != ".json":
            os.utime(path, (2e9, 2e9))
    assert small.run() == set()


@pytest.mark.slow
def test_verify_checks_the_results_too(small):
    shutil.copy(sascsv.workflow_root() / "workflow/Snakefile", ".")
    small.run(queries={"q": EXACT})
    snakemake("-c1", "verify")
    result = Path("results/queries/q.csv")
    times = result.stat().st_atime_ns, result.stat().st_mtime_ns
    result.write_bytes(result.read_bytes().replace(b"3,", b"4,"))
    os.utime(result, ns=times)
    assert "q.csv: it has changed" in snakemake("-c1", "verify", ok=False)


def test_the_hits_outlive_the_work_folder(small):
    small.run(queries={"q": EXACT})
    before = files_below("results/queries")
    shutil.rmtree("results/.work")
    small.run()
    assert files_below("results/queries") == before


def test_an_output_keeps_its_mode(small):
    sascsv.convert("data/a.sas7bdat", "out.csv")
    os.chmod("out.csv", 0o600)
    sascsv.convert("data/a.sas7bdat", "out.csv")
    assert stat.S_IMODE(os.stat("out.csv").st_mode) == 0o600


def test_what_left_the_config_is_named_and_cleaned(small):
    small.add("b", {"ID": [1]})
    profile, split = {"kind": "profile", "from": "a"}, {"kind": "split", "from": "a", "by": "DX"}
    small.run(formats=["csv"], queries={"q": EXACT, "gone": profile, "parts": split})
    os.remove("data/b.sas7bdat")
    small.run(formats=["csv"], queries={"q": EXACT})
    Path("results/queries/mine.csv").write_text("x\n")
    for said in (
        cli("status").stdout,
        Path("results/report.html").read_text(),
        cli("clean").stdout,
    ):
        for name in ("csv/b.csv", "gone.csv", "gone.svg", "gone.sql", "queries/parts"):
            assert name in said
        assert "mine.csv" not in said
    assert Path("results/csv/b.csv").exists()
    cli("clean", "--yes")
    left = [name for name in files_below("results/queries") if not name.endswith(".json")]
    assert left == ["mine.csv", "q.csv", "q.hits.csv", "q.sql"]
    assert not list(Path("results").rglob("gone.*")) + list(Path("results").rglob("b.*"))
    assert small.run() == set()


@pytest.mark.parametrize("name", ["q.svg", "gone.svg"])
def test_a_users_figure_beside_a_result_outlives_reruns_and_cleaning(small, name):
    small.run(queries={"q": EXACT, "gone": EXACT})
    Path("results/queries", name).write_text("<svg/>")
    small.run(queries={"q": EXACT | {"values": "I10"}})
    assert name not in cli("clean", "--yes").stdout
    assert Path("results/queries", name).read_text() == "<svg/>"


def test_a_retired_split_loses_our_files_only_and_an_edited_one_is_named(small):
    small.query(kind="split", from_="a", by="DX")
    Path("results/queries/q/notes.txt").write_text("mine")
    Path("results/queries/q/I10.csv").write_text("edited")
    small.run(queries={"q": EXACT})
    assert "q/I10.csv (changed since" in cli("clean", "--yes").stdout
    left = [name for name in os.listdir("results/queries/q") if not name.startswith(".")]
    assert sorted(left) == ["I10.csv", "I10.csv.json", "notes.txt"]


def test_a_file_browsers_litter_does_not_stop_a_split(small):
    small.query(kind="split", from_="a", by="DX")
    Path("results/queries/q/.DS_Store").write_text("x")
    assert len(small.query(kind="split", from_="a", by="ID")) == 3


def test_no_command_replaces_a_studys_output(small):
    small.run(formats=["csv"], queries={"q": EXACT})
    for words in (("sql", "SELECT 1 AS x"), ("convert", "data/a.sas7bdat")):
        for path in ("results/csv/a.csv", "results/queries/q.csv"):
            assert "a study made this file" in cli(*words, "-o", path, ok=False).stderr
    assert small.run() == set()
