"""Short-term sparse portfolio optimisation."""

import math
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
from logfolio.numerics.compiler.kernels import vector_kernel
from logfolio.numerics.dense import copy, scale, total
from logfolio.numerics.forecasts import bounded, peak_price, remember_prices
from logfolio.numerics.simplex import project

# The published figures depend on these, the early stop included.
TAU, ETA, GAMMA = 50.0, 0.005, 0.01
MOST_STEPS, STOP = 10_000, 1e-4


class State(NamedTuple):
    prices: Array
    scratch: Array
    zeta: float


@vector_kernel
def _step(state: State, now: Now, w: Array) -> None:
    potential, sparse = state.scratch[0], state.scratch[1]
    remember_prices(state.prices, now.period, now.relatives)
    peak_price(state.prices, now.period, now.relatives, potential)
    for i in range(len(w)):
        potential[i] = 1.1 * math.log(bounded(potential[i])) + 1.0
    copy(w, sparse)
    size, dual, held, potentials = len(w), 0.0, total(w), total(potential)
    for _ in range(MOST_STEPS):  # Alternating directions: `w`, its sparse twin, and the dual.
        summed = TAU * held + size * (ETA - dual) + potentials
        shift = ETA - dual - ETA * summed / (TAU + ETA * size)
        held = mass = 0.0
        for i in range(size):
            w[i] = sparse[i] + (potential[i] + shift) * (1.0 / TAU)
            sparse[i] = w[i] - (GAMMA if w[i] > GAMMA else -GAMMA if w[i] < -GAMMA else w[i])
            held += sparse[i]
            mass += w[i]
        dual += ETA * (mass - 1.0)
        if abs(mass - 1.0) < STOP:
            break
    scale(w, state.zeta)
    project(w)


@dataclass(frozen=True)
class SSPO(PerAssetStrategy):
    """Concentrate on the assets furthest below their peaks, by the authors' iteration.

    That iteration stops as soon as the weights sum to 1 within 1e-4, and not at an optimum.
    """

    window: int = parameter(5, "prices in the peak", at_least=2, at_most=10_000)
    zeta: float = parameter(500.0, "sharpening before the projection", above=0, at_most=1e30)

    name = "sspo"
    about = About(
        "heuristic",
        "A sparse bet on a return to the peak",
        "d for each of up to 10,000 iterations",
        "Lai, Yang, Fang and Wu (2018)",
    )
    rule = _step
    per_asset = ("prices",)
    accuracy = 1e-6  # `zeta` magnifies the rounding of thousands of iterations.

    def effort(self, work: Workload) -> Effort:
        return Effort(work.periods * (1.5e5 + 100.0 * work.n_assets) + 6e5 * work.changes)

    def initial_state(self, setting: Setting) -> State:
        size = setting.n_assets
        return State(np.ones((self.window, size)), np.zeros((2, size)), self.zeta)
