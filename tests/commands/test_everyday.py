"""A look at a delivery: sql and diff on files, info on a folder, init, and sascsv.table."""

import bz2
import json
import random
import zipfile
from collections import Counter
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from support.built_catalogs import catalog
from support.built_files import write_table
from support.built_xpt import library, member
from support.commands import cli, record_of, snakemake

import sascsv
from sascsv.commands.diff import compare
from sascsv.core.options import Options


def table(path, formats=None, **columns):
    write_table(Path(path), columns, formats or {})


@pytest.mark.parametrize("name", ["t.sas7bdat", "t.xpt", "t.csv", "t.parquet", "it's.csv.gz"])
def test_sql_on_a_file_with_no_study(name):
    table("in.sas7bdat", ID=[1, 2, 3], DX=["250.00", "", "250.00"], PAY=[1.5, ".A", None])
    sascsv.convert("in.sas7bdat", name)
    path = name.replace("'", "''")
    assert (
        cli("sql", f"SELECT dx, count(*) AS n FROM '{path}' GROUP BY ALL").stdout
        == "DX,n\n250.00,2\n,1\n"
    )
    first = cli("sql", f"FROM '{path}' LIMIT 2", "--special-missing", "keep")
    assert first.stdout == "ID,DX,PAY\n1,250.00,1.5\n2,,.A\n"


def test_sql_decodes_only_the_columns_that_it_needs_and_stacks_a_glob():
    for year in (1, 2):
        table(f"y{year}.sas7bdat", ID=[year, 5], NOTE=["cafe x", "b"])
    Path("y1.sas7bdat").write_bytes(Path("y1.sas7bdat").read_bytes().replace(b"cafe", b"caf\xe9"))
    assert (
        cli("sql", "SELECT sum(ID) AS s, count(*) AS n FROM 'y*.sas7bdat'").stdout == "s,n\n13,4\n"
    )
    assert "--encoding" in cli("sql", "SELECT DISTINCT * FROM 'y1.sas7bdat'", ok=False).stderr
    assert "café x" in cli("sql", "FROM 'y1.sas7bdat'", "--encoding", "cp1252").stdout
    assert "no study here" in cli("sql", "FROM claims", ok=False).stderr
    assert "is read" in cli("sql", "FROM 'y2.sas7bdat'", "-o", "y2.sas7bdat", ok=False).stderr


def test_sql_joins_a_file_to_a_studys_table(study):
    study.add("a", {"ID": [1, 2]})
    study.configure()
    table("other.sas7bdat", ID=[2, 3])
    assert cli("sql", "SELECT ID FROM a JOIN 'other.sas7bdat' USING (ID)").stdout == "ID\n2\n"


@pytest.mark.parametrize("seed", range(8))
def test_diff_agrees_with_counters(seed):
    rng = random.Random(seed)
    old, new = (
        [
            (rng.randrange(12), rng.choice([0, None, ".A", ".B"]), rng.choice(["", "x"]))
            for _ in range(40)
        ]
        for _ in "12"
    )
    for name, rows in (("old", old), ("new", new)):
        table(f"{name}.sas7bdat", **dict(zip("KNT", zip(*rows, strict=True), strict=True)))
    gone, come = Counter(old) - Counter(new), Counter(new) - Counter(old)
    found = compare(Path("old.sas7bdat"), Path("new.sas7bdat"), [], Options(), 0)
    assert (found.only_old, found.only_new, found.changed) == (gone.total(), come.total(), None)
    keys = [Counter(row[0] for row in side.elements()) for side in (gone, come)]
    changed = (keys[0] & keys[1]).total()
    found = compare(Path("old.sas7bdat"), Path("new.sas7bdat"), ["k"], Options(), 0)
    assert (found.only_old, found.only_new, found.changed) == (
        gone.total() - changed,
        come.total() - changed,
        changed,
    )


