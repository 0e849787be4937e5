"""A study among a user's own rules, and under Snakemake's own options."""

import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from support.commands import BIN, ROOT, cli, files_below, read_csv, read_dicts, snakemake

import sascsv

pytestmark = pytest.mark.slow

QUERIES = {
    "hit": {"kind": "exact", "from": "a", "columns": "DX", "values": "E11"},
    "shape": {"kind": "profile", "from": "a", "formats": ["csv", "tsv"]},
    "parts": {"kind": "split", "from": "hit", "by": "ID"},
}
COUNT = """
rule count:
    input: "results/queries/hit.csv"
    output: "count.txt"
    shell: "wc -l < {input} > {output}"
"""
MODULE = """
import sascsv
module claims:
    snakefile: sascsv.workflow_root() / "Snakefile"
    %s
use rule * from claims as claims_*
"""


@pytest.fixture
def small(study):
    study.add("a", {"ID": [1, 2, 3], "DX": ["E11", "I10", "E11"]})
    study.configure(formats=["csv"], queries=QUERIES)
    shutil.copy(sascsv.workflow_root() / "workflow/Snakefile", ".")
    return study


def add_rules(text):
    Path("Snakefile").write_text(Path("Snakefile").read_text() + text)


def rules_run(*args):
    return set(re.findall(r"(?m)^(?:local)?rule (\w+):", snakemake("-c1", *args)))


@pytest.mark.parametrize("as_module", [False, True])
def test_a_users_rule_runs_in_a_fresh_study_and_again_after_an_older_delivery(small, as_module):
    if as_module:
        Path("Snakefile").write_text(MODULE % "")
    add_rules(COUNT)
    snakemake("-c1", "count.txt")
    assert Path("count.txt").read_text() == "3\n"
    assert not Path("results/csv").exists()
    assert not rules_run("count.txt")
    for count in (1, 4):
        small.add("a", {"ID": range(count), "DX": ["E11"] * count})
        os.utime("data/a.sas7bdat", (1e9, 1e9))
        snakemake("-c1", "count.txt")
        assert Path("count.txt").read_text() == f"{count + 1}\n"
        shutil.rmtree(".snakemake")


def test_two_modules_with_configs_of_their_own_and_jobs_in_a_shell(small):
    os.remove("config/config.yaml")
    first = MODULE % 'config: {"input": "data", "formats": ["tsv"], "in_place_mb": 0}'
    second = MODULE % f'config: {{"input": "data", "output": "out", "queries": {QUERIES}}}'
    target = "rule both:\n  input: rules.claims_all.input, rules.other_all.input\n"
    Path("Snakefile").write_text(first + second.replace("claims", "other") + target)
    assert {"claims_convert", "other_query_exact"} <= rules_run("both")
    assert read_csv("results/tsv/a.tsv", "\t") == read_csv("out/csv/a.csv")
    assert len(read_csv("out/queries/hit.csv")) == 3
    assert not rules_run("both")


def test_a_users_rule_makes_the_delivery(small):
    os.rename("data/a.sas7bdat", "sent")
    small.configure(input="data/a.sas7bdat", queries=QUERIES)
    add_rules('rule fetch:\n  input: "sent"\n  output: "data/a.sas7bdat"\n')
    add_rules('  shell: "cp {input} {output}"\n' + COUNT)
    snakemake("-c1", "count.txt")
    assert Path("count.txt").read_text() == "3\n"
    assert not rules_run("count.txt")
    snakemake("-c1", "-f", "results/parquet/a.parquet")  # now newer than all that follows
    small.add("b", {"ID": [1], "DX": ["E11"]})
    os.rename("data/b.sas7bdat", "sent")
    snakemake("-c1", "count.txt")
    assert Path("count.txt").read_text() == "2\n"


def test_the_example_with_a_rule_before_and_one_after(monkeypatch):
    shutil.copytree(ROOT / "examples", "examples")
    monkeypatch.chdir("examples/own_rules")
    frames = [sascsv.scan(path).collect() for path in Path("../data").glob("outp_*")]
    visits = [row for frame in frames for row in frame.select("ENROLID", "DX1").rows()]
    for codes in (["5853", "N183"], ["N183"]):
        Path("config.yaml").write_text(
            re.sub(r"codes: \[.*", f"codes: {codes}", Path("config.yaml").read_text())
        )
        snakemake("-c2")
        people = {person for person, code in visits if code in codes}
        assert int(Path("results/people.txt").read_text()) == len(people) > 0
    assert not rules_run()


