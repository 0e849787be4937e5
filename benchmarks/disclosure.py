"""`summary` and `describe` on 10 million rows, with and without `suppress_below`; and variants."""

import numpy as np
import polars as pl

from benchmarks.harness import BIN, QUICK, SNAKEMAKE, configure, hold, measure, remove, seconds_of
from benchmarks.steps import MEMORY_MB, prepare, run_query

ROWS = 10_000_000
SUMMARY = {"kind": "summary", "distinct": "ID", "sum": "PAY", "mean": "AGE"}
SPREADS = SUMMARY | {"by": "ARM", "mean": ["AGE", "PAY"], "std": ["AGE", "PAY"]}
TABLE1 = {"kind": "describe", "by": "ARM", "means": ["AGE", "PAY"], "counts": ["SEX", "REGION"]}
CASES = {
    "summary": SUMMARY | {"by": "STATE"},
    "summary by ZIP": SUMMARY | {"by": "ZIP"},
    "summary with spreads": SPREADS,
    "describe": TABLE1,
}


def table(rows, people):
    """The rows come in no order, and all but PAY are the same for each of a person's rows."""
    random = np.random.default_rng(0)
    ids = random.permutation(rows) % people
    levels = {"ARM": 2, "SEX": 2, "REGION": 5, "STATE": 50, "ZIP": 30_000, "AGE": 90}
    columns = {name: random.integers(0, size, people)[ids] for name, size in levels.items()}
    columns |= {"ID": ids * 9973 + 2e10, "PAY": random.lognormal(4, 1.2, rows).round(2)}
    return pl.DataFrame(columns).cast(pl.Float64).cast({"SEX": pl.String, "REGION": pl.String})


def run():
    table(ROWS, ROWS // 10).write_parquet("claims.parquet")
    table(ROWS, ROWS).write_parquet("people.parquet")
    queries, peers = {}, {}
    for data in ("claims", "people"):
        queries[f"{data} counted"] = {
            "kind": "summary",
            "from": data,
            "by": "ARM",
            "distinct": "ID",
        }
        for case, settings in CASES.items():
            name = f"{data}, {case}"
            queries[name] = settings | {"from": data, "suppress_below": 11}
            queries[f"{name} unprotected"] = settings | {"from": data}
            # `describe` cannot count people, so a summary does that for it.
            peers[name] = [f"{name} unprotected", *[f"{data} counted"] * (case == "describe")]
    configure(input="*.parquet", formats=[], person="ID", queries=queries)
    plan = prepare()

    def seconds(name):
        return min(seconds_of(lambda: run_query(plan, name)) for _ in range(1 if QUICK else 3))

    for name, others in peers.items():
        ours, peer = seconds(name), sum(map(seconds, others))
        print(f"  {name}: {ours:.2f} s, unprotected {peer:.2f} s")
        hold(f"{name}, time over unprotected", ours / peer, at_most=1.5)
        job = measure([BIN / "sascsv", "make", f"results/queries/{name}.csv"])
        hold(f"{name}, MB", job.peak_mb, at_most=MEMORY_MB)
    hold("twenty variants over two", with_variants(20) / with_variants(2), at_most=10)


def with_variants(count):
    """Times a whole run of a cohort of 200,000 and its Table 1."""
    remove("results", "logs", ".snakemake")
    table(200_000, 200_000).write_parquet("cohort.parquet")
    queries = {
        "adults": {"kind": "filter", "from": "cohort", "steps": {"Adult": "AGE >= ${age}"}},
        "table1": TABLE1 | {"from": "adults", "suppress_below": 11},
    }
    variants = {f"v{n}": {"age": 19 + n} for n in range(count)}
    settings = {"queries": queries, "params": {"age": 18}, "variants": variants}
    configure(input="cohort.parquet", formats=[], person="ID", **settings)
    timing = measure(SNAKEMAKE)
    print(f"  {count} variants: {timing}")
    return timing.seconds
