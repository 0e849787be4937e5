"""The same SQL as a `sql` query and as a `spark` query, each as a whole job."""

from pathlib import Path

from benchmarks import data
from benchmarks.harness import BIN, CORES, ROOT, SNAKEMAKE, configure, link, measure, remove
from sascsv import SasCsvError
from sascsv.kinds.spark.installation import find_spark
from tests.support.slurm import running_cluster, why_unavailable

YEARS, MEMORY_MB = 5, 8000
TOTAL = "sum(CAST({} AS DECIMAL(12, 2))) AS pay"
QUERIES = {
    "start": "SELECT count(*) AS n FROM tiny",
    "groups": f"""SELECT DX1, count(DISTINCT ENROLID) AS people, {TOTAL.format("PAY")}
        FROM claims GROUP BY DX1""",
    "join": f"""SELECT a.REGION, count(*) AS pairs, {TOTAL.format("b.PAY")}
        FROM claims a JOIN claims b ON a.ENROLID = b.ENROLID AND a.MONTH = b.MONTH
        GROUP BY a.REGION""",
    "window": """SELECT REGION, count(*) AS returns FROM (
        SELECT REGION, SVCDATE,
            lag(SVCDATE) OVER (PARTITION BY ENROLID, REGION ORDER BY SVCDATE) AS before
        FROM claims) WHERE SVCDATE < before + 30 GROUP BY REGION""",
}


def run():
    try:
        find_spark()
    except SasCsvError as error:
        print(f"  Left out: {error}")
        return
    for year in range(YEARS):
        link(data.claims_year(year), f"data/claims_{year}.sas7bdat")
    data.claims(rows=100).write_parquet("data/tiny.parquet")
    queries = {}
    for name, sql in QUERIES.items():
        queries[f"{name}_sql"] = {"kind": "sql", "sql": sql}
        table = "tiny" if name == "start" else "claims"
        queries[f"{name}_spark"] = {"kind": "spark", "sql": sql, "from": table, "nodes": 2}
    configure(input="data/*", formats=["parquet"], tables={"claims": "claims_*"}, queries=queries)
    measure([*SNAKEMAKE, "--until", "convert"])

    job = [BIN / "sascsv", "make", "--threads", CORES, "--memory-mb", MEMORY_MB]
    for name in QUERIES:
        duck, spark = (Path(f"results/queries/{name}_{kind}.csv") for kind in ("sql", "spark"))
        times = [measure([*job, path]).seconds for path in (duck, spark)]
        assert duck.read_bytes() == spark.read_bytes()
        print(f"  {name}: DuckDB {times[0]:.1f} s, Spark {times[1]:.1f} s", flush=True)

    if reason := why_unavailable():
        print(f"  Not on Slurm: {reason}.")
        return
    remove(result := "results/queries/start_spark.csv")
    with running_cluster() as cluster:
        on_cluster = ["env", *(f"{key}={cluster.env[key]}" for key in ("PATH", "SLURM_CONF"))]
        command = [*on_cluster, *SNAKEMAKE[:-2], result, "--profile", ROOT / "profiles" / "slurm"]
        print(f"  start, on two nodes: {measure(command).seconds:.1f} s")
