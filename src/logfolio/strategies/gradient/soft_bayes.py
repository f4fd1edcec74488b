"""Soft-Bayes: a Bayesian update, slowed so that no weight vanishes."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.core.parameters import parameter
from logfolio.learning.built_in import PerAssetStrategy
from logfolio.learning.loop import Now
from logfolio.learning.setting import Setting, SoFar
from logfolio.learning.strategy import About
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.dense import dot
from logfolio.numerics.simplex import normalise


class State(NamedTuple):
    eta: float
    anytime: bool


@kernel
def _step(state: State, now: Now, w: Array) -> None:
    t, x = now.period, now.relatives
    rate = state.eta / math.sqrt(t) if state.anytime else state.eta
    kept = math.sqrt(t / (t + 1.0)) if state.anytime else 1.0
    growth, even = dot(w, x), (1.0 - kept) / len(w)
    if growth > 0.0:
        for i in range(len(w)):
            w[i] = kept * ((1.0 - rate) * w[i] + rate * (w[i] * x[i] / growth)) + even
            w[i] = max(w[i], 1e-300)  # At a fixed rate it would underflow, and never return.
        normalise(w)


@dataclass(frozen=True)
class SoftBayes(PerAssetStrategy):
    """w_{t+1} = q w_t (1 - eta_t + eta_t x_t / (w_t.x_t)) + (1 - q) / d.

    By default eta_t = sqrt(ln(d) / (2 d t)) and q = eta_{t+1} / eta_t. With a fixed rate
    q = 1; `tuned` fixes it so that eta / (1 - eta) = sqrt(ln(d) / (T d)).
    """

    eta: float | None = parameter(None, "fixed rate; anytime if none", above=0, below=1)
    tuned: bool = parameter(False, "the best fixed rate; needs the horizon")

    name = "soft-bayes"
    about = About(
        "first-order",
        "Mix the weights with their drift",
        "d",
        "Orseau, Lattimore and Legg (2017)",
        "2 sqrt(2 (T + 1) d ln d) + (d / 2 + ln d) ln(T + 1) + ln d; "
        "fixed, ln(d) / b + b d T + ln d with b = eta / (1 - eta)",
    )
    rule = _step
    operations_per_asset = 8.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tuned and self.eta is not None:
            raise InputError("soft-bayes: tuned=true sets eta, so give only one of them.")

    @property
    def needs_horizon(self) -> bool:
        return self.tuned

    def initial_state(self, setting: Setting) -> State:
        size = setting.n_assets
        if self.tuned and setting.horizon:
            odds = math.sqrt(math.log(size) / (setting.horizon * size))
            return State(odds / (1 + odds), False)
        return State(self.eta or math.sqrt(math.log(size) / (2 * size)), self.eta is None)

    def bound(self, state: State, so_far: SoFar) -> float:
        size, periods, log_d = so_far.n_assets, so_far.periods, math.log(so_far.n_assets)
        if state.anytime:
            main = 2 * math.sqrt(2 * (periods + 1) * size * log_d)
            return main + (size / 2 + log_d) * math.log(periods + 1) + log_d
        odds = state.eta / (1 - state.eta)
        return log_d / odds + odds * size * periods + log_d if odds else 0.0
