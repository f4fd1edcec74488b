"""The Markov model of order zero."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from logfolio.core.arrays import Array
from logfolio.core.parameters import parameter
from logfolio.learning.built_in import CompiledStrategy
from logfolio.learning.loop import Now
from logfolio.learning.setting import Change, Setting
from logfolio.learning.strategy import About
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.dense import copy, largest
from logfolio.numerics.simplex import TIE, normalise


@kernel
def _step(wins: Array, now: Now, w: Array) -> None:
    x, winner = now.relatives, 0
    cut = largest(x) * (1.0 - TIE)
    while x[winner] < cut:
        winner += 1
    wins[winner] += 1.0
    copy(wins, w)
    normalise(w)


@dataclass(frozen=True)
class M0(CompiledStrategy):
    """Weigh each asset by `beta` plus the periods in which it paid most; the first, on a tie."""

    beta: float = parameter(0.5, "wins credited in advance", at_least=1e-100, at_most=1e100)

    name = "m0"
    about = About(
        "heuristic",
        "Weigh by the count of periods won",
        "d",
        "Borodin, El-Yaniv and Gogan (2000)",
        newcomer="that of an asset that has never won",
    )
    rule = _step
    operations_per_asset = 7.0

    @property
    def exemptions(self) -> Mapping[str, str]:
        return {"asset_order": "a tie goes to the first asset"}

    def initial_state(self, setting: Setting) -> Array:
        return np.full(setting.n_assets, self.beta)

    def resize(self, state: Array, weights: Array, change: Change) -> Array:
        wins = change.carry(state, self.beta)
        weights[:] = wins / wins.sum()
        return wins
