"""The distributions of a mixture's components, each with its canonical link."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from sascsv.kinds.mining.batches import Array


class Family:
    """The base class of the response distributions.

    `size` is the exposure or the number of trials, and `eta` has a row for each component.
    """

    has_sigma = False

    def linearised(self, y: Array, size: Array) -> Array:
        """Returns the response on the link scale, from which starting values are drawn."""
        raise NotImplementedError

    def constant(self, y: Array, size: Array) -> float:
        """Returns the part of the log-likelihood that depends on no parameter."""
        raise NotImplementedError

    def terms(self, y: Array, size: Array, eta: Array, sigma: Array) -> tuple[Array, Array, Array]:
        """Returns the rest of the log-density, its slope in eta, and its negated curvature."""
        raise NotImplementedError

    def below(self, edge: float, size: Array, eta: Array, sigma: Array) -> Array:
        """Returns the probability of a response below `edge`."""
        raise NotImplementedError


class Normal(Family):
    has_sigma = True

    def linearised(self, y: Array, size: Array) -> Array:
        return y

    def constant(self, y: Array, size: Array) -> float:
        return -0.5 * math.log(2 * math.pi) * len(y)

    def terms(self, y: Array, size: Array, eta: Array, sigma: Array) -> tuple[Array, Array, Array]:
        z = (y - eta) / sigma
        return -0.5 * z * z - np.log(sigma), z / sigma, 1 / sigma**2

    def below(self, edge: float, size: Array, eta: Array, sigma: Array) -> Array:
        return np.asarray(special.ndtr((edge - eta) / sigma))


class Poisson(Family):
    def linearised(self, y: Array, size: Array) -> Array:
        return np.log((y + 0.5) / size)

    def constant(self, y: Array, size: Array) -> float:
        return float((y * np.log(size) - special.gammaln(y + 1)).sum())

    def terms(self, y: Array, size: Array, eta: Array, sigma: Array) -> tuple[Array, Array, Array]:
        mean = size * np.exp(np.minimum(eta, 200))
        return y * eta - mean, y - mean, mean

    def below(self, edge: float, size: Array, eta: Array, sigma: Array) -> Array:
        most = math.ceil(edge) - 1
        return np.where(
            most < 0, 0, special.pdtr(max(most, 0), size * np.exp(np.minimum(eta, 200)))
        )


class Binomial(Family):
    def linearised(self, y: Array, size: Array) -> Array:
        return np.log((y + 0.5) / (size - y + 0.5))

    def constant(self, y: Array, size: Array) -> float:
        return float(-(np.log1p(size) + special.betaln(y + 1, size - y + 1)).sum())

    def terms(self, y: Array, size: Array, eta: Array, sigma: Array) -> tuple[Array, Array, Array]:
        p, q = special.expit(eta), special.expit(-eta)
        return y * eta - size * np.logaddexp(0, eta), y * q - (size - y) * p, size * p * q

    def below(self, edge: float, size: Array, eta: Array, sigma: Array) -> Array:
        most = np.clip(math.ceil(edge) - 1, 0, size)
        return np.where(edge <= 0, 0, special.bdtr(most, size.astype(np.int64), special.expit(eta)))


FAMILIES = {"normal": Normal(), "poisson": Poisson(), "binomial": Binomial()}
