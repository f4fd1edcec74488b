"""Experts without books, among whom another strategy moves wealth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from logfolio.core.arrays import Array
from logfolio.learning.built_in import compiled_loop
from logfolio.learning.effort import Effort, Workload, summed
from logfolio.learning.learner import Learner
from logfolio.learning.loop import Loop, Report, Round, planned, play_proposals
from logfolio.learning.setting import Change, Setting
from logfolio.learning.strategy import Strategy
from logfolio.numerics.leaders.hindsight import without_gaps
from logfolio.strategies.mixtures.experts import CHUNK, effort_of_all, proposals_of


class State(NamedTuple):
    experts: tuple[Learner, ...]
    allocator: Learner


@dataclass(frozen=True)
class Allocated(Strategy):
    """The assets of `allocator` are the experts, and their relatives are before fees."""

    members: tuple[Strategy, ...]
    allocator: Strategy

    @property
    def parts(self) -> Sequence[Strategy]:
        return (*self.members, self.allocator)

    def shortest_horizon(self, n_assets: int) -> None:
        return None

    def effort(self, work: Workload) -> Effort:
        own = self.allocator.implementation().effort(Workload(work.periods, len(self.members)))
        return summed([own, effort_of_all(self.members, work)])

    def initial_weights(self, setting: Setting) -> ArrayLike:
        return _pooled(self.initial_state(setting))

    def initial_state(self, setting: Setting) -> State:
        experts = tuple(Learner(member.implementation(), setting) for member in self.members)
        among = setting.of_members([member.spec for member in self.members])
        return State(experts, Learner(self.allocator.implementation(), among))

    def loop(self, report: Report) -> Loop:
        built_in = self.is_built_in

        def plan(state: State, block: Array, played: Round, rows: slice) -> tuple[Array, int]:
            proposals = proposals_of(state.experts, block[rows], built_in)
            # Prices are carried across a gap, and a row is kept clear of underflow.
            moves = without_gaps(block[rows])
            moves[moves.max(axis=1) < 1e-200] *= 1e200
            returns = np.ascontiguousarray(np.einsum("kti,ti->tk", proposals[:, :-1], moves))
            shares = np.empty_like(returns)
            state.allocator.learn(returns, shares)
            weights = np.einsum("tk,kti->ti", shares, proposals[:, 1:])
            return np.ascontiguousarray(weights), int(played.scalars["periods"])

        return planned(compiled_loop(play_proposals, report), plan, CHUNK)

    def resize(self, state: State, weights: Array, change: Change) -> State:
        for expert in state.experts:
            expert.resize(change)
        weights[:] = _pooled(state)
        return state


def _pooled(state: State) -> Array:
    return np.asarray(state.allocator.weights @ [expert.weights for expert in state.experts])
