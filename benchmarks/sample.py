"""The sample study of version 0.2.0, run by that version and by this one, and a job's start."""

import os
from pathlib import Path

from benchmarks.harness import BIN, CORES, ROOT, hold, measure, released, remove
from sascsv.study.compile.plan import valid_plan
from sascsv.study.config.model import Origin
from sascsv.study.freshness import Freshness
from sascsv.study.runs.jobs import hand_over
from sascsv.study.schedule import Request, Schedule


def run():
    snakemake = [BIN / "snakemake", "--cores", CORES]
    commands = {"0.2.0": [*released(), *snakemake], "now": [*snakemake, "-s", ROOT / "Snakefile"]}
    first, again = ({name: [] for name in commands} for _ in range(2))
    for name, command in [*commands.items()] * 3:
        remove("results", "logs", ".snakemake")
        first[name].append(measure(command).cpu_seconds)
        assert Path("results/queries/table1.csv").exists()
        again[name].append(measure(command).cpu_seconds)
    for what, times, most in (("the sample", first, 1.5), ("nothing to do", again, 0.75)):
        now, before = min(times["now"]), min(times["0.2.0"])
        print(f"  {what}: {now:.1f} CPU s, against {before:.1f}")
        hold(f"{what}, CPU time over that of 0.2.0", now / before, at_most=most)

    os.environ["SASCSV_RUN"] = "benchmark"  # as a job inherits it
    plan = valid_plan(Origin())
    hand_over(map(Schedule(Freshness(plan), Request()).job, plan.steps), plan.study.output)
    for output in ("csv/inp_2014.csv", "queries/starts.csv"):
        job = [BIN / "sascsv", "make", f"results/{output}", "--threads", 1]
        seconds = min(measure(job).cpu_seconds for _ in range(3))
        hold(f"the whole job for {output}, CPU seconds", seconds, at_most=1)
    del os.environ["SASCSV_RUN"]
