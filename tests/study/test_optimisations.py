"""Random studies give the same bytes with and without each optimisation."""

import random
import re
from contextlib import ExitStack, contextmanager
from datetime import date, timedelta
from pathlib import Path
from unittest import mock

import duckdb
import pyarrow.parquet as pq
import pytest
from support.seeds import SEEDS
from support.studies import every_column

from sascsv.formats.parquet import pick
from sascsv.kinds.codes.row_match import RowMatch
from sascsv.kinds.filter import Filter
from sascsv.study.runs import jobs
from sascsv.study.steps.conversions import Conversion

CODES = ["E119", "E110", "I10", "0389", "389", ""]
CONDITIONS = [
    "COST > 20",
    "NOT COST > 20",
    "DX1 <> 'I10'",
    "DX2 = DX1 OR DAYS // 2 = 3",
    "COST__missing = 'R'",
    "ID IN (SELECT ID FROM people WHERE SEX = 'F')",
    "source_dataset <> 'claims_1' AND DAY >= '2014-03-01'",
]
OWN = ["ID", "DAY", "DAYS", "COST", "DX1", "DX2", "source_dataset"]


def deliver(study, rng):
    """Three years whose columns differ in name, case, order and presence."""

    def column(choices, rows):
        return [rng.choice(choices) for _ in range(rows)]

    days = [date(2014, 1, 1) + timedelta(rng.randrange(200)) for _ in range(40)]
    for year, rows in enumerate(rng.sample([0, 30, 200, 400], 3)):
        columns = {
            "ID": column([*range(25), None], rows),
            rng.choice(["DAY", "day"]): column(days, rows),
            "DAYS": column([1, 7, 30], rows),
            "DX1": column(CODES, rows),
            "NOTE": column(["a", "b"], rows),
        }
        for name in rng.choice([["COST"], ["PAY"], ["PAY", "COST"]]):
            columns[name] = column([None, 0.1, 12.35, 50, *[".R"] * (year % 2)], rows)
        columns |= {"DX2": column(CODES, rows)} if year or rng.random() < 0.5 else {}
        formats = {"DAY": "DATE9", "day": "DATE9"} | dict.fromkeys(["DX1", "DX2", "NOTE"], "$4")
        shuffled = dict(rng.sample(list(columns.items()), len(columns)))
        study.add(f"claims_{year}", shuffled, formats=formats, page_size=4096)
    study.add("people", {"ID": list(range(20)), "SEX": column(["F", "M"], 20)})


def passing_rows(rng):
    """Returns a query whose result has the columns of the claims."""
    return rng.choice(
        [
            {"kind": "filter"},
            {"kind": "filter", "steps": dict(zip("ab", rng.sample(CONDITIONS, 2), strict=True))},
            {"kind": "exact", "columns": "DX1-DX2", "values": rng.sample(CODES[:-1], 3)},
            {"kind": "substring", "columns": "DX*", "values": ["E11", "38"]},
            {"kind": "tag", "columns": "DX1-DX2", "values": ["E119", "I10", "389"]},
            {"kind": "first", "by": ["ID", "DX1"], "order_by": rng.choice(["DAY", "COST desc"])},
            {"kind": "join", "other": "people", "keys": "ID", "how": rng.choice(["left", "semi"])},
            {"kind": "except", "other": "people", "keys": "ID"},
        ]
    ) | {"select": OWN}


def summing_up(rng):
    paid = {"sum": "claims", "column": "COST", "date": "DAY", "days": [-30, 0]}
    return rng.choice(
        [
            {"kind": "filter", "select": ["COST", "TWICE"], "compute": {"TWICE": "DAYS * 2"}},
            {"kind": "unique", "columns": rng.sample(OWN, 2)},
            {"kind": "summary", "by": "DX1", "sum": "COST", "std": "COST", "distinct": "ID"},
            {"kind": "summary", "mean": "COST", "suppress_below": 3},
            {"kind": "describe", "by": "DX1", "means": "COST", "counts": "DAYS", "unit": "rows"},
            {"kind": "episodes", "start": "DAY", "length": "DAYS", "stockpile": True},
            {"kind": "measure", "index": "DAY", "add": {"PAID": paid}, "select": ["ID", "PAID"]},
            {"kind": "search", "values": "389", "columns": "DX*", "where": "DAYS > 1"},
        ]
    )


def random_queries(rng):
    queries, tables = {}, ["claims"]
    for number in range(6):
        query = (passing_rows if number < 3 else summing_up)(rng) | {"from": rng.choice(tables)}
        queries[f"q{number}"] = {"where": rng.choice(CONDITIONS)} | query if number % 2 else query
        tables += [f"q{number}"] * (number < 3)
    queries["found"] = {"kind": "search", "from": "claims", "values": "389", "columns": "DX*"}
    queries["starts"] = queries["found"] | {"at": "start"}
    queries["sql"] = {"kind": "sql", "sql": "SELECT DX2, max(COST) AS most FROM claims GROUP BY 1"}
    return queries


def whole_scans():
    """While this lasts, no kind that passes rows on runs once for each dataset."""
    stack = ExitStack()
    for kind in (RowMatch, Filter):
        stack.enter_context(mock.patch.object(kind, "scans_each_dataset", False))
    return stack


@contextmanager
def always_picking():
    """While this lasts, even small files are matched through their dictionaries."""
    with (
        mock.patch.object(pick, "WORTH_PICKING", 0),
        mock.patch.object(pick, "pick_rows", wraps=pick.pick_rows) as picked,
    ):
        yield picked


def outputs(folder):
    paths = (path for top in ("queries", "csv") for path in Path(folder, top).iterdir())
    kept = (path for path in paths if path.suffix in (".csv", ".missing"))
    return {str(path.relative_to(folder)): path.read_bytes() for path in kept}


