"""Reweighted price relative tracking."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.core.parameters import parameter
from logfolio.learning.built_in import PerAssetStrategy
from logfolio.learning.loop import Now
from logfolio.learning.setting import Setting
from logfolio.learning.strategy import About
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.dense import copy, dot, total
from logfolio.numerics.forecasts import bounded, mean_of_rows, remember_prices, step_size
from logfolio.numerics.simplex import project


class State(NamedTuple):
    prices: Array
    forecast: Array
    emphasis: Array
    eps: float
    theta: float


@kernel
def _step(state: State, now: Now, w: Array) -> None:
    t, x = now.period, now.relatives
    forecast, emphasis = state.forecast, state.emphasis
    if t == 1:
        copy(x, forecast)
    for i in range(len(x)):
        relative, last = bounded(x[i]), bounded(forecast[i])
        gamma = state.theta * relative / (state.theta * relative + last)
        forecast[i] = bounded(gamma + (1.0 - gamma) * last / relative)
    remember_prices(state.prices, t, x)
    mean_of_rows(state.prices, t + 1, emphasis)
    length = step_size(state.eps - dot(w, forecast), forecast, 0.0)
    if length > 0.0:
        mean = total(forecast) / len(w)
        for i in range(len(w)):
            w[i] += length * (forecast[i] - mean) * emphasis[i]
        project(w)


@dataclass(frozen=True)
class RPRT(PerAssetStrategy):
    """Reweighted price relative tracking: an exponential average with a rate for each asset.

    The step is `olmar`'s, scaled asset by asset by the moving average over the price.
    """

    eps: float = parameter(50.0, "return to reach for", at_least=1, at_most=1e30)
    window: int = parameter(5, "prices averaged", at_least=2, at_most=10_000)
    theta: float = parameter(0.8, "how fast the forecast adapts", above=0, at_most=1e30)

    name = "rprt"
    about = About(
        "heuristic", "olmar with a reweighted forecast", "window d", "Lai, Yang, Fang and Wu (2020)"
    )
    rule = _step
    operations_per_asset = 25.0
    per_asset = ("prices", "forecast")

    def initial_state(self, setting: Setting) -> State:
        size = setting.n_assets
        prices = np.ones((self.window, size))
        return State(prices, np.ones(size), np.ones(size), self.eps, self.theta)
