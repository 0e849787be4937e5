"""The table of hits per code and dataset that goes beside a matching query's result."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa

from sascsv.core.options import Options
from sascsv.core.ranges import Ranges
from sascsv.formats.source.base import Source
from sascsv.formats.source.from_arrow import source_of_table


def hits_table(codes: list[str], hits: Mapping[str, Mapping[str, int]], ranges: Ranges) -> Source:
    """Returns the table of matching rows per code and dataset.

    `hits` has the row counts by dataset and code.
    """
    rows = (found.get(code, 0) for code in codes for found in hits.values())
    columns = {
        "code": [code for code in codes for _ in hits],
        "dataset": list(hits) * len(codes),
        "rows": [ranges.rows(count).replace(",", "") for count in rows],
    }
    return source_of_table(pa.table(columns), Path("(hits)"), Options(threads=1))
