"""A skewed delivery to Parquet, against the time that its work would take if perfectly spread.

Where the tests' Slurm can start, it also runs on that, with this machine as its only node.
"""

import shutil

from benchmarks import data
from benchmarks.harness import CORES, ROOT, SNAKEMAKE, configure, hold, link, measure, remove
from sascsv.publish.timeline import last_run
from sascsv.study.compile.plan import valid_plan
from sascsv.study.config.model import Origin
from tests.support.slurm import running_cluster, why_unavailable

# How many files there are of each size, in multiples of the claims.
FILES = {10: 6, 3: 2, 1: 2}


def run():
    for times, count in FILES.items():
        for number in range(count):
            link(data.claims_times(times), f"data/x{times}_{number}.sas7bdat")
    for small in (ROOT / "examples" / "data").iterdir():
        shutil.copy(small, "data")
    configure(input="data", formats=["parquet"], max_threads=CORES)
    spread("one machine", SNAKEMAKE)
    if reason := why_unavailable():
        print(f"  Not on Slurm: {reason}.")
        return
    with running_cluster({"node": f"CPUs={CORES} RealMemory=16000"}) as cluster:
        on_cluster = ["env", *(f"{key}={cluster.env[key]}" for key in ("PATH", "SLURM_CONF"))]
        spread("Slurm", [*on_cluster, *SNAKEMAKE[:-2], "--profile", ROOT / "profiles" / "slurm"])


def spread(name, command):
    seconds = measure(command).seconds
    # The work is the conversions' own CPU time in this very run, without any start-up.
    ideal = last_run(valid_plan(Origin())).cpu_seconds / CORES
    print(f"  {name}: {seconds:.0f} s, and the ideal is {ideal:.0f} s")
    hold(f"makespan, {name}", seconds / ideal, at_most=1.15)
    remove("results", "logs")
