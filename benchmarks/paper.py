"""`rates` and `describe` on 10 million people, against hand-written DuckDB SQL, and `match`."""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import BIN, configure, hold, measure
from benchmarks.steps import MEMORY_MB, against_sql, prepare

PEOPLE = "'results/parquet/people.parquet'"
RATES = f"""
COPY (
SELECT ARM, count(DISTINCT ID) AS people, count(*) FILTER (EVENT <= "END") AS events,
    sum(least(EVENT, "END") - START + 1) / 365.25 AS person_years,
    events / person_years * 1000 AS rate
FROM {PEOPLE} GROUP BY ARM ORDER BY ARM
) TO 'hand.csv'
"""
DESCRIBE = f"""
CREATE TABLE numbers AS SELECT ARM, count(*) AS n, avg(AGE) AS mean, stddev(AGE) AS sd,
    quantile_disc(COST, [0.25, 0.5, 0.75]) AS quartiles, min(COST), max(COST),
    avg(COST), stddev(COST)
FROM {PEOPLE} GROUP BY ARM;
CREATE TABLE levels AS SELECT ARM, SEX, CASE_, count(*) AS n FROM {PEOPLE}
GROUP BY GROUPING SETS ((ARM, SEX), (ARM, CASE_));
COPY (
SELECT 'AGE' AS variable, max(mean) FILTER (ARM = 'A') AS mean_A, max(sd) FILTER (ARM = 'B') AS sd_B
FROM numbers
) TO 'hand.csv'
"""
MATCH = {"kind": "match", "cases": "CASE_ = 1", "exact": "SEX", "ratio": 4}


def people(count):
    rng = np.random.default_rng(count)
    start = rng.integers(16_000, 17_000, count)
    columns = {"ID": np.arange(count) * 7.0, "AGE": rng.integers(18, 90, count) * 1.0}
    columns |= {"ARM": rng.choice(["A", "B"], count), "SEX": rng.choice(["F", "M"], count)}
    columns |= {"COST": rng.lognormal(5, 1, count).round(2), "PS": rng.beta(2, 8, count)}
    columns |= {"CASE_": (rng.random(count) < columns["PS"] / 10.2) * 1.0}
    days = {"START": start, "END": start + rng.integers(0, 900, count)}
    days |= {"EVENT": np.where(rng.random(count) < 0.1, start + 300, np.nan)}
    return pl.DataFrame(columns | days).with_columns(
        pl.col(list(days)).cast(float).fill_nan(None).cast(pl.Int32).cast(pl.Date)
    )


def run():
    Path("data").mkdir()
    for name, count in {"people": 10_000_000, "many": 5_100_000, "few": 510_000}.items():
        people(count).write_parquet(f"data/{name}.parquet")
    table = {"from": "people", "by": "ARM"}
    queries = {
        "rates": table | {"kind": "rates", "start": "START", "event": "EVENT", "censor": "END"},
        "describe": table | {"kind": "describe", "unit": "rows", "means": "AGE", "medians": "COST"},
    }
    queries["describe"]["counts"] = ["SEX", "CASE_"]
    ways = {"age": {"AGE": 2}, "score": {"AGE": 2, "PS": 0.02}}
    for size in ("many", "few"):
        for way, within in ways.items():
            queries[f"{way}_{size}"] = MATCH | {"from": size, "within": within}
    configure(input="data/*", formats=["parquet"], person="ID", queries=queries)
    plan = prepare()
    for kind, script in (("rates", RATES), ("describe", DESCRIBE)):
        ours, peer = against_sql(plan, kind, script, writes_only_a_part=True)
        hold(f"{kind}, time over DuckDB's", ours / peer, at_most=1.2)
    for way in ways:
        many, few = (
            measure([BIN / "sascsv", "make", f"results/queries/{way}_{size}.csv"])
            for size in ("many", "few")
        )
        print(f"  match by {way}, 5.1 million  {many}\n  match by {way}, 510,000      {few}")
        sets = pl.read_csv(f"results/queries/{way}_many.csv").group_by("match_id")
        assert (
            sets.agg(pl.len(), pl.col("AGE").n_unique() <= 5).filter("AGE", len=5).height > 99_000
        )
        hold(f"match by {way}, seconds", many.seconds, at_most=60)
        hold(f"match by {way}, MB", many.peak_mb, at_most=MEMORY_MB)
        hold(f"match by {way}, ten times the rows, time", many.seconds / few.seconds, at_most=12)
