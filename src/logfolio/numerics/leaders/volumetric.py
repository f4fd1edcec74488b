"""Follow the leader of the log loss, the log barrier and the volumetric barrier.

A leader is `wide`, with no matrix, for as long as that is certified and cheaper. Then it is
`narrow`. The other of the two is None, so Numba compiles only the one in use.
"""

import math
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import inline_kernel
from logfolio.numerics.compiler.scalars import Scalars, scalars
from logfolio.numerics.leaders.history import carried_lines, is_full, with_more_room
from logfolio.numerics.leaders.lines import revive
from logfolio.numerics.leaders.volumetric_narrow import Narrow, follow_narrow, narrow_of
from logfolio.numerics.leaders.volumetric_wide import Pull, follow_wide, new_pull, settle_wide
from logfolio.numerics.leaders.wide import Wide, carry, new_wide, resized_wide, with_room
from logfolio.numerics.leaders.wide_passes import listed_rows
from logfolio.numerics.simplex import reward


class Volumetric(NamedTuple):
    wide: Wide | None
    pull: Pull | None
    narrow: Narrow | None
    row: Array
    scalars: Scalars


def new_volumetric(size: int, horizon: int | None, lam: float, mu: float, tol: float) -> Volumetric:
    sums = scalars(
        lam=float(lam),
        mu=float(mu),
        tol=float(tol),
        most_steps=500 + int(300 * mu),  # With matrices. A larger mu damps the steps more.
        error=0.0,  # A bound on that of each weight.
        needs_matrices=False,
        capped=0,  # The rounds that took the most steps and were not certified.
    )
    wide = new_wide(size, (horizon or 64) + 1)
    return Volumetric(wide, new_pull(size, is_whole=True), None, np.zeros(size), sums)


@inline_kernel
def advance(leader: Volumetric, x: Array, w: Array) -> bool:
    """Move the played `w` to the leader after the row `x`.

    If the result is true, `resume` must be called before `w` is used.
    """
    reward(x, w, leader.row)
    wide_pauses = _advance_wide(leader.wide, leader.pull, leader.scalars, leader.row, w)
    return wide_pauses | _advance_narrow(leader.narrow, leader.scalars, leader.row, w)


@inline_kernel
def _advance_wide(wide: Wide | None, pull: Pull | None, sums: Scalars, g: Array, w: Array) -> bool:
    if wide is None or pull is None:
        return False
    sums.needs_matrices = not follow_wide(wide, pull, sums, g, w)
    return bool(sums.needs_matrices or wide.scalars.count == len(wide.rows))


@inline_kernel
def _advance_narrow(narrow: Narrow | None, sums: Scalars, g: Array, w: Array) -> bool:
    if narrow is None:
        return False
    follow_narrow(narrow, sums, g, w)
    return is_full(narrow.history)


def resume(leader: Volumetric, w: Array) -> Volumetric:
    """Finish the round at which `advance` paused, and make room for the next."""
    wide, narrow = leader.wide, leader.narrow
    if narrow is not None:
        return leader._replace(narrow=narrow._replace(history=with_more_room(narrow.history)))
    assert wide is not None
    if wide.scalars["count"] == len(wide.rows):
        wide = with_room(wide, 2 * len(wide.rows) + 1, len(wide.slots))
    if not leader.scalars["needs_matrices"]:
        return leader._replace(wide=wide)
    narrow = narrow_of(listed_rows(wide).T, len(wide.rows), w, leader.scalars)
    return leader._replace(wide=None, pull=None, narrow=narrow)


def resize(leader: Volumetric, source: Array, w: Array) -> Volumetric:
    """Go on with other assets, and move `w`, a first guess, to their leader.

    `source` holds each one's former place, or -1 if it is credited with the portfolio's
    own returns. The old leader is used up.
    """
    size, sums = len(source), leader.scalars
    if leader.narrow is None:
        assert leader.wide is not None
        old, wide = resized_wide(leader.wide, size)
        carry(old, wide, source, w)
    else:
        history = leader.narrow.history
        wide = _wide_of(np.array(carried_lines(history, source)), history.rows.shape[1])
    pull = new_pull(size, is_whole=False)
    sums["needs_matrices"] = not settle_wide(wide, pull, sums, w)
    return resume(Volumetric(wide, pull, None, np.zeros(size), sums), w)


def _wide_of(rows: Array, room: int) -> Wide:
    """For `rows`, asset by period. It proves nothing before its first pass."""
    size, count = rows.shape
    revive(rows)
    wide = new_wide(size, room)
    wide.rows[:count] = rows.T
    wide.scalars["count"], wide.scalars["misfit"] = count, math.inf
    return wide
