"""FTRL on the true losses, on the solvers of `lb-ftrl` and `ftl`."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.learning.built_in import CompiledStrategy
from logfolio.learning.effort import Effort, Workload, exact_leader_effort
from logfolio.learning.loop import Now
from logfolio.learning.setting import Change, Setting, SoFar
from logfolio.numerics.compiler.kernels import inline_kernel, kernel
from logfolio.numerics.compiler.scalars import Scalars, scalars
from logfolio.numerics.dense import copy, dot, largest
from logfolio.numerics.leaders import ftrl
from logfolio.numerics.leaders.barrier import Barrier, new_barrier, resized_barrier
from logfolio.numerics.leaders.entropic import LEAST, settle_entropic
from logfolio.numerics.leaders.history import drop_last_row, is_full
from logfolio.numerics.leaders.leader import (
    Leader,
    add_row,
    leader_with_more_room,
    new_leader,
    resized_leader,
    settle,
)
from logfolio.numerics.leaders.lines import doubled, new_rows
from logfolio.strategies.barrier.lb_ftrl import LogBarrierFTRL


@dataclass(frozen=True)
class VaryingBarrierFTRL(LogBarrierFTRL):
    """Lemma 1 covers neither a growing lam nor a hint."""

    growth: float = 0.0
    optimistic: bool = False

    def initial_state(self, setting: Setting) -> ftrl.BarrierLeader:
        options = self.lam, self.tol, self.growth, self.optimistic
        return ftrl.new_barrier_leader(setting.n_assets, setting.horizon, *options)

    def bound(self, state: ftrl.BarrierLeader, so_far: SoFar) -> None:
        return None

    def details(self, state: ftrl.BarrierLeader, so_far: SoFar) -> dict[str, Any]:
        details = super().details(state, so_far)
        return {key: details[key] for key in ("lam", "capped_rounds")}


class State(NamedTuple):
    leader: Leader
    entropic: Barrier | None
    """None for the Euclidean regulariser."""
    own: Array
    """The portfolio's own return in each stored row."""
    scalars: Scalars


@kernel
def _step(state: State, now: Now, w: Array) -> bool:
    h, sums, x = state.leader.history, state.scalars, now.relatives
    own = dot(w, x) / largest(x)
    if sums.optimistic and now.period > 1:
        drop_last_row(h)
    for _ in range(1 + sums.optimistic):
        state.own[h.scalars.count] = own
        add_row(state.leader, x, w)
    sums.lam = min(sums.first_lam * math.pow(now.period, sums.growth), 1e100)
    _settle(state.leader, state.entropic, sums, w)
    return is_full(h)


@inline_kernel
def _settle(leader: Leader, entropic: Barrier | None, sums: Scalars, w: Array) -> None:
    if entropic is None:
        settle(leader, sums.lam, sums.tol, w, True)
    else:
        copy(w, entropic.point)
        entropic.scalars.added = math.inf
        settle_entropic(leader.history, entropic, sums.lam, sums.tol)
        copy(entropic.point, w)


@dataclass(frozen=True)
class StronglyConvexFTRL(CompiledStrategy):
    entropy: bool
    lam: float
    growth: float
    optimistic: bool
    tol: float

    rule = _step

    def effort(self, work: Workload) -> Effort:
        operations, numbers = exact_leader_effort(work)
        return Effort(operations + self.entropy * work.periods * work.n_assets**3 / 2, numbers)

    def initial_state(self, setting: Setting) -> State:
        size, room = setting.n_assets, (setting.horizon or 64) + 2
        sums = scalars(
            first_lam=self.lam,
            lam=self.lam,
            growth=self.growth,
            optimistic=self.optimistic,
            tol=self.tol,
        )
        entropic = new_barrier(size, self.lam) if self.entropy else None
        return State(new_leader(size, room), entropic, new_rows(1, room)[0], sums)

    def between_periods(self, state: State, weights: Array) -> State:
        return state._replace(leader=leader_with_more_room(state.leader), own=doubled(state.own))

    def resize(self, state: State, weights: Array, change: Change) -> State:
        np.maximum(weights, LEAST, out=weights)
        leader = resized_leader(state.leader, change.source, state.own, weights)
        entropic = state.entropic and resized_barrier(state.entropic, weights, 1.0)
        _settle(leader, entropic, state.scalars, weights)
        return state._replace(leader=leader, entropic=entropic)

    def details(self, state: State, so_far: SoFar) -> dict[str, Any]:
        capped = {"capped_rounds": int(state.entropic.scalars["capped"])} if state.entropic else {}
        return {"lam": float(state.scalars["lam"])} | capped
