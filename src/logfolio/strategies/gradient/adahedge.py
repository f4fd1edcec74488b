"""Exponentiated Gradient that tunes its own learning rate."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.learning.built_in import CompiledStrategy
from logfolio.learning.loop import Now
from logfolio.learning.setting import Change, Setting, SoFar
from logfolio.learning.strategy import About
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.compiler.scalars import Scalars, scalars
from logfolio.numerics.dense import add_scaled, dot, fill, largest, total
from logfolio.numerics.exponential import exp
from logfolio.numerics.simplex import STEEPEST, TIE, reward
from logfolio.strategies.gradient.scores import NEWCOMER, carry_scores, weigh


class State(NamedTuple):
    scores: Array
    """Summed gains, less the best."""
    neutral: Array
    gain: Array
    scalars: Scalars
    """`gap` is the summed mixability gaps, `mass` the softmax's normaliser, and `ignored`
    the regret of the first periods, whose differences counted as ties."""


@kernel
def _step(state: State, now: Now, w: Array) -> None:
    sums, scores, gain = state.scalars, state.scores, state.gain
    log_d = math.log(len(w))
    reward(now.relatives, w, gain)
    add_scaled(scores, 1.0, gain)
    size, earned, mixed = largest(gain), dot(w, gain), largest(scores)
    if sums.gap > 0.0:
        rate, powers = log_d / sums.gap, gain
        for i in range(len(w)):
            powers[i] = exp(rate * (scores[i] - mixed))
        mixed += math.log(total(powers) / sums.mass) / rate
    gap = mixed - earned
    if gap > (0.0 if sums.gap > 0.0 else TIE * size):
        sums.gap += gap
    if sums.gap > 0.0:
        sums.mass = weigh(scores, state.neutral, log_d / sums.gap, w)
    else:
        sums.ignored += max(gap, 0.0)
        fill(scores, 0.0)  # All assets have tied so far, and the weights stay even.


@dataclass(frozen=True)
class AdaHedge(CompiledStrategy):
    """`eg` at the rate ln(d) / Delta, where Delta sums the mixability gaps so far."""

    name = "adahedge"
    about = About(
        "first-order",
        "eg at the rate ln(d) / Delta, the summed mixability gaps",
        "d",
        "de Rooij, van Erven, Grunwald and Koolen (2014)",
        "2 Delta, which grows with the gradients seen",
        newcomer=NEWCOMER,
    )
    rule = _step
    operations_per_asset = 25.0

    def initial_state(self, setting: Setting) -> State:
        size = setting.n_assets
        return State(
            np.zeros(size), np.zeros(1), np.zeros(size), scalars(gap=0.0, mass=1.0, ignored=0.0)
        )

    def resize(self, state: State, weights: Array, change: Change) -> State:
        gap = state.scalars["gap"]
        rate = math.log(change.size) / gap if gap else 0.0
        scores = carry_scores(state.scores, state.neutral, rate, weights, change)
        state.scalars["mass"] = 1 / weights.max()
        return state._replace(scores=scores, gain=np.zeros(change.size))

    def bound(self, state: State, so_far: SoFar) -> float | None:
        gap = float(state.scalars["gap"])
        if not gap < STEEPEST**0.5:  # Gradients may have been capped.
            return None
        return 2 * gap + float(state.scalars["ignored"])
