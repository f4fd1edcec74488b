"""What a wide leader does when its certificate runs out: passes over the rows, at O(t d).

Python drives them, so that they cost little compile time and Ctrl-C is heard between them.
"""

import math

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.leaders.barrier_leader import RELATIVE_ERROR
from logfolio.numerics.leaders.lines import revive
from logfolio.numerics.leaders.wide import MOST_SHARE, Wide, credit_newcomers, solve, sweep

BLOCK = 64
"""Rows whose norm is bounded together."""

CALL_COST = 5e4
"""The operations that a few calls into NumPy are worth."""


def passes_per_round(periods: int, size: int, volatility: float, lam: float, tol: float) -> float:
    """A forecast from W4, and from W5 for the local norms."""
    if lam * size < 3 * volatility * math.sqrt(periods):
        return 30.0  # The weights are far from even, and every round takes Newton's method.
    error_after_one = 2 * periods * volatility**3 / (lam * size) ** 2
    share = (42 + periods / 15) * volatility**2 / (lam * size)
    for_norms = 3 * (1 - MOST_SHARE / share) if share > MOST_SHARE else 0
    return min(error_after_one / min(RELATIVE_ERROR, tol * size), 1.7) ** 2 + for_norms


def _stored_rows(wide: Wide) -> Array:
    if wide.overdue.any():
        credit_newcomers(wide)
    return wide.rows[: wide.scalars["count"]]


def listed_rows(wide: Wide, periods: slice | Array | None = None) -> Array:
    """A copy of the rows, period by asset."""
    rows = _stored_rows(wide)
    return (rows if periods is None else rows[periods]).take(wide.slots[: len(wide.point)], axis=1)


@np.errstate(all="ignore")  # What overflows is not certified.
def settle(wide: Wide, lam: float, tol: float, w: Array) -> float:
    """`solve` by as many passes as it takes. `w` is what `solve` last proposed."""
    error = math.inf
    for _ in range(2):
        if error == math.inf and w.min() > 0 and w.max() <= 1:
            refit(wide, w)
            error = solve(wide, lam, tol, w)
    if error == math.inf:
        w[:] = wide.point
        error = _newton(wide, lam, tol, w)
    return error


def tighten(wide: Wide) -> None:
    """Bound the rows' norm block by block (W3), where that may keep the share in its limit."""
    sums = wide.scalars
    first, stop = sums["blocked_rows"], sums["count"] - 1  # The newest may yet be dropped.
    before = min(sums["blocked"] + sums["unblocked"], wide.squares.sum())
    if stop - first < BLOCK or sums["share"] * sums["blocked"] > MOST_SHARE * before:
        return
    for start in range(first, stop - BLOCK + 1, BLOCK):
        a = listed_rows(wide, slice(start, start + BLOCK)) - 1.0
        gram = a @ a.T
        sums["blocked"] += math.sqrt(np.linalg.norm(gram @ gram))
        sums["blocked_rows"] += BLOCK
    sums["unblocked"] = np.square(listed_rows(wide, slice(sums["blocked_rows"], None)) - 1).sum()
    sums["share"] *= min((sums["blocked"] + sums["unblocked"]) / before, 1.0)


@np.errstate(all="ignore")
def leverage(wide: Wide, lam: float, w: Array, g: Array) -> tuple[float, float]:
    """The newest row's a' H^-1 a at `w`, with H as it was before, and an upper bound on it."""
    y, stiffness, a = 1 / _growths(wide, w), lam / w / w, g / (w @ g) - 1.0
    y[-1] = 0.0
    return _conjugate_gradients(wide, y, stiffness, a, 1e-4)[1:]


def _growths(wide: Wide, w: Array) -> Array:
    """w.g for every row."""
    rows, by_slot = _stored_rows(wide), np.zeros(len(wide.slots))
    by_slot[wide.slots[: len(w)]] = w
    wide.scalars["budget"] -= 2 * (rows.size + CALL_COST)  # With the `_sum_of_rows` that follows.
    return np.asarray(rows @ by_slot)


def _sum_of_rows(wide: Wide, factors: Array) -> Array:
    return np.asarray((factors @ _stored_rows(wide)[: len(factors)])[wide.slots[: len(wide.point)]])


def _curvatures(wide: Wide, y: Array) -> Array:
    """Roughly the diagonal of the rows' Hessian, the sums of (y g - 1)^2 where y > 0."""
    rows = _stored_rows(wide)[: len(y)]
    squares = np.einsum("s,si,si->i", y * y, rows, rows)[wide.slots[: len(wide.point)]]
    wide.scalars["budget"] -= 4 * rows.size
    curvatures = np.abs(squares - 2 * _sum_of_rows(wide, y) + np.count_nonzero(y))
    # An asset that holds nearly all has none, and dividing by that would magnify rounding.
    return np.asarray(np.maximum(curvatures, np.median(curvatures)))