@pytest.mark.parametrize("seed", SEEDS)
def test_no_optimisation_changes_a_byte(study, seed):
    deliver(study, rng := random.Random(seed))
    table = {"datasets": "claims_*", "columns": {"COST": {"also": "PAY"}}}
    config = {"tables": {"claims": table}, "queries": random_queries(rng), "person": "ID"}
    config |= {"formats": ["csv"]}
    with every_column(), whole_scans():
        plain = study.run(**config, output="plain", threads=1)
    assert not any(re.search("q[012]/datasets/|/part-", step) for step in plain)
    study.run(**config, output="pruned")
    with always_picking() as picked:
        study.run(**config, output="picked")
    assert picked.called
    assert outputs("picked") == outputs("plain")
    sharded = study.run(**config, output="sharded", shard_mb=0.008)
    assert Path("pruned/.work/tables").exists()
    assert any("/part-" in step for step in sharded)
    assert outputs("pruned") == outputs("plain")
    assert outputs("sharded") == outputs("plain")


def cohort_queries(rng):
    """Two chains of queries, which feed a measure and a join about a few people."""
    queries = {"few": {"kind": "first", "from": "claims", "by": "ID", "where": "ID % 3 = 0"}}
    for chain in "ab":
        for number, source in enumerate(["claims", f"{chain}0"]):
            where = {"where": rng.choice(CONDITIONS)} if rng.random() < 0.4 else {}
            queries[f"{chain}{number}"] = passing_rows(rng) | {"from": source} | where
    queries["spans"] = {"kind": "episodes", "from": "a1", "start": "DAY", "length": "DAYS"}
    entries = {
        "N": {"count": "a1", "date": "DAY", "days": [-60, 30]},
        "SAME_DAY": {"count": rng.choice(["a0", "b0"]), "date": "DAY", "keys": "DAYS"},
        "COVERED": {"days_covered": "spans", "date": ["start", "end"], "days": [-20, 20]},
    }
    add = dict(rng.sample(list(entries.items()), 2))
    queries["measured"] = {"kind": "measure", "from": "few", "index": "DAY", "add": add}
    how = rng.choice(["inner", "left", "full", "semi"])
    queries["joined"] = {"kind": "join", "from": "few", "other": "b1", "keys": "ID", "how": how}
    return queries


@pytest.mark.parametrize("seed", SEEDS)
def test_intermediate_results_change_no_later_byte(study, seed):
    deliver(study, rng := random.Random(seed))
    table = {"datasets": "claims_*", "columns": {"COST": {"also": "PAY"}}}
    config, queries = {"tables": {"claims": table}, "person": "ID"}, cohort_queries(rng)
    study.run(**config, queries=queries, output="kept")
    shown = ["measured", "joined"]
    hidden = {name: own | {"intermediate": name not in shown} for name, own in queries.items()}
    with always_picking():
        study.run(**config, queries=hidden, output="lean")
    for name in shown:
        kept, lean = (Path(top, "queries", f"{name}.csv").read_bytes() for top in ("kept", "lean"))
        assert lean == kept
    assert {path.name.split(".")[0] for path in Path("lean/queries").iterdir()} == set(shown)


def test_the_sql_file_gives_the_same_rows_without_the_picked_files(study):
    deliver(study, random.Random(0))
    found = {"kind": "substring", "from": "claims", "columns": "DX*", "values": "E11"}
    spans = {"kind": "episodes", "from": "claims", "start": "DAY", "length": "DAYS"}
    counted = {"count": "claims", "date": "DAY", "days": [-60, 0]}
    queries = {
        "found": found | {"from": "claims_2"},
        "spans": spans,
        "measured": {"kind": "measure", "from": "found", "index": "DAY", "add": {"N": counted}},
    }
    config = {"tables": {"claims": "claims_*"}, "person": "ID", "formats": ["parquet"]}
    with always_picking() as picked:
        study.run(**config, queries=queries)
    assert picked.called
    for name in queries:
        script = Path(f"results/queries/{name}.sql").read_text()
        stored = pq.read_table(f"results/.work/results/{name}.parquet")
        assert len(stored)
        with duckdb.connect() as connection:
            assert connection.sql(script).to_arrow_table().to_pylist() == stored.to_pylist()


def test_a_measure_draws_the_same_random_events_from_large_tables(study):
    deliver(study, random.Random(0))
    entry = {"count": "claims", "date": "DAY", "where": "random() < 0.5"}
    queries = {
        "few": {"kind": "first", "from": "claims", "by": "ID", "where": "ID % 3 = 1"},
        "q": {"kind": "measure", "from": "few", "index": "DAY", "add": {"N": entry}},
    }
    config = {"tables": {"claims": "claims_*"}, "person": "ID", "queries": queries}
    study.run(**config, output="plain")
    with always_picking():
        study.run(**config, output="picked")
    assert Path("picked/queries/q.csv").read_text() == Path("plain/queries/q.csv").read_text()


@pytest.mark.parametrize(("columns", "threads_each"), [(3, 1), (600, 2)])
def test_wide_files_are_converted_one_at_a_time_to_save_memory(study, columns, threads_each):
    for number in range(4):
        study.add(f"wide_{number}", {f"Q{n}": [1] for n in range(columns)})
    with (
        mock.patch.object(jobs, "_WORTH_THREADS", 0),
        mock.patch.object(jobs, "run_step", wraps=jobs.run_step) as run,
    ):
        study.run(formats=[], queries={"q": {"kind": "unique", "from": "wide_*", "columns": "Q1"}})
    threads = [call.args[1] for call in run.call_args_list if isinstance(call.args[0], Conversion)]
    assert threads == 4 * [threads_each]
