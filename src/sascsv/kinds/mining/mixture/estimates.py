"""A fitted mixture in the data's own units, with standard errors."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from sascsv.kinds.mining.base import Row
from sascsv.kinds.mining.batches import Array, cross
from sascsv.kinds.mining.mixture.design import Design
from sascsv.kinds.mining.mixture.fitting import Fit, solve


def log_likelihood(design: Design, fit: Fit) -> float:
    return fit.at.log_likelihood + design.constant


def bic(design: Design, fit: Fit) -> float:
    return len(fit.at.gradient) * math.log(design.rows) - 2 * log_likelihood(design, fit)


def estimates(design: Design, fit: Fit, covariates: list[str]) -> Iterator[Row]:
    """Errors come from the observed information, by the delta method."""
    model, shares = fit.model, fit.model.shares
    covariance = solve(fit.at.information, np.eye(len(fit.at.gradient)))
    terms, unit = len(covariates) + 1, design.scale[0]
    # Each line turns the standardised coefficients into one of the data's own.
    unscale = np.diag(np.append(1, 1 / design.scale[1:])) * unit
    unscale[0, 1:] = -unit * design.centre[1:] / design.scale[1:]

    def row(
        k: int, term: str, value: float, place: tuple[slice | int, slice | int], slope: Array
    ) -> Row:
        gradient, error = np.zeros(model.values.shape), None
        gradient[place] = slope
        if covariance is not None and fit.outcome == "converged" and gradient.any():
            free = gradient.ravel()[:-1]
            error = math.sqrt(max(0, np.einsum("i,ij,j->", free, covariance, free)))
        return {"component": k + 1, "term": term, "estimate": value, "std_error": error}

    for k, share in enumerate(shares):
        yield row(k, "(share)", share, (slice(None), -1), share * (np.eye(len(shares))[k] - shares))
        values = (unscale * model.coefficients[k]).sum(axis=1)
        values[0] += design.centre[0]
        for term, value, slope in zip(["(intercept)", *covariates], values, unscale, strict=True):
            yield row(k, term, value, (k, slice(terms)), slope)
        if model.family.has_sigma:
            sigma = model.sigma[k, 0] * unit
            yield row(k, "(sigma)", sigma, (k, terms), sigma)


def redundant_covariate(design: Design) -> int | None:
    """Returns the first covariate that is constant or determined by earlier ones, or None."""
    products = np.asarray(sum(cross(block.x, block.x) for block in design)) / design.rows
    for place in range(1, len(products)):
        leading = products[: place + 1, : place + 1] - 1e-11 * np.eye(place + 1)
        if not design.varies[place] or solve(leading, np.ones(place + 1)) is None:
            return place - 1
    return None
