"""What each format costs to make, and what joining its shards adds."""

from functools import partial
from pathlib import Path

import sascsv
from benchmarks import data
from benchmarks.harness import convert, race, remove, seconds_of
from sascsv.formats.shards import join_parts
from sascsv.records.guard import Guard


def run():
    source = data.sas_file("claims")
    for extension in ("csv", "csv.gz", "csv.zst", "parquet"):
        whole = Path(f"out.{extension}")
        race({extension: convert(source, whole)}, whole, rounds=3)
        parts = [Path(f"{n}.{extension}") for n in range(1, 5)]
        for number, part in enumerate(parts, 1):
            sascsv.convert(source, part, part=(number, len(parts)))
        added = min(
            seconds_of(partial(join_parts, parts, Path(f"{n}-{whole}"), Guard([])))
            for n in range(3)
        )
        size = sum(part.stat().st_size for part in parts) / source.stat().st_size
        print(f"       output {size:.0%} of the input; sharding adds {added:.2f} s")
        remove(*Path().iterdir())
