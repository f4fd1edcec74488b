"""Follow the leader, with and without a Euclidean regulariser."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from logfolio.core.arrays import Array
from logfolio.core.parameters import parameter
from logfolio.learning.built_in import CompiledStrategy
from logfolio.learning.effort import Effort, Workload, exact_leader_effort
from logfolio.learning.loop import Now
from logfolio.learning.setting import Change, Setting, SoFar
from logfolio.learning.strategy import About
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.compiler.scalars import Scalars, scalars
from logfolio.numerics.dense import dot, largest
from logfolio.numerics.leaders.history import is_full
from logfolio.numerics.leaders.leader import (
    Leader,
    add_row,
    leader_with_more_room,
    new_leader,
    resized_leader,
    settle,
)
from logfolio.numerics.leaders.lines import doubled, new_rows

NEWCOMER = "the leader's weight for an asset that has earned the portfolio's own returns"


class State(NamedTuple):
    leader: Leader
    own: Array
    """The portfolio's own return in each period, on the scale of the stored row."""
    ridge: float
    tol: float
    scalars: Scalars


@kernel
def _step(state: State, now: Now, w: Array) -> bool:
    state.own[now.period - 1] = dot(w, now.relatives) / largest(now.relatives)
    add_row(state.leader, now.relatives, w)
    state.scalars.capped += not settle(state.leader, state.ridge, state.tol, w, True)
    return is_full(state.leader.history)


@dataclass(frozen=True)
class FTL(CompiledStrategy):
    """Hold the best CRP so far. Among several, hold the most even one (least |w|).

    The leader need not be unique, so `tol` is relative: the held portfolio's past
    returns differ from the leader's by about `tol` times an asset's typical spread.
    """

    tol: float = parameter(1e-6, "accuracy of the leader", at_least=1e-12, below=1)

    name = "ftl"
    about = About(
        "second-order", "The best CRP so far", "d^2 amortised", "folklore", newcomer=NEWCOMER
    )
    rule = _step
    ridge = 0.0

    @property
    def accuracy(self) -> float:
        return max(10 * self.tol, 1e-6)

    def effort(self, work: Workload) -> Effort:
        return exact_leader_effort(work)

    def initial_state(self, setting: Setting) -> State:
        own = new_rows(1, setting.horizon)[0]
        return State(
            new_leader(setting.n_assets, setting.horizon),
            own,
            self.ridge,
            self.tol,
            scalars(capped=0),
        )

    def between_periods(self, state: State, weights: Array) -> State:
        return state._replace(leader=leader_with_more_room(state.leader), own=doubled(state.own))

    def resize(self, state: State, weights: Array, change: Change) -> State:
        leader = resized_leader(state.leader, change.source, state.own, weights)
        state.scalars["capped"] += not settle(leader, state.ridge, state.tol, weights, True)
        return state._replace(leader=leader)

    def details(self, state: State, so_far: SoFar) -> dict[str, Any]:
        return {"capped_rounds": int(state.scalars["capped"])}


@dataclass(frozen=True)
class ExpConcaveFTL(FTL):
    """w_{t+1} = argmin sum_{s<=t} -ln(w.x_s) + |w|^2 / 2, to within `tol` in each weight."""

    name = "exp-concave-ftl"
    about = About(
        "second-order",
        "Best CRP so far, regularised by |w|^2 / 2",
        "d^2 amortised",
        "Hazan and Kale (2015)",
        "order d ln(Q + d) / r^2, Q the quadratic variation; no number",
        bounded_gradients=True,
        newcomer=NEWCOMER,
    )
    ridge = 1.0
