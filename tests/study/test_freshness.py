"""Every file that a result depends on is known, so any history gives the bytes of a fresh run."""

import os
import random
import shutil
import time
from pathlib import Path

import pytest
from support.commands import ROOT, cli, snakemake

from sascsv import SasCsvError
from sascsv.study.checks import check_plan
from sascsv.study.compile.plan import compile_plan
from sascsv.study.config.model import Origin
from sascsv.study.freshness import Freshness


def sql(text, **settings):
    return {"kind": "sql", "sql": text} | settings


def ids(study, name="q"):
    return [row["ID"] for row in study.result(name)]


@pytest.mark.parametrize(
    "query",
    [
        {"kind": "exact", "from": "b", "columns": "ID", "codes": "found"},
        {"kind": "exact", "from": "b", "columns": "ID", "codes": "converted"},
        sql("FROM read_csv('results/queries/x.csv')"),
        sql("FROM 'results/csv/a*.csv'"),
        sql("SELECT ID FROM read_csv('./results/queries/parts/*.csv')"),
        {"kind": "stream", "from": "b", "map": "cat results/queries/x.csv"},
    ],
)
def test_a_query_waits_for_an_output_that_it_reads_as_a_file(study, query):
    study.add("b", {"ID": [1, 2, 3]})
    files = {"found": "results/queries/x.csv", "converted": "results/csv/a.csv"}
    codes = {name: {"file": file, "column": "ID"} for name, file in files.items()}
    others = {
        "x": {"kind": "filter", "from": "a"},
        "parts": {"kind": "split", "from": "a", "by": "ID"},
    }
    for value in (1, 2):
        study.add("a", {"ID": [value]})
        study.run(formats=["csv"], codes=codes, queries={"q": query} | others)
        assert ids(study) == [str(value)]
        assert study.run() == set()


@pytest.mark.parametrize(
    "query",
    [
        sql("FROM read_csv('lists/**/*.csv')"),
        sql("FROM read_csv('lists/deep/*')"),
        sql("FROM read_csv(['lists/deep/x.csv'])"),
        sql("FROM read_csv('lists/deep/' || 'x.csv')", inputs="lists/deep/x.csv"),
        sql("FROM read_csv('lists/deep/' || 'x.csv')", inputs="lists"),
        {
            "kind": "stream",
            "from": "a",
            "map": "cd lists; cat deep/x.csv",
            "inputs": "lists/*/*.csv",
        },
    ],
)
def test_files_are_tracked(study, query):
    study.add("a", {"ID": [0]})
    Path("lists/deep").mkdir(parents=True)
    for value in "12":
        Path("lists/deep/x.csv").write_text(f"ID\n{value}\n")
        study.run(queries={"q": query})
        assert ids(study) == [value]


def test_a_file_that_cannot_be_tracked_is_refused(study):
    study.add("a", {"ID": [0]})
    Path("x.csv").write_text("ID\n1\n")
    study.configure(queries={"q": sql("FROM read_csv('x' || '.csv')")})
    assert 'inputs: ["x.csv"]' in cli("check", ok=False).stderr


def test_another_file_of_the_same_size_and_time_is_noticed(study):
    for name, last in (("a", 1), ("b", 2)):
        study.add(name, {"ID": [0] * 200_000 + [last]})
        os.utime(f"data/{name}.sas7bdat", (1e9, 1e9))
    study.run(formats=["csv"])
    for old, new in ("ac", "ba", "cb"):
        os.rename(f"data/{old}.sas7bdat", f"data/{new}.sas7bdat")
    study.run()
    assert Path("results/csv/a.csv").read_text().endswith("\n2\n")


def test_a_list_that_is_edited_during_a_run_and_then_restored(study):
    study.add("a", {"ID": [1, 2]})
    Path("codes.txt").write_text("1\n")
    edit = "[ -e done ] || { mkdir done; echo 2 > cod''es.txt; }; cat"
    queries = {
        "slow": {"kind": "stream", "from": "a", "map": edit},
        "q": {"kind": "exact", "from": "slow", "columns": "ID", "codes": "wanted"},
    }
    study.run(codes={"wanted": "codes.txt"}, queries=queries)
    assert ids(study) == ["2"]
    Path("codes.txt").write_text("1\n")
    study.run()
    assert ids(study) == ["1"]


@pytest.mark.parametrize("entry", ["data", "data/*/*.sas7bdat", "data/**/*.sas7bdat", "data/*"])
def test_a_broken_link_to_a_folder_is_an_error(study, entry):
    Path("data/2014").mkdir()
    study.add("2014/a", {"ID": [1]})
    os.symlink("/not/mounted", "data/2015")
    study.configure(input=entry)
    with pytest.raises(SasCsvError, match="data/2015: this link leads to /not/mounted"):
        study.run()


def test_planning_reads_only_the_start_of_a_csv_input(study):
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    Path("data/a.csv").write_text("ID,X\n" + "1,\n" * 10_000_000 + "2,5\n")
    query = {"kind": "filter", "from": "a*", "where": "X > 1"}
    study.configure(input="data/a.csv", queries={"q": query})
    check_plan(Freshness(compile_plan(Origin())))
    before = bytes_read()
    check_plan(Freshness(compile_plan(Origin())))
    assert bytes_read() - before < 3e6
    study.run()
    assert ids(study) == ["2"]
    assert study.run() == set()
    study.configure(input="data/a.csv", output="new", queries={"q": query | {"where": "Y > 1"}})
    with pytest.raises(SasCsvError, match="no column 'Y'"):
        check_plan(Freshness(compile_plan(Origin())))


