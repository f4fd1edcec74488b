"""Adaptive input and composite trend representation."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.core.parameters import parameter
from logfolio.learning.built_in import PerAssetStrategy
from logfolio.learning.loop import Now
from logfolio.learning.setting import Change, Setting
from logfolio.learning.strategy import About
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.dense import add_scaled, copy, dot, fill, smallest, squared_distance
from logfolio.numerics.forecasts import bounded, last_or_mean_price, peak_price, track
from logfolio.numerics.simplex import TIE, project


class State(NamedTuple):
    prices: Array
    forecasts: Array
    """The exponential average, the simple average and the peak."""
    portfolios: Array
    """Each forecast projected on the simplex."""
    returns: Array
    """Forecast by period: a ring of what those portfolios earned."""
    composite: Array
    eps: float
    width: float


@kernel
def _step(state: State, now: Now, w: Array) -> None:
    t, x = now.period, now.relatives
    forecasts, portfolios, returns = state.forecasts, state.portfolios, state.returns
    for i in range(len(x)):
        forecasts[0, i] = bounded(0.5 + 0.5 * forecasts[0, i] / bounded(x[i]))
    last_or_mean_price(state.prices, t, x, forecasts[1])
    peak_price(state.prices, t, x, forecasts[2])
    best, best_score = 0, -math.inf
    for k in range(3):
        returns[k, t % returns.shape[1]] = dot(portfolios[k], x)
        best_score = max(best_score, smallest(returns[k]))
        copy(forecasts[k], portfolios[k])
        project(portfolios[k])
    while smallest(returns[best]) < best_score * (1.0 - TIE):
        best += 1
    fill(state.composite, 0.0)
    for k in range(3):
        nearness = math.exp(-squared_distance(portfolios[k], portfolios[best]) / state.width)
        add_scaled(state.composite, nearness, forecasts[k])
    track(w, state.eps, state.composite)


@dataclass(frozen=True)
class AICTR(PerAssetStrategy):
    """Track a blend of three forecasts: the exponential and simple averages, and the peak.

    The one whose portfolio had the best worst period in the `window` leads, and each counts by
    exp(-distance^2 / (2 `variance`)) of its portfolio from the leader's.
    """

    eps: float = parameter(1000.0, "length of the step", above=0, at_most=1e30)
    window: int = parameter(5, "prices and periods judged", at_least=2, at_most=10_000)
    variance: float = parameter(0.0025, "width of the blend", at_least=1e-30)

    name = "aictr"
    about = About(
        "heuristic",
        "Track the most reliable of three trends",
        "window d",
        "Lai, Dai, Ren and Huang (2018)",
    )
    rule = _step
    operations_per_asset = 50.0
    per_asset = ("prices", "forecasts")

    def initial_state(self, setting: Setting) -> State:
        size = setting.n_assets
        return State(
            np.ones((self.window, size)),
            np.ones((3, size)),
            np.full((3, size), 1 / size),
            np.full((3, self.window), math.inf),
            np.zeros(size),
            self.eps,
            2 * self.variance,
        )

    def resize(self, state: State, weights: Array, change: Change) -> State:
        resized: State = super().resize(state, weights, change)._replace(returns=state.returns)
        resized.portfolios[:] = resized.forecasts
        for portfolio in resized.portfolios:
            project(portfolio)
        return resized
