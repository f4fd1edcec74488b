"""Newton's method for a convex quadratic plus a log barrier on the simplex.

The barrier is -sum lam_i ln w_i. The inverse Hessian is kept from step to step and
round to round, and renewed only when the Hessian has drifted from it.
"""

import math
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import kernel, vector_kernel
from logfolio.numerics.compiler.scalars import Scalars, scalars
from logfolio.numerics.dense import (
    add_scaled,
    copy,
    dot,
    invert_on_simplex,
    largest,
    multiply_symmetric,
    position_of_largest,
    smallest,
)
from logfolio.numerics.simplex import normalise

DRIFT_LIMIT = 0.03
"""How far, relatively, the Hessian may drift before its inverse is renewed."""

# The rows of `Barrier.scratch`. The first holds the negated gradient after `newton_step`.
DOWNHILL = DRIFT = CHANGE = 0
GRADIENT = ROW = 1
TARGET = RESIDUAL = 2
BEFORE = CORRECTION = 3
DIRECTION = 4


class Barrier(NamedTuple):
    point: Array
    lam: Array
    step: Array
    inverse: Array
    stiffness: Array
    """The barrier's curvature when `inverse` was made."""
    scratch: Array
    factor: Array
    scalars: Scalars


def new_barrier(size: int, lam: float, drift_limit: float = DRIFT_LIMIT) -> Barrier:
    return Barrier(
        point=np.full(size, 1 / size),
        lam=np.full(size, float(lam)),
        step=np.zeros(size),
        inverse=np.zeros((size, size)),
        stiffness=np.ones(size),
        scratch=np.zeros((5, size)),
        factor=np.zeros((size, size)),
        scalars=scalars(
            added=math.inf,  # Bounds on the curvature added since `inverse` was made,
            removed=0.0,  # and on that taken away, both relative to it.
            floor=1.0,  # The Hessian is at least this times the one that was inverted.
            widest=0.0,  # The largest diagonal entry of `inverse`.
            rows=0.0,  # The quadratic's curvature over the barrier's, when last bounded.
            pivot=0,  # The place of a large weight, from whose gradient the others are measured.
            reach=0.0,  # How far, relatively, the last step may have moved any row's growth.
            drift_limit=drift_limit,
            capped=0,  # The solves that reached their iteration cap.
        ),
    )


def resized_barrier(b: Barrier, point: Array, lam: float | Array) -> Barrier:
    """A barrier for another universe, at a positive `point`. It keeps the count `capped`."""
    resized = new_barrier(len(point), 1.0, float(b.scalars["drift_limit"]))
    resized.point[:], resized.lam[:] = point, lam
    resized.scalars["capped"] = b.scalars["capped"]
    return resized


@kernel
def keep_inverse_fresh(b: Barrier, matrix: Array) -> None:
    """Renew the inverse if the Hessian at the current point has drifted from it."""
    drift = b.scratch[DRIFT]
    for i in range(len(drift)):
        drift[i] = abs(b.lam[i] / b.point[i] / (b.point[i] * b.stiffness[i]) - 1.0)
    b.scalars.floor = 1.0 - largest(drift) - b.scalars.removed  # B6
    if max(1.0 - b.scalars.floor, b.scalars.added) > b.scalars.drift_limit:
        for i in range(len(drift)):
            b.stiffness[i] = b.lam[i] / b.point[i] / b.point[i]
        _invert(b, matrix)
        b.scalars.added, b.scalars.removed, b.scalars.floor = 0.0, 0.0, 1.0


@kernel
def note_curvature(b: Barrier, factor: float, a: Array) -> None:
    """Count a term factor a a' that the caller has added to the quadratic."""
    for i in range(len(a)):
        b.scalars.added += factor * a[i] * a[i] / b.stiffness[i]


