"""Follow the regularised leader with the log barrier: the open problem's algorithm."""

import math
from dataclasses import dataclass
from typing import Any

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.core.parameters import parameter
from logfolio.learning.built_in import CompiledStrategy
from logfolio.learning.effort import Effort, Workload, rebuilding
from logfolio.learning.loop import Now
from logfolio.learning.setting import Change, Setting, SoFar
from logfolio.learning.strategy import About, Strategy
from logfolio.numerics.compiler.kernels import inline_kernel
from logfolio.numerics.leaders import ftrl
from logfolio.numerics.leaders.ftrl import BarrierLeader, advance
from logfolio.numerics.leaders.history import MOST_ASSETS_FOR_CUBIC
from logfolio.numerics.leaders.wide_passes import CALL_COST, passes_per_round
from logfolio.strategies.barrier.limited import LimitedFTRL


@inline_kernel
def _step(leader: BarrierLeader, now: Now, w: Array) -> bool:
    return advance(leader, now.relatives, w)


@dataclass(frozen=True)
class LogBarrierFTRL(CompiledStrategy):
    """w_{t+1} = argmin sum_{s<=t} -ln(w.x_s) - lam sum_i ln w_i.

    Every weight is within `tol` of the exact minimiser and within 0.1% of its own exact
    value. `details["local_norms"]` holds each round's local norm rho_t, and for lam >= 1
    regret is at most lam d ln(2T) + 1 + sum_t (-rho_t - ln(1 - rho_t)).
    A newcomer starts at the leader's weight for an asset that has earned the portfolio's own
    returns, which is close to an even share.

    Where different mixes of distinct assets tie for the best CRP, only the barrier tells
    them apart, and double precision does so to about 1e-16 / lam.

    >>> learner = LogBarrierFTRL().start(3)
    >>> learner.update([[1, 0, 0], [1, 0, 0], [0, 1, 0]])
    >>> (6 * learner.weights).round(5)
    array([3., 2., 1.])
    """

    # Weights can be as small as lam / t, and the squares of their reciprocals must be finite.
    lam: float = parameter(1.0, "weight of the barrier", at_least=1e-100, at_most=1e100)
    tol: float = parameter(1e-6, "largest error in any weight", at_least=1e-12, below=1)
    tuned: bool = parameter(False, "lam = max(1, sqrt(T / (d ln T))); needs the horizon")

    name = "lb-ftrl"
    about = About(
        "barrier",
        "Best CRP so far, regularised by the log barrier",
        "d^2 amortised; d on wide markets",
        "Agarwal and Hazan (2005); van Erven, van der Hoeven, Kotlowski and Koolen (2020)",
        "lam d ln 2T + 1 + sum of squared local norms, roughly, for lam >= 1",
    )
    rule = _step

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tuned and self.lam != 1:
            raise InputError("lb-ftrl: tuned=true sets lam, so give only one of them.")

    @property
    def needs_horizon(self) -> bool:
        return self.tuned

    @property
    def accuracy(self) -> float:
        return 2 * self.tol

    def effort(self, work: Workload) -> Effort:
        periods, size, volatility = work[:3]
        curvature = volatility**2 * periods / (self.lam * size**2)  # The rows' over the barrier's.
        at_wildest = 50 + size**2 / 14 if size <= MOST_ASSETS_FOR_CUBIC else 30 * size**0.4
        with_matrices = 1400 + size**2 * (1 + at_wildest * curvature / (0.4 + curvature))
        narrow = periods * with_matrices + rebuilding(work)
        if size <= ftrl.FEW_ASSETS and work.changes < 2 * ftrl.FEW_RESIZES:
            return Effort(narrow, 1.5 * periods * size + (5.0 + size / 4) * size**2)
        passes = passes_per_round(periods, size, volatility, self.lam, self.tol)
        wide = periods * (500 + 15.0 * size + passes * (periods * size + 2 * CALL_COST))
        wide += work.changes * (1e5 + periods * min(2 * size, 5e4 / size))
        if wide < narrow or size > ftrl.MANY_ASSETS:
            return Effort(wide, 1.2 * periods * size)
        # It makes passes first, and for a moment it has the rows in both forms.
        return Effort(1.5 * narrow, 2.5 * periods * size + 8.0 * size**2)

    def within_limits(self) -> Strategy:
        return LimitedFTRL(self)

    def initial_state(self, setting: Setting) -> BarrierLeader:
        size, horizon, lam = setting.n_assets, setting.horizon, self.lam
        if self.tuned and horizon:
            lam = max(1.0, math.sqrt(horizon / (size * math.log(max(horizon, 2)))))
        return ftrl.new_barrier_leader(size, horizon, lam, self.tol)

    def between_periods(self, state: BarrierLeader, weights: Array) -> BarrierLeader:
        return ftrl.resume(state, weights)

    def resize(self, state: BarrierLeader, weights: Array, change: Change) -> BarrierLeader:
        return ftrl.resize(state, change.source, weights)

    def has_same_types(self, state: BarrierLeader, resized: BarrierLeader) -> bool:
        return (state.wide is None) == (resized.wide is None)

    def bound(self, state: BarrierLeader, so_far: SoFar) -> float | None:
        sums = state.scalars
        if sums["lam"] < 1 or sums["capped"]:
            return None
        barrier = sums["lam"] * so_far.n_assets * math.log(2 * so_far.periods)
        return float(barrier + 1 + sums["stability"])

    def details(self, state: BarrierLeader, so_far: SoFar) -> dict[str, Any]:
        norms = state.local_norms[: so_far.periods].copy()
        return {
            "lam": float(state.scalars["lam"]),
            "local_norms": norms,
            "sum_of_squared_local_norms": float(norms @ norms),
            "capped_rounds": int(state.scalars["capped"]),
        }
