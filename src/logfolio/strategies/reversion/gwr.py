"""Gaussian weighting reversion."""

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
from logfolio.numerics.dense import add_scaled, fill, total
from logfolio.numerics.forecasts import bounded, reach_for, remember_prices


class State(NamedTuple):
    prices: Array
    average: Array
    """The last weighted mean, over the present price."""
    forecast: Array
    bell: Array
    eps: float


@kernel
def _step(state: State, now: Now, w: Array) -> None:
    t, x, prices, older = now.period, now.relatives, state.prices, state.forecast
    remember_prices(prices, t, x)
    count = min(t, len(prices))
    fill(older, 0.0)
    for age in range(1, count):
        add_scaled(older, state.bell[age], prices[(t - age) % len(prices)])
    newest, mass = state.bell[0], total(state.bell[:count])
    for i in range(len(x)):
        earlier = state.average[i] / bounded(x[i]) if t > 1 else 1.0
        state.average[i] = bounded((newest + older[i]) / mass)
        state.forecast[i] = bounded(0.5 * (state.average[i] + (newest * earlier + older[i]) / mass))
    reach_for(w, state.eps, state.forecast)


@dataclass(frozen=True)
class GWR(PerAssetStrategy):
    """`olmar`'s step towards a mean of past prices, the k-th newest weighing exp(-k^2 / (2 tau^2)).

    The forecast averages that mean with one in which the last mean stands for the newest price.
    """

    eps: float = parameter(50.0, "return to reach for", at_least=1, at_most=1e30)
    tau: float = parameter(2.8, "width of the weights", at_least=0.1, at_most=1e6)
    window: int = parameter(9, "prices averaged", at_least=2, at_most=10_000)

    name = "gwr"
    about = About(
        "heuristic", "olmar with a Gaussian-weighted average", "window d", "Cai and Ye (2019)"
    )
    rule = _step
    operations_per_asset = 30.0
    per_asset = ("prices", "average")

    def initial_state(self, setting: Setting) -> State:
        size, bell = (
            setting.n_assets,
            np.exp(-0.5 * (np.arange(1, self.window + 1) / self.tau) ** 2),
        )
        return State(np.ones((self.window, size)), np.ones(size), np.zeros(size), bell, self.eps)
