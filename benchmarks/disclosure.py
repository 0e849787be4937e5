"""`summary` and `describe` on 10 million rows, with and without `suppress_below`; and variants."""

import numpy as np
import polars as pl

from benchmarks.harness import QUICK, SNAKEMAKE, configure, hold, measure, remove, seconds_of
from benchmarks.steps import MEMORY_MB, prepare, run_query

ROWS = 10_000_000
SUMMARY = {"kind": "summary", "distinct": "ID", "sum": "PAY", "mean": "AGE"}
SPREADS = SUMMARY | {"by": "ARM", "mean": ["AGE", "PAY"], "std": ["AGE", "PAY"]}
TABLE1 = {"kind": "describe", "by": "ARM", "means": ["AGE", "PAY"], "counts": ["SEX", "REGION"]}
TABLE1 |= {"unit": "rows"}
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


def timed(**queries):
    """Returns the best whole run once the input is converted, and the seconds of its queries."""
    configure(input="data.parquet", formats=["parquet"], person="ID", queries=queries)
    plan, runs, seconds = prepare(), [], []
    for _ in range(1 if QUICK else 2):
        seconds.append(seconds_of(lambda: [run_query(plan, name) for name in queries]))
        remove("results/queries")
        runs.append(measure(SNAKEMAKE))
    return min(runs), min(seconds)


def run():
    for data, people in (("claims", ROWS // 10), ("people", ROWS)):
        table(ROWS, people).write_parquet("data.parquet")
        for case, settings in CASES.items():
            name, query = f"{data}, {case}", settings | {"from": "data"}
            ours, alone = timed(q=query | {"suppress_below": 11})
            # `describe` cannot count people, so a summary does that for it.
            counted = {"kind": "summary", "from": "data", "by": "ARM", "distinct": "ID"}
            peer, peer_alone = timed(q=query, **{"n": counted} if case == "describe" else {})
            print(f"  {name}: {ours.seconds:.2f} s, unprotected {peer.seconds:.2f} s")
            print(f"  {name}, the query alone: {alone:.2f} s, unprotected {peer_alone:.2f} s")
            hold(f"{name}, time over unprotected", ours.seconds / peer.seconds, at_most=1.5)
            hold(f"{name}, MB", ours.peak_mb, at_most=MEMORY_MB)
    hold("twenty variants over two", with_variants(20) / with_variants(2), at_most=10)
    print_errors()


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


def print_errors():
    """Prints what rounding does to a Table 1, averaged over 100 cohorts of two arms."""
    query = {"kind": "summary", "from": "data", "by": ["COHORT", "ARM"], "sum": "FLAG"}
    query |= {"mean": "PAY", "std": "PAY"}
    for people in (500, 5_000, 50_000):
        rows = table(100 * people, 100 * people)
        rows = rows.with_columns(COHORT=pl.int_range(pl.len()) % 100, FLAG=1 * (pl.col("AGE") < 27))
        rows.write_parquet("data.parquet")
        queries = {"exact": query, "rounded": query | {"suppress_below": 11}}
        configure(input="data.parquet", formats=["parquet"], person="ID", queries=queries)
        measure(SNAKEMAKE)
        figures = []
        for name in queries:
            cells = pl.read_csv(f"results/queries/{name}.csv")
            share = (cells["sum_FLAG"] / cells["rows"]).to_numpy().reshape(-1, 2)
            smd = np.diff(share).ravel() / np.sqrt((share * (1 - share)).mean(axis=1))
            costs = (100 * cells[name].log().to_numpy() for name in ("mean_PAY", "std_PAY"))
            figures.append([100 * share, smd, *costs])
        errors = (f"{np.nanmean(np.abs(a - b)):.2g}" for a, b in zip(*figures, strict=True))
        print("  {:,} people: {} points, smd {}, mean {}%, SD {}%".format(people, *errors))
        print(f"  {people:,} people: {np.isnan(figures[1][-1]).mean():.1%} of SDs are hidden")
