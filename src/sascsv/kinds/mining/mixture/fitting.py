"""Maximum likelihood for a mixture: many starts on a sample, then the best on all rows."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Literal

import numpy as np
from scipy.linalg import lapack

from sascsv.core.parallel import ordered_map
from sascsv.kinds.mining.batches import Array, cross
from sascsv.kinds.mining.mixture.design import SAMPLE_ROWS, Block, Design, stream
from sascsv.kinds.mining.mixture.families import Family
from sascsv.kinds.mining.mixture.likelihood import Derivatives, Model, derivatives

Outcome = Literal["converged", "not converged", "collapsed"]

_TOLERANCE = 1e-9  # twice the log-likelihood that a step of EM would still gain
_LEAST_SIGMA = 1e-7  # of the response's standard deviation
_LONGEST_STEP = 2


@dataclass(frozen=True)
class Fit:
    model: Model
    at: Derivatives
    outcome: Outcome


def solve(matrix: Array, right: Array) -> Array | None:
    """Solves a linear system, or returns None unless the matrix is positive definite.

    It calls LAPACK's routine for packed storage, which uses no threads.
    """
    size = len(matrix)
    found, failed = lapack.dppsv(size, matrix[np.tril_indices(size)], right.reshape(size, -1))
    return (
        None if failed or not np.isfinite(found).all() else np.asarray(found).reshape(right.shape)
    )


def fit(
    design: Design, components: int, starts: int, iterations: int, seed: int, threads: int
) -> Fit:
    random = stream(seed, f"starts {components}")
    models = [
        _start(design.family, design.sample, components, number, random)
        for number in range(starts if components > 1 else 1)
    ]
    fits = ordered_map(lambda m: _climb(m, [design.sample], iterations, 1), models, threads)
    ranking = sorted(fits, key=lambda f: (f.outcome == "collapsed", -f.at.log_likelihood))
    best = ranking[0]
    if design.rows > SAMPLE_ROWS:
        # What collapsed on the sample may not on all rows, but only from its start.
        start = models[0] if best.outcome == "collapsed" else best.model
        best = _climb(start, design, iterations, threads, damping=1e-3)
    order = np.argsort(best.model.values[:, 0], kind="stable")
    if best.outcome == "collapsed" or (order == np.arange(components)).all():
        return best
    model = Model(design.family, best.model.values[order])
    return Fit(model, _evaluate(model, design, threads), best.outcome)


def _evaluate(model: Model, blocks: Iterable[Block], threads: int) -> Derivatives:
    work = partial(_quietly, model)
    return reduce(
        operator.add, ordered_map(work, blocks, threads) if threads > 1 else map(work, blocks)
    )


def _quietly(model: Model, block: Block) -> Derivatives:
    # A step too far may overflow. It is then refused for its likelihood.
    with np.errstate(all="ignore"):
        return derivatives(model, block)


def _climb(
    model: Model, blocks: Iterable[Block], iterations: int, threads: int, damping: float = 1
) -> Fit:
    """Maximises the likelihood by Newton's method.

    The steps are damped towards EM for as long as Newton's own would not go uphill.
    """
    at = _evaluate(model, blocks, threads)
    for iteration in range(iterations + 1):
        if model.sigma.min() < _LEAST_SIGMA:
            return Fit(model, at, "collapsed")
        metric = at.metric + np.diag(1e-10 * at.metric.diagonal() + 1e-12)
        gentle = solve(metric, at.gradient)
        if gentle is not None and (gentle * at.gradient).sum() < _TOLERANCE:
            return Fit(model, at, "converged")
        while (step := solve(at.information + damping * metric, at.gradient)) is None:
            if (damping := damping * 4) > 1e12:
                break
        if step is None or iteration == iterations:
            break
        trial = model.moved(step * min(1, _LONGEST_STEP / np.abs(step).max()))
        there = _evaluate(trial, blocks, threads)
        # Near the top, a true gain is smaller than the rounding of the sum.
        if there.log_likelihood >= at.log_likelihood - 1e-13 * abs(at.log_likelihood):
            model, at, damping = trial, there, max(damping / 5, 1e-9)
        else:
            damping = max(damping * 8, 1e-3)
    return Fit(model, at, "not converged")


def _start(
    family: Family, block: Block, count: int, number: int, random: np.random.Generator
) -> Model:
    """Parts the rows, by bands of residuals or by random lines, and regresses within each part."""
    x, z = block.x, family.linearised(block.y, block.size)
    terms, rows = x.shape
    pooled = _regress(x, z, np.zeros(terms))

    def residuals(coefficients: Array) -> Array:
        return np.asarray(z - np.einsum("p,pn->n", coefficients, x))

    if number % 2:
        few = [random.integers(rows, size=terms + (terms > 1)) for _ in range(count)]
        parts = np.argmin([np.abs(residuals(_regress(x[:, f], z[f], pooled))) for f in few], axis=0)
    else:
        cuts = np.sort(random.random(count - 1)) if number else np.arange(1, count) / count
        ranks = np.argsort(np.argsort(residuals(pooled), kind="stable"))
        parts = np.searchsorted(cuts * rows, ranks, side="right")
    lines, overall = [], max(float(residuals(pooled).std()), _LEAST_SIGMA / 2)
    for part in (parts == k for k in range(count)):
        coefficients = _regress(x[:, part], z[part], pooled)
        spread = float(residuals(coefficients)[part].std()) if part.sum() > terms + 1 else overall
        sigma = [math.log(max(spread, overall / 100))] if family.has_sigma else []
        lines.append([*coefficients, *sigma, math.log(part.sum() + 1)])
    return Model(family, np.array(lines))


def _regress(x: Array, z: Array, prior: Array) -> Array:
    """Returns a least-squares fit, which falls back on `prior` where the data says nothing."""
    found = solve(cross(x, x) + 1e-3 * np.eye(len(x)), cross(x, z[None])[:, 0] + 1e-3 * prior)
    return prior if found is None else found
