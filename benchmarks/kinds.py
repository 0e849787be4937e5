"""Each kind's job on 40 million claims, against hand-written DuckDB SQL with the same output."""

import polars as pl

from benchmarks import data
from benchmarks.harness import configure, hold, link, seconds_of
from benchmarks.steps import against_sql, prepare, run_query

DX = ["DX1", "DX2", "DX3", "DX4"]
CODES = data.DIAGNOSES[300:350]
WHOLE = "ENROLID SEQNUM PROVID AGE DOBYR YEAR MONTH QTY PLANTYP STDPLAC STDPROV MSA".split()  # noqa: SIM905
# Without these casts an id would end in ".0".
ALL = f"* REPLACE ({', '.join(f'{name}::BIGINT AS {name}' for name in WHOLE)})"
VIEWS = """
CREATE VIEW claims AS FROM 'results/parquet/claims.parquet';
CREATE VIEW placed AS SELECT *, file_row_number AS n FROM 'results/parquet/claims.parquet';
CREATE VIEW few AS FROM 'results/parquet/few.parquet';
CREATE VIEW many AS FROM 'results/parquet/many.parquet';
"""
BY_ROW = f"SELECT {ALL} FROM (SELECT * EXCLUDE (n) FROM ({{}}) ORDER BY n)"


def copy(sql, file="hand.csv"):
    return f"COPY ({sql}) TO '{file}';"


def with_hits(test, codes):
    """The rows, and the hits per code."""
    rows = " OR ".join(test.format(column) for column in DX)
    pairs = f"SELECT unnest(list_distinct([{', '.join(map(codes.format, DX))}])) AS code FROM found"
    return (
        f"CREATE TABLE found AS FROM placed WHERE {rows};"
        + copy(BY_ROW.format("FROM found"))
        + copy(f"SELECT code, count(*) FROM ({pairs}) WHERE {test.format('code')} GROUP BY 1", "h")
    )


SQL = "SELECT MDC, SEX, count(*) AS n, max(PAY) AS top FROM claims GROUP BY ALL ORDER BY ALL"
COUNTS = "SELECT 'claims' AS dataset, '{0}' AS column, {0} AS value, count(*) AS rows FROM claims"
TEXT = [*DX, "PROC1", "REVCODE", "NDCNUM"]
KINDS = {
    "exact": ({"columns": DX, "values": CODES}, with_hits(f"{{}} IN {tuple(CODES)}", "{}")),
    "substring": (
        {"columns": DX, "values": ["E11", "K22"], "at": "start"},
        with_hits("left({}, 3) IN ('E11', 'K22')", "left({}, 3)"),
    ),
    "search": (
        {"columns": TEXT, "values": CODES[:1]},
        copy(
            " UNION ALL ".join(
                f"{COUNTS.format(name)} WHERE {name} = '{CODES[0]}' GROUP BY ALL" for name in TEXT
            )
        ),
    ),
    "filter": ({"where": "PAY > 1000"}, copy(f"SELECT {ALL} FROM claims WHERE PAY > 1000")),
    "unique": (
        {"columns": ["DX1", "SEX"]},
        copy("SELECT DX1, SEX, count(*) AS rows FROM claims GROUP BY ALL ORDER BY ALL"),
    ),
    "first": (
        {"by": "ENROLID", "order_by": "SVCDATE"},
        copy(
            BY_ROW.format(
                "FROM placed WHERE n IN "
                "(SELECT arg_min(n, (SVCDATE, n)) FROM placed GROUP BY ENROLID)"
            )
        ),
    ),
    "except": (
        {"other": "many", "keys": "ENROLID"},
        copy(BY_ROW.format("FROM placed ANTI JOIN many USING (ENROLID)")),
    ),
    "join": (
        {"other": "few", "keys": "ENROLID"},
        copy(BY_ROW.format("FROM placed JOIN few USING (ENROLID)")),
    ),
    "summary": (
        {"by": "MDC", "distinct": "ENROLID", "sum": "PAY", "mean": "AGE"},
        copy(
            "SELECT MDC, count(*) AS rows, count(DISTINCT ENROLID) AS distinct_ENROLID, "
            "sum(PAY) AS sum_PAY, avg(AGE) AS mean_AGE FROM claims GROUP BY ALL ORDER BY ALL"
        ),
    ),
    "sql": ({"sql": SQL}, copy(SQL)),
}


def run():
    link(data.claims_times(10), "data/claims.sas7bdat")
    people = pl.select(ENROLID=pl.int_range(data.PEOPLE) * 9973 + 2e10, SCORE=0.5)
    people.gather_every(20).write_parquet("data/few.parquet")
    people.filter(pl.int_range(pl.len()) % 20 > 0).write_parquet("data/many.parquet")
    queries = {
        f"q_{kind}": {"kind": kind, "from": "claims"} | settings
        for kind, (settings, _) in KINDS.items()
    }
    # The long lists add codes that match nothing, so that the results stay the same.
    lists = {"short": CODES, "long": CODES + [f"X{number:05}" for number in range(49_950)]}
    for size in lists:
        common = {"from": "claims", "columns": DX, "codes": size}
        queries[f"exact_{size}"] = common | {"kind": "exact"}
        queries[f"prefix_{size}"] = common | {"kind": "substring", "at": "start"}
    configure(input="data/*", formats=[], codes=lists, queries=queries)
    plan = prepare()
    for kind, (_, script) in KINDS.items():
        ours, peer = against_sql(plan, f"q_{kind}", VIEWS + script)
        hold(f"{kind}, time over DuckDB's", ours / peer, at_most=1.2)
    for match in ("exact", "prefix"):
        short, long = (
            min(seconds_of(lambda: run_query(plan, f"{match}_{size}")) for _ in range(2))  # noqa: B023
            for size in lists
        )
        hold(f"{match}, 50,000 codes over 50", long / short, at_most=1.25)
