"""The manual's examples run, and its reference is in step with the code."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import bands
from support.commands import BIN, ROOT, read_dicts
from support.studies import every_column, run_plan

import sascsv
from sascsv.cli import main
from sascsv.kinds import MODULES
from sascsv.study.config.model import Origin

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "config/README.md"]
SAMPLES = ["config/config.yaml", "examples/kinds/config.yaml", "examples/spark/config.yaml"]
MANUAL = "".join(page.read_text() for page in PAGES)


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert found
    return found


@pytest.fixture(autouse=True)
def as_in_a_clone(study):
    shutil.copytree(ROOT / "config", "config", dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples", "examples")


def run_shell(page):
    # The tutorial shows a `check` that fails.
    script = "".join(blocks(page, "sh")).replace("check\ncat >", "check && exit 1\ncat >")
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.mark.slow
def test_the_tutorial():
    said = run_shell("docs/tutorial.md")
    assert "columns: {NDCNUM: {type: text, pad: 11}}" in said
    assert sascsv.info("tutorial/study/cohort.sas7bdat")["columns"][1]["format"] == "DATE9."
    for step in ("csv/outp_2014", "queries/dx/datasets/outp_2014", "csv/outp_2016"):
        assert len(list(Path("tutorial/study/logs", step).glob("*.log"))) == 1
    assert len(list(Path("tutorial/study/logs/variants/short").iterdir())) == 3
    assert len(read_dicts("tutorial/study/results/queries/cohort.attrition.csv")) == 5
    assert read_dicts("tutorial/study/results/queries/table1.csv")[0]["smd"]


def test_the_readmes_study(study):
    [text] = blocks("README.md", "yaml")
    Path("config/config.yaml").write_text(text)
    study.run()
    assert text.count("\n") == 10
    [line] = study.result("table1")
    left = study.result("cohort.attrition")[-1]["people"]
    sexes = [row["SEX"] for row in study.result("cohort")]
    exact = [sexes.count("F"), sexes.count("M"), len(sexes)]
    assert [int(line["n_F"]), int(line["n_M"]), int(left)] == list(map(bands.count, exact))


@pytest.mark.slow
def test_the_way_back():
    assert "all 1,500 rows of 8 columns agree" in run_shell("docs/to-sas.md")
    assert Path("for_sas.sas").exists()


@pytest.mark.slow
def test_the_idioms_of_sas():
    run_shell("docs/from-sas.md")
    claims = read_dicts("claims.csv")
    diabetic = {row["ENROLID"] for row in claims if row["DX1"].startswith("E11")}
    assert diabetic
    assert sascsv.info("onset.sas7bdat")["rows"] == len(diabetic)
    assert {row["ENROLID"] for row in read_dicts("cohort.csv")} <= diabetic


def test_the_python_example():
    subprocess.run([sys.executable, "-c", *blocks("docs/commands.md", "python")], check=True)
    assert sascsv.info("costly.sas7bdat")["rows"] > 0


@pytest.mark.parametrize("text", blocks("config/README.md", "yaml"))
def test_config_examples(study, text):
    Path("config/config.yaml").write_text(text)
    assert len(study.run()) == 12


@pytest.mark.slow
@pytest.mark.parametrize("page", ["docs/queries.md", "docs/mining.md", "docs/cohorts.md"])
def test_query_examples(study, page):
    examples = "".join(blocks(page, "yaml"))
    names = re.findall(r"^\w+", examples, re.M)
    sample = Path(SAMPLES["cohorts" not in page]).read_text().replace("results/kinds", "results")
    sample = re.sub(rf"^  ({'|'.join(names)}): {{kind.*\n", "", sample, flags=re.M)
    Path("config/config.yaml").write_text(sample + re.sub(r"^(?=.)", "  ", examples, flags=re.M))
    study.run()
    with every_column():
        run_plan(origin=Origin(overrides={"output": "whole"}))
    for name in names:
        assert study.result(name) == read_dicts(f"whole/queries/{name}.csv") != [], name


def test_the_example_of_each_kind(study):
    shutil.copy("examples/kinds/config.yaml", "config")
    made = {step for step in study.run() if re.fullmatch(r"queries/\w+", step)}
    assert len(made) == len(list(Path("results/kinds/queries").glob("*.sql"))) > 15


def test_the_reference_is_in_step_with_the_code():
    updated = runpy.run_path(str(ROOT / "docs/update_tables.py"))["updated"]
    for page in PAGES:
        assert updated(text := page.read_text()) == text, "run python docs/update_tables.py"
    for kind in MODULES:
        assert f"## {kind}\n" in MANUAL
        assert re.search(rf"kind: {kind}\b", "".join(Path(path).read_text() for path in SAMPLES))
    for name, command in main.commands.items():
        assert command.hidden or f"<!-- help: {name} -->" in MANUAL
    assert f"version: {sascsv.__version__}\n" in (ROOT / "CITATION.cff").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
        text = (page.parent / path if path else page).read_text(errors="replace")
        headings = re.findall(r"^#+ (.*)", text, re.M)
        anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-").lower() for title in headings]
        assert not anchor or anchor in anchors, f"{path}#{anchor}"
