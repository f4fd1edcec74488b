"""BISONS: biased Newton steps with restarts, at a constant cost per round."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.core.parameters import parameter
from logfolio.learning.built_in import CompiledStrategy
from logfolio.learning.effort import Effort, Workload
from logfolio.learning.loop import Now
from logfolio.learning.setting import Change, Setting, SoFar
from logfolio.learning.strategy import About
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.compiler.scalars import Scalars, scalars
from logfolio.numerics.dense import add_outer, add_scaled, clear, copy, dot, fill
from logfolio.numerics.leaders.barrier import Barrier, minimise, new_barrier, note_curvature
from logfolio.numerics.simplex import excess


class State(NamedTuple):
    curvature: Array
    player: Barrier
    unbiased: Barrier
    gradients: Array
    """Of the quadratic parts, at the player's point and at the unbiased one."""
    peak: Array
    """p: the largest 1 / w_i of the epoch."""
    a: Array
    scalars: Scalars


@kernel
def _step(state: State, now: Now, w: Array) -> None:
    sums, a = state.scalars, state.a
    excess(now.relatives, w, a)
    add_outer(state.curvature, sums.beta, a)
    _add_surrogate(state.player, sums.beta, a, state.gradients[0])
    _add_surrogate(state.unbiased, sums.beta, a, state.gradients[1])
    _play(state, w)


@kernel
def _play(state: State, w: Array) -> None:
    """Find both leaders, raise the peaks, and restart if the unbiased leader has outrun them."""
    sums, peak, player, unbiased = state.scalars, state.peak, state.player, state.unbiased
    minimise(player, state.curvature, state.gradients[0])
    minimise(unbiased, state.curvature, state.gradients[1])
    sums.capped += player.scalars.capped + unbiased.scalars.capped > 0
    player.scalars.capped = unbiased.scalars.capped = 0
    copy(player.point, w)
    restart = False
    for i in range(len(w)):
        rise = max(0.0, 1.0 / w[i] - peak[i])
        peak[i] += rise
        state.gradients[0, i] -= sums.bias * rise
        restart |= sums.trigger * unbiased.point[i] * peak[i] >= 1.0
    if restart:
        sums.restarts += 1
        clear(state.curvature)
        clear(state.gradients)
        fill(peak, len(w))
        fill(w, 1.0 / len(w))
        for barrier in (player, unbiased):
            copy(w, barrier.point)
            barrier.scalars.added = math.inf


@kernel
def _add_surrogate(barrier: Barrier, beta: float, a: Array, gradient: Array) -> None:
    # On the simplex, g.(v - w_t) = -a.v.
    add_scaled(gradient, beta * dot(a, barrier.point) - 1.0, a)
    note_curvature(barrier, beta, a)


@dataclass(frozen=True)
class BISONS(CompiledStrategy):
    """Log-barrier FTRL on quadratic surrogates, biased towards assets that have fallen.

    It starts afresh when the unbiased leader outruns the bias. The theorem's constants,
    the defaults, are B = 52.8 d ln T, eta = 1 / (4 B) and beta = 11 / (7 B), with T padded
    to 110 d^2. They barely leave even weights on real markets.
    """

    B: float | None = parameter(None, "scale of the bias", at_least=1e-6, at_most=1e12)
    eta: float | None = parameter(None, "learning rate", at_least=1e-12, at_most=1e6)
    beta: float | None = parameter(None, "curvature of the surrogates", at_least=1e-15, at_most=1)

    name = "bisons"
    about = About(
        "barrier",
        "Log-barrier FTRL on biased quadratic surrogates, with restarts",
        "d^2 amortised",
        "Zimmert, Agarwal and Kale (2022)",
        "739.2 d^2 ln(T)^2 - T ln(1 - d / T), at the defaults",
        newcomer="its weight in the leader, had it earned the portfolio's own returns",
    )
    rule = _step

    @property
    def needs_horizon(self) -> bool:
        return self.B is None

    def shortest_horizon(self, n_assets: int) -> int:
        return 110 * n_assets**2

    def effort(self, work: Workload) -> Effort:
        return Effort(work.periods * (2000 + 5.0 * work.n_assets**2), 5.0 * work.n_assets**2)

    def initial_state(self, setting: Setting) -> State:
        return self._new_state(setting.n_assets, setting.horizon or 0)

    def resize(self, state: State, weights: Array, change: Change) -> State:
        """The epoch goes on, with the constants of the new number of assets."""
        before, size = state.scalars, change.size
        new = self._new_state(size, before["horizon"])
        sums = new.scalars
        sums["restarts"], sums["capped"] = before["restarts"], before["capped"]
        new.curvature[:] = change.carry_square(state.curvature) * (sums["beta"] / before["beta"])
        # A peak counts by how far the weight has been below an even share.
        new.peak[:] = size * change.carry(state.peak / len(state.peak), 1.0)
        new.player.point[:] = weights
        new.unbiased.point[:] = change.carry_weights(state.unbiased.point)
        gains = change.carry(state.curvature @ state.unbiased.point - state.gradients[1])
        new.gradients[0] = new.curvature @ weights - gains - sums["bias"] * (new.peak - size)
        new.gradients[1] = new.curvature @ new.unbiased.point - gains
        _play(new, weights)
        return new

    def _new_state(self, size: int, horizon: int) -> State:
        padded = max(horizon, self.shortest_horizon(size))
        bias = self.B or 264 / 5 * size * math.log(padded)
        eta, beta = self.eta or 1 / (4 * bias), self.beta or 11 / (7 * bias)
        sums = scalars(
            bias=bias,
            beta=beta,
            trigger=2 * (1 + 6 * eta) * beta,
            horizon=int(horizon),
            restarts=0,
            capped=0,  # The rounds in which a solver reached its iteration cap.
        )
        return State(
            np.zeros((size, size)),
            new_barrier(size, 1 / eta),
            new_barrier(size, 1 / eta),
            np.zeros((2, size)),
            np.full(size, float(size)),
            np.zeros(size),
            sums,
        )

    def bound(self, state: State, so_far: SoFar) -> float | None:
        if self.B or self.eta or self.beta or state.scalars["capped"]:
            return None
        size = so_far.n_assets
        horizon = max(so_far.horizon, self.shortest_horizon(size))
        return 3696 / 5 * (size * math.log(horizon)) ** 2 - horizon * math.log1p(-size / horizon)

    def details(self, state: State, so_far: SoFar) -> dict[str, Any]:
        sums = state.scalars
        return {"restarts": int(sums["restarts"]), "capped_rounds": int(sums["capped"])}
