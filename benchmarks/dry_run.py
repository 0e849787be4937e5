"""10,000 small inputs: a dry run, the run, and a dry run once they are done."""

from pathlib import Path

from benchmarks.harness import ROOT, SNAKEMAKE, configure, hold, measure


def run():
    small = (ROOT / "examples" / "data" / "inp_2014.sas7bdat").read_bytes()
    for number in range(10_000):
        with open(f"{number}.sas7bdat", "wb") as file:
            file.write(small)
    configure(input="*.sas7bdat")
    hold("dry run, CPU seconds", measure([*SNAKEMAKE, "-n"]).cpu_seconds, at_most=30)
    hold("the run, seconds", measure(SNAKEMAKE).seconds, at_most=90)
    assert len(list(Path("results/csv").glob("*.csv"))) == 10_000
    hold("dry run when done, CPU seconds", measure([*SNAKEMAKE, "-n"]).cpu_seconds, at_most=30)
