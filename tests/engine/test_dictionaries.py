"""A file's dictionaries hold exactly its values, wherever the missing ones lie."""

import random
from pathlib import Path

import pyarrow as pa
import pytest

import sascsv
from sascsv.engine.tables.dictionaries import DictionaryFile


@pytest.mark.parametrize("seed", range(12))
def test_dictionaries_hold_every_value(seed):
    rng = random.Random(seed)
    blanks, rows = rng.choice([0, 1, 3000, 70_000]), rng.choice([0, 5, 5000])
    values = [None] * blanks + [rng.choice([None, "A", f"C{n % 40}"]) for n in range(rows)]
    numbers = [value and float(len(value)) for value in values]
    table = pa.table({"T": pa.array(values, pa.string()), "N": pa.array(numbers, pa.float64())})
    sascsv.write(table, "a.sas7bdat")
    sascsv.convert("a.sas7bdat", "a.parquet")
    found = {"T": set(), "N": set()}
    for name, own in DictionaryFile(Path("a.parquet"), ["T", "N"]).distinct_values():
        found[name].update(own.to_pylist())
    assert found == {"T": set(values) - {None}, "N": set(numbers) - {None}}
