"""The volumetric leader without a matrix, for markets in which the barrier dominates.

A `Wide` keeps the rows and models their losses. The volumetric barrier is exact for the log
barrier alone, and of first order in the rows' curvature. V1 to V4 are in docs/numerics.md.
"""

import math
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import inline_kernel, kernel, vector_kernel
from logfolio.numerics.compiler.scalars import Scalars, scalars
from logfolio.numerics.dense import copy, dot, fill, largest
from logfolio.numerics.leaders.barrier_leader import RELATIVE_ERROR
from logfolio.numerics.leaders.history import MOST_ASSETS_FOR_CUBIC
from logfolio.numerics.leaders.wide import Wide, add_row, credit_newcomers
from logfolio.numerics.simplex import normalise

CURVATURE_KEPT = 0.99
"""Proof: while no weight changes by 0.1%, the curvature keeps more than this share (V1)."""

MODEL_SHARE = 0.8
"""Tuning: the share of the allowed error that the model may take up."""

MOST_STEPS = 60
"""Tuning: a round that needs more goes to the matrices."""

MOST_ARREARS = 30.0
"""Tuning: so does a run whose passes have cost this many passes more than matrices would."""

FAINTEST = 1e-3
"""In a row that delistings have left with less growth, g - 1 loses too many digits."""


class Pull(NamedTuple):
    """Sums over the rows' c (V2) at the anchor of a `Wide`."""

    total: Array
    """Of c^2 - |c|^2 c."""
    diagonal: Array
    """Of c^2."""
    row: Array
    """Scratch: a row's c, or the step."""
    scalars: Scalars


def new_pull(size: int, is_whole: bool) -> Pull:
    sums = scalars(
        squares=0.0,  # Of |c|^2,
        cubes=0.0,  # and of |c|^3.
        is_whole=is_whole,  # If false, the sums are zero until the next pass.
        arrears=0.0,  # The rows that passes have visited, less what matrices would have cost.
    )
    return Pull(np.zeros(size), np.zeros(size), np.zeros(size), sums)


def periods_without_matrices(
    size: int, volatility: float, lam: float, mu: float, tol: float
) -> float:
    """A forecast from V4. `mu` is positive."""
    allowed = (lam + mu) * min(RELATIVE_ERROR, tol * size)
    last_trace = 0.6 * math.sqrt(allowed * math.sqrt(size) / mu)
    # Where matrices are dear, it makes passes until they prove nothing.
    is_dear = size > MOST_ASSETS_FOR_CUBIC
    patience = 1.63 * math.exp(-2.3 * volatility**2) if is_dear else math.sqrt(max(size, 50) / 70)
    return patience * last_trace * lam * size / volatility**2


@inline_kernel
def follow_wide(wide: Wide, pull: Pull, sums: Scalars, g: Array, w: Array) -> bool:
    """Add the row g = x / (w.x), and `settle_wide`."""
    add_row(wide, g, sums.lam)
    if pull.scalars.is_whole:
        _add_pull(pull, wide.anchor, g)
    size = len(w)
    saved = 10.0 + size * size / 25.0
    if size > MOST_ASSETS_FOR_CUBIC:
        saved += wide.scalars.count * size / 8.0
    pull.scalars.arrears = max(pull.scalars.arrears - saved, 0.0)
    return settle_wide(wide, pull, sums, w)


@kernel
def settle_wide(wide: Wide, pull: Pull, sums: Scalars, w: Array) -> bool:
    """Move `w` to the leader. If that needs matrices, leave it as it is and return false."""
    copy(w, wide.point)
    step, stiffness = pull.row, sums.lam + sums.mu * (1.0 + 1.0 / len(w))
    at_anchor = False
    for attempt in range(MOST_STEPS):
        unsolved = _downhill(wide.gains, pull.total, sums, w, step)
        if attempt:  # Always move, so that the weights do not wander within the tolerance.
            heaviest = largest(w)
            missed, curvature = _bounds(wide, pull, sums, w, heaviest)
            allowed = curvature * min(RELATIVE_ERROR, sums.tol / heaviest)  # V1
            if unsolved + missed <= allowed:
                sums.error = heaviest * (unsolved + missed) / curvature
                return True
            if not (missed <= MODEL_SHARE * allowed or missed < unsolved):
                too_dear = pull.scalars.arrears > MOST_ARREARS * (wide.scalars.count + 100)
                if at_anchor or too_dear or not _pass_over_rows(wide, pull, w):
                    break
                at_anchor = True
                continue
        for i in range(len(w)):
            w[i] += w[i] * step[i] / (stiffness + 2.0 * unsolved)
        normalise(w)
        at_anchor = False
    copy(wide.point, w)
    return False


