"""A file's contents in a form that can be compared exactly."""

from pathlib import Path

import numpy as np

from sascsv.core.options import Options
from sascsv.formats.opening import open_source
from sascsv.formats.values.sas_numbers import as_numpy, missing_codes_of


def stored_values(path, **options):
    """{name: values}. A missing number is its SAS spelling: "." or ".A"."""
    with open_source(Path(path), Options(**options)) as source:
        table = {column.name: [] for column in source.columns}
        for arrays in source.batches():
            for column, array in zip(source.columns, arrays, strict=True):
                table[column.name] += array.to_pylist() if column.type == "text" else _spelt(array)
    return table


def _spelt(array):
    numbers = as_numpy(array)
    values, letters = numbers.tolist(), missing_codes_of(numbers)
    for row in np.flatnonzero(np.isnan(numbers)):
        values[row] = "." + chr(letters[row]).strip("\0")
    return values


def described(record, key):
    return {column["name"]: column.get(key) for column in record["columns"]}
