"""Pearson correlations over the rows that each pair of columns shares, in one pass."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from sascsv.kinds.mining.batches import Array, cross


class Moments:
    """The running sums from which pairwise correlations are computed.

    Entry [i, j] of each matrix is about column i, on the rows that have column j as well.
    """

    def __init__(self, size: int) -> None:
        self.rows, self._sums, self._squares, self._products = np.zeros((4, size, size))
        self._origins = np.full(size, np.nan)

    def add(self, batch: Array) -> None:
        present = ~np.isnan(batch)
        # Measuring from a typical value keeps the squares small, and a constant exactly zero.
        for i in np.flatnonzero(np.isnan(self._origins) & present.any(axis=1)):
            self._origins[i] = np.quantile(batch[i, present[i]], 0.5, method="lower")
        values = np.where(present, batch - self._origins[:, None], 0)
        whole = present.all(axis=1)
        gappy = present[~whole].astype(np.float64)
        for total, terms in (
            (self.rows, present.astype(np.float64)),
            (self._sums, values),
            (self._squares, values * values),
        ):
            total[:, whole] += terms.sum(axis=1)[:, None]
            total[:, ~whole] += cross(terms, gappy)
        self._products += cross(values, values)

    def correlations(self) -> Array:
        """Returns the correlation matrix, with NaN where either column is constant."""
        with np.errstate(all="ignore"):
            spread = np.sqrt(self._centred_squares())
            covariance = self._products - self._sums * self._sums.T / self.rows
            r: Array = np.clip(covariance / (spread * spread.T), -1, 1)
        r[~((spread > 0) & (spread.T > 0))] = np.nan
        np.fill_diagonal(r, np.where(np.isnan(r.diagonal()), np.nan, 1))
        return r

    def imprecise(self) -> NDArray[np.bool_]:
        """Pairs whose shared rows lie so far from the origin that digits have cancelled."""
        lost = (self._centred_squares() < 1e-4 * self._squares) & (self.rows > 1)
        return lost | lost.T

    def _centred_squares(self) -> Array:
        return self._squares - self._sums**2 / np.maximum(self.rows, 1)
