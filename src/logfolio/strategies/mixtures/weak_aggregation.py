"""Weak aggregation: buy and hold, with past wealth counting for less as time goes on."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.learning.loop import Now
from logfolio.learning.setting import Change, Setting
from logfolio.learning.strategy import About
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.simplex import softmax
from logfolio.strategies.benchmarks.constant import FromWeights


class State(NamedTuple):
    logs: Array
    log_prior: Array
    scores: Array


@kernel
def _step(state: State, now: Now, w: Array) -> None:
    for i in range(len(w)):
        state.logs[i] += max(math.log(now.relatives[i]), -700.0)
    _weigh(state, now.period, w)


@kernel
def _weigh(state: State, t: int, w: Array) -> None:
    for i in range(len(w)):
        state.scores[i] = state.log_prior[i] + state.logs[i] / math.sqrt(t + 1.0)
    softmax(state.scores, 1.0, w)


@dataclass(frozen=True)
class WeakAggregation(FromWeights):
    """After t periods, weigh each asset by its wealth to the power 1 / sqrt(t + 1).

    It is meant for the `by` of a mix. Over `eg` at several rates, that is WAEG.
    """

    name = "weak-aggregation"
    about = About(
        "mixture",
        "Weigh by wealth^(1 / sqrt(t + 1))",
        "d",
        "Kalnishkan and Vyugin (2008); Yang, He and Zhang (2020)",
        newcomer="that of an asset with the portfolio's wealth",
    )
    rule = _step
    operations_per_asset = 30.0

    def initial_state(self, setting: Setting) -> State:
        return self._state(np.zeros(setting.n_assets), setting)

    def resize(self, state: State, weights: Array, change: Change) -> State:
        own = np.log(np.maximum(change.own_returns, math.exp(-700))).sum()
        state = self._state(change.carry(state.logs, own), change.setting)
        _weigh(state, len(change.own_returns), weights)
        return state

    def _state(self, logs: Array, setting: Setting) -> State:
        prior = np.maximum(self.first_weights(setting), 1e-300)
        return State(logs, np.log(prior), np.zeros(len(logs)))
