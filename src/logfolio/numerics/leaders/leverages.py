"""The gradient of the rows' losses and of their share of the volumetric barrier.

It is sum_s -(1 + mu pi_s) a_s, where pi_s = a_s' H^-1 a_s is the row's leverage. `from_rows`
visits the rows. `from_moments` does not, and bounds what it misses (V5 to V9 in
docs/numerics.md).
"""

import math
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import inline_kernel, kernel, vector_kernel
from logfolio.numerics.compiler.scalars import Scalars, scalars
from logfolio.numerics.dense import (
    add_outer,
    add_scaled,
    clear,
    combine,
    copy,
    dot,
    fill,
    invert_on_simplex,
    largest,
    multiply,
    multiply_symmetric,
    position_of_largest,
    subtract,
)
from logfolio.numerics.leaders.history import TILE, TRUSTED_SWING, History, evaluate
from logfolio.numerics.leaders.tiles import fill_tile

SLIGHT_CURVATURE = 0.05
"""Tuning: steps may ignore the rows' volumetric curvature, up to this share of the Hessian."""


class Leverages(NamedTuple):
    gradient: Array
    inverse: Array
    """K, the inverse of the Hessian at the point last evaluated."""
    anchor_inverse: Array
    fourth: Array
    """The sum of (a' `anchor_inverse` a) a a', as of the anchor numbered `scalars.anchors`."""
    hessian: Array
    """Scratch, as the rest are: the rows' part of the Hessian,"""
    stiffness: Array
    """the barrier's part,"""
    factor: Array
    offset: Array
    """the point less the anchor,"""
    product: Array
    """a matrix times a vector,"""
    by_row: Array
    """and a number for each row of a tile."""
    scalars: Scalars


def new_leverages(size: int, lam: float, mu: float) -> Leverages:
    square = size, size
    return Leverages(
        gradient=np.zeros(size),
        inverse=np.zeros(square),
        anchor_inverse=np.zeros(square),
        fourth=np.zeros(square),
        hessian=np.zeros(square),
        stiffness=np.zeros(size),
        factor=np.zeros(square),
        offset=np.zeros(size),
        product=np.zeros(size),
        by_row=np.zeros(TILE),
        scalars=scalars(
            lam=float(lam),
            mu=float(mu),
            widest=0.0,  # The largest sqrt(K_ii),
            reach=0.0,  # and the largest sqrt(K_ii) / w_i, the N of V5.
            crowding=0.0,  # The W of V9, if `h.second` leaves out more than slight curvature.
            anchors=-1,
            most=0.0,  # The largest leverage of a row under `anchor_inverse`,
            added=0.0,  # and the sum of those of the rows that came after the anchor.
        ),
    )


@kernel
def from_rows(v: Leverages, h: History, rows: Array, counts: Array, stop: int, w: Array) -> None:
    """Exactly, from the first `stop` of `rows`. `h.second` becomes their curvature for steps."""
    mu, tile = v.scalars.mu, h.tile
    clear(h.second)
    for start in range(0, stop, TILE):
        width = _load(tile, rows, start, stop, w)
        _add_squares(h.second, tile, counts[:width], v.product)
    share = min(_invert(v, h.second, w), 1.0)
    fill(v.gradient, 0.0)
    for start in range(0, stop, TILE):
        width = _load(tile, rows, start, stop, w) if stop > TILE else stop
        leverage, pull = v.by_row[:width], tile[-2, :width]
        _leverages(tile, v.inverse, leverage)
        if mu * share * largest(leverage) > SLIGHT_CURVATURE:
            for s in range(width):
                pull[s] = 2.0 * mu * counts[s] * leverage[s]  # The truth is from 1 to 3 mu.
            _add_squares(h.second, tile, pull, v.product)
        for s in range(width):
            pull[s] = counts[s] * (1.0 + mu * leverage[s])
        multiply(tile, pull, v.product)
        add_scaled(v.gradient, -1.0, v.product)
    v.scalars.crowding = 0.0