def outputs():
    paths = (p for p in Path("results").rglob("*") if p.is_file() and ".work" not in p.parts)
    return {str(p): p.read_bytes() for p in paths if p.suffix not in (".json", ".html")}


class History:
    """Edits to the data, the config, the lists and the outputs."""

    def __init__(self, study, seed):
        self.study, self.rng = study, random.Random(seed)
        self.settings = {"where": "ID > 0", "formats": ["csv"], "pad": 3, "least": 2}
        self.write_year(2)
        self.write_year(3)
        self.edit_list()

    def write_year(self, year=None):
        rng = self.rng
        columns = {"ID": rng.choices(range(9), k=20), "DX1": rng.choices(["1", "2", "3"], k=20)}
        columns |= {name: rng.choices([1, 2.5], k=20) for name in rng.sample(["A", "b", "B2"], 2)}
        names = rng.sample(list(columns), len(columns))
        self.study.add(f"y{year or rng.randint(1, 4)}", {name: columns[name] for name in names})

    def remove_year(self):
        if len(files := sorted(Path("data").iterdir())) > 1:
            files[0].unlink()

    def edit_list(self):
        Path("codes.txt").write_text("\n".join(self.rng.sample(["001", "002", "003", "01"], 2)))

    def edit_config(self):
        choices = {"where": ["ID > 0", "ID > 3"], "formats": [["csv"], ["csv", "tsv"]]}
        key, values = self.rng.choice([*choices.items(), ("pad", [2, 3]), ("least", [2, 4])])
        self.settings[key] = next(value for value in values if value != self.settings[key])

    def spoil_output(self):
        paths = sorted(p for p in Path("results").rglob("*") if p.is_file() and p.suffix != ".json")
        path = self.rng.choice([p for p in paths if "ids." not in p.name and p.exists()])
        if self.rng.random() < 0.5:
            path.unlink()
        else:
            path.write_bytes(bytes(path.stat().st_size))

    def shift_a_clock(self):
        """Dates the delivery or the outputs as a machine with a wrong clock would have."""
        folder, shift = self.rng.choice(["data", "results"]), self.rng.choice([-7200, 7200])
        for path in Path(folder).rglob("*"):
            os.utime(path, (time.time() + shift,) * 2)

    def run(self):
        self.configure()
        self.study.run()

    def run_snakemake(self):
        """Gives the same settings in one of three ways."""
        self.configure()
        shutil.copy("config/config.yaml", "other.yaml")
        ways = [[], ["--configfile", "other.yaml"], ["--config", "max_threads=1"]]
        return snakemake("-s", ROOT / "Snakefile", *self.rng.choice(ways))

    def configure(self):
        s = self.settings
        self.study.configure(
            person="ID",
            formats=["csv"],
            tables={"years": {"datasets": "y?", "columns": {"DX1": {"pad": s["pad"]}}}},
            codes={
                "wanted": "codes.txt",
                "people": {"file": "results/queries/ids.csv", "column": "ID"},
            },
            queries={
                "hit": {
                    "kind": "exact",
                    "from": "years",
                    "columns": "DX1",
                    "codes": "wanted",
                    "formats": s["formats"],
                },
                "kept": {"kind": "filter", "from": "years", "where": s["where"]},
                "ids": {"kind": "unique", "from": "kept", "columns": "ID"},
                "theirs": {"kind": "exact", "from": "hit", "columns": "ID", "codes": "people"},
                "table": {
                    "kind": "summary",
                    "from": "theirs",
                    "by": "DX1",
                    "suppress_below": s["least"],
                },
                "parts": {"kind": "split", "from": "kept", "by": "ID"},
                "lines": {"kind": "stream", "from": "years", "map": "head -3"},
            },
        )


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_any_history_gives_the_bytes_of_a_fresh_run(study, seed):
    history = History(study, seed)
    edits = [history.write_year, history.remove_year, history.edit_list, history.edit_config]
    for _ in range(4):
        history.run()
        for edit in history.rng.sample(edits, 2):
            edit()
        history.spoil_output()
    history.run()
    assert_as_fresh(history)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_so_does_a_history_through_snakemake_with_any_options_and_clocks(study, seed):
    history = History(study, seed)
    edits = [history.write_year, history.remove_year, history.edit_list, history.edit_config]
    history.run_snakemake()
    for _ in range(3):
        history.shift_a_clock()
        history.rng.choice([*edits, history.spoil_output])()
        history.run_snakemake()
        assert "Made 0 of" in (said := history.run_snakemake())
        assert " and 0 of" in said
    assert_as_fresh(history)


def assert_as_fresh(history):
    found = outputs()
    shutil.rmtree("results")
    history.run()
    for path, data in outputs().items():
        assert found.get(path) == data, path


def test_a_year_that_was_added_and_removed_leaves_no_trace(study):
    study.add("y2", {"ID": [1], "A": [2]})
    study.add("y1", {"A": [3], "ID": [4]})
    study.query(kind="filter", from_="y?")
    os.remove("data/y1.sas7bdat")
    assert list(study.query(kind="filter", from_="y?")[0]) == ["ID", "A", "source_dataset"]
