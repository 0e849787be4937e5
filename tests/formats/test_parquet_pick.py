"""Picking rows from our Parquet files, against plain loops over what PyArrow reads."""

import random
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sascsv
from sascsv import _kernel
from sascsv.formats.parquet import write
from sascsv.formats.parquet.chunks import ChunkReader
from sascsv.formats.parquet.pick import Pick, ValueSet, pick_rows

pytestmark = pytest.mark.kernel

MAKERS = {
    "TEXT": (pa.string(), lambda n: f"é{n}" * (1 + n % 4)),
    "NUMBER": (pa.float64(), lambda n: n / 4),
    "DAY": (pa.date32(), lambda n: date(1950, 1, 1) + timedelta(n)),
    "MOMENT": (pa.timestamp("us"), lambda n: datetime(1965, 1, 1) + timedelta(seconds=977 * n)),
}


def random_file(rng, rows):
    """Each column has its own number of values and share of gaps, so every encoding occurs."""
    columns = {}
    for name, (kind, make) in MAKERS.items():
        choices, gaps = rng.choice([1, 2, 5, 200, 700, 10**6]), rng.choice([0, 0, 0.01, 0.6, 1])
        values = [
            None if rng.random() < gaps else make(rng.randrange(choices)) for _ in range(rows)
        ]
        columns[name] = pa.array(values, kind)
    sascsv.write(pa.table(columns), "a.sas7bdat")
    sascsv.convert("a.sas7bdat", "a.parquet")
    return ChunkReader(Path("a.parquet")), pq.read_table("a.parquet")


def set_of(values, kind):
    (found := ValueSet(kind)).add(pa.chunked_array([pa.array([None, *values], kind)[1:]]))
    return found


@pytest.mark.parametrize("seed", range(30))
def test_picked_rows_are_those_of_a_plain_loop(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(write, "_MOST_ROWS", rng.choice([3000, 2**19]))
    file, table = random_file(rng, rng.choice([0, 1, 7, 57, 1000, 12_000]))
    share, wanted = rng.choice([0, 0.02, 0.5, 1]), {}
    for name in rng.sample(list(MAKERS), rng.randint(1, 2)):
        values = dict.fromkeys(table[name].drop_null().to_pylist())
        wanted[name] = {value for value in values if rng.random() < share} | {MAKERS[name][1](3)}
    sets = {name: set_of(values, MAKERS[name][0]) for name, values in wanted.items()}
    counts = pick_rows([Pick(file, list(MAKERS), sets, Path("b.parquet"))], threads=2)
    expected = [row for row in table.to_pylist() if any(row[n] in wanted[n] for n in wanted)]
    assert pq.read_table("b.parquet").to_pylist() == expected
    assert counts == [len(expected)]


def test_a_long_list_of_plain_values_spans_pages():
    values = [None if n % 7 == 0 else n * 1.5 for n in range(400_000)]
    sascsv.write(pa.table({"N": values}), "a.parquet")
    file, wanted = ChunkReader(Path("a.parquet")), [v for v in values[::1001] if v]
    assert len(file.chunk(0, "N")[2]) > 1
    pick_rows([Pick(file, ["N"], {"N": set_of(wanted, pa.float64())}, Path("b.parquet"))], 1)
    assert pq.read_table("b.parquet")["N"].to_pylist() == wanted


def test_zero_matches_negative_zero():
    sascsv.write(pa.table({"N": [-0.0, 1.0, 0.0]}), "a.parquet")
    wanted = {"N": set_of([0.0], pa.float64())}
    assert pick_rows([Pick(ChunkReader(Path("a.parquet")), ["N"], wanted, Path("b"))], 1) == [2]


@pytest.mark.parametrize("seed", range(12))
def test_dictionaries_hold_every_value(seed):
    file, table = random_file(random.Random(seed), 3000)
    for name, (kind, _) in MAKERS.items():
        assert file.has_dictionaries(name)
        (found := ValueSet(kind)).add_dictionaries(file, name)
        assert sorted(found.to_arrow().to_pylist()) == sorted({*table[name].to_pylist()} - {None})


def test_other_writers_files_are_left_to_duckdb():
    pq.write_table(pa.table({"T": ["a", "a"]}), "a.parquet")
    assert not ChunkReader(Path("a.parquet")).has_dictionaries("T")


@pytest.mark.parametrize("seed", range(8))
def test_damaged_pages_are_refused_or_read_within_bounds(seed):
    """`make sanitize` shows any access outside a buffer."""
    file, _ = random_file(rng := random.Random(seed), 5000)
    rows = np.arange(5000, dtype=np.uint32).data
    for name in MAKERS:
        kind, dictionary, [(count, body)] = file.chunk(0, name)
        with pytest.raises(_kernel.PageError):
            _kernel.copy_rows((kind, dictionary, [(count, body[:-1])]), count, rows)
        for _ in range(60):
            parts = [bytearray(dictionary), bytearray(body)]
            part = rng.choice([part for part in parts if part])
            part[rng.randrange(min(len(part), rng.choice([12, 10**6])))] = rng.randrange(256)
            with suppress(_kernel.PageError):
                _kernel.copy_rows((kind, parts[0], [(count, parts[1])]), count, rows)
