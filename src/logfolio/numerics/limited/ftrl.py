"""Follow the leader of the log loss plus the log barrier of a region.

As without limits, a leader is `wide` until its passes have cost more than matrices would have.
Then it is `narrow`. The other of the two is None, so Numba compiles only the one in use.
"""

import math
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import inline_kernel, kernel
from logfolio.numerics.compiler.scalars import Scalars
from logfolio.numerics.dense import copy, fill, total
from logfolio.numerics.leaders.ftrl import FEW_ASSETS, MANY_ASSETS, record_norm
from logfolio.numerics.leaders.history import (
    History,
    append,
    carried_lines,
    history_of,
    is_full,
    rebuild,
    stored_rows,
    with_more_room,
)
from logfolio.numerics.leaders.lines import Lines, doubled
from logfolio.numerics.leaders.wide import (
    MOST_SHARE,
    Wide,
    add_row,
    carry,
    new_wide,
    resized_wide,
    with_room,
)
from logfolio.numerics.leaders.wide_passes import listed_rows, refit, tighten
from logfolio.numerics.limited.barrier import Walls, move, new_walls, step_is_within
from logfolio.numerics.limited.inverse import Inverse, new_inverse
from logfolio.numerics.limited.settling import (
    predict_narrow,
    predict_wide,
    settle_narrow,
    settle_wide,
)
from logfolio.numerics.limited.shape import inner_point, nearest
from logfolio.numerics.region import Region
from logfolio.numerics.simplex import reward

MOST_PASSES = 30
"""For one round. If so many prove nothing, matrices take over."""


class Narrow(NamedTuple):
    history: History
    inverse: Inverse


class LimitedLeader(NamedTuple):
    wide: Wide | None
    narrow: Narrow | None
    walls: Walls
    barred: Array
    """The assets that may not be held at all."""
    row: Array
    downhill: Array
    local_norms: Array
    scalars: Scalars
    """Those of a `BarrierLeader`."""


def new_limited_leader(region: Region, local_norms: Array, sums: Scalars) -> LimitedLeader:
    """At the barrier's minimum in a tightened region, with room for as many rows as norms."""
    size = len(region.lower)
    leader = _leader_at(region, inner_point(region), local_norms, sums)
    if size <= FEW_ASSETS:
        return _with_matrices(leader, np.empty((size, 0)))
    wide = new_wide(size, len(local_norms))
    wide.anchor[:] = leader.walls.point
    leader = _settled(leader._replace(wide=wide))
    wide.anchor[:] = leader.walls.point
    return leader


def _leader_at(region: Region, point: Array, local_norms: Array, sums: Scalars) -> LimitedLeader:
    walls, barred = new_walls(region, sums["lam"], point), np.flatnonzero(region.upper == 0)
    vectors = np.zeros(len(point)), np.zeros(len(walls.step))
    return LimitedLeader(None, None, walls, barred, *vectors, local_norms, sums)


@inline_kernel
def advance(leader: LimitedLeader, x: Array, w: Array) -> bool:
    """Set `w` to the leader after the row `x`. If the result is true, `resume` must come first."""
    row = leader.row
    copy(x, row)
    for i in leader.barred:
        row[i] = 0.0
    if len(leader.barred) and total(row) == 0.0:  # Every allowed portfolio is ruined alike.
        fill(row, 1.0)
    reward(row, leader.walls.point, row)
    for i in leader.barred:
        row[i] = 1.0
    leader.scalars.periods += 1
    pauses = _advance_wide(leader.wide, leader) | _advance_narrow(leader.narrow, leader)
    copy(leader.walls.point, w)
    return pauses


@inline_kernel
def _advance_wide(wide: Wide | None, leader: LimitedLeader) -> bool:
    if wide is None:
        return False
    walls, sums = leader.walls, leader.scalars
    square = predict_wide(walls, leader.row, leader.downhill)
    _take_prediction(leader, square, square)
    add_row(wide, leader.row, sums.lam)
    _record_distance(sums, settle_wide(walls, wide, sums.tol, leader.downhill))
    crowded = wide.scalars.share > MOST_SHARE and len(leader.row) <= MANY_ASSETS
    return bool(sums.error == math.inf or crowded or wide.scalars.count == len(wide.rows))


@inline_kernel
def _advance_narrow(narrow: Narrow | None, leader: LimitedLeader) -> bool:
    if narrow is None:
        return False
    walls, h, inverse = leader.walls, narrow.history, narrow.inverse
    square, at_most = predict_narrow(walls, inverse, h, leader.row, leader.downhill)
    _take_prediction(leader, square, at_most)
    anchors, spare_point = h.scalars.anchors, inverse.trade
    copy(walls.point, spare_point)  # `append` may move its point, even beyond the limits.
    append(h, leader.row, spare_point)
    if h.scalars.anchors != anchors:
        inverse.scalars.added = math.inf
    _settle_narrow(walls, narrow, leader.scalars, leader.downhill)
    return is_full(h)


