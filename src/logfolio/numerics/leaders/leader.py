"""The minimiser of a history's log loss over the whole simplex: the best CRP so far."""

import math
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.dense import copy, dot, fill, largest, squared_distance
from logfolio.numerics.leaders.history import (
    History,
    append,
    carried_lines,
    evaluate,
    history_of,
    keep_from_ruin,
    new_history,
    rebuild,
    with_more_room,
)
from logfolio.numerics.leaders.lines import revived_with
from logfolio.numerics.leaders.qp import ActiveSet, new_active_set, solve_qp
from logfolio.numerics.leaders.renewal import renew
from logfolio.numerics.simplex import normalise

TIE_RIDGE = 1e-9
"""Ties go to the most even portfolio, through a ridge this small beside the curvature."""


class Leader(NamedTuple):
    history: History
    space: ActiveSet
    doubt: Array
    """How wrong each asset's gradient may be because passes left it out."""
    scratch: Array


def new_leader(size: int, horizon: int | None, cubic_allowed: bool = True) -> Leader:
    history = new_history(size, horizon, cubic_allowed)
    return Leader(history, new_active_set(size), np.zeros(size), np.zeros((3, size)))


def leader_with_more_room(leader: Leader) -> Leader:
    return leader._replace(history=with_more_room(leader.history))


def resized_leader(leader: Leader, source: Array, own: Array, w: Array) -> Leader:
    """For the assets at `source`, anchored near `w`, which is moved there.

    A source of -1 is a newcomer that has earned `own`, which is kept on the scale of the rows.
    """
    old, size, count = leader.history, len(source), leader.history.scalars["count"]
    history, tops = history_of(carried_lines(old, source, own[:count]), old.rows.shape[1])
    own[:count] = revived_with(tops, own[:count])
    keep_from_ruin(history, tops, w)
    rebuild(history, w)
    return Leader(history, new_active_set(size), np.zeros(size), np.zeros((3, size)))


@kernel
def add_row(leader: Leader, x: Array, w: Array) -> None:
    row, top = leader.scratch[0], largest(x)
    for i in range(len(x)):
        row[i] = x[i] / top
    append(leader.history, row, w)


@kernel
def restart(leader: Leader, count: int, w: Array) -> None:
    """Start from even weights on the first `count` rows, which the caller has written."""
    leader.history.scalars.count = count
    fill(w, 1.0 / len(w))
    fill(leader.doubt, 0.0)
    rebuild(leader.history, w)


@kernel
def settle(leader: Leader, ridge: float, tol: float, w: Array, break_ties: bool) -> bool:
    """Move `w` to the minimiser of the loss plus ridge |w|^2 / 2.

    With a ridge of 1, `tol` bounds the distance from it. Without one the minimiser
    need not be unique, and `tol` is measured in the loss's own typical curvature.
    Unless `break_ties`, the tiny ridge that keeps the problem solvable pulls towards
    the current point, and so leaves no bias. The result is false if the iterations ran out.
    """
    h, doubt = leader.history, leader.doubt
    pull, before, wanted = leader.scratch[0], leader.scratch[1], leader.scratch[2]
    size = len(w)
    missed = evaluate(h, w)
    for _ in range(500):
        if missed < math.inf:
            curvature = h.scalars.squares / size + 1e-20
            stiffness = ridge if ridge > 0.0 else TIE_RIDGE * curvature
            for i in range(size):
                pull[i] = h.gradient[i] + (stiffness * w[i] if break_ties else 0.0)
            copy(w, before)
            solve_qp(leader.space, h.second, stiffness, pull, w)
            normalise(w)
            missed = evaluate(h, w)
            swing = h.scalars.swing
            allowed = tol * math.sqrt(ridge if ridge > 0.0 else curvature) / (1.0 + swing) ** 3
            # The program held the third-moment term at its value before the step.
            lag = 2.0 * swing * math.sqrt(h.scalars.squares * squared_distance(w, before))
            # An asset that is not held needs no pass while it is surely worse than those held.
            level, sure = dot(pull, w), True
            for i in range(size):
                margin = pull[i] - level if w[i] == 0.0 else 0.0
                sure = sure and (doubt[i] == 0.0 or margin > doubt[i])
                wanted[i] = margin <= doubt[i] + 2.0 * missed * math.sqrt(h.second[i, i])
            if sure and missed + (lag if h.scalars.cubic else 0.0) <= allowed:
                return True
            if sure and missed < 0.7 * allowed:
                continue
        exact = renew(h, w, wanted, False, None)
        for i in range(size):
            fresh = exact or wanted[i] > 0.0
            doubt[i] = 0.0 if fresh else doubt[i] + missed * math.sqrt(h.second[i, i])
        missed = evaluate(h, w)
    return False
