"""A mixture's rows, kept in scratch so that a pass over them needs one batch of memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sascsv.kinds.mining.batches import BATCH_ROWS, Array
from sascsv.kinds.mining.mixture.families import Family

SAMPLE_ROWS = 10_000


def stream(seed: int, purpose: str) -> np.random.Generator:
    """Returns a random number generator for this seed and purpose.

    It avoids the bare seed's stream, which may be the very one that simulated the data.
    """
    return np.random.default_rng([seed, *purpose.encode()])


@dataclass(frozen=True)
class Block:
    """A block of data rows. The matrix `x` has a row of ones, then the standardised covariates."""

    row: Array
    size: Array
    y: Array
    x: Array


class Design:
    """The data that a mixture is fitted to, in batches.

    The rows of a batch's array are the row number, size, response and covariates.
    """

    def __init__(
        self, batches: Iterable[Array], lines: int, family: Family, folder: Path, seed: int
    ) -> None:
        self.family, self.rows, self.constant = family, 0, 0.0
        self._path, self._lines = folder / "design", lines
        self.centre, squares = np.zeros((2, lines - 2))
        low, high = np.full(lines - 2, np.inf), np.full(lines - 2, -np.inf)
        with self._path.open("wb") as file:
            for batch in batches:
                file.write(batch.data)
                values, count = batch[2:], batch.shape[1]
                self.constant += family.constant(batch[2], batch[1])
                self.rows += count
                mean = values.mean(axis=1)
                shift = mean - self.centre
                squares += ((values - mean[:, None]) ** 2).sum(axis=1)
                squares += shift**2 * count * (self.rows - count) / self.rows
                self.centre += shift * count / self.rows
                low, high = (
                    np.minimum(low, values.min(axis=1)),
                    np.maximum(high, values.max(axis=1)),
                )
        self.varies = low < high
        self.scale = np.where(self.varies, np.sqrt(squares / max(self.rows, 1)), 1)
        if family.has_sigma:
            self.constant -= self.rows * float(np.log(self.scale[0]))
        else:
            self.centre[0], self.scale[0] = 0, 1
        self.sample = self._sample(seed)

    def __iter__(self) -> Iterator[Block]:
        return map(self._block, self._batches())

    def _batches(self) -> Iterator[Array]:
        with self._path.open("rb") as file:
            while data := file.read(8 * self._lines * BATCH_ROWS):
                yield np.frombuffer(data).reshape(self._lines, -1)

    def _block(self, batch: Array) -> Block:
        x = (batch[2:] - self.centre[:, None]) / self.scale[:, None]
        y = x[0].copy()
        x[0] = 1
        return Block(batch[0], batch[1], y, x)

    def _sample(self, seed: int) -> Block:
        random, share = stream(seed, "sample"), SAMPLE_ROWS / max(self.rows, 1)
        parts = [batch[:, random.random(batch.shape[1]) < share] for batch in self._batches()]
        return self._block(np.ascontiguousarray(np.hstack([np.empty((self._lines, 0)), *parts])))
