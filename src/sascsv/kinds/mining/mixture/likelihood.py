"""A mixture's log-likelihood, with its exact first and second derivatives."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from sascsv.kinds.mining.batches import Array, cross
from sascsv.kinds.mining.mixture.design import Block
from sascsv.kinds.mining.mixture.families import Family


@dataclass(frozen=True)
class Model:
    """The parameters of a mixture.

    `values` has a row for each component: its coefficients, any log sigma, and the logit of
    its share.
    """

    family: Family
    values: Array

    @property
    def components(self) -> int:
        return len(self.values)

    @property
    def coefficients(self) -> Array:
        return self.values[:, : -1 - self.family.has_sigma]

    @property
    def sigma(self) -> Array:
        return np.exp(self.values[:, -2:-1]) if self.family.has_sigma else np.ones((1, 1))

    @property
    def shares(self) -> Array:
        return np.asarray(special.softmax(self.values[:, -1]))

    def eta(self, block: Block) -> Array:
        return np.asarray(np.einsum("kp,pn->kn", self.coefficients, block.x))

    def memberships(self, block: Block) -> Array:
        log_density, _, _ = self.family.terms(block.y, block.size, self.eta(block), self.sigma)
        return _posterior(self, log_density)[1]

    def moved(self, step: Array) -> Model:
        """Returns the model with `step` added to its parameters.

        The last logit stays fixed, since only the differences between logits matter.
        """
        return Model(self.family, self.values + np.append(step, 0).reshape(self.values.shape))


@dataclass(frozen=True)
class Derivatives:
    """The log-likelihood and its derivatives over all parameters but the last logit."""

    log_likelihood: float
    gradient: Array
    information: Array  # the Hessian, negated
    metric: Array  # what it would be if memberships were known; it gives the steps of EM

    def __add__(self, other: Derivatives) -> Derivatives:
        return Derivatives(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )


def _posterior(model: Model, log_density: Array) -> tuple[float, Array]:
    joint = log_density + special.log_softmax(model.values[:, -1])[:, None]
    peak = joint.max(axis=0)
    chances = np.exp(joint - peak)
    total = chances.sum(axis=0)
    return float((peak + np.log(total)).sum()), chances / total


def derivatives(model: Model, block: Block) -> Derivatives:
    """Returns the log-likelihood and its derivatives for one block.

    It uses Louis's identity: the information with known memberships, minus the variance of
    the scores.
    """
    (count, width), (terms, rows) = model.values.shape, block.x.shape
    eta, shares = model.eta(block), model.shares
    log_density, slope, curvature = model.family.terms(block.y, block.size, eta, model.sigma)
    log_likelihood, chances = _posterior(model, log_density)

    gradient = np.zeros((count, width))
    metric, information = np.zeros((2, count, width, count, width))
    scores = np.ones((count, width, rows))
    for k, chance in enumerate(chances):
        np.multiply(block.x, slope[k], out=scores[k, :terms])
        metric[k, :terms, k, :terms] = cross(block.x * (chance * curvature[k]), block.x)
        if model.family.has_sigma:
            scores[k, terms] = (block.y - eta[k]) * slope[k] - 1
            metric[k, terms, k, terms] = 2 * chance.sum()
        gradient[k] = np.einsum("pn,n->p", scores[k], chance)
        if model.family.has_sigma:
            information[k, terms, k, :-1] = information[k, :-1, k, terms] = 2 * gradient[k, :-1]
    gradient[:, -1] -= rows * shares
    metric[:, -1, :, -1] = rows * (np.diag(shares) - np.outer(shares, shares))
    information += metric

    for k in range(count if count > 1 else 0):
        for other in range(k + 1):
            variance = cross(
                scores[k] * (chances[k] * ((k == other) - chances[other])), scores[other]
            )
            information[k, :, other, :] -= variance
            if other < k:
                information[other, :, k, :] -= variance.T

    def free(matrix: Array) -> Array:
        return matrix.reshape(count * width, -1)[:-1, :-1]

    return Derivatives(log_likelihood, gradient.ravel()[:-1], free(information), free(metric))