def refit(wide: Wide, w: Array) -> tuple[Array, Array]:
    """Anchor at `w`, where the model's gradient is then exact.

    Returns the multipliers, and the sum of y g. That differs from `wide.gains` by a constant,
    in which a faint row's y can drown the rest.
    """
    sums, slots = wide.scalars, wide.slots[: len(w)]
    by_slot, gains = np.zeros((2, len(wide.slots)))
    by_slot[slots], y = w, wide.multipliers[: sums["count"]]
    if sweep(wide, by_slot, gains):
        faint = np.flatnonzero(y == 0.0)
        rows = listed_rows(wide, faint)
        revive(rows.T)
        wide.rows[faint[:, None], slots], y[faint] = rows, 1 / (rows @ w)
        gains[slots] += y[faint] @ rows
    wide.gains[:], wide.anchor[:] = gains[slots] - y.sum(), w
    sums["misfit"], sums["most_multiplier"] = 0.0, y.max(initial=1.0)
    sums["budget"] -= 2 * (len(y) * len(gains) + CALL_COST)
    return y, gains[slots]


def _newton(wide: Wide, lam: float, tol: float, w: Array) -> float:
    """Primal-dual steps under a heavier barrier that is lowered to the real one."""
    sums, dual, target, close = wide.scalars, None, lam, False
    for _ in range(150):
        y, gains = refit(wide, w)
        gains -= gains @ w
        if dual is None:
            target = max(lam, np.abs(w * gains).max())
        if dual is None or close:
            dual = target / w
        stiffness, pull = dual / w, gains + target / w
        sums["budget"] += len(w) ** 3 / 4  # Matrices would be inverted at each such step.
        step, _, square = _conjugate_gradients(wide, y, stiffness, pull, 1e-6)
        norm = math.sqrt(square) if close else math.inf  # Only then is that the true Hessian.
        error = norm / (math.sqrt(lam) - norm * math.sqrt(max(lam, 1)))  # B1, B2
        if 0 <= error <= min(RELATIVE_ERROR, 0.999 * tol / w.max()):
            wide.point[:], sums["level"] = w, lam * len(w) + wide.gains @ w
            spread = min(sums["blocked"] + sums["unblocked"], wide.squares.sum())
            sums["share"] = spread * (sums["most_multiplier"] * w.max()) ** 2 / lam  # W5
            return error
        move = step / w
        dual_move = target / (w * dual) - 1.0 - move
        length = 0.99 / max(-move.min(), -dual_move.min(), 0.99)
        close = target == lam and np.abs(move).max() < 0.1
        w *= 1.0 + length * move
        w /= w.sum()
        dual *= 1.0 + length * dual_move
        if length > 0.7:
            target = max(lam, 0.05 * target)
    return math.inf


def _centred(gradient: Array, stiffness: Array) -> Array:
    """`gradient` less the constant that makes gradient / stiffness sum to zero."""
    return np.asarray(gradient - (gradient / stiffness).sum() / (1 / stiffness).sum())


def _dual_square(gradient: Array, stiffness: Array) -> float:
    """g' D^-1 g on the directions that sum to zero, for a diagonal D."""
    rest = _centred(gradient, stiffness)
    return float(rest @ (rest / stiffness))


def _conjugate_gradients(
    wide: Wide, y: Array, stiffness: Array, pull: Array, accuracy: float
) -> tuple[Array, float, float]:
    """Solve H u = `pull` among the directions that sum to zero.

    Returns u, and a lower and an upper bound on pull' H^-1 pull.
    """
    # Where the barrier dominates, the exact diagonal is not worth its pass.
    dominates = (y.max(initial=0.0) ** 2 * wide.squares < stiffness).all()
    diagonal = stiffness if dominates else stiffness + _curvatures(wide, y)
    u, rest = np.zeros(len(pull)), _centred(pull, diagonal)
    direction, found = rest / diagonal, 0.0
    left = float(rest @ direction)
    for _ in range(2 * min(len(y), len(u)) + 20):
        if not left > 0 or _dual_square(rest, stiffness) <= accuracy * found:
            break
        bent = _sum_of_rows(wide, y * (y * _growths(wide, direction))) + stiffness * direction
        length = left / float(direction @ bent)
        u += length * direction
        rest, found = _centred(rest - length * bent, diagonal), found + length * left
        before, left = left, float(rest @ (rest / diagonal))
        direction = rest / diagonal + left / before * direction
    return u, found, found + _dual_square(rest, stiffness)  # B4
