"""Singer's switching portfolios."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.core.parameters import parameter
from logfolio.learning.built_in import CompiledStrategy
from logfolio.learning.loop import Now
from logfolio.learning.setting import Change, Setting
from logfolio.learning.strategy import About
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.drifting import drift_for_ever
from logfolio.numerics.simplex import drift


class State(NamedTuple):
    gamma: float
    lifts: Array


@kernel
def _step(state: State, now: Now, w: Array) -> None:
    if state.gamma == 0.0:
        drift_for_ever(w, now.relatives, state.lifts)
    elif len(w) > 1:
        drift(w, now.relatives)
        shared = state.gamma / (len(w) - 1)
        for i in range(len(w)):
            w[i] = (1.0 - state.gamma) * w[i] + shared * max(0.0, 1.0 - w[i])


@dataclass(frozen=True)
class Switching(CompiledStrategy):
    """The wealth-weighted mean of all ways to hold one asset at a time.

    After each period's drift, a share `gamma` of every position moves evenly to the others.
    """

    gamma: float = parameter(0.25, "chance of a switch per period", at_least=0, at_most=1)

    name = "switching"
    about = About("heuristic", "Drift, then spread a share of each position", "d", "Singer (1997)")
    rule = _step
    operations_per_asset = 9.0

    def initial_state(self, setting: Setting) -> State:
        return State(self.gamma, np.zeros(setting.n_assets))

    def resize(self, state: State, weights: Array, change: Change) -> State:
        return state._replace(lifts=change.carry(state.lifts))