def test_a_users_hooks_settings_and_names_stay_theirs(small):
    small.configure(formats=["csv"], user={"n": "007"})
    add_rules(
        """
current = size = cores = needs = study = "mine"
onstart: shell("touch started")
onsuccess: shell("touch ended")
rule report:
    input: "results/csv/a.csv"
    output: "{run}.txt"
    params: n=config["user"]["n"]
    shell: "echo {params.n} {size} > {output}"
"""
    )
    snakemake("-c1", "--no-hooks", "x-1.txt")
    assert Path("x-1.txt").read_text() == "007 mine\n"
    assert not Path("started").exists()
    snakemake("-c1")
    assert Path("started").exists()
    assert Path("ended").exists()


def test_a_dry_runs_commands_can_be_pasted(small):
    env = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    said = snakemake("-n", "-p", "-c1", env=env)
    assert not Path("results").exists()
    assert "input: data/a.sas7bdat\n    output: results/csv/a.csv" in said
    commands = re.findall(r"(?m)^(?:Shell command: )?(sascsv .*)", said)
    assert "sascsv convert data/a.sas7bdat -o results/csv/a.csv" in "\n".join(commands)
    subprocess.run(" && ".join(commands), shell=True, check=True, env=env)
    assert [row["ID"] for row in read_dicts("results/queries/hit.csv")] == ["1", "3"]
    assert rules_run() == {"study_report", "study"}  # a script has no command to print


def test_summary_dag_and_report(small):
    snakemake("-c1")
    summary = {line.split("\t")[0]: line for line in snakemake("--summary").splitlines()}
    for path, rule in (("csv/a.csv", "convert"), ("queries/hit.csv", "query_exact")):
        assert f"\t{rule}\t" in summary[f"results/{path}"]
        assert summary[f"results/{path}"].endswith("ok\tno update")
    assert re.search(r'(?s)digraph.*label = "query_split', snakemake("--dag"))
    snakemake("--report", "all.zip")
    assert "shape.svg" in {Path(name).name for name in zipfile.ZipFile("all.zip").namelist()}


def test_until_forcerun_touch_and_delete_all_output(small):
    assert rules_run("--until", "query_exact") == {"convert", "query_exact"}
    snakemake("-c1")
    assert rules_run("-R", "query_exact") == {"query_exact", "query_split", "study_report", "study"}
    snakemake("-c1", "--touch", "-F")
    assert not rules_run()
    Path("results/queries/mine.txt").write_text("x")
    snakemake("-c1", "--delete-all-output")
    assert [n for n in files_below("results") if Path("results", n).is_file()] == [
        "queries/mine.txt"
    ]


@pytest.mark.parametrize("option", ["-F", "--delete-all-output"])
def test_no_option_deletes_a_file_that_is_not_ours(small, option):
    Path("results/csv").mkdir(parents=True)
    Path("results/csv/a.csv").write_text("mine")
    assert "is not replaced" in snakemake("-c1", option, ok=False)
    assert Path("results/csv/a.csv").read_text() == "mine"


def test_a_file_as_the_target_of_the_python_api(small):
    program = """
from pathlib import Path
from snakemake import api
from snakemake.settings.types import DAGSettings, ResourceSettings
for target in ("results/queries/shape.tsv", "results/csv/a.csv"):
    with api.SnakemakeApi() as snakemake:
        workflow = snakemake.workflow(ResourceSettings(cores=1), snakefile=Path("Snakefile"))
        workflow.dag(DAGSettings(targets={target})).execute_workflow()
"""
    subprocess.run([BIN / "python", "-c", program], check=True)
    assert Path("results/csv/a.csv").exists()
    assert Path("results/queries/shape.tsv").exists()
    assert not Path("results/queries/hit.csv").exists()


def test_other_threads_and_a_moved_delivery_redo_nothing(small):
    snakemake("-c1")
    os.rename("data", "moved")
    small.configure(input="moved", formats=["csv"], queries=QUERIES, max_threads=1)
    # The manifest says where the inputs are.
    assert rules_run("-c2", "--set-threads", "convert=2") == {"study", "study_report"}
    small.configure(input="moved", formats=["csv"], queries=QUERIES, max_threads=2)
    assert not rules_run("-c1")
    assert "0 waiting" in cli("status").stdout


@pytest.mark.parametrize(
    "setting",
    ['config["claims"]', '{**config["claims"], "max_threads": 1}'],
)
def test_a_module_gets_the_part_of_a_file_that_it_is_given_as_it_was_typed(small, setting):
    small.add("a", {"DX": ["0123", "83"]})
    query = "{kind: exact, from: a, columns: DX, values: [0123]}"
    Path("all.yaml").write_text(f"claims: {{input: data, output: out, queries: {{q: {query}}}}}")
    Path("Snakefile").write_text('configfile: "all.yaml"\n' + MODULE % f"config: {setting}")
    snakemake("-c1", "claims_all")
    assert read_csv("out/queries/q.csv") == [["DX"], ["0123"]]


