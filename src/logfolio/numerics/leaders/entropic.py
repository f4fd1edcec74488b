"""The minimiser of a history's log loss plus lam times the negative entropy."""

import math

from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.dense import fill
from logfolio.numerics.leaders.barrier import (
    GRADIENT,
    TARGET,
    Barrier,
    keep_inverse_fresh,
    newton_step,
)
from logfolio.numerics.leaders.history import History, evaluate, hessian_error
from logfolio.numerics.leaders.renewal import renew
from logfolio.numerics.simplex import normalise

LEAST = 1e-100
"""Smaller weights are held at this size."""


@kernel
def settle_entropic(h: History, b: Barrier, lam: float, tol: float) -> None:
    """Move `b.point` until a Newton step changes no weight by more than `tol` / 10.

    The entropy's curvature lam / w is that of a barrier of weight lam w. It is at least lam,
    so the sums' error `missed` moves the minimiser by at most `missed` / sqrt(lam).
    """
    w, gradient, no_barrier = b.point, b.scratch[GRADIENT], b.scratch[TARGET]
    fill(no_barrier, 0.0)
    for _ in range(2000):
        missed = evaluate(h, w) * (1.0 + h.scalars.swing) ** 3 / math.sqrt(lam)
        if missed < math.inf:
            for i in range(len(w)):
                b.lam[i], gradient[i] = lam * w[i], h.gradient[i] + lam * math.log(w[i])
            keep_inverse_fresh(b, h.second)
            newton_step(b, gradient, no_barrier)
            moved = _step_in_logs(h, b, lam, False)
            if missed <= 0.5 * tol or missed < moved:
                _step_in_logs(h, b, lam, True)
                if moved <= 0.1 * tol:
                    return
                continue
        fill(b.lam, 1.0)
        if renew(h, w, b.lam, missed < math.inf and hessian_error(h) > 0.05, None):
            b.scalars.added = math.inf
    b.scalars.capped += 1


@kernel
def _step_in_logs(h: History, b: Barrier, lam: float, take: bool) -> float:
    # Returns the largest change. A step in the log is exact for the entropy alone, and is cut
    # where the losses' curvature would take over.
    w, moved = b.point, 0.0
    for i in range(len(w)):
        relative = b.step[i] / w[i]
        new = max(w[i] * math.exp(min(relative, 200.0)), LEAST)
        if relative > 0.5:
            new = min(
                new, w[i] + relative * (w[i] + lam / (h.second[i, i] + lam)), 2.0 * w[i] + 0.1
            )
        elif relative < -0.5 and h.second[i, i] * w[i] > 0.1 * lam:
            new = max(new, 0.5 * w[i])
        moved = max(moved, abs(new - w[i]))
        w[i] = new if take else w[i]
    normalise(w)
    return moved
