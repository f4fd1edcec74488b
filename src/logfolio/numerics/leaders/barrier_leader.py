"""The minimiser of a history's log loss plus a log barrier, followed round by round.

Each answer is certified: a small true gradient bounds every weight's error, by
self-concordance. B1 to B7 are in docs/numerics.md.
"""

import math

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import inline_kernel, kernel, vector_kernel
from logfolio.numerics.dense import (
    add_scaled,
    dot,
    largest,
    multiply_symmetric,
    position_of_largest,
)
from logfolio.numerics.leaders.barrier import (
    CORRECTION,
    DIRECTION,
    RESIDUAL,
    ROW,
    Barrier,
    keep_inverse_fresh,
    newton_step,
    note_curvature,
    step_is_within,
    take_step,
)
from logfolio.numerics.leaders.history import (
    NEWEST,
    History,
    add_bend,
    append,
    drop_last_row,
    evaluate,
    hessian_error,
)
from logfolio.numerics.leaders.renewal import renew
from logfolio.numerics.simplex import normalise

RELATIVE_ERROR = 9e-4
"""Keeps each weight within 0.1% of its exact value, with room for second-order terms (B2)."""

CALM = 0.25
"""While the rows' curvature is below this times the barrier's, steps need no inverse."""

FARTHEST_REACH = 0.02
"""A last step, which is taken unchecked, changes no weight by more than this share (B5)."""

MOST_STEPS = 500


@inline_kernel
def follow(h: History, b: Barrier, g: Array, tol: float) -> tuple[float, float, float]:
    """Add a row, given as g = x / (w.x) for the played w, and move `b.point` to the leader.

    Returns the local norm of the row's gradient at the leader before the move, an upper
    bound on it, and a bound on the new point's distance from the leader in the local norm.
    """
    direction, least = b.scratch[DIRECTION], min(b.lam[0], 1.0)
    square = at_most = _barrier_leverage(b, g, direction)
    pull, passes = dot(direction, h.gradient), h.scalars.spent + h.scalars.work
    is_clear = least * b.scalars.reach**2 <= 1e-4 * at_most  # The last step blurs nothing.
    calm = b.scalars.rows <= CALM and at_most <= 1e-3 * least
    if calm:
        add_scaled(b.point, 1.0 / (1.0 + at_most), direction)
        b.scalars.added = math.inf
    else:
        square, at_most = _predict(h, b, g)
    _append(h, b, g)
    distance = settle(h, b, tol)
    if calm and at_most > 0.0:
        # What the old rows add to H along the move. How their gradient changed mostly tells.
        bent = dot(direction, h.gradient) - pull + at_most / (1.0 + at_most)
        is_clear = is_clear and h.scalars.spent + h.scalars.work == passes
        if not (is_clear and 0.0 <= bent <= 0.03 * at_most):
            multiply_symmetric(h.second, direction, b.step)
            bent = max(dot(direction, b.step) - at_most * at_most, 0.0)
        square = at_most * at_most / (at_most + bent)
    return math.sqrt(square / (1.0 + square)), math.sqrt(at_most / (1.0 + at_most)), distance


@kernel
def replace_last_row(h: History, b: Barrier, g: Array) -> None:
    """Put `g` in place of the newest row, if there is one. `follow` or `settle` must come next."""
    if h.scalars.count:
        drop_last_row(h)
        a, solved = h.scratch[NEWEST], b.step
        multiply_symmetric(b.inverse, a, solved)
        b.scalars.removed += dot(a, solved)
    _append(h, b, g)
    note_curvature(b, 1.0, h.scratch[NEWEST])


@inline_kernel
def _append(h: History, b: Barrier, g: Array) -> None:
    anchors = h.scalars.anchors
    append(h, g, b.point)
    if h.scalars.anchors != anchors:
        b.scalars.added = math.inf


@vector_kernel
def _barrier_leverage(b: Barrier, g: Array, direction: Array) -> float:
    """a' D^-1 a for the row's gradient a and the barrier's Hessian D. Sets D^-1 a too."""
    w, growth, mass, mean, square = b.point, 0.0, 0.0, 0.0, 0.0
    for i in range(len(w)):
        growth += w[i] * g[i]
        mass += w[i] * w[i]
        mean += w[i] * w[i] * g[i]
    mean, factor = mean / mass, 1.0 / (growth * b.lam[0])
    for i in range(len(w)):
        direction[i] = factor * w[i] * w[i] * (g[i] - mean)
        square += direction[i] * (g[i] - mean)
    return square / growth


@inline_kernel
def _weight_of_rows(h: History, b: Barrier) -> float:
    """A bound on the second moments, relative to the barrier's Hessian (B3)."""
    trace, w, second = 0.0, b.point, h.second
    for i in range(len(w)):
        trace += second[i, i] * w[i] * w[i]
    return float(trace / b.lam[0])