def test_a_configfile_above_the_include_is_the_studys_and_the_output_may_be_here(small):
    Path("my.yaml").write_text("input: data\noutput: .\nformats: [tsv]")
    Path("Snakefile").write_text('configfile: "my.yaml"\n' + Path("Snakefile").read_text())
    snakemake("-c1")
    assert Path("tsv/a.tsv").exists()


def test_a_benchmark_that_a_user_adds_to_our_rule(small):
    added = (
        'use rule convert from claims as claims_convert with:\n  benchmark: "{format}-{dataset}"'
    )
    Path("Snakefile").write_text(MODULE % "" + added + "\n")
    snakemake("-c1", "results/csv/a.csv")
    assert Path("csv-a").exists()


def test_a_rerun_upstream_reaches_a_query_that_is_due(small):
    add_rules('rule codes:\n  input: "raw"\n  output: "codes.txt"\n  shell: "cp raw codes.txt"\n')
    query = {"kind": "exact", "from": "a", "columns": "DX", "codes": "c"}
    small.configure(codes={"c": "codes.txt"}, queries={"q": query})
    for code, rows in (("E11", 2), ("I10", 1)):
        Path("raw").write_text(code)
        snakemake("-c1")
        assert len(read_dicts("results/queries/q.csv")) == rows
        shutil.rmtree("results")


def test_a_step_that_is_due_runs_behind_one_that_stays_right(small):
    queries = {"ids": {"kind": "unique", "from": "a", "columns": "ID"}}
    for where in ("ID > 1", "ID > 2"):
        queries["last"] = {"kind": "filter", "from": "ids", "where": where}
        small.configure(queries=queries)
        snakemake("-c1", "--omit-from", "study_report")
        queries["more"] = {"kind": "unique", "from": "a", "columns": "DX"}
    assert len(read_dicts("results/queries/last.csv")) == 1


def test_a_users_rule_is_redone_if_our_output_was_deleted_and_its_input_replaced(small):
    add_rules(COUNT.replace("queries/hit", "csv/a") + 'rule my_verify:\n  input: "count.txt"\n')
    snakemake("-c1", "count.txt")
    shutil.rmtree("results")
    shutil.rmtree("logs")
    small.add("a", {"ID": [1], "DX": ["E11"]})
    os.utime("data/a.sas7bdat", (1e9, 1e9))
    snakemake("-c1", "count.txt")
    assert Path("count.txt").read_text() == "2\n"
    Path("results/csv/a.csv").write_text("")
    snakemake("-c1", "my_verify")
    assert Path("count.txt").read_text() == "2\n"


FETCH = 'rule fetch:\n  input: "sent"\n  output: %s\n  shell: "cp {input} {output}"\n'


def send(study, columns):
    study.add("new", columns)
    os.rename("data/new.sas7bdat", "sent")


def test_a_dataset_from_a_users_rule_changes_the_columns_of_every_scan(small):
    query = {"kind": "stream", "from": "*", "map": "sed -n 1,2p | cut -d, -f1,2"}
    small.configure(input=["data/0.sas7bdat", "data/a.sas7bdat"], queries={"q": query})
    add_rules(FETCH % '"data/0.sas7bdat"')
    send(small, {"ID": [7]})
    said = snakemake("-n")
    assert "on_login_node=0" in said.partition("rule query_stream")[2]
    snakemake("-c2")
    send(small, {"NEW": [8], "ID": [7]})
    snakemake("-c2")
    assert [row[0] for row in read_csv("results/queries/q.csv")] == ["NEW", "8", ""]


def test_a_temporary_input_past_shard_mb_is_converted_once(small):
    small.configure(input="data/b.sas7bdat", formats=["csv"], shard_mb=0.01)
    add_rules(FETCH % 'temp("data/b.sas7bdat")')
    send(small, {"ID": range(5000)})
    snakemake("-c1", "results/csv/b.csv")
    assert len(read_csv("results/csv/b.csv")) == 5001
    assert not rules_run("results/csv/b.csv")


def test_touch_does_not_hide_an_edit(small):
    snakemake("-c1", "results/csv/a.csv")
    Path("results/csv/a.csv").write_text(Path("results/csv/a.csv").read_text().replace("I", "Z"))
    assert "--touch would hide that" in snakemake("-c1", "--touch", ok=False)
