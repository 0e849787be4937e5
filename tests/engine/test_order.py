"""Source order, on tables large enough that DuckDB's threads really share the work."""

import random
import shutil
from pathlib import Path

import duckdb
import polars as pl
import pytest
from support.commands import record_of

from sascsv.engine.run import save_result

ROWS = 500_000


def among(count):
    codes = ", ".join(f"'C{number}'" for number in range(count))
    return f"code IN ({codes}) OR id < 0"


QUERIES = {
    "short_list": {"kind": "filter", "from": "years", "where": among(20)},
    "long_list": {"kind": "filter", "from": "years", "where": among(300)},
    "one_dataset": {"kind": "filter", "from": "y0", "where": among(20)},
    "subquery": {"kind": "filter", "from": "years", "where": "id IN (SELECT id FROM y1)"},
    "in_sql": {"kind": "sql", "sql": f"SELECT code, id FROM years WHERE {among(20)}"},
    "exact": {"kind": "exact", "from": "years", "columns": "code", "values": ["C1", "C999"]},
    "prefix": {"kind": "substring", "from": "years", "columns": "code", "values": "C1"},
    "first": {"kind": "first", "from": "years", "by": "id", "where": among(20)},
    "semi": {"kind": "join", "from": "years", "other": "y1", "keys": "id", "how": "semi"},
    "rest": {"kind": "except", "from": "years", "other": "y1", "keys": "id"},
    "long": {"kind": "transpose", "from": "years", "to": "long", "columns": "code"}
    | {"where": among(20)},
    "piped": {"kind": "stream", "from": "years", "map": "cat", "where": among(20)},
    "files": {"kind": "split", "from": "years", "by": "source_dataset", "where": among(20)},
}


@pytest.mark.parametrize("threads", [1, 4])
def test_rows_stay_in_source_order(study, threads):
    ids = pl.int_range(2 * ROWS, eager=True)
    table = pl.DataFrame({"code": "C" + (ids * 7919 % 1009).cast(str), "id": ids})
    for year, rows in enumerate(table.iter_slices(ROWS)):
        rows.write_parquet(f"data/y{year}.parquet")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sascsv.formats.parquet.write.row_group_bytes", lambda *_: 2**20)
        study.run(input="data/*", tables={"years": "y*"}, queries=QUERIES, threads=threads)
    for name in [*QUERIES.keys() - {"files"}, "files/y0", "files/y1"]:
        found = pl.read_csv(f"results/queries/{name}.csv")["id"]
        assert len(found) > 1000, name
        assert found.is_sorted(), name


@pytest.mark.parametrize("how", ["inner", "left", "full", "semi"])
def test_a_result_made_in_slices_is_the_same(study, monkeypatch, how):
    rng = random.Random(how)
    for name in ("a1", "a2", "b"):
        keys = [rng.choice([None, rng.randrange(90)]) for _ in range(100)]
        study.add(name, {"KEY": keys, "N": list(range(100))})
    join = {"kind": "join", "from_": "a?", "other": "b", "keys": "KEY", "how": how}
    whole = study.query(**join)

    def short_of_memory(context, selects, *others, write=save_result._write):
        if len(selects) < 10:
            raise duckdb.OutOfMemoryException("Out of Memory Error: as if the table were huge")
        return write(context, selects, *others)

    monkeypatch.setattr(save_result, "_write", short_of_memory)
    shutil.rmtree("results")
    assert study.query(**join) == whole
    assert "6 slice(s)" in max(Path("logs/queries/q").glob("*.log")).read_text()


@pytest.mark.slow
def test_a_join_that_spills_to_disk_loses_no_row(study):
    """Some versions of DuckDB filtered the other side by only the part that was in memory."""
    rows = 3_000_000
    for name, step in (("a", 3), ("b", 7)):
        keys = pl.int_range(rows, eager=True).shuffle(step) * step * 1001
        pl.DataFrame({"KEY": keys} | dict.fromkeys("XYZ", keys)).write_parquet(
            f"data/{name}.parquet"
        )
    join = {"kind": "join", "from": "a", "other": "b", "keys": "KEY", "select": ["KEY", "?_b"]}
    study.run(input="data/*", queries={"q": join}, memory_mb=600)
    assert record_of("results/queries/q.csv")["rows"] == len(range(0, 3 * rows, 21))
