"""The sample study of version 0.1.0, run by that version and by this one."""

import subprocess
import sys
from pathlib import Path

from benchmarks.harness import BIN, CORES, ROOT, hold, measure, remove

RELEASE = "9ee3a99"


def run():
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
    subprocess.run(["tar", "-x"], input=archive, check=True)
    install = ["install", "-q", "--no-deps", "--no-build-isolation", "--target", "released", "."]
    measure([sys.executable, "-m", "pip", *install])
    snakemake = [BIN / "snakemake", "--cores", CORES]
    commands = {
        "0.1.0": ["env", f"PYTHONPATH={Path('released').absolute()}", *snakemake],
        "now": [*snakemake, "-s", ROOT / "Snakefile"],
    }
    best = {}
    for name, command in [*commands.items()] * 3:
        remove("results", "logs", ".snakemake")
        best[name] = min(best.get(name, float("inf")), measure(command).cpu_seconds)
        assert Path("results/queries/table1.csv").exists()
    print("  " + ", ".join(f"{name}: {seconds:.1f} CPU s" for name, seconds in best.items()))
    hold("sample, share of the CPU time", best["now"] / best["0.1.0"], at_most=0.5)