def test_diff_gives_counts_and_values_only_if_asked():
    table("old.sas7bdat", ID=[1, 2, 3], NAME=["Ann", "Bob", "Cat"], ZIP=[7, 8, 9], GONE=[0, 0, 0])
    table("new.sas7bdat", zip=["9", "8", "1"], id=[3, 2, 4], name=["Cat", "Rob", "Dan"])
    sascsv.convert("old.sas7bdat", "same.csv")
    assert json.loads(cli("diff", "old.sas7bdat", "same.csv", "--json").stdout)["only_old"] == 0
    done = cli("diff", "old.sas7bdat", "new.sas7bdat", "--keys", "ID", "--json", ok=False)
    found = json.loads(done.stdout)
    assert (done.returncode, found["only_old"], found["only_new"], found["changed"]) == (1, 1, 1, 1)
    assert found["columns"] == {
        "only_old": ["GONE"],
        "only_new": [],
        "other_type": ["ZIP"],
        "changed": {"NAME": 1},
    }
    assert "Rob" not in done.stdout + cli("diff", "old.sas7bdat", "new.sas7bdat", ok=False).stdout
    assert "Rob" in cli("diff", "old.sas7bdat", "new.sas7bdat", "--show", "9", ok=False).stdout
    Path("new.sas7bdat").write_bytes(Path("new.sas7bdat").read_bytes().replace(b"Rob", b"R\xe9b"))
    done = cli("diff", "old.sas7bdat", "new.sas7bdat", ok=False)
    assert (done.returncode, "row 2, column name" in done.stderr) == (2, True)


@pytest.fixture
def delivery():
    table("data/plain.sas7bdat", x=[1])
    one, two = member("A", {"x": 8}, [[1]]), member("B", {"x": 8}, [[2], [3]])
    Path("data/sub").mkdir()
    for name in ("low.xpt", "sub/UP.XPT", "h1.ssp", "odd.dat", "plain.xpt"):
        Path("data", name).write_bytes(library(one))
    Path("data/both.xpt").write_bytes(library(one, two))
    Path("data/t.sas7bdat.bz2").write_bytes(bz2.compress(Path("data/plain.sas7bdat").read_bytes()))
    with zipfile.ZipFile("data/xpts.zip", "w") as archive:
        archive.write("data/low.xpt", "low.xpt")
    with zipfile.ZipFile("data/mixed.zip", "w") as archive:
        archive.write("data/low.xpt", "extra.xpt")
        archive.write("data/plain.sas7bdat", "main.sas7bdat")
    Path("data/list.csv").write_text("x\n1\n")
    Path("data/notes.csv").write_text("1,2\n3\n")
    Path("data/book.xlsx").touch()
    Path("data/readme.txt").write_text("words")
    return sorted(
        [
            "plain",
            "low",
            "sub/UP",
            "h1",
            "odd.dat",
            "both/A",
            "both/B",
            "t",
            "xpts",
            "mixed",
            "mixed/extra",
            "list",
        ]
    )


def made():
    return sorted(
        str(p.relative_to("results/csv"))[:-4] for p in Path("results/csv").rglob("*.csv")
    )


@pytest.mark.slow
def test_init_takes_every_data_file_and_names_the_rest(delivery):
    said = cli("init", ".", "--input", "data").stdout
    for name in ("plain.xpt", "notes.csv", "book.xlsx"):
        assert name in said
    assert "readme" not in said
    snakemake("verify")
    assert made() == delivery


@pytest.mark.slow
def test_check_and_the_run_count_what_is_left_out_and_give_the_line(delivery):
    Path("data/notes.csv").unlink()
    cli("init", ".", "--input", "data")
    Path("config/config.yaml").write_text("input: data\n")
    for said in (cli("check").stdout, snakemake()):
        assert "9 data file(s) in the input are left out" in said
    assert made() == ["mixed", "plain"]
    [line] = [line for line in said.splitlines() if line.startswith("  input: [")]
    Path("config/config.yaml").write_text(line)
    assert "data file(s)" not in snakemake()
    assert made() == delivery


def test_info_on_a_folder(delivery):
    Path("data/notes.csv").unlink()
    listed = json.loads(cli("info", "data", "--json").stdout)
    assert {facts["dataset"]: facts["rows"] for facts in listed} == dict.fromkeys(delivery, 1) | {
        "both/B": 2
    }
    assert cli("info", "data/both.xpt").stdout.splitlines()[2].split()[:3] == ["both/B", "2", "1"]