@vector_kernel
def _downhill(gains: Array, pull: Array, sums: Scalars, w: Array, out: Array) -> float:
    """The model's gradient (V2), negated, times w and projected. Returns its length."""
    mass, along, square = dot(w, w), 0.0, 0.0
    even, by_square, by_pull = sums.lam + sums.mu, sums.mu / mass, sums.mu / sums.lam
    for i in range(len(w)):
        out[i] = even + w[i] * (gains[i] - by_square * w[i]) - by_pull * pull[i]
        along += w[i] * out[i]
    along /= mass
    for i in range(len(w)):
        out[i] -= along * w[i]
        square += out[i] * out[i]
    return math.sqrt(square)


@vector_kernel
def _bounds(
    wide: Wide, pull: Pull, sums: Scalars, w: Array, heaviest: float
) -> tuple[float, float]:
    """At `w`, a bound on what `_downhill` misses, and one from below on the curvature."""
    anchor, squares = wide.anchor, wide.squares
    spread = weighted = distance = mass = moved = 0.0
    for i in range(len(w)):
        spread += squares[i]
        weighted += squares[i] * w[i] * w[i]
        distance += (w[i] - anchor[i]) ** 2
        mass += w[i] * w[i]
    for i in range(len(w)):
        change = abs(w[i] - anchor[i])
        if change > moved * anchor[i]:
            moved = change / anchor[i]
    y = wide.scalars.most_multiplier
    misfit = wide.scalars.misfit + y * math.sqrt(spread * distance)  # W3
    if not (misfit < 1.0 and moved < 1.0):
        return math.inf, sums.lam
    length = y * math.sqrt(weighted) / (1.0 - misfit)
    loss = length * misfit  # V3
    if pull.scalars.is_whole:  # V4
        stretch, known = (1.0 + 2.0 * moved) / (1.0 - moved) ** 2, pull.scalars
        trace = stretch**2 * known.squares / sums.lam
        drift = (stretch**2 - 1.0) * known.squares + (stretch**3 - 1.0) * known.cubes
        first_order = math.sqrt(dot(pull.diagonal, pull.diagonal)) + known.cubes + drift
        volume = (drift + first_order * trace / (1.0 + trace)) / sums.lam
    else:
        trace = length * length / sums.lam
        volume = (1.0 + math.sqrt(2.0)) * trace
    least_leverage = (1.0 - heaviest * heaviest / mass) / (1.0 + trace)
    return loss + sums.mu * volume, CURVATURE_KEPT * (sums.lam + sums.mu * least_leverage)


@vector_kernel
def _add_pull(pull: Pull, anchor: Array, g: Array) -> None:
    """Add the row `g`, which may be `pull.row` itself."""
    c, total, diagonal = pull.row, pull.total, pull.diagonal
    growth = mean = mass = square = 0.0
    for i in range(len(g)):
        growth += anchor[i] * g[i]
        mean += anchor[i] * anchor[i] * g[i]
        mass += anchor[i] * anchor[i]
    mean, reciprocal = mean / mass, 1.0 / growth
    for i in range(len(g)):
        c[i] = anchor[i] * (g[i] - mean) * reciprocal
        square += c[i] * c[i]
    for i in range(len(g)):
        total[i] += c[i] * (c[i] - square)
        diagonal[i] += c[i] * c[i]
    pull.scalars.squares += square
    pull.scalars.cubes += square * math.sqrt(square)


@kernel
def _pass_over_rows(wide: Wide, pull: Pull, w: Array) -> bool:
    """Anchor at `w`, and compute every sum afresh, unless a row is too faint for that."""
    sums, g, gains, squares = wide.scalars, pull.row, wide.gains, wide.squares
    for sum_ in (gains, squares, pull.total, pull.diagonal):
        fill(sum_, 0.0)
    copy(w, wide.anchor)
    sums.misfit, sums.most_multiplier = 0.0, 1.0
    pull.scalars.squares = pull.scalars.cubes = 0.0
    credit_newcomers(wide)
    pull.scalars.is_whole = True
    pull.scalars.arrears += sums.count
    for s in range(sums.count):
        stored = wide.rows[s]
        for i in range(len(w)):
            g[i] = stored[np.uint64(wide.slots[i])]
        growth = dot(w, g)
        if growth < FAINTEST:
            return False
        y = wide.multipliers[s] = 1.0 / growth
        sums.most_multiplier = max(sums.most_multiplier, y)
        for i in range(len(w)):
            gains[i] += y * (g[i] - 1.0)
            squares[i] += (g[i] - 1.0) ** 2
        _add_pull(pull, w, g)
    return True