@inline_kernel
def _predict(h: History, b: Barrier, g: Array) -> tuple[float, float]:
    # Solve H u = a with one refinement. By Sherman and Morrison, that gives both the
    # local norm and the Newton step once the new row is part of H.
    size, w, u = len(g), b.point, b.step
    a, rest, fix = b.scratch[ROW], b.scratch[RESIDUAL], b.scratch[CORRECTION]
    keep_inverse_fresh(b, h.second)
    growth = dot(w, g)
    for i in range(size):
        a[i] = (g[i] - growth) / growth
    multiply_symmetric(b.inverse, a, u)
    multiply_symmetric(h.second, u, rest)
    for i in range(size):
        rest[i] = a[i] - rest[i] - b.lam[i] / w[i] * (u[i] / w[i])
    if h.scalars.cubic:
        add_bend(h, 2.0, u, rest)
    multiply_symmetric(b.inverse, rest, fix)
    rough, refinement = dot(a, u), dot(rest, fix)
    known = rough + dot(rest, u)
    square = max(known + refinement, 0.0)
    at_most = known + refinement / (b.scalars.floor - 2.0 * h.scalars.swing)  # B4
    share = 1.0 - 1.0 / (1.0 + _weight_of_rows(h, b))
    at_most = max(at_most, 0.0) * (1.0 + share * hessian_error(h)) / (1.0 - b.scalars.reach) ** 2
    b.scalars.added += rough * (growth / dot(h.anchor, g)) ** 2  # B6
    for i in range(size):
        u[i] = (u[i] + fix[i]) / (1.0 + square)
    if step_is_within(b, 0.5):
        add_scaled(w, 1.0, u)
    return square, at_most


@kernel
def allowed_norm(tol: float, widest: float, lam: float) -> float:
    """The local norm of error that keeps every weight within `tol` and within 0.1% (B2)."""
    by_size = 0.998 * tol / math.sqrt(widest) if widest > 0.0 else math.inf
    return min(by_size, RELATIVE_ERROR * math.sqrt(min(lam, 1.0)))


@inline_kernel
def settle(h: History, b: Barrier, tol: float) -> float:
    """Move `b.point` to the leader, and return a bound on the distance left."""
    w, lam, error = b.point, b.lam[0], math.inf
    is_checked = False
    for _ in range(MOST_STEPS):
        missed, rows = 0.0 if is_checked else evaluate(h, w), _weight_of_rows(h, b)
        is_checked, b.scalars.rows = False, rows
        share, most_blur = rows / (1.0 + rows), 0.0
        if missed < math.inf:
            missed *= (1.0 + h.scalars.swing) * math.sqrt(share)  # B3
            missed += h.scalars.blur / math.sqrt(lam)  # H7
            unsolved, left, widest = _step(h, b, rows)
            allowed, error = allowed_norm(tol, widest, lam), 1.03 * (left + missed)  # B5
            done = error <= allowed
            at_rounding = not done and step_is_within(b, 1e-13)
            if done or (at_rounding and missed <= max(allowed, unsolved)):
                add_scaled(w, 1.0, b.step)
                break
            if not at_rounding and (missed < 0.9 * allowed or missed < left):
                take_step(b, h.second, h.gradient)
                continue
            most_blur = 0.1 * allowed * math.sqrt(lam)
        # A cheap pass leaves the Hessian as it is, and the local norms need a good one.
        in_full = missed < math.inf and share * hessian_error(h) > 0.01
        if renew(h, w, b.lam, in_full, most_blur):
            b.scalars.added = math.inf
        else:
            is_checked = True
    else:
        b.scalars.capped += 1
    normalise(w)
    return error / (1.0 - RELATIVE_ERROR)


@inline_kernel
def _step(h: History, b: Barrier, rows: float) -> tuple[float, float, float]:
    """Set `b.step`. Returns bounds on the model gradient's local norm, on what the step
    leaves of it, and on the diagonal of the inverse Hessian."""
    swing, lam = h.scalars.swing, b.lam[0]
    if rows <= CALM:
        low, high = 1.0, 1.0 + rows / (1.0 - swing) ** 2
        top = largest(b.point)
        if b.point[b.scalars.pivot] < 0.5 * top:
            b.scalars.pivot = position_of_largest(b.point)
        length, widest = _barrier_step(b, h.gradient), top * top / lam
    else:
        keep_inverse_fresh(b, h.second)
        low = b.scalars.floor / (1.0 + swing) ** 2
        high = (2.0 - b.scalars.floor + b.scalars.added) / (1.0 - swing) ** 2
        length, widest = newton_step(b, h.gradient, b.lam), b.scalars.widest / low
    unsolved, reach = length / math.sqrt(low), length * math.sqrt(high / min(lam, 1.0))
    b.scalars.reach = min(reach, FARTHEST_REACH)
    if not reach <= FARTHEST_REACH:
        return unsolved, 2.0 * unsolved + FARTHEST_REACH * math.sqrt(min(lam, 1.0)), widest
    bend = (1.0 - reach) ** 2
    return unsolved, unsolved * max(high / bend - 1.0, 1.0 - low * bend), widest / bend  # B5


@vector_kernel
def _barrier_step(b: Barrier, gradient: Array) -> float:
    """`newton_step` with the barrier's Hessian in place of the whole."""
    w, step, lam, mass, level, square = b.point, b.step, b.lam[0], 0.0, 0.0, 0.0
    pull = gradient[b.scalars.pivot]
    for i in range(len(w)):
        step[i] = gradient[i] - pull
        mass += w[i] * w[i]
        level += w[i] * (lam - w[i] * step[i])
    level /= mass
    for i in range(len(w)):
        move = 1.0 - w[i] * (step[i] + level) * (1.0 / lam)
        step[i] = w[i] * move
        square += move * move
    return math.sqrt(lam * square)
