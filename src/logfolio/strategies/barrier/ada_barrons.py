"""Ada-BARRONS: barrier-regularised Newton steps that restart to tune their curvature."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.core.parameters import parameter
from logfolio.learning.built_in import CompiledStrategy
from logfolio.learning.effort import Effort, Workload, rebuilding
from logfolio.learning.loop import Now
from logfolio.learning.setting import Change, Setting, SoFar
from logfolio.learning.strategy import About
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.compiler.scalars import Scalars, scalars
from logfolio.numerics.dense import (
    add_outer,
    add_rows,
    add_scaled,
    clear,
    combine,
    copy,
    dot,
    fill,
    largest,
    scale,
    smallest,
    squared_distance,
    squared_spread,
)
from logfolio.numerics.leaders.barrier import Barrier, minimise, new_barrier, note_curvature
from logfolio.numerics.leaders.barrier_leader import follow, settle
from logfolio.numerics.leaders.history import (
    TILE,
    History,
    carried_lines,
    forget,
    history_of,
    is_full,
    new_history,
    rebuild,
    stored_rows,
    with_more_room,
)
from logfolio.numerics.leaders.qp import ActiveSet, new_active_set, solve_qp
from logfolio.numerics.simplex import TIE, reward


class State(NamedTuple):
    curvature: Array
    """beta A, in terms of a = -g - 1, which is the same on the simplex."""
    mirror: Barrier
    history: History
    """The epoch's rows, each divided by the growth that was played on it."""
    leader: Barrier
    tested: Array
    """The leader at which the restart test last visited every row."""
    lows: Array
    """Each asset's least weight in the epoch."""
    row: Array
    """Scratch: the period's -g,"""
    excess: Array
    """its a,"""
    gradient: Array
    """and that of the mirror step's quadratic part."""
    space: ActiveSet
    scalars: Scalars


@kernel
def _step(state: State, now: Now, w: Array) -> bool:
    g = state.row
    reward(now.relatives, w, g)
    _, _, distance = follow(state.history, state.leader, g, 1e-6)
    if _must_restart(state, g, distance):
        state.scalars.beta /= 2.0
        state.scalars.restarts += 1
        _start_epoch(state)
    else:
        _mirror_step(state, g, w)
    copy(state.mirror.point, w)
    state.scalars.capped += state.mirror.scalars.capped + state.leader.scalars.capped > 0
    state.mirror.scalars.capped = state.leader.scalars.capped = 0
    return is_full(state.history)


@kernel
def _must_restart(state: State, g: Array, distance: float) -> bool:
    # Is max_s |(u - w_s).g_s| above 1 / (8 beta)? Old rows are visited only when the
    # leader has moved far enough since the last visit to make that possible.
    sums, u = state.scalars, state.leader.point
    limit = 1.0 / (8.0 * sums.beta)
    doubt = (1.0 + limit) * distance  # What the leader's error can hide (B2).
    sums.worst = max(sums.worst, abs(dot(state.tested, g) - 1.0))
    sums.longest = max(sums.longest, squared_spread(g))
    if sums.worst + math.sqrt(sums.longest * squared_distance(u, state.tested)) <= limit - doubt:
        return False
    _visit_rows(state)
    if abs(sums.worst - limit) <= doubt:
        settle(state.history, state.leader, 0.1 * TIE)
        _visit_rows(state)
    return bool(sums.worst > limit + TIE * (1.0 + limit))


@kernel
def _visit_rows(state: State) -> None:
    sums, u, h = state.scalars, state.leader.point, state.history
    copy(u, state.tested)
    sums.worst = 0.0
    for start in range(0, h.scalars.count, TILE):
        growth = h.tile[0, : min(TILE, h.scalars.count - start)]
        combine(u, h.rows, start, growth)
        sums.worst = max(sums.worst, largest(growth) - 1.0, 1.0 - smallest(growth))


@kernel
def _mirror_step(state: State, g: Array, w: Array) -> None:
    sums, mirror, size = state.scalars, state.mirror, len(w)
    a, gradient = state.excess, state.gradient
    for i in range(size):
        a[i] = g[i] - 1.0
        if w[i] < state.lows[i]:  # A new low raises the asset's learning rate.
            state.lows[i] = w[i]
            mirror.lam[i] = (size * w[i]) ** (1.0 / sums.log_horizon) / sums.eta
        gradient[i] = mirror.lam[i] / w[i] - a[i]
    add_outer(state.curvature, sums.beta, a)
    note_curvature(mirror, sums.beta, a)
    minimise(mirror, state.curvature, gradient)
    if smallest(mirror.point) < sums.floor:
        _respect_floor(state, gradient, w)


@kernel
def _respect_floor(state: State, gradient: Array, start: Array) -> None:
    # Damped Newton steps from `start`, each an exact program on the weight above the floor.
    mirror, floor, matrix = state.mirror, state.scalars.floor, state.curvature
    v, move, pull, above = mirror.point, mirror.step, mirror.scratch[0], mirror.scratch[1]
    for i in range(len(v)):
        move[i] = start[i] - v[i]
    for _ in range(200):
        add_scaled(v, 1.0, move)
        add_rows(gradient, move, matrix)
        for i in range(len(v)):
            copy(matrix[i], mirror.factor[i])
            mirror.factor[i, i] += mirror.lam[i] / (v[i] * v[i])
            pull[i] = gradient[i] - mirror.lam[i] / v[i]
            above[i] = max(v[i] - floor, 0.0)
        solve_qp(state.space, mirror.factor, 0.0, pull, above)
        fall = change = 0.0
        for i in range(len(v)):
            move[i] = above[i] + floor - v[i]
            fall, change = max(fall, -move[i] / v[i]), max(change, abs(move[i]) / v[i])
        if change < 1e-11:
            return
        if fall > 0.5:
            scale(move, 0.5 / fall)
    mirror.scalars.capped += 1


