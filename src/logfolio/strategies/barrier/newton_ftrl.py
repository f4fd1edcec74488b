"""The log-barrier leader, tracked by one damped Newton step a round."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.core.parameters import parameter
from logfolio.learning.built_in import CompiledStrategy
from logfolio.learning.effort import Effort, Workload
from logfolio.learning.loop import Now
from logfolio.learning.setting import Change, Setting, SoFar
from logfolio.learning.strategy import About
from logfolio.numerics.compiler.kernels import kernel, vector_kernel
from logfolio.numerics.dense import (
    add_scaled,
    clear,
    combine,
    dot,
    invert_on_simplex,
    multiply,
    position_of_largest,
    total,
)
from logfolio.numerics.simplex import normalise, reward

TILE = 256
"""Rounds that are visited together, so that they stay in the processor's cache."""


class State(NamedTuple):
    history: Array
    """Asset by round: each relative over the portfolio's own return."""
    decrements: Array
    excess: Array
    growth: Array
    hessian: Array
    inverse: Array
    work: Array
    pull: Array
    """The criterion's gradient, negated."""
    barrier: Array
    step: Array
    lam: float


@vector_kernel
def _add_rounds(state: State, first: int, count: int, w: Array) -> None:
    """Add these rounds' derivatives at `w`, less constants that the simplex does not feel."""
    growth = state.growth[:count]
    combine(w, state.history, first, growth)
    for s in range(count):  # A round in which only delisted assets paid teaches nothing.
        growth[s] = 1.0 / growth[s] if growth[s] > 1e-300 else 0.0
    for i in range(len(w)):
        x, own = state.history[i, first : first + count], state.excess[i, :count]
        for s in range(count):
            own[s] = x[s] * growth[s] - 1.0
        state.pull[i] += total(own)
        for j in range(i + 1):
            state.hessian[i, j] += dot(own, state.excess[j, :count])
            state.hessian[j, i] = state.hessian[i, j]


@kernel
def _step(state: State, now: Now, w: Array) -> bool:
    t, step = now.period, state.step
    reward(now.relatives, w, step)
    for i in range(len(w)):
        state.history[i, t - 1] = step[i]
        state.pull[i] = state.lam * (1.0 / w[i] - len(w))
        state.barrier[i] = state.lam / (w[i] * w[i])
    clear(state.hessian)
    for first in range(0, t, TILE):
        _add_rounds(state, first, min(TILE, t - first), w)
    anchor = position_of_largest(w)
    invert_on_simplex(state.hessian, state.barrier, anchor, state.inverse, state.work)
    multiply(state.inverse, state.pull, step)
    state.decrements[t - 1] = decrement = math.sqrt(max(dot(state.pull, step), 0.0))
    add_scaled(w, 1.0 / (1.0 + decrement), step)
    normalise(w)
    return t == len(state.decrements)


@dataclass(frozen=True)
class NewtonFTRL(CompiledStrategy):
    """w_{t+1} = w_t + n / (1 + delta), where n is Newton's step from w_t for `lb-ftrl`'s criterion.

    The Newton decrement delta, which `details["decrements"]` holds for each round, says how far
    the leader is. The step uses the exact derivatives of the whole history, so this is slower
    than `lb-ftrl`, which shares work between rounds. It shows what the inexact solve costs.

    >>> learner = NewtonFTRL().start(2)
    >>> learner.update([1, 0])
    >>> learner.weights.round(4)  # The leader holds 2/3.
    array([0.6057, 0.3943])
    """

    lam: float = parameter(1.0, "weight of the barrier", at_least=1, at_most=1e100)

    name = "newton-ftrl"
    about = About(
        "barrier",
        "lb-ftrl with one damped Newton step a round",
        "t d^2 + d^3",
        "van Erven, van der Hoeven, Kotlowski and Koolen (2020), after Abernethy et al. (2008)",
        newcomer="an even share, and then steps towards the leader's weight",
    )
    rule = _step

    def effort(self, work: Workload) -> Effort:
        periods, n_assets = work.periods, work.n_assets
        per_round = 500 + periods * (2 + n_assets + n_assets**2 / 6) + n_assets**3 / 2
        return Effort(periods * per_round, 2.0 * periods * n_assets + 3.0 * n_assets**2)

    def initial_state(self, setting: Setting) -> State:
        return self._state(np.zeros((setting.n_assets, TILE)), np.zeros(TILE))

    def _state(self, history: Array, decrements: Array) -> State:
        size = len(history)
        shapes = [(size, TILE), (TILE,), *[(size, size)] * 3, *[(size,)] * 3]
        return State._make([history, decrements, *(np.zeros(own) for own in shapes), self.lam])

    def between_periods(self, state: State, weights: Array) -> State:
        room = (0, len(state.decrements))
        return self._state(np.pad(state.history, ((0, 0), room)), np.pad(state.decrements, room))

    def resize(self, state: State, weights: Array, change: Change) -> State:
        return self._state(change.carry(state.history, 1.0, axis=0), state.decrements)

    def details(self, state: State, so_far: SoFar) -> dict[str, Any]:
        return {"decrements": state.decrements[: so_far.periods].copy()}