@inline_kernel
def _take_prediction(leader: LimitedLeader, square: float, at_most: float) -> None:
    # By Sherman and Morrison, these are the norm and the step once the row is part of H.
    norms = math.sqrt(square / (1.0 + square)), math.sqrt(at_most / (1.0 + at_most))
    record_norm(leader.scalars, leader.local_norms, norms[0], norms[1])
    if step_is_within(leader.walls, 0.5 * (1.0 + square)):
        move(leader.walls, 1.0 / (1.0 + square))


@kernel
def _settle_narrow(walls: Walls, narrow: Narrow, sums: Scalars, downhill: Array) -> None:
    distance = settle_narrow(walls, narrow.inverse, narrow.history, sums.tol, downhill)
    sums.capped += not distance < math.inf
    _record_distance(sums, distance if distance < math.inf else 0.0)


@kernel
def _record_distance(sums: Scalars, distance: float) -> None:
    sums.distance, sums.error = distance, distance / math.sqrt(min(sums.lam, 1.0))


def resume(leader: LimitedLeader) -> LimitedLeader:
    """Finish the round at which `advance` paused, and make room for the next."""
    if leader.wide is not None:
        leader = _settled(leader)
    room, narrow = len(leader.local_norms), leader.narrow
    if leader.scalars["periods"] < room:
        return leader
    local_norms = doubled(leader.local_norms)
    return leader._replace(
        wide=leader.wide and with_room(leader.wide, len(local_norms), len(leader.wide.slots)),
        narrow=narrow and narrow._replace(history=with_more_room(narrow.history)),
        local_norms=local_norms,
    )


def resize(leader: LimitedLeader, region: Region, source: Array, guess: Array) -> LimitedLeader:
    """Go on with other assets, whose former places are `source`, or -1 for a newcomer."""
    size, wide = len(source), leader.wide
    point = 0.99 * nearest(region, guess) + 0.01 * inner_point(region)
    resized = _leader_at(region, point, leader.local_norms, leader.scalars)
    if wide is not None:
        old, wide = resized_wide(wide, size)
        carry(old, wide, source, point)
        return _settled(resized._replace(wide=wide))
    assert leader.narrow is not None
    lines = carried_lines(leader.narrow.history, source)
    if size <= FEW_ASSETS:
        return _with_matrices(resized, lines)
    rows = np.array(lines)
    wide, count = new_wide(size, len(leader.local_norms)), rows.shape[1]
    wide.rows[:count], wide.squares[:] = rows.T, np.square(rows - 1).sum(axis=1)
    sums = wide.scalars
    sums["count"], sums["misfit"], sums["unblocked"] = count, math.inf, wide.squares.sum()
    return _settled(resized._replace(wide=wide))


@np.errstate(all="ignore")  # What overflows is not certified.
def _settled(leader: LimitedLeader) -> LimitedLeader:
    """A wide leader at its certified point, by passes or else with matrices."""
    wide, walls, sums, size = leader.wide, leader.walls, leader.scalars, len(leader.row)
    assert wide is not None
    tighten(wide)
    to_build = (0.5 * wide.scalars["count"] + size) * size**2
    for _ in range(MOST_PASSES):
        _record_distance(sums, settle_wide(walls, wide, sums["tol"], leader.downhill))
        costly = wide.scalars["share"] > MOST_SHARE or wide.scalars["budget"] < -to_build
        if costly and size <= MANY_ASSETS:
            break
        if sums["error"] < math.inf:
            return leader
        refit(wide, walls.point)
    return _with_matrices(leader, listed_rows(wide).T)


def _with_matrices(leader: LimitedLeader, lines: Lines) -> LimitedLeader:
    """The leader of these rows, found from the present point."""
    walls, allowed = leader.walls, list(lines)
    for asset in leader.barred:
        allowed[asset] = np.zeros(len(lines[0]))
    h = history_of(allowed, len(leader.local_norms))[0]
    rows = stored_rows(h)
    rows[leader.barred] = walls.point @ rows
    narrow = Narrow(h, new_inverse(walls))
    _start_narrow(walls, narrow, leader.scalars, leader.downhill)
    return leader._replace(wide=None, narrow=narrow)


@kernel
def _start_narrow(walls: Walls, narrow: Narrow, sums: Scalars, downhill: Array) -> None:
    rebuild(narrow.history, walls.point)
    _settle_narrow(walls, narrow, sums, downhill)
