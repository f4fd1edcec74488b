"""A law on portfolios that is easy to draw from, and close to Cover's posterior.

Scale a portfolio by an independent Gamma(`scale`) amount. Under a Dirichlet law the parts
are then independent gamma variables. Under a posterior they nearly are, so their logs are
given a table of quantiles each, and are tied together by correlated normal scores.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.dense import copy, fill
from logfolio.numerics.exponential import exp
from logfolio.numerics.particles.posterior import LEAST_WEIGHT

STEP = 0.125
SCORES = np.arange(-7, 7 + STEP, STEP)
"""The normal scores at which quantiles are tabled. Beyond them a table goes on straight."""
GRADES = 8
"""Exact tables for each factor e in the shape. A blend misses by 0.2% of its range at most."""


@dataclass(frozen=True)
class Law:
    quantiles: Array
    """Of the log parts: asset by score."""
    scale: float
    mixing: Array | None = None
    """The Cholesky factor of the scores' covariance."""

    @cached_property
    def log_slopes(self) -> Array:
        return np.log(np.diff(self.quantiles) / STEP)

    @cached_property
    def log_constant(self) -> float:
        """What the mixing and the amount add to every log density."""
        mixed = 0.0 if self.mixing is None else np.log(self.mixing.diagonal()).sum()
        return float(mixed) - math.lgamma(self.scale)


def gamma_law(shape: Array, mean: Array, scale: float) -> Law:
    """Independent gamma parts, nearly: each table is a blend of two whose shapes are close."""
    grades, along = np.divmod(np.log(shape) * GRADES, 1)
    low, high = (np.array([_gamma_table(grade + up) for grade in grades.tolist()]) for up in (0, 1))
    return Law(low + along[:, None] * (high - low) + np.log(mean)[:, None], scale)


@cache
def _gamma_table(grade: float) -> Array:
    """For the shape exp(`grade` / `GRADES`), and a mean of 1."""
    from scipy.special import gammainccinv, gammaln, log_ndtr, ndtr

    shape = math.exp(grade / GRADES)
    near_zero = (log_ndtr(SCORES) + gammaln(shape + 1)) / shape  # Where the inverse underflows.
    logs = np.log(gammainccinv(shape, ndtr(-SCORES)) + 1e-300)
    return np.asarray(np.where(near_zero < -30, near_zero, logs) - grade / GRADES)


def scores_of(law: Law, parts: Array) -> Array:
    """The independent normal scores that give these log parts."""
    pairs = zip(parts, law.quantiles, strict=True)
    scores = np.array([np.interp(own, table, SCORES) for own, table in pairs])
    return scores if law.mixing is None else np.linalg.solve(law.mixing, scores)


def portfolios(law: Law, scores: Array, prior: float) -> tuple[Array, Array, Array]:
    """The weights at these scores, in logs and floored, and ln(the prior's density) over them."""
    size, count = scores.shape
    logs = scores.astype(float) if law.mixing is None else law.mixing @ scores.astype(float)
    weights, lines = np.empty((size, count), np.float32), np.empty((3, count))
    constant = law.log_constant + math.lgamma(size * prior) - size * math.lgamma(prior)
    _transform(law.quantiles, law.log_slopes, law.scale, prior, constant, logs, weights, lines)
    return logs, weights, lines[0]


@kernel
def _transform(
    quantiles: Array,
    log_slopes: Array,
    scale: float,
    prior: float,
    constant: float,
    logs: Array,
    weights: Array,
    lines: Array,
) -> None:
    # One call, since at each return a thread may have to wait for the interpreter.
    density, log_amount, amount = lines[0], lines[1], lines[2]
    fill(density, constant)
    _look_up(quantiles, log_slopes, logs, density)
    _add_up(logs, log_amount, weights, amount)
    for j in range(len(amount)):
        log_amount[j] += math.log(amount[j])
    for j in range(len(amount)):
        density[j] += scale * log_amount[j] - exp(min(log_amount[j], 50.0))
    for i in range(len(logs)):
        for j in range(len(amount)):
            logs[i, j] -= log_amount[j]
            weights[i, j] = max(weights[i, j] / amount[j], LEAST_WEIGHT)
            density[j] += prior * logs[i, j]


@kernel
def _look_up(quantiles: Array, log_slopes: Array, values: Array, density: Array) -> None:
    """Turn scores into log parts, and add the log of that map's slope to `density`."""
    for i in range(len(values)):
        table, slopes, line = quantiles[i], log_slopes[i], values[i]
        for j in range(len(density)):
            place = (line[j] - SCORES[0]) / STEP
            below = min(max(int(place), 0), len(slopes) - 1)
            low, high = table[np.uint64(below)], table[np.uint64(below + 1)]
            line[j] = low + (place - below) * (high - low)
            density[j] += slopes[np.uint64(below)]


@kernel
def _add_up(logs: Array, top: Array, parts: Array, amount: Array) -> None:
    """Set each portfolio's largest log part, and in units of that its `parts` and their sum."""
    copy(logs[0], top)
    fill(amount, 0.0)
    for i in range(1, len(logs)):
        for j in range(len(top)):
            top[j] = max(top[j], logs[i, j])
    for i in range(len(logs)):
        for j in range(len(top)):
            part = exp(max(logs[i, j] - top[j], -60.0))
            parts[i, j] = part
            amount[j] += part