def test_check_notices_utf_8_in_a_file_that_declares_otherwise_or_nothing(study):
    study.add("a", {"T": ["café"]})
    study.configure()
    assert "encoding" not in cli("check").stdout
    data = bytearray(Path("data/a.sas7bdat").read_bytes())
    for code in (62, 0):
        data[70] = code
        Path("data/a.sas7bdat").write_bytes(data)
        assert 'datasets: {"a": {encoding: utf-8}}' in cli("check").stdout


def test_a_table_in_a_notebook(study, monkeypatch):
    study.add("y1", {"NDC": [7, 8], "PAY": [1, ".A"]})
    study.add("y2", {"NDC": ["009"], "PAY": [3]})
    tables = {"drugs": {"datasets": "y?", "columns": {"NDC": {"type": "text", "pad": 3}}}}
    study.run(tables=tables, queries={"q": {"kind": "filter", "from": "drugs", "where": "PAY > 2"}})
    folder = Path.cwd()
    monkeypatch.chdir("config")
    drugs = sascsv.table("drugs", study="..")
    assert drugs.collect().rows() == [
        ("007", 1, None, "y1"),
        ("008", None, "A", "y1"),
        ("009", 3, None, "y2"),
    ]
    assert drugs.filter(pl.col("PAY") > 2).select("NDC").head(1).collect().item() == "009"
    assert drugs.select(pl.len()).collect().item() == 3
    assert sascsv.table("Q", folder).collect()["NDC"].to_list() == ["009"]
    with pytest.raises(sascsv.SasCsvError, match="Did you mean 'drugs'"):
        sascsv.table("drug", folder)


def test_labels_leave_a_results_other_columns_as_they_are(study):
    study.add(
        "a",
        {"RACE": [1, 2], "AGE": [30, 31.5], "DAY": [date(2015, 1, 1)] * 2},
        formats={"RACE": "RACE"},
    )
    Path("formats.csv").write_text("FMTNAME,START,LABEL\nRACE,1,blue\nRACE,2,green\n")
    expected = "RACE,AGE,DAY\nblue,30,2015-01-01\ngreen,31.5,2015-01-01\n"
    said = cli("sql", "FROM 'data/a.sas7bdat'", "--catalog", "formats.csv", "--value-labels")
    assert said.stdout == expected
    options = {"options": {"catalog": "formats.csv", "value_labels": True}}
    for source in ("a", "a*"):
        study.query(kind="filter", from_=source, select=["RACE", "AGE", "DAY"], config=options)
        assert Path("results/queries/q.csv").read_text() == expected


def test_sql_on_a_file_with_an_offset_a_pivot_or_a_slip():
    write_table(Path("a.sas7bdat"), {"ID": [1, 2, 3, 4], "SEX": ["F", "M", "F", "F"]})
    write_table(Path("A.sas7bdat"), {"ID": [9]})
    assert cli("sql", "SELECT ID FROM 'a.sas7bdat' OFFSET 2 LIMIT 2").stdout == "ID\n3\n4\n"
    assert cli("sql", "PIVOT 'a.sas7bdat' ON SEX USING max(ID)").stdout == "F,M\n4,2\n"
    assert "Did you mean 'SEX'" in cli("sql", "SELECT SXE FROM 'a.sas7bdat'", ok=False).stderr
    assert "letter case" in cli("sql", "FROM 'a.sas7bdat', 'A.sas7bdat'", ok=False).stderr


def test_init_finds_a_catalog_inside_an_archive():
    Path("in").mkdir()
    with zipfile.ZipFile("in/all.zip", "w") as archive:
        archive.write(write_table(Path("a.sas7bdat"), {"N": [1]}, {"N": "WORDS"}), "a.sas7bdat")
        archive.writestr("formats.sas7bcat", catalog({"WORDS": [(1, "one")]}))
    cli("init", ".", "--input", "in")
    assert "in/all.zip/formats.sas7bcat" in Path("config/config.yaml").read_text()
    snakemake()
    assert record_of("results/csv/all.csv")["columns"][0]["value_labels"] == {"1": "one"}
