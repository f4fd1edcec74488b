"""Robust median reversion."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.core.parameters import parameter
from logfolio.learning.built_in import PerAssetStrategy
from logfolio.learning.effort import Effort, Workload
from logfolio.learning.loop import Now
from logfolio.learning.setting import Setting
from logfolio.learning.strategy import About
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.dense import copy
from logfolio.numerics.forecasts import bounded, reach_for
from logfolio.numerics.median import Median, l1_median, new_median


class State(NamedTuple):
    prices: Array
    forecast: Array
    median: Median
    eps: float


@kernel
def _step(state: State, now: Now, w: Array) -> None:
    t, x = now.period, now.relatives
    window, forecast = len(state.prices), state.forecast
    before, now = state.prices[(t - 1) % window], state.prices[t % window]
    for i in range(len(x) if t > 1 else 0):
        now[i] = bounded(before[i] * x[i])
    if t > window:
        l1_median(state.prices, forecast, state.median)
        for i in range(len(x)):
            forecast[i] = bounded(forecast[i] / now[i])
    else:
        copy(x, forecast)
    reach_for(w, state.eps, forecast)


@dataclass(frozen=True)
class RMR(PerAssetStrategy):
    """`olmar` with the L1 median of the last prices, which start at 1 after the first period."""

    eps: float = parameter(5.0, "return to reach for", at_least=1, at_most=1e30)
    window: int = parameter(5, "prices in the median", at_least=2, at_most=1000)

    name = "rmr"
    about = About(
        "heuristic",
        "Buy what is below the median of past prices",
        "window d per iteration",
        "Huang, Zhou, Li, Hoi and Zhou (2013)",
    )
    rule = _step
    per_asset = ("prices",)

    @property
    def accuracy(self) -> float:
        return 1e-4  # The median is iterated, and the step magnifies its error.

    def effort(self, work: Workload) -> Effort:
        return Effort(work.periods * self.window * (700 + 10.0 * work.n_assets))

    def initial_state(self, setting: Setting) -> State:
        size = setting.n_assets
        return State(
            np.ones((self.window, size)), np.zeros(size), new_median(self.window, size), self.eps
        )
