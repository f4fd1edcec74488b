"""Follow the leader of the log loss plus a log barrier, by the cheapest way that is certified.

A leader is `wide`, with no matrix, until its passes have cost more than matrices would have.
Then it is `narrow`, unless the universe changes too often for matrices to pay. The other of the
two is None, so Numba compiles only the one in use.
"""

import math
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import inline_kernel, kernel, steady_kernel
from logfolio.numerics.compiler.scalars import Scalars, scalars
from logfolio.numerics.dense import copy, fill
from logfolio.numerics.leaders.barrier import Barrier, new_barrier
from logfolio.numerics.leaders.barrier_leader import follow, replace_last_row, settle
from logfolio.numerics.leaders.history import (
    History,
    carried_lines,
    history_of,
    is_full,
    keep_from_ruin,
    new_history,
    rebuild,
    stored_rows,
    wants_singles,
    with_more_room,
    with_singles,
)
from logfolio.numerics.leaders.lines import Lines, doubled, new_rows
from logfolio.numerics.leaders.twins import even_out_twins, first_twins, part_twins
from logfolio.numerics.leaders.wide import (
    MOST_SHARE,
    Wide,
    add_row,
    carry,
    drop_last_row,
    new_wide,
    resized_wide,
    solve,
    with_room,
)
from logfolio.numerics.leaders.wide_passes import leverage, listed_rows, passes_per_round, tighten
from logfolio.numerics.leaders.wide_passes import settle as settle_by_passes
from logfolio.numerics.simplex import reward

FEW_ASSETS = 64
"""Up to here a round with matrices costs less than a single pass, so they are used at once."""

FEW_RESIZES = 16
"""So many changes of universe tell too little of how often they come."""

MANY_ASSETS = 1000
"""Beyond this an inversion takes seconds, so matrices are used only if passes prove nothing."""

DRIFT_LIMIT = 0.1
"""One or two steps a round need a less exact inverse than a solve to rounding does."""


class Narrow(NamedTuple):
    history: History
    barrier: Barrier
    twin: Array


class BarrierLeader(NamedTuple):
    wide: Wide | None
    narrow: Narrow | None
    optimistic: bool | None
    """True, or None so that nothing is compiled for it."""
    row: Array
    local_norms: Array
    scalars: Scalars


def new_barrier_leader(
    size: int,
    horizon: int | None,
    lam: float,
    tol: float,
    growth: float = 0.0,
    optimistic: bool = False,
) -> BarrierLeader:
    """After t rows the barrier weighs lam t^growth. If `optimistic`, row t then counts twice."""
    local_norms = new_rows(1, horizon and horizon + optimistic)[0]
    room, wide, narrow = len(local_norms), None, None
    if size > FEW_ASSETS:
        wide = new_wide(size, room)
    else:
        narrow = Narrow(
            new_history(size, room - 1),
            new_barrier(size, lam, DRIFT_LIMIT),
            np.zeros(size, np.int64),
        )
    sums = scalars(
        first_lam=float(lam),
        lam=float(lam),
        growth=float(growth),
        tol=float(tol),
        periods=0,
        error=0.0,  # Bounds on the relative error of each weight and each row's growth,
        distance=0.0,  # and on the distance from the exact leader in the local norm.
        stability=0.0,  # The sum in Lemma 1, with what those errors can add.
        twins=True,
        norm_is_due=False,
        resizes=0,
        capped=0,  # The rounds that reached an iteration cap.
    )
    return BarrierLeader(wide, narrow, optimistic or None, np.zeros(size), local_norms, sums)


@inline_kernel
def advance(leader: BarrierLeader, x: Array, w: Array) -> bool:
    """Move the played `w` to the leader after the row `x`.

    If the result is true, `resume` must be called before `w` is used.
    """
    sums = leader.scalars
    sums.periods += 1
    reward(x, w, leader.row)
    wide_pauses = _advance_wide(leader.wide, leader.optimistic, leader, w)
    return wide_pauses | _advance_narrow(leader.narrow, leader.optimistic, leader, w)


