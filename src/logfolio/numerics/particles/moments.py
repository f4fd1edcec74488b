"""Cover's mean and covariance, carried from period to period without any points.

With m the mean, C the covariance, a = x / (m.x) - 1 and b = C a, one period is exactly

    m' = m + b,    C' = C - b b' + (the third central moments applied to a).

The last term is taken to be G C + C G', with G = k (diag(g) - u g'), g = b / m, u the shares
of m^2 / shape, and k = (A + 1) / (A + 2) for the sum A of the Dirichlet `shape`. That is exact
at the prior, and has a weight's spread grow in step with its mean.

The diagonal form keeps C = diag(v) - v v' / sum(v), and so costs O(d) a period. It misses
what rows say about pairs of assets, which in a wide market is next to nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import kernel, vector_kernel
from logfolio.numerics.compiler.scalars import Scalars, scalars
from logfolio.numerics.dense import add_scaled, copy, dot, multiply, total
from logfolio.numerics.particles.rows import Rows
from logfolio.numerics.simplex import normalise


class Moments(NamedTuple):
    shape: Array
    mean: Array
    checked: Array
    """The mean when the error was last checked."""
    variance: Array
    """v, for the diagonal form."""
    covariance: Array
    """Empty in the diagonal form."""
    probes: Array
    """Sums of b with random signs: where the mean might have gone, had the rows not cancelled."""
    scratch: Array
    scalars: Scalars


def dirichlet_moments(shape: Array, with_matrix: bool) -> Moments:
    weight = float(shape.sum())
    mean = shape / weight
    variance = mean / (weight + 1)
    matrix = np.diag(variance) - np.outer(mean, variance) if with_matrix else np.empty((0, 0))
    sums = scalars(
        weight=weight,
        travel=0.0,  # The sum of a'C a: how much the rows have told.
        strayed=0.0,  # The mean's squared distance from `checked`, in the prior's deviations.
        peak=0.0,  # The largest such distance from the prior's mean,
        fourths=0.0,  # and the same with each term times the square of its relative move.
        tracking=0.0,  # The sum of squared returns of the mean over the prior's,
        probing=0.0,  # and of the probes.
        signs=np.uint64(0),
    )
    probes, scratch = np.zeros((3, len(shape))), np.zeros((5, len(shape)))
    return Moments(shape, mean, mean.copy(), variance, matrix, probes, scratch, sums)


@vector_kernel
def advance(moments: Moments, x: Array) -> None:
    sums, m, shape = moments.scalars, moments.mean, moments.shape
    a, b = moments.scratch[0], moments.scratch[1]
    reciprocal = 1.0 / dot(m, x)
    for i in range(len(m)):
        a[i] = x[i] * reciprocal - 1.0
    weight = sums.weight
    shrink, skew = weight / (weight + 1.0), (weight + 1.0) / (weight + 2.0)
    if len(moments.covariance):
        _advance_matrix(moments, skew)
    else:
        _advance_diagonal(moments.variance, m, a, b, skew)
    checked, squares, fourths, strayed, broken = moments.checked, 0.0, 0.0, 0.0, 0
    for i in range(len(m)):
        m[i] += b[i]
        broken += m[i] <= 0.0
        unit = weight / shape[i]
        square = (m[i] * unit - 1.0) ** 2
        strayed += (m[i] - checked[i]) ** 2 * unit
        squares += shape[i] * square
        fourths += shape[i] * square * square
    sums.strayed = math.inf if broken else strayed * (weight + 1.0)
    sums.peak = max(sums.peak, squares / shrink)
    sums.fourths = max(sums.fourths, fourths / shrink)
    sums.travel += dot(a, b)
    sums.tracking += (dot(a, shape) / weight) ** 2
    # The top bits of Knuth's congruential generator.
    sums.signs = sums.signs * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    for k in range(len(moments.probes)):
        sums.probing += dot(a, moments.probes[k]) ** 2
        bit = (sums.signs >> np.uint64(63 - k)) & np.uint64(1)
        add_scaled(moments.probes[k], 1.0 if bit else -1.0, b)


@vector_kernel
def _advance_diagonal(v: Array, m: Array, a: Array, b: Array, skew: float) -> None:
    centre = dot(v, a) / total(v)
    for i in range(len(v)):
        b[i] = v[i] * (a[i] - centre)
        v[i] += b[i] * (2.0 * skew * v[i] / m[i] - b[i])


@vector_kernel
def _advance_matrix(moments: Moments, skew: float) -> None:
    m, matrix, work = moments.mean, moments.covariance, moments.scratch
    a, b, g, u, pull = work[0], work[1], work[2], work[3], work[4]
    multiply(matrix, a, b)
    for i in range(len(m)):
        g[i] = skew * b[i] / m[i]
        u[i] = m[i] * m[i] / moments.shape[i]
    share = 1.0 / total(u)
    multiply(matrix, g, pull)
    for i in range(len(m)):
        row, own_g, own_b, own_u, own_pull = matrix[i], g[i], b[i], u[i] * share, pull[i] * share
        for j in range(len(m)):
            row[j] += (own_g + g[j]) * row[j] - own_u * pull[j] - own_pull * u[j] - own_b * b[j]


@kernel
def advance_block(moments: Moments, block: Array) -> None:
    for t in range(len(block)):
        advance(moments, block[t])


def estimated_error(moments: Moments, rows: Rows, start: int, stop: int) -> float:
    """How far the log wealth of the mean, over these rows, may be from Cover's.

    The diagonal form drops terms of the size of the squared returns of the probes, and of the
    mean over the prior's, as played and as it stands now. The matrix has those, and drops terms
    an order smaller. G is off by the weights' relative move, squared, over A. This is no proof:
    the factors are tuned to cover exactly known markets, and mostly do so many times over.
    """
    sums, mean = moments.scalars, moments.mean
    if not mean.min() > 0:
        return math.inf
    origin = moments.shape / sums["weight"]
    move = math.sqrt(sums["fourths"] / (sums["peak"] + 1e-300))
    standing = sums["travel"] * sums["peak"]  # A bound, which may spare the pass.
    if standing > 1e-7:
        standing = np.square(rows.gains(mean - origin, mean, start, stop)).sum()
    returns, probing = standing + sums["tracking"], sums["probing"]
    if len(moments.covariance):
        squares = np.square(moments.probes / origin)
        reach = (np.square(squares) @ origin).sum() / ((squares @ origin).sum() + 1e-300)
        dropped = 2 * move * returns + probing * (reach + 1 / (sums["weight"] + 1))
    else:
        dropped = (1 + move) * returns + probing
    return float(dropped + sums["fourths"] / (sums["weight"] + 1) + 1e-13 * stop)


def carried(moments: Moments, source: Array, prior: float) -> Moments:
    """For the assets at `source`, where -1 is a new one. Right to first order.

    A mean is near shape / (A - S), with S the asset's summed a, which is 0 for a new one.
    """
    size, before, matrix = len(source), moments.scalars["weight"], moments.covariance
    shape, mean, checked, variance, stretch = np.empty((5, size))
    probes, scratch = np.empty((len(moments.probes), size)), np.empty((5, size))
    new = Moments(shape, mean, checked, variance, matrix, probes, scratch, moments.scalars)
    _carry_vectors(moments, source, prior, new, stretch)
    if not len(matrix):
        return new
    # Free the sum of the weights, stretch, and pin the sum again.
    was = moments.mean[source]
    matrix = matrix[np.ix_(source, source)] + np.outer(was, was) / (before + 1)
    matrix = matrix * np.outer(stretch, stretch) + np.diag(np.where(source < 0, variance, 0))
    matrix -= np.outer(mean, matrix.sum(axis=0))
    matrix -= np.outer(matrix.sum(axis=1), mean)
    return new._replace(covariance=matrix)


@kernel
def _carry_vectors(old: Moments, source: Array, prior: float, new: Moments, stretch: Array) -> None:
    """Also sets the factor by which each weight's spread grows, which is 0 for a newcomer."""
    shape, mean, before = new.shape, new.mean, old.scalars.weight
    for i in range(len(source)):
        shape[i] = prior if source[i] < 0 else old.shape[source[i]]
    after = new.scalars.weight = total(shape)
    for i in range(len(source)):
        level = after if source[i] < 0 else shape[i] / old.mean[source[i]] - before + after
        mean[i] = shape[i] / max(level, after / 4)
    normalise(mean)
    copy(mean, new.checked)
    widening = math.sqrt((1 + 1 / before) / (1 + 1 / after))
    for i in range(len(source)):
        was = source[i]
        factor = stretch[i] = 0.0 if was < 0 else mean[i] / old.mean[was] * widening
        fresh = mean[i] ** 2 / (shape[i] * (1 + 1 / after)) if was < 0 else 0.0
        new.variance[i] = old.variance[was] * factor**2 + fresh
        for k in range(len(new.probes)):
            new.probes[k, i] = old.probes[k, was] * factor**2
