"""`episodes` and `measure` on 40 million claims, against hand-written DuckDB SQL."""

from pathlib import Path

import polars as pl

from benchmarks import data
from benchmarks.harness import BIN, configure, hold, link, measure, seconds_of
from benchmarks.steps import MEMORY_MB, against_sql, prepare, run_query

GROUPS = [f"g{number:02}" for number in range(20)]
EPISODES = """
COPY (
SELECT ENROLID::BIGINT AS ENROLID, episode, min(s) AS start, max(e) AS "end", count(*) AS rows,
    sum(greatest(0, e - greatest(s - 1, latest))) AS days_covered
FROM (
    SELECT *, count(CASE WHEN latest IS NULL OR s - latest > 31 THEN 1 END)
        OVER (PARTITION BY ENROLID ORDER BY s) AS episode
    FROM (
        SELECT *, max(e) OVER (
            PARTITION BY ENROLID ORDER BY s ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ) AS latest
        FROM (
            SELECT ENROLID, SVCDATE AS s, SVCDATE + (MONTH - 1)::INTEGER AS e
            FROM 'results/parquet/claims.parquet'
        )
    )
) GROUP BY 1, 2 ORDER BY 1, 2
) TO 'hand.csv'
"""
# One bit for each group is quicker than an aggregate for each.
MEASURE = f"""
CREATE TYPE tags AS ENUM {tuple(GROUPS)};
CREATE TABLE people AS FROM 'results/parquet/people.parquet';
COPY (
SELECT ENROLID::BIGINT AS ENROLID, INDEXDT,
    {", ".join(f"coalesce(bits >> {n} & 1, 0) AS cov_{name}" for n, name in enumerate(GROUPS))}
FROM people LEFT JOIN (
    SELECT p.rowid AS n, bit_or(1 << enum_code(condition::tags)::INTEGER) AS bits
    FROM 'tagged.parquet' JOIN people AS p USING (ENROLID)
    WHERE SVCDATE BETWEEN INDEXDT - 180 AND INDEXDT GROUP BY 1
) ON n = people.rowid ORDER BY people.rowid
) TO 'hand.csv'
"""


def run():
    link(data.claims_times(10), "data/claims.sas7bdat")
    number = pl.int_range(data.PEOPLE)
    day = (16_200 + number % 200).cast(pl.Int32).cast(pl.Date)
    pl.select(ENROLID=number * 9973 + 2e10, INDEXDT=day).write_parquet("data/people.parquet")
    # As many distinct days as there can be, for one person and for a million.
    spread = {"INDEXDT": (2 * number).cast(pl.Int32).cast(pl.Date), "DAYS": 1.0}
    pl.select(ENROLID=number * 0.0, **spread).write_parquet("data/one.parquet")
    pl.select(ENROLID=number * 1.0, **spread).write_parquet("data/many.parquet")
    for name in ("one", "many"):
        starts = pl.read_parquet(f"data/{name}.parquet").unique("ENROLID", keep="last")
        starts.write_parquet(f"data/{name}_start.parquet")
    lines = (f"{code},{GROUPS[n % 20]}\n" for n, code in enumerate(data.DIAGNOSES))
    Path("list.csv").write_text("code,condition\n" + "".join(lines))
    covariates = {"any": "dx", "date": "SVCDATE", "days": [-180, 0], "each": "condition"}
    queries = {
        "dx": {"kind": "tag", "from": "claims", "columns": "DX1", "codes": "all"}
        | {"select": ["ENROLID", "SVCDATE", "condition"], "formats": ["parquet"]},
        "episodes": {
            "kind": "episodes",
            "from": "claims",
            "start": "SVCDATE",
            "length": "MONTH",
            "gap": 30,
        },
        "measure": {
            "kind": "measure",
            "from": "people",
            "index": "INDEXDT",
            "add": {"cov": covariates},
        },
    }
    for name in ("one", "many"):
        entry = {"count": name, "date": "INDEXDT", "days": [-365, 0]}
        queries[f"episodes_{name}"] = {
            "kind": "episodes",
            "from": name,
            "start": "INDEXDT",
            "length": "DAYS",
        }
        queries[f"measure_{name}"] = {
            "kind": "measure",
            "from": name,
            "index": "INDEXDT",
            "add": {"n": entry},
        }
        queries[f"covariate_{name}"] = queries[f"measure_{name}"] | {"from": f"{name}_start"}
    codes = {"all": {"file": "list.csv", "group": "condition"}}
    configure(input="data/*", formats=["parquet"], person="ENROLID", codes=codes, queries=queries)
    plan = prepare()
    link("results/queries/dx.parquet", "tagged.parquet")
    for kind, script in (("episodes", EPISODES), ("measure", MEASURE)):
        ours, peer = against_sql(plan, kind, script)
        hold(f"{kind}, time over DuckDB's", ours / peer, at_most=1.2)
        job = measure([BIN / "sascsv", "make", f"results/queries/{kind}.csv"])
        hold(f"{kind}, MB", job.peak_mb, at_most=MEMORY_MB)
    # For `measure`, the one person has a million events and either one index date or a million.
    for kind in ("episodes", "covariate", "measure"):
        one, many = (
            min(seconds_of(lambda: run_query(plan, f"{kind}_{name}")) for _ in range(3))  # noqa: B023
            for name in ("one", "many")
        )
        hold(f"{kind}, one person over a million", one / many, at_most=1)