@inline_kernel
def _advance_wide(
    wide: Wide | None, optimistic: bool | None, leader: BarrierLeader, w: Array
) -> bool:
    if wide is None:
        return False
    sums = leader.scalars
    if optimistic is not None:
        if sums.periods > 1:
            drop_last_row(wide)
        add_row(wide, leader.row, sums.lam)
    square = add_row(wide, leader.row, sums.lam)
    if optimistic is None and wide.scalars.share > MOST_SHARE:
        sums.norm_is_due = True
        return True
    norm = math.sqrt(square / (1.0 + square))
    record_norm(sums, leader.local_norms, norm, norm)
    _record_wide_error(sums, len(w), solve(wide, _next_lam(sums), sums.tol, w))
    return bool(sums.error == math.inf or wide.scalars.count == len(wide.rows))


@inline_kernel
def _advance_narrow(
    narrow: Narrow | None, optimistic: bool | None, leader: BarrierLeader, w: Array
) -> bool:
    if narrow is None:
        return False
    sums, h, b = leader.scalars, narrow.history, narrow.barrier
    if optimistic is not None:
        replace_last_row(h, b, leader.row)
    if sums.growth != 0.0:
        fill(b.lam, _next_lam(sums))
    norm, norm_at_most, distance = follow(h, b, leader.row, sums.tol)
    record_norm(sums, leader.local_norms, norm, norm_at_most)
    if sums.twins:
        part_twins(narrow.twin, leader.row)
    _play(narrow, distance, sums, w)
    return is_full(h) or wants_singles(h)


@inline_kernel
def _play(narrow: Narrow, distance: float, sums: Scalars, w: Array) -> None:
    b, sums.distance = narrow.barrier, distance
    sums.error = sums.distance / math.sqrt(min(sums.lam, 1.0))
    sums.capped += b.scalars.capped
    b.scalars.capped = 0
    if sums.twins:
        sums.twins = even_out_twins(narrow.twin, b.point, w)
    copy(b.point, w)


@kernel
def _next_lam(sums: Scalars) -> float:
    if sums.growth != 0.0:
        sums.lam = min(sums.first_lam * math.pow(sums.periods, sums.growth), 1e100)
    return float(sums.lam)


@kernel
def record_norm(sums: Scalars, local_norms: Array, norm: float, at_most: float) -> None:
    local_norms[sums.periods - 1] = norm
    rho = min(at_most / (1.0 - sums.error) ** 2, 0.75)
    sums.stability += -rho - math.log1p(-rho) + 1.6 * rho * sums.distance  # B7


@kernel
def _record_wide_error(sums: Scalars, size: int, error: float) -> None:
    sums.error, sums.distance = error, error * math.sqrt(sums.lam * size + sums.periods + 1.0)


def resume(leader: BarrierLeader, w: Array) -> BarrierLeader:
    """Finish the round at which `advance` paused, and make room for the next."""
    sums, wide = leader.scalars, leader.wide
    if wide is not None and sums["norm_is_due"]:
        _finish_norm(leader, wide, w)
    if wide is not None and sums["error"] == math.inf:
        _record_wide_error(sums, len(w), settle_by_passes(wide, sums["lam"], sums["tol"], w))
    leader = _by_cheapest_way(leader, w)
    wide, narrow = leader.wide, leader.narrow
    if sums["periods"] + bool(leader.optimistic) < len(leader.local_norms):
        narrow = narrow and narrow._replace(history=with_singles(narrow.history))
        return leader._replace(narrow=narrow)
    local_norms = doubled(leader.local_norms)
    return leader._replace(
        wide=wide and with_room(wide, len(local_norms), len(wide.slots)),
        narrow=narrow and narrow._replace(history=with_more_room(narrow.history)),
        local_norms=local_norms,
    )


