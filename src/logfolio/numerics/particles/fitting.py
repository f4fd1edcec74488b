"""Fitting a law to weighted particles."""

from statistics import NormalDist

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import kernel, vector_kernel
from logfolio.numerics.dense import dot, multiply
from logfolio.numerics.particles.law import SCORES, STEP, Law, gamma_law

MEASURED = np.arange(-2.5, 2.6, 0.5)
"""The normal scores at which particles can tell a quantile."""
ANCHOR = 9
"""The one at which a table is pinned. It is high, since a small part's size hardly matters."""
PARTICLES_PER_ASSET = 24
"""With fewer effective ones, measured quantiles and correlations add more noise than fit."""

_SHARES_BELOW = np.array([NormalDist().cdf(score) for score in MEASURED])
_COLUMNS = SCORES.searchsorted(MEASURED)
_SPREAD = np.array(
    [
        np.interp(SCORES[1:] - STEP / 2, MEASURED[1:] - 0.25, unit)
        for unit in np.eye(len(MEASURED) - 1)
    ]
)
"""Interpolates from the gaps between measured scores to those between tabled ones."""


def fitted_law(logs: Array, mass: Array, prior: float, rng: np.random.Generator) -> Law:
    """For particles with these log weights, asset by particle, and these masses."""
    size, enough = len(logs), max(4096, 128 * len(logs))
    logs, mass = np.ascontiguousarray(logs[:, :enough]), mass[:enough] / mass[:enough].sum()
    points = np.exp(logs)
    measurable = size * PARTICLES_PER_ASSET * (mass @ mass) < 1
    scale = max(_dirichlet_scale(points, mass), 0.5)
    if measurable:  # Under a small prior one part may leap, so leave their sum more room.
        scale *= min(max(0.4, prior**0.4), 1)
    amounts = rng.standard_gamma(scale, len(mass)) + 1e-30
    parts = logs + np.log(amounts, dtype=logs.dtype)
    mean = _averages(points, mass * amounts) + 1e-30
    gap = np.maximum(np.log(mean) - _averages(parts, mass), 1e-7)
    shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)  # Minka (2002).
    gamma = gamma_law(shape, mean, scale)
    if not measurable:
        return gamma
    values, order = _sorted(parts)
    measured, scores = np.empty((size, len(MEASURED))), np.empty(parts.shape)
    _measure(values, order, mass, _SHARES_BELOW, measured)
    tables = _through_measured(gamma.quantiles, measured)
    _weighted_scores(values, order, np.sqrt(mass), tables, scores)
    return Law(tables, scale, np.linalg.cholesky(scores @ scores.T + 1e-6 * np.eye(size)))


def _sorted(lines: Array) -> tuple[Array, Array]:
    """Each line in rising order, to single precision, and where its values were.

    A value's place rides in the digits beyond that, since `sort` is thrice as quick as `argsort`.
    """
    values = lines.astype(np.float32, copy=False).astype(float)
    digits = values.view(np.int64)
    digits |= np.arange(lines.shape[1])
    values.sort()
    return values, digits & (2**29 - 1)


def _averages(lines: Array, mass: Array) -> Array:
    averages = np.empty(len(lines))
    multiply(lines, mass, averages)  # NumPy would first copy single precision to double.
    return averages


@vector_kernel
def _dirichlet_scale(points: Array, mass: Array) -> float:
    """That of a Dirichlet law with these particles' mean and summed variance."""
    most = variance = 0.0
    for i in range(len(points)):
        own = points[i]
        mean = dot(own, mass) + 1e-30
        most += mean * (1.0 - mean)
        for j in range(len(mass)):
            variance += mass[j] * (own[j] - mean) * (own[j] - mean)
    return most / (variance + 1e-60) - 1.0


@kernel
def _measure(values: Array, order: Array, mass: Array, shares: Array, out: Array) -> None:
    """For each line of `_sorted`, the quantiles with these shares of the mass below them."""
    for i in range(len(values)):
        j, below = 0, mass[order[i, 0]]
        for k in range(len(shares)):
            while j + 2 < len(mass) and below + mass[order[i, j + 1]] <= shares[k]:
                j += 1
                below += mass[order[i, j]]
            low, high = values[i, j], values[i, j + 1]
            along = max(shares[k] - below, 0.0) / (mass[order[i, j + 1]] + 1e-300)
            out[i, k] = low + min(along, 1.0) * (high - low)


def _through_measured(tables: Array, measured: Array) -> Array:
    """The tables, smoothly stretched to pass near the particles' own quantiles."""
    ratios = (np.diff(measured) + 1e-9) / np.diff(tables[:, _COLUMNS])
    rises = np.diff(tables) * (ratios @ _SPREAD)
    stretched = np.cumulative_sum(rises, axis=1, include_initial=True)
    return np.asarray(stretched + (measured[:, ANCHOR] - stretched[:, _COLUMNS[ANCHOR]])[:, None])


@kernel
def _weighted_scores(values: Array, order: Array, roots: Array, tables: Array, out: Array) -> None:
    """Each particle's normal scores by these tables, times the root of its mass."""
    for i in range(len(values)):
        table, k = tables[i], 0
        for j in range(len(roots)):
            while k + 2 < len(table) and table[k + 1] <= values[i, j]:
                k += 1
            along = max(values[i, j] - table[k], 0.0) / (table[k + 1] - table[k] + 1e-300)
            particle = np.uint64(order[i, j])
            out[i, particle] = (SCORES[0] + STEP * (k + min(along, 1.0))) * roots[particle]
