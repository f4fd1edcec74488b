"""The volumetric leader with matrices: quasi-Newton steps, certified by V5 of docs/numerics.md.

The gradient comes from moments about an anchor. Where those would cost more, it comes from
the rows themselves: if few of them are distinct, or the assets are too many for third moments.
"""

import math
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import inline_kernel, kernel
from logfolio.numerics.compiler.scalars import Scalars, scalars
from logfolio.numerics.dense import add_scaled, copy, dot, multiply_symmetric
from logfolio.numerics.leaders.barrier import (
    DOWNHILL,
    Barrier,
    keep_inverse_fresh,
    new_barrier,
    newton_step,
    step_is_within,
)
from logfolio.numerics.leaders.barrier_leader import RELATIVE_ERROR
from logfolio.numerics.leaders.history import (
    NEWEST,
    History,
    append,
    history_of,
    may_be_cubic,
    rebuild,
)
from logfolio.numerics.leaders.leverages import (
    Leverages,
    add_fourth_moment,
    from_moments,
    from_rows,
    new_leverages,
)
from logfolio.numerics.leaders.repeats import Repeats, count_repeats, new_repeats
from logfolio.numerics.simplex import normalise

MODEL_SHARE = 0.8
"""Tuning: the share of the allowed error that the moments may take up."""

FREE_ROWS = 64
"""Tuning: a visit to this many rows costs no more than an evaluation of the moments."""

PATIENCE = 4.0
"""Tuning: distinct rows are visited until that has cost as much as this many new anchors."""


class Narrow(NamedTuple):
    history: History
    """Its sums are in use while its flag `cubic` is set."""
    repeats: Repeats
    leverages: Leverages
    barrier: Barrier
    """Takes the steps, with weights `lam` that stand for the volumetric curvature too."""
    coefficients: Array
    """lam + mu pi_i, the barrier's weights in the gradient."""
    scalars: Scalars


def narrow_of(rows: Array, room: int, w: Array, sums: Scalars) -> Narrow:
    """For `rows`, asset by period, with `w` moved to their leader. `sums` is the leader's."""
    size = len(rows)
    history, barrier = history_of(rows, room)[0], new_barrier(size, sums["lam"])
    barrier.point[:] = w
    narrow = Narrow(
        history,
        new_repeats(size),
        new_leverages(size, sums["lam"], sums["mu"]),
        barrier,
        np.zeros(size),
        scalars(visited=0.0),  # The rows visited since the last anchor, beyond the free ones.
    )
    _settle(narrow, sums, w, False)
    return narrow


@inline_kernel
def follow_narrow(narrow: Narrow, sums: Scalars, g: Array, w: Array) -> None:
    """Add the row g = x / (w.x), and move the played `w` to the new leader."""
    h, v = narrow.history, narrow.leverages
    _predict(v, narrow.barrier, h.second, g)
    append(h, g, narrow.barrier.point)
    if h.scalars.cubic and v.scalars.anchors == h.scalars.anchors:
        add_fourth_moment(v, h.scratch[NEWEST])
    _settle(narrow, sums, w, may_be_cubic(h))


@inline_kernel
def _predict(v: Leverages, b: Barrier, second: Array, g: Array) -> None:
    """Take a step for how the row changes the loss and the barrier's leverages."""
    w, a, image, pull = b.point, v.offset, v.product, v.gradient
    lam, mu, growth = v.scalars.lam, v.scalars.mu, dot(w, g)
    for i in range(len(w)):
        a[i] = g[i] / growth - 1.0
    multiply_symmetric(v.inverse, a, image)
    square = dot(a, image)
    for i in range(len(w)):
        lost = lam * (image[i] / w[i]) ** 2 / (1.0 + square)
        pull[i] = a[i] * (1.0 + mu * square / (1.0 + square)) - mu * lost / w[i]
    keep_inverse_fresh(b, second)
    b.scalars.added += square * (1.0 + 2.0 * mu * square)
    multiply_symmetric(b.inverse, pull, b.step)
    if square < 0.01 and step_is_within(b, 0.1):
        add_scaled(w, 1.0 / (1.0 + square), b.step)


@kernel
def _settle(narrow: Narrow, sums: Scalars, played: Array, may_anchor: bool) -> None:
    h, v, b = narrow.history, narrow.leverages, narrow.barrier
    w, downhill = b.point, b.scratch[DOWNHILL]
    for _ in range(sums.most_steps):
        missed = _evaluate(narrow, may_anchor)
        if missed == math.inf:
            h.scalars.cubic, b.scalars.added = False, math.inf
            continue
        for i in range(len(w)):
            leverage = v.inverse[i, i] * v.stiffness[i]
            narrow.coefficients[i] = sums.lam + sums.mu * leverage
            b.lam[i] = sums.lam + sums.mu * leverage * (3.0 - 2.0 * leverage)
        keep_inverse_fresh(b, h.second)
        newton_step(b, v.gradient, narrow.coefficients)
        multiply_symmetric(v.inverse, downhill, v.product)
        unsolved = math.sqrt(abs(dot(downhill, v.product)))
        widest = v.scalars.widest / (1.0 - RELATIVE_ERROR)
        strictness = max(widest / sums.tol, v.scalars.reach / RELATIVE_ERROR)  # V5
        at_rounding = step_is_within(b, 1e-14)
        if (missed if at_rounding else missed + unsolved) * strictness <= 1.0:
            sums.error = (missed + unsolved) * widest
            normalise(w)
            copy(w, played)
            _take_step(b, v.scalars, unsolved)  # Not certified, but a better start.
            return
        if missed * strictness > MODEL_SHARE and (missed > unsolved or at_rounding):
            h.scalars.cubic, b.scalars.added = False, math.inf
        else:
            _take_step(b, v.scalars, unsolved)
    sums.capped += 1
    sums.error = math.inf
    normalise(w)
    copy(w, played)


@inline_kernel
def _evaluate(narrow: Narrow, may_anchor: bool) -> float:
    """Set the rows' gradient in the cheapest way, and return a bound on its error."""
    h, repeats, w = narrow.history, narrow.repeats, narrow.barrier.point
    if not h.scalars.cubic:
        count = h.scalars.count
        few = count_repeats(repeats, h.rows, count)
        anchor_cost = count * (1.5 + len(w) / 12.0)  # In visits to a row.
        if not may_anchor or (few and narrow.scalars.visited < PATIENCE * anchor_cost):
            rows, stop = (repeats.rows, repeats.scalars.distinct) if few else (h.rows, count)
            narrow.scalars.visited += max(stop - FREE_ROWS, 0)
            from_rows(narrow.leverages, h, rows, repeats.counts, stop, w)
            return 0.0
        h.scalars.cubic, narrow.scalars.visited = True, 0.0
        narrow.barrier.scalars.added = math.inf
        rebuild(h, w)
    return from_moments(narrow.leverages, h, w)


@kernel
def _take_step(b: Barrier, bounds: Scalars, decrement: float) -> None:
    # Damped for the curvature that it leaves out, the step overshoots by at most half.
    damping = max(1.0, (1.0 + 3.0 * bounds.mu * bounds.crowding) / 1.5) + decrement * bounds.reach
    for i in range(len(b.step)):
        damping = max(damping, -2.0 * b.step[i] / b.point[i])
    add_scaled(b.point, 1.0 / damping, b.step)