@kernel
def _invert(b: Barrier, matrix: Array) -> None:
    b.scalars.pivot = position_of_largest(b.point)
    invert_on_simplex(matrix, b.stiffness, b.scalars.pivot, b.inverse, b.factor)
    b.scalars.widest = 0.0
    for i in range(len(b.point)):
        b.scalars.widest = max(b.scalars.widest, b.inverse[i, i])


@kernel
def newton_step(b: Barrier, gradient: Array, lam: Array) -> float:
    """Set `b.step` from the quadratic's gradient, and return the Newton decrement."""
    downhill, pivot = b.scratch[DOWNHILL], b.scalars.pivot
    # A constant does nothing on the simplex but cost digits. This one leaves exact zeros
    # for the pivot's twins, between which a tiny barrier makes the inverse huge.
    push, pull = lam[pivot] / b.point[pivot], gradient[pivot]
    for i in range(len(downhill)):
        downhill[i] = (lam[i] / b.point[i] - push) - (gradient[i] - pull)
    multiply_symmetric(b.inverse, downhill, b.step)
    return math.sqrt(max(dot(downhill, b.step), 0.0))


@vector_kernel
def step_is_within(b: Barrier, share: float) -> bool:
    """Whether the step changes every weight by at most this share of itself."""
    beyond = 0
    for i in range(len(b.step)):
        beyond += not abs(b.step[i]) <= share * b.point[i]
    return beyond == 0


@kernel
def take_step(b: Barrier, matrix: Array, gradient: Array) -> None:
    """Take the Newton step if it is short, and else follow the central path."""
    if step_is_within(b, 0.5):
        add_scaled(b.point, 1.0, b.step)
    else:
        _follow_path(b, matrix, gradient)
    normalise(b.point)


@kernel
def minimise(b: Barrier, matrix: Array, gradient: Array) -> None:
    """Move to the minimum, to 1e-11 of each weight. `gradient` follows the point."""
    before, change = b.scratch[BEFORE], b.scratch[CHANGE]
    for _ in range(100):
        keep_inverse_fresh(b, matrix)
        newton_step(b, gradient, b.lam)
        done = step_is_within(b, 1e-10)
        copy(b.point, before)
        take_step(b, matrix, gradient)
        for i in range(len(before)):
            before[i] = b.point[i] - before[i]
        multiply_symmetric(matrix, before, change)
        add_scaled(gradient, 1.0, change)
        if done:
            return
    b.scalars.capped += 1


@kernel
def _follow_path(b: Barrier, matrix: Array, start_gradient: Array) -> None:
    # Primal-dual steps under a heavier barrier that is lowered to the real one.
    # Damped Newton steps would need about 1/lam iterations.
    w, step = b.point, b.step
    change, gradient, target = b.scratch[CHANGE], b.scratch[GRADIENT], b.scratch[TARGET]
    copy(start_gradient, gradient)
    mean, level = dot(gradient, w), 0.0
    for i in range(len(w)):
        level = max(level, w[i] * abs(gradient[i] - mean))
    for i in range(len(w)):
        b.stiffness[i] = max(b.lam[i], level) / w[i] / w[i]
    for _ in range(2000):
        for i in range(len(w)):
            target[i] = max(b.lam[i], level)
        _invert(b, matrix)
        newton_step(b, gradient, target)
        arrived = level <= smallest(b.lam) and step_is_within(b, 0.1)
        length = 1.0
        for i in range(len(w)):
            move = step[i] / w[i]
            # From here on `target` is the relative step of the dual, stiffness times w.
            target[i] = target[i] / w[i] / (b.stiffness[i] * w[i]) - 1.0 - move
            length = min(length, 0.99 / max(-move, -target[i], 0.99))
        for i in range(len(w)):
            b.stiffness[i] *= (1.0 + length * target[i]) / (1.0 + length * step[i] / w[i])
        add_scaled(w, length, step)
        multiply_symmetric(matrix, step, change)
        add_scaled(gradient, length, change)
        if arrived:
            break
        if length > 0.7:
            level *= 0.05
    b.scalars.added = math.inf