@kernel
def _start_epoch(state: State) -> None:
    sums, even = state.scalars, state.tested
    size = len(even)
    fill(even, 1.0 / size)
    copy(even, state.lows)
    fill(state.mirror.lam, 1.0 / sums.eta)
    clear(state.curvature)
    for i in range(size):
        state.curvature[i, i] = sums.beta * size
    for barrier in (state.mirror, state.leader):
        copy(even, barrier.point)
        barrier.scalars.added = math.inf
    forget(state.history, even)
    sums.worst = sums.longest = 0.0


@dataclass(frozen=True)
class AdaBARRONS(CompiledStrategy):
    """Mirror descent on {w_i >= 1 / (d T)} with (beta / 2) w'Aw - sum_i ln(w_i) / eta_i.

    A = d I + sum g g', and eta_i grows from `eta` as w_i reaches new lows. When beta
    exceeds 1 / (8 |(u - w_s).g_s|) for the epoch's log-barrier leader u and some round s,
    it halves and a new epoch begins. The theorem's `eta`, the default, is
    1 / (2048 d ln(T)^2), which barely leaves even weights on real markets.
    """

    eta: float | None = parameter(None, "learning rate", at_least=1e-12, at_most=1e3)
    beta: float = parameter(0.5, "first curvature", above=0, at_most=0.5)
    # At most 1 keeps the leader above the floor by itself.
    gamma: float = parameter(0.04, "1 / weight of the leader's barrier", at_least=1e-12, at_most=1)

    name = "ada-barrons"
    about = About(
        "barrier",
        "Newton steps with a log barrier, restarted to halve beta",
        "d^2 amortised",
        "Luo, Wei and Zheng (2018)",
        "order d^2 ln(T)^4; no number",
    )
    rule = _step

    @property
    def needs_horizon(self) -> bool:
        return True

    def effort(self, work: Workload) -> Effort:
        periods, n_assets = work.periods, work.n_assets
        operations = periods * 3000 + (4.5 * periods + 100 * work.changes) * n_assets**2
        return Effort(operations + 1.5 * rebuilding(work), periods * n_assets + 9.0 * n_assets**2)

    def initial_state(self, setting: Setting) -> State:
        size, horizon = setting.n_assets, max(setting.horizon or 0, 2)
        state = self._new_state(new_history(size, horizon), horizon)
        _start_epoch(state)
        return state

    def resize(self, state: State, weights: Array, change: Change) -> State:
        """The epoch goes on, with the constants of the new number of assets."""
        size, before = change.size, state.scalars
        leader = change.carry_weights(state.leader.point)
        lines, room = carried_lines(state.history, change.source), state.history.rows.shape[1]
        new = self._new_state(history_of(lines, room)[0], before["horizon"])
        rebuild(new.history, leader)
        sums, excess = new.scalars, stored_rows(new.history) - 1
        for name in ("beta", "restarts", "capped"):
            sums[name] = before[name]
        if weights.min() < sums["floor"]:
            above = np.maximum(weights - sums["floor"], 0.0)
            weights[:] = sums["floor"] + (1 - size * sums["floor"]) * above / above.sum()
        new.mirror.point[:], new.leader.point[:], new.tested[:] = weights, leader, leader
        # A rate depends on how far the weight has been below an even share.
        depth = change.carry(len(state.lows) * state.lows, 1.0)
        new.lows[:] = depth / size
        new.mirror.lam[:] = depth ** (1 / sums["log_horizon"]) / sums["eta"]
        new.curvature[:] = sums["beta"] * (excess @ excess.T + size * np.eye(size))
        excess -= excess.mean(axis=0)
        sums["worst"] = math.inf
        sums["longest"] = np.einsum("is,is->s", excess, excess).max(initial=0.0)
        return new

    def _new_state(self, history: History, horizon: int) -> State:
        size = len(history.anchor)
        eta = self.eta or 1 / (2048 * size * math.log(horizon) ** 2)
        sums = scalars(
            eta=eta,
            beta=self.beta,
            floor=1 / (size * horizon),
            horizon=int(horizon),
            log_horizon=math.log(horizon),
            worst=0.0,  # max_s |(u - w_s).g_s| at `tested`,
            longest=0.0,  # and the largest squared length of a centred g_s.
            restarts=0,
            capped=0,  # The rounds in which a solver reached its iteration cap.
        )
        return State(
            curvature=np.zeros((size, size)),
            mirror=new_barrier(size, 1 / eta),
            history=history,
            leader=new_barrier(size, 1 / self.gamma),
            tested=np.zeros(size),
            lows=np.zeros(size),
            row=np.zeros(size),
            excess=np.zeros(size),
            gradient=np.zeros(size),
            space=new_active_set(size),
            scalars=sums,
        )

    def between_periods(self, state: State, weights: Array) -> State:
        return state._replace(history=with_more_room(state.history))

    def details(self, state: State, so_far: SoFar) -> dict[str, Any]:
        sums = state.scalars
        return {
            "restarts": int(sums["restarts"]),
            "beta": float(sums["beta"]),
            "capped_rounds": int(sums["capped"]),
        }
