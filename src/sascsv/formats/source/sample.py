"""A sample of a dataset's rows, for decisions that must be made before it is read."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from sascsv.formats.source.base import Source

if TYPE_CHECKING:
    import pyarrow as pa

_BYTES_PER_PLACE = 2**19


def sample(view: Source, places: int, is_spread: bool) -> Iterator[list[pa.Array]]:
    """Yields rows from evenly spaced places, or as many from the start. It changes `view`."""
    for part in [(n, places) for n in range(1, places + 1)] if is_spread else [None]:
        view.options = replace(view.options, part=part)
        with closing(view.pieces(_BYTES_PER_PLACE * (1 if part else places))) as pieces:
            yield from (piece.to_arrays() for piece, _ in islice(pieces, 1))
