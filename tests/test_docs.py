"""The manual's examples run, and its reference is in step with the code."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from contextlib import chdir
from importlib.util import find_spec
from pathlib import Path

import pytest
from support import bands
from support.commands import BIN, ROOT, blocks, read_dicts, require, shell_examples

import sascsv
from sascsv.cli import main
from sascsv.kinds import MODULES

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "config/README.md"]
SAMPLES = ["config/config.yaml", "examples/kinds/config.yaml", "examples/spark/config.yaml"]
MANUAL = "".join(page.read_text() for page in PAGES)


@pytest.fixture(autouse=True)
def as_in_a_clone(study):
    shutil.copytree(ROOT / "config", "config", dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples", "examples")


def run_shell(page):
    script = shell_examples(page)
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
    assert len(list(Path("tutorial/study/logs/variants/short").iterdir())) == 4
    assert len(read_dicts("tutorial/study/results/queries/cohort.attrition.csv")) == 10
    assert read_dicts("tutorial/study/results/queries/table1.csv")[0]["smd"]
    assert read_dicts("tutorial/study/results/queries/table2.csv")[0]["rate"]
    assert "Excluded by the step" in said


def test_the_readmes_study(study):
    [text] = blocks("README.md", "yaml")
    Path("config/config.yaml").write_text(text)
    study.run()
    assert text.count("\n") == 10
    line, *_ = study.result("table1")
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


EXAMPLES = runpy.run_path(str(ROOT / "docs/update_examples.py"))


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name == "spark"))
        for name in EXAMPLES["SOURCE"]["examples"]
    ],
)
def test_an_example_shows_what_it_gives(name):
    if name == "spark":
        require(find_spec("pyspark"), "Spark is not installed")
    shown = {part[2]: part[3] for part in EXAMPLES["PART"].finditer(MANUAL)}
    Path("empty").mkdir()
    with chdir("empty"):
        assert EXAMPLES["rendered"](name) == shown[name], "run python docs/update_examples.py"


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
        assert f"<!-- example: {kind} -->" in MANUAL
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
