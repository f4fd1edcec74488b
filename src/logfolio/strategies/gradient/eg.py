"""Exponentiated Gradient with its three learning rates."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.core.parameters import parameter
from logfolio.learning.built_in import CompiledStrategy
from logfolio.learning.loop import Now
from logfolio.learning.setting import Change, Setting, SoFar
from logfolio.learning.strategy import About, Strategy
from logfolio.numerics.compiler.kernels import inline_kernel, kernel
from logfolio.numerics.dense import copy
from logfolio.numerics.limited.entropy import Tilting, new_tilting, tilt_within
from logfolio.numerics.limited.shape import most_even
from logfolio.numerics.simplex import excess, reward
from logfolio.strategies.gradient.least import LEAST, Allowed, allowed
from logfolio.strategies.gradient.scores import (
    NEWCOMER,
    add_and_compound,
    carry_scores,
    weigh_near_zero,
)

COMPOUNDED_PERIODS = 32
"""After so many the weights are made from the scores again, so that rounding cannot pile up."""


class State(NamedTuple):
    scores: Array
    neutral: Array
    powers: Array
    """Under a constant rate, exp(rate scores) up to a factor."""
    gain: Array
    rate: float
    anytime: bool


@kernel
def _step(state: State, now: Now, w: Array) -> None:
    t, gain, rate = now.period, state.gain, state.rate
    reward(now.relatives, w, gain)
    mass = add_and_compound(state.scores, state.powers, gain, rate)
    if not state.anytime and t % COMPOUNDED_PERIODS and mass > 0.0:
        reciprocal = 1.0 / mass
        for i in range(len(w)):
            w[i] = state.powers[i] * reciprocal
        return
    rate = rate / math.sqrt(t + 1) if state.anytime else rate
    weigh_near_zero(state.scores, state.neutral, rate, w)
    copy(w, state.powers)


@dataclass(frozen=True)
class EG(CompiledStrategy):
    """w_t proportional to exp(eta_t sum_{s<t} x_s / (w_s.x_s)), kept in the log domain.

    The rate is the constant `eta`, unless you promise a floor `r` on the ratio of any
    two relatives in a period. Then it is r sqrt(ln(d) / t), or with `tuned`
    2 r sqrt(2 ln(d) / T). A market that breaks the promise voids the bound.

    Limits, and a `least` weight for every asset, are met by projecting in relative entropy.
    With `least`, the bound has max(r, least) for r, so it holds on every market, and grows
    by -T ln(1 - d least).

    >>> learner = EG().start(2)
    >>> learner.update([2, 0.5])
    >>> learner.weights.round(6)
    array([0.514996, 0.485004])
    """

    eta: float = parameter(0.05, "constant learning rate", above=0)
    r: float | None = parameter(None, "known floor, which sets the rate", above=0, at_most=1)
    tuned: bool = parameter(False, "with r: the rate for a known horizon")
    least: float = parameter(0.0, LEAST, at_least=0, at_most=1)

    name = "eg"
    about = About(
        "first-order",
        "Multiply each weight by exp(eta x_i / w.x)",
        "d",
        "Helmbold, Schapire, Singer and Warmuth (1998)",
        "ln(d) / eta + eta T / (8 r^2); with r, 1.25 sqrt(T ln d) / r; "
        "tuned, sqrt(T ln(d) / 2) / r",
        bounded_gradients=True,
        newcomer=NEWCOMER,
    )
    rule = _step

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.r is not None and self.eta != EG.eta:
            raise InputError("eg: r sets the learning rate, so give only one of r and eta.")
        if self.tuned and self.r is None:
            raise InputError("eg: tuned=true needs the floor r, as in eg:r=0.5,tuned=true.")

    @property
    def needs_horizon(self) -> bool:
        return self.tuned

    def implementation(self) -> Strategy:
        return self.within_limits() if self.least else self

    def within_limits(self) -> Strategy:
        return _LimitedEG(self.eta, self.r, self.tuned, self.least)

    def initial_state(self, setting: Setting) -> Any:
        size = setting.n_assets
        arrays = np.zeros(size), np.zeros(1), np.ones(size), np.zeros(size)
        return State(*arrays, *self._schedule(setting))

    def _schedule(self, setting: Setting) -> tuple[float, bool]:
        """The rate, and whether it is to be divided by sqrt(t)."""
        rate = self.eta if self.r is None else self.r * math.sqrt(math.log(setting.n_assets))
        if self.tuned and setting.horizon:
            rate *= math.sqrt(8 / setting.horizon)
        return rate, self.r is not None and not self.tuned

    def resize(self, state: Any, weights: Array, change: Change) -> Any:
        rate, anytime = self._schedule(change.setting)
        now = rate / math.sqrt(len(change.own_returns) + 1) if anytime else rate
        scores = carry_scores(state.scores, state.neutral, now, weights, change)
        return State(scores, state.neutral, weights.copy(), np.empty(change.size), rate, anytime)

    def bound(self, state: Any, so_far: SoFar) -> float | None:
        log_d, floor = math.log(so_far.n_assets), so_far.floor
        if self.r is None:
            if floor < 1e-150:
                return None
            return log_d / self.eta + self.eta * so_far.periods / (8 * floor**2)
        if not so_far.keeps_floor(self.r):
            return None
        return (math.sqrt(0.5) if self.tuned else 1.25) * math.sqrt(so_far.horizon * log_d) / self.r


class LimitedState(NamedTuple):
    scores: Array
    """In the order of `space`: the log weights, or under a falling rate the summed gains."""
    neutral: Array
    gain: Array
    rate: float
    anytime: bool
    space: Tilting
    allowed: Allowed


@kernel
def _limited_step(state: LimitedState, now: Now, w: Array) -> None:
    scores, gain, order = state.scores, state.gain, state.space.order
    excess(now.relatives, w, gain)
    rate = 1.0 if state.anytime else state.rate
    for k in range(len(w)):
        scores[k] += rate * gain[order[k]]
    _weigh_within(state, now.period, w)


@inline_kernel
def _weigh_within(state: LimitedState, periods: int, w: Array) -> None:
    logs = state.gain if state.anytime else state.scores
    if state.anytime:
        rate = state.rate / math.sqrt(periods + 1)
        for k in range(len(w)):
            logs[k] = rate * state.scores[k]
    shift = tilt_within(state.space, logs, w)
    state.neutral[0] += 0.0 if state.anytime else min(shift, 0.0)


@dataclass(frozen=True)
class _LimitedEG(EG):
    """Under a constant rate each step starts from the last projection, and else from the sums."""

    rule = _limited_step

    def initial_weights(self, setting: Setting) -> ArrayLike:
        return most_even(allowed(setting, self.least).region)

    def initial_state(self, setting: Setting) -> LimitedState:
        state = self._blank_state(setting)
        if not state.anytime:
            _weigh_within(state, 0, np.empty(setting.n_assets))
        return state

    def _blank_state(self, setting: Setting) -> LimitedState:
        size, within = setting.n_assets, allowed(setting, self.least)
        arrays = np.zeros(size), np.zeros(1), np.zeros(size)
        return LimitedState(*arrays, *self._schedule(setting), new_tilting(within.region), within)

    def resize(self, state: LimitedState, weights: Array, change: Change) -> LimitedState:
        resized = self._blank_state(change.setting)._replace(neutral=state.neutral)
        scores = change.carry(state.scores[state.space.order.argsort()], state.neutral[0])
        resized.scores[:] = scores[resized.space.order]
        _weigh_within(resized, len(change.own_returns), weights)
        return resized

    def bound(self, state: LimitedState, so_far: SoFar) -> float | None:
        floor = max(so_far.floor, state.allowed.region.lower.min())
        bound = super().bound(state, so_far._replace(floor=floor))
        return None if bound is None else bound + state.allowed.cost(so_far.periods)