def resize(leader: BarrierLeader, source: Array, w: Array) -> BarrierLeader:
    """Go on with other assets, and move `w`, a first guess, to their leader.

    `source` holds each one's former place, or -1 if it is credited with the portfolio's
    own returns. The old leader is used up.
    """
    size, sums = len(source), leader.scalars
    wide, narrow, optimistic, row, local_norms, _ = leader
    sums["resizes"] += 1
    if narrow is not None and size <= FEW_ASSETS and not _changes_too_often(narrow.history, sums):
        return _with_matrices(leader, carried_lines(narrow.history, source), w)
    old, wide = resized_wide(wide or _without_matrices(leader), size)
    _carry_and_solve(old, wide, source, sums, w)
    row = row if len(row) == size else np.empty(size)
    leader = BarrierLeader(wide, None, optimistic, row, local_norms, sums)
    return leader if sums["error"] < math.inf else resume(leader, w)


def _changes_too_often(h: History, sums: Scalars) -> bool:
    """Whether new matrices at each change of universe have become dearer than passes would be."""
    if sums["resizes"] < FEW_RESIZES:
        return False
    size, count = len(h.anchor), max(int(h.scalars["count"]), 1)
    volatility = math.sqrt(h.scalars["squares"] / (count * size))
    passes = passes_per_round(count, size, volatility, sums["lam"], sums["tol"])
    return bool(passes * count / sums["resizes"] + 2 < size / 4)  # Matrices cost size / 4 passes.


@steady_kernel
def _carry_and_solve(old: Wide, new: Wide, source: Array, sums: Scalars, w: Array) -> None:
    carry(old, new, source, w)
    new.scalars.level += sums.lam * (len(new.point) - len(old.point))
    _record_wide_error(sums, len(w), solve(new, sums.lam, sums.tol, w))


def _finish_norm(leader: BarrierLeader, wide: Wide, w: Array) -> None:
    sums = leader.scalars
    square, at_most = leverage(wide, sums["lam"], wide.point, leader.row)
    norms = math.sqrt(square / (1 + square)), math.sqrt(at_most / (1 + at_most))
    record_norm(sums, leader.local_norms, *norms)
    sums["norm_is_due"] = False
    _record_wide_error(sums, len(w), solve(wide, _next_lam(sums), sums["tol"], w))
    tighten(wide)


def _by_cheapest_way(leader: BarrierLeader, w: Array) -> BarrierLeader:
    wide, size = leader.wide, len(w)
    if wide is None:
        return leader
    if leader.scalars["error"] < math.inf:
        to_build = (0.5 * wide.scalars["count"] + size) * size**2
        if size > MANY_ASSETS or wide.scalars["budget"] > -to_build:
            return leader
    w[:] = wide.point
    return _with_matrices(leader, listed_rows(wide).T, w)


def _with_matrices(leader: BarrierLeader, lines: Lines, w: Array) -> BarrierLeader:
    """The narrow leader of these rows, found from `w`."""
    size, sums = len(lines), leader.scalars
    h, tops = history_of(lines, len(leader.local_norms))
    b = new_barrier(size, sums["lam"], DRIFT_LIMIT)
    b.point[:] = w
    keep_from_ruin(h, tops, b.point)
    narrow, sums["twins"] = Narrow(h, b, first_twins(h.rows[:size], len(tops))), True
    _start_narrow(narrow, sums, w)
    return leader._replace(wide=None, narrow=narrow, row=np.zeros(size))


@kernel
def _start_narrow(narrow: Narrow, sums: Scalars, w: Array) -> None:
    rebuild(narrow.history, narrow.barrier.point)
    _play(narrow, settle(narrow.history, narrow.barrier, sums.tol), sums, w)


def _without_matrices(leader: BarrierLeader) -> Wide:
    """The rows of a narrow leader as a wide one, which proves nothing before its first pass."""
    assert leader.narrow is not None
    rows = stored_rows(leader.narrow.history).T
    wide = new_wide(rows.shape[1], len(leader.local_norms))
    wide.rows[: len(rows)], wide.gains[:] = rows, (rows - 1).sum(axis=0)
    wide.squares[:] = np.square(rows - 1).sum(axis=0)
    sums = wide.scalars
    sums["count"], sums["misfit"], sums["unblocked"] = len(rows), math.inf, wide.squares.sum()
    return wide
