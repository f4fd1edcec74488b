"""Follow the leading history: copies of a learner that each began at another time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from logfolio.core.arrays import Array
from logfolio.core.parameters import parameter
from logfolio.learning.built_in import CompiledStrategy
from logfolio.learning.effort import Effort, Workload
from logfolio.learning.learner import Learner
from logfolio.learning.loop import Loop, Now, Report, Round, planned
from logfolio.learning.setting import Change, Setting, SoFar
from logfolio.learning.strategy import About, Strategy
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.dense import add_scaled, dot, fill
from logfolio.strategies.mixtures.by_state import checked_base

CHUNK = 64
FOR_EVER = 2**62


class Copy(NamedTuple):
    first: int
    last: int
    """The first and the last period that it plays."""
    learner: Learner


@dataclass
class State:
    setting: Setting
    copies: list[Copy]
    shares: Array

    def drop_expired(self, period: int) -> None:
        alive = [k for k, copy in enumerate(self.copies) if copy.last >= period]
        self.copies, self.shares = [self.copies[k] for k in alive], self.shares[alive]


class Blend(NamedTuple):
    proposals: Array
    """Copy by period by asset, from the period `start` on."""
    lives: Array
    shares: Array
    start: int


@kernel
def _step(blend: Blend, now: Now, w: Array) -> None:
    t, shares, lives, mass = now.period, blend.shares, blend.lives, 0.0
    for k in range(len(shares)):
        if lives[k, 0] <= t < lives[k, 1]:
            # However far behind, a copy may be the one that the bound rests on.
            growth = dot(blend.proposals[k, t - blend.start], now.relatives)
            shares[k] = max(shares[k] * growth, 1e-300)
            mass += shares[k]
    fill(w, 0.0)
    for k in range(len(shares)):
        if lives[k, 0] <= t + 1 <= lives[k, 1]:
            shares[k] = (1.0 if lives[k, 0] > t else t * (shares[k] / mass)) / (t + 1.0)
            add_scaled(w, shares[k], blend.proposals[k, t + 1 - blend.start])


@dataclass(frozen=True)
class LeadingHistory(CompiledStrategy):
    """Weigh copies of `base` by their returns, and after period t give a new one 1 / (t + 1).

    It follows a market whose best portfolio changes. Unpruned, regret on any interval [r, s] is
    at most ln s plus the bound of the copy born at r. Pruned, a copy born at odd x 2^j lives
    2^(j + 2) + 1 periods, which leaves about 2 log2 t of them and costs a factor of order ln t.
    """

    base: Any = parameter("lb-ftrl", "the strategy that each copy runs")
    pruned: bool = parameter(True, "let copies expire")

    name = "leading-history"
    about = About(
        "mixture",
        "Weigh copies of a learner that began at different times",
        "its base's, for ln t copies; unpruned, for t",
        "Hazan and Seshadhri (2009)",
        "on any interval, order ln T times (ln T + its base's); unpruned, ln T + its base's",
        newcomer="what its base gives it",
    )
    rule = _step
    needs_horizon = False

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["base"] = checked_base(self.name, self.base)

    @property
    def parts(self) -> Sequence[Strategy]:
        return (self.base,)

    def effort(self, work: Workload) -> Effort:
        periods, of_base = work.periods, self.base.implementation().effort
        # For each length of life: how many copies have it, and how many are held at once.
        lives: list[tuple[float, float, float]] = [(periods / 2, periods, periods)]
        if self.pruned:
            gaps = [2 << j for j in range(periods.bit_length())]
            lives = [(min(2 * gap + 1, periods), periods / gap, 2 + CHUNK / gap) for gap in gaps]
        operations, numbers = 4e5 * periods, 0.0
        for life, born, held in lives:
            changes = round(work.changes * life / periods)
            own = of_base(work._replace(periods=math.ceil(life), changes=changes))
            operations += born * own.operations
            numbers += min(held, born + 1) * (own.numbers + CHUNK * work.n_assets)
        return Effort(operations, numbers)

    def initial_weights(self, setting: Setting) -> ArrayLike:
        return np.asarray(self.base.implementation().first_weights(setting))

    def initial_state(self, setting: Setting) -> State:
        return State(setting, [self._born(1, setting)], np.ones(1))

    def _born(self, period: int, setting: Setting) -> Copy:
        life = 4 * (period & -period) + 1 if self.pruned else None
        learner = Learner(self.base.implementation(), setting.with_horizon(life))
        return Copy(period, period + life - 1 if life else FOR_EVER, learner)

    def loop(self, report: Report) -> Loop:
        return planned(super().loop(report), self._plan, CHUNK)

    def _plan(self, state: State, block: Array, played: Round, chunk: slice) -> Blend:
        """Run each copy, those about to be born included, through its part of the chunk."""
        rows, start = block[chunk], int(played.scalars["periods"]) + 1
        state.drop_expired(start)
        state.shares = np.append(state.shares, np.zeros(len(rows)))
        state.copies += [self._born(start + 1 + k, state.setting) for k in range(len(rows))]
        proposals = np.empty((len(state.copies), len(rows) + 1, rows.shape[1]))
        for own, (first, last, learner) in zip(proposals, state.copies, strict=True):
            begin, end = max(first - start, 0), min(last - start, len(rows))
            own[begin] = learner.round.weights
            learner.learn(rows[begin:end], own[begin + 1 : end + 1])
        lives = np.array([copy[:2] for copy in state.copies])
        return Blend(proposals, lives, state.shares, start)

    def resize(self, state: State, weights: Array, change: Change) -> State:
        state.drop_expired(len(change.own_returns) + 1)
        state.setting, newest = change.setting, state.copies.pop()
        for *_, learner in state.copies:
            learner.resize(
                change._replace(setting=change.setting.with_horizon(learner.setting.horizon))
            )
        state.copies.append(self._born(newest.first, change.setting))
        weights[:] = state.shares @ [copy.learner.round.weights for copy in state.copies]
        return state

    def bound(self, state: State, so_far: SoFar) -> float | None:
        oldest = None if self.pruned else state.copies[0].learner.regret_bound
        return None if oldest is None else oldest + math.log(so_far.periods)
