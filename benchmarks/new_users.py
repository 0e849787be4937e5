"""A new-user study on 100 million rows, against our best Polars script for it."""

import shutil
import sys
from pathlib import Path

import polars as pl
import yaml

import sascsv
from benchmarks import data
from benchmarks.harness import QUICK, SNAKEMAKE, configure, hold, link, measure, remove, warm

FILES = Path(__file__).with_name("new_users_study")
STUDY = yaml.safe_load((FILES / "new_users.yaml").read_text())
INTERMEDIATE = {
    name: query | {"intermediate": name not in ("cohort", "table1")}
    for name, query in STUDY["queries"].items()
}


def run():
    make = [sys.executable, FILES / "make_study.py"]
    folder = data.kept("new_users", lambda path: measure([*make, path]))
    copies = 1 if QUICK else 5
    for name in ("peer.py", "codes.py"):
        shutil.copy(FILES / name, ".")
    deliver(folder, copies)
    race("with intermediates", folder, INTERMEDIATE, 1.3, 2)
    race("with every result kept", folder, STUDY["queries"], 0.9, 1.3)
    if QUICK:
        return
    deliver(data.kept("new_users_shuffled", lambda path: shuffled(folder, path)), copies)
    race("unsorted, with text ids", folder, INTERMEDIATE, 0.7 * 1.3, 0.7 * 2)
    large = data.kept("new_users_large", lambda path: measure([*make, path, "--large-cohort"]))
    deliver(large, copies)
    race("with half the people in the cohort", large, INTERMEDIATE, 0.7 * 1.3, 0.7 * 2)


def deliver(folder, copies):
    remove("data")
    for path in folder.glob("*.sas7bdat"):
        for number in range(copies):
            link(path, f"data/{path.stem}_{number}.sas7bdat")


def shuffled(folder, target):
    """Copies the files with text ids, and in random order. Fills go by date, to keep their ties."""
    for path in folder.glob("*.sas7bdat"):
        rows = sascsv.scan(path).with_columns(pl.col("ENROLID").cast(int).cast(str)).collect()
        is_fill = path.name.startswith("drug")
        rows = (
            rows.sort("SVCDATE", maintain_order=True)
            if is_fill
            else rows.sample(fraction=1, shuffle=True, seed=0)
        )
        sascsv.write(rows, target / path.name)


def race(what, folder, queries, first, again):
    remove("results", "logs", ".snakemake", "codes")
    shutil.copytree(folder / "codes", "codes")
    configure(**STUDY | {"queries": queries})
    conditions = Path("codes/conditions.csv")
    for when, target in (("first run", first), ("other codes", again)):
        warm(*Path("data").glob("*_0.sas7bdat"))
        peer, ours = measure([sys.executable, "peer.py"]), measure(SNAKEMAKE)
        measure([sys.executable, FILES / "agree.py", "peer.csv"])
        print(f"  {'sascsv':28}{ours}\n  {'the script':28}{peer}")
        hold(f"new users {what}, {when}, speed-up", peer.seconds / ours.seconds, at_least=target)
        hold(f"new users {what}, {when}, MB", ours.peak_mb, at_most=2000)
        conditions.write_text(conditions.read_text().replace("401-405", "401-404"))