@kernel
def from_moments(v: Leverages, h: History, w: Array) -> float:
    """From the third moments of `h`. Returns a bound on the local norm of the error."""
    sums, size = v.scalars, len(w)
    moved = 0.0
    for i in range(size):
        moved = max(moved, abs(w[i] / h.anchor[i] - 1.0))
    loss = evaluate(h, w)
    if moved > TRUSTED_SWING or loss == math.inf:
        return math.inf
    for i in range(size):
        copy(h.second[i, :size], v.hessian[i])
        add_scaled(v.hessian[i], -2.0, h.bend[i * size :])
    swing = min(h.scalars.swing, moved)
    share = min(_invert(v, v.hessian, w), 1.0) / (1.0 - 2.0 * swing)
    if sums.anchors != h.scalars.anchors:
        _sum_fourth_moments(v, h)

    trace = 0.0
    for i in range(size):
        copy(v.inverse[i], h.bend[i * size :])
        trace += dot(v.inverse[i], v.fourth[i])
    multiply(h.third, h.bend, v.product)
    copy(h.gradient, v.gradient)
    add_scaled(v.gradient, -sums.mu, v.product)
    subtract(w, h.anchor, v.offset)
    multiply_symmetric(v.fourth, v.offset, v.product)
    add_scaled(v.gradient, 3.0 * sums.mu, v.product)

    travel = max(dot(v.offset, v.product), 0.0)  # Z
    sums.crowding = max(min(sums.most * share, trace), 0.0)  # W
    rise = 1.0 / (1.0 - 2.0 * moved)  # V6
    drift = min(rise - 1.0 + sums.added, 1.0)
    hessian = 3.0 * sums.reach * rise * travel / (1.0 - swing) ** 2  # V7
    series = 6.0 * math.sqrt(rise * sums.most) * rise * travel / (1.0 - swing) ** 3  # V8
    stale = 3.0 * drift * math.sqrt(travel * sums.crowding)  # V9
    return float(loss * math.sqrt(share) + sums.mu * (hessian + series + stale))


@inline_kernel
def add_fourth_moment(v: Leverages, a: Array) -> None:
    multiply_symmetric(v.anchor_inverse, a, v.product)
    leverage = dot(a, v.product)
    add_outer(v.fourth, leverage, a)
    v.scalars.most = max(v.scalars.most, leverage)
    v.scalars.added += leverage


@kernel
def _sum_fourth_moments(v: Leverages, h: History) -> None:
    sums, stop = v.scalars, h.scalars.count
    sums.anchors, sums.most, sums.added = h.scalars.anchors, 0.0, 0.0
    clear(v.fourth)
    for i in range(len(v.inverse)):
        copy(v.inverse[i], v.anchor_inverse[i])
    for start in range(0, stop, TILE):
        leverage = v.by_row[: _load(h.tile, h.rows, start, stop, h.anchor)]
        _leverages(h.tile, v.inverse, leverage)
        _add_squares(v.fourth, h.tile, leverage, v.product)
        sums.most = max(sums.most, largest(leverage))


@kernel
def _invert(v: Leverages, hessian: Array, w: Array) -> float:
    """Add the barrier to the rows' `hessian` and invert. Returns the sum of their leverages."""
    for i in range(len(w)):
        v.stiffness[i] = v.scalars.lam / w[i] / w[i]
    invert_on_simplex(hessian, v.stiffness, position_of_largest(w), v.inverse, v.factor)
    leverages = widest = reach = 0.0
    for i in range(len(w)):
        leverages += dot(v.inverse[i], hessian[i])
        widest = max(widest, v.inverse[i, i])
        reach = max(reach, v.inverse[i, i] * v.stiffness[i])
    v.scalars.widest, v.scalars.reach = math.sqrt(widest), math.sqrt(reach / v.scalars.lam)
    return max(leverages, 0.0)


@kernel
def _load(tile: Array, rows: Array, start: int, stop: int, w: Array) -> int:
    """Fill the tile with the a at `w` of the rows from `start` on, and return how many."""
    width = min(TILE, stop - start)
    fill_tile(tile, rows, start, w, tile[-2, :width])
    return width


@kernel
def _add_squares(matrix: Array, tile: Array, factors: Array, product: Array) -> None:
    """matrix += sum_s factors_s a_s a_s'."""
    weighted = tile[-1, : len(factors)]
    for i in range(len(matrix)):
        a = tile[i]
        for s in range(len(factors)):
            weighted[s] = factors[s] * a[s]
        multiply(tile, weighted, product[: i + 1])
        for j in range(i + 1):
            matrix[j, i] = matrix[i, j] = matrix[i, j] + product[j]


@vector_kernel
def _leverages(tile: Array, inverse: Array, out: Array) -> None:
    """out_s = a_s' inverse a_s."""
    below = tile[-1, : len(out)]
    fill(out, 0.0)
    for i in range(len(inverse)):
        combine(inverse[i, :i], tile, 0, below)
        a, diagonal = tile[i], inverse[i, i]
        for s in range(len(out)):
            out[s] += a[s] * (diagonal * a[s] + 2.0 * below[s])
