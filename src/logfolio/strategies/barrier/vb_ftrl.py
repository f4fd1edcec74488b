"""Follow the regularised leader with the log and volumetric barriers."""

import math
from dataclasses import dataclass
from typing import Any

from logfolio.core.arrays import Array
from logfolio.core.parameters import parameter
from logfolio.learning.built_in import CompiledStrategy
from logfolio.learning.effort import Effort, Workload
from logfolio.learning.loop import Now
from logfolio.learning.setting import Change, Setting, SoFar
from logfolio.learning.strategy import About, Strategy
from logfolio.numerics.compiler.kernels import inline_kernel
from logfolio.numerics.leaders.history import MOST_ASSETS_FOR_CUBIC
from logfolio.numerics.leaders.volumetric import Volumetric, advance, new_volumetric, resize, resume
from logfolio.numerics.leaders.volumetric_wide import periods_without_matrices
from logfolio.strategies.barrier.lb_ftrl import LogBarrierFTRL


@inline_kernel
def _step(state: Volumetric, now: Now, w: Array) -> bool:
    return advance(state, now.relatives, w)


@dataclass(frozen=True)
class VolumetricFTRL(CompiledStrategy):
    """w_{t+1} = argmin phi_t(w) + (mu / 2) ln det Hessian(phi_t)(w), with `lb-ftrl`'s phi_t.

    Every weight is within `tol` of the exact minimiser. At the default `lam` and `mu`,
    regret is at most 30 (d - 1) ln(T + 16 d) on every market, the optimal order.
    `details["capped_rounds"]` counts the rounds that gave up before that was proven, and any
    such round voids the bound. With `mu=0` it is `lb-ftrl`.
    """

    lam: float = parameter(16.0, "weight of the log barrier", at_least=0.01, at_most=1e100)
    mu: float = parameter(7.0, "weight of the volumetric barrier", at_least=0, at_most=1000)
    tol: float = parameter(1e-6, "largest error in any weight", at_least=1e-12, below=1)

    name = "vb-ftrl"
    about = About(
        "barrier",
        "lb-ftrl plus half the log determinant of its Hessian",
        "d while the barrier dominates, else d^3 amortised",
        "Jezequel, Ostrovskii and Gaillard (2022)",
        "30 (d - 1) ln(T + 16 d), at the defaults",
        newcomer="its weight in the leader, had it earned the portfolio's own returns",
    )
    rule = _step

    @property
    def accuracy(self) -> float:
        return 2 * self.tol

    def implementation(self) -> Strategy:
        return self if self.mu else LogBarrierFTRL(self.lam, self.tol)

    def effort(self, work: Workload) -> Effort:
        if not self.mu:
            return self.implementation().effort(work)
        periods, d = work.periods, work.n_assets
        limit = periods_without_matrices(d, work.volatility, self.lam, self.mu, self.tol)
        early, late = min(periods, limit), max(periods - limit, 0)
        last_visits = 1.2 * early if d > MOST_ASSETS_FOR_CUBIC else 30 + d * d / 8  # Of old rows.
        operations = early * (2000 + d * (50.0 + last_visits * (early / limit) ** 4))
        per_change = 1e5 + periods * min(6 * d, 2e4 / d) + late * d * (200 + d * d)
        operations += work.changes * per_change
        if not late:
            return Effort(operations, periods * d)
        if d <= MOST_ASSETS_FOR_CUBIC:
            return Effort(
                operations + late * (5000 + 3.0 * d**3) * (1 + 2 * work.volatility),
                periods * d + d**3,
            )
        operations += late * d * d * (0.12 * (early + periods) + d)
        return Effort(operations, (periods + 2 * early + 8 * d) * d)

    def initial_state(self, setting: Setting) -> Volumetric:
        return new_volumetric(setting.n_assets, setting.horizon, self.lam, self.mu, self.tol)

    def between_periods(self, state: Volumetric, weights: Array) -> Volumetric:
        return resume(state, weights)

    def resize(self, state: Volumetric, weights: Array, change: Change) -> Volumetric:
        return resize(state, change.source, weights)

    def has_same_types(self, state: Volumetric, resized: Volumetric) -> bool:
        return state.narrow is None and resized.narrow is None

    def bound(self, state: Volumetric, so_far: SoFar) -> float | None:
        if (self.lam, self.mu) != (16, 7) or state.scalars["capped"]:
            return None
        return 30 * (so_far.n_assets - 1) * math.log(so_far.periods + 16 * so_far.n_assets)

    def details(self, state: Volumetric, so_far: SoFar) -> dict[str, Any]:
        return {"capped_rounds": int(state.scalars["capped"])}
