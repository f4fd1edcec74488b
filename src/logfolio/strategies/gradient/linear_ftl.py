"""Follow the leader on linearised losses: the method that needs a regulariser."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.learning.built_in import CompiledStrategy
from logfolio.learning.loop import Now
from logfolio.learning.setting import Change, Setting
from logfolio.learning.strategy import About
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.dense import add_scaled, largest
from logfolio.numerics.simplex import reward, share_among_leaders
from logfolio.strategies.gradient.scores import NEWCOMER


class State(NamedTuple):
    scores: Array
    gain: Array


@kernel
def _step(state: State, now: Now, w: Array) -> None:
    reward(now.relatives, w, state.gain)
    add_scaled(state.scores, 1.0, state.gain)
    share_among_leaders(state.scores, largest(state.scores), w)


@dataclass(frozen=True)
class LinearFTL(CompiledStrategy):
    """Hold, evenly, the assets with the largest sum of x_s / (w_s.x_s)."""

    name = "linear-ftl"
    about = About(
        "first-order",
        "All wealth on the least summed gradient",
        "d",
        "the 2022 post on Exponentiated Gradient",
        "none: regret can be linear",
        newcomer=NEWCOMER,
    )
    rule = _step
    operations_per_asset = 9.0

    def initial_state(self, setting: Setting) -> State:
        return State(np.zeros(setting.n_assets), np.zeros(setting.n_assets))

    def resize(self, state: State, weights: Array, change: Change) -> State:
        scores = change.carry(state.scores, len(change.own_returns))
        share_among_leaders(scores, scores.max(), weights)
        return State(scores, np.zeros(change.size))
