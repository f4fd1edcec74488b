"""Moving to the log-barrier leader within limits, and proving how near it the point is.

The loss comes from a model, `Wide` without a matrix or `History` with one. Each bounds what
its gradient misses. With Newton's decrement that bounds the distance from the leader (L7).
"""

import math

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import inline_kernel, kernel
from logfolio.numerics.dense import (
    add_scaled,
    copy,
    dot,
    fill,
    largest,
    multiply,
    squared_distance,
    total,
)
from logfolio.numerics.leaders.barrier_leader import RELATIVE_ERROR, allowed_norm
from logfolio.numerics.leaders.history import History, add_bend, evaluate, hessian_error, rebuild
from logfolio.numerics.leaders.renewal import renew
from logfolio.numerics.leaders.wide import LARGEST_MISFIT, Wide
from logfolio.numerics.limited.barrier import (
    Walls,
    curvature_along_step,
    measure,
    solve,
    step_is_within,
    take_step,
)
from logfolio.numerics.limited.inverse import Inverse, keep_fresh, solve_with

MOST_STEPS = 500

STEPPED = -1.0
"""What `_improve` says of a point that is not yet the answer."""


@kernel
def predict_wide(walls: Walls, g: Array, downhill: Array) -> float:
    """Set the step for a new row, g = x / (w.x), and return a bound on its a' H^-1 a (L8)."""
    _pull_of_row(g, downhill)
    return solve(walls, downhill)


@kernel
def predict_narrow(
    walls: Walls, inverse: Inverse, h: History, g: Array, downhill: Array
) -> tuple[float, float]:
    """Like `predict_wide`, but returns a close value of a' H^-1 a before the bound."""
    size, step = len(g), walls.step[: len(g)]
    _pull_of_row(g, downhill)
    rough = solve_with(inverse, walls, downhill)
    stretched = rough * (1.0 + h.scalars.swing) ** 2
    inverse.scalars.added += stretched
    multiply(h.second, step, downhill[:size])
    if h.scalars.cubic:
        add_bend(h, -2.0, step, downhill[:size])
    curvature = dot(step, downhill) + curvature_along_step(walls)
    close = rough * (rough / curvature) if curvature > 0.0 else 0.0
    return close, stretched / inverse.scalars.floor


@inline_kernel
def _pull_of_row(g: Array, downhill: Array) -> None:
    for i in range(len(g)):
        downhill[i] = g[i] - 1.0
    fill(downhill[len(g) :], 0.0)


@kernel
def settle_wide(walls: Walls, wide: Wide, tol: float, downhill: Array) -> float:
    """The distance from the leader in the local norm; infinite if that takes a pass (L9)."""
    sums, w = wide.scalars, walls.point
    y, spread = sums.most_multiplier, min(sums.blocked + sums.unblocked, total(wide.squares))
    for _ in range(MOST_STEPS):
        measure(walls)
        widest = largest(walls.give[: len(w)])
        misfit = sums.misfit + y * math.sqrt(spread * squared_distance(w, wide.anchor))
        sums.share = y * y * min(spread * widest, dot(wide.squares, walls.give))
        if not (misfit <= LARGEST_MISFIT and sums.share < math.inf):
            break
        missed = math.sqrt(sums.share) * misfit / (1.0 - misfit)
        missed += 1e-15 * y * sums.count * math.sqrt(len(w) * widest)  # Rounding in the gains.
        copy(walls.force, downhill)
        add_scaled(downhill[: len(w)], 1.0, wide.gains)
        unsolved = math.sqrt(solve(walls, downhill))
        distance = _improve(walls, unsolved, missed, allowed_norm(tol, widest, walls.lam))
        if distance != STEPPED:
            return distance
    return math.inf


@kernel
def settle_narrow(walls: Walls, inverse: Inverse, h: History, tol: float, downhill: Array) -> float:
    """The distance from the leader in the local norm; infinite if the steps ran out."""
    w, sums = walls.point, inverse.scalars
    for _ in range(MOST_STEPS):
        missed = evaluate(h, w)
        if not missed < math.inf:
            rebuild(h, w)
            sums.added = math.inf
            continue
        measure(walls)
        keep_fresh(inverse, walls, h.second)
        copy(walls.force, downhill)
        stretch, trace = 1.0 + h.scalars.swing, 0.0
        for i in range(len(w)):
            downhill[i] -= h.gradient[i]
            trace += h.second[i, i] * walls.give[i]
        share, floor = trace / (1.0 + trace), sums.floor / (stretch * stretch)
        unsolved = math.sqrt(solve_with(inverse, walls, downhill) / floor)
        allowed = allowed_norm(tol, sums.widest / floor, walls.lam)
        distance = _improve(walls, unsolved, missed * stretch * math.sqrt(share), allowed)
        if distance == math.inf:
            # A cheap pass leaves the Hessian as it is, and the local norms need a good one.
            if renew(h, w, walls.give[: len(w)], share * hessian_error(h) > 0.003, None):
                sums.added = math.inf
        elif distance != STEPPED:
            return distance
    return math.inf


@inline_kernel
def _improve(walls: Walls, unsolved: float, missed: float, allowed: float) -> float:
    """Take the step if it helps. Returns a distance, STEPPED, or infinity for a better model."""
    distance = 2.0 * unsolved + missed  # The last step is taken unchecked.
    if distance <= allowed or (missed <= max(allowed, unsolved) and step_is_within(walls, 1e-13)):
        take_step(walls)
        return distance / (1.0 - RELATIVE_ERROR)
    if unsolved < math.inf and (missed < 0.7 * allowed or missed < unsolved):
        take_step(walls)
        return STEPPED
    return math.inf
