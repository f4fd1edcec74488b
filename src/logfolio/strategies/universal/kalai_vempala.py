"""Cover's portfolio by the random walks of Kalai and Vempala."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.core.pacing import paced
from logfolio.core.parameters import parameter
from logfolio.learning.built_in import CompiledStrategy
from logfolio.learning.effort import Effort, Workload
from logfolio.learning.loop import Now
from logfolio.learning.setting import Change, Setting
from logfolio.learning.strategy import About
from logfolio.numerics.compiler.kernels import kernel, vector_kernel
from logfolio.numerics.compiler.scalars import Scalars, scalars
from logfolio.numerics.dense import add_scaled, combine, dot, fill
from logfolio.numerics.leaders.lines import doubled, new_rows, revive
from logfolio.numerics.simplex import normalise

MOST_WORK_AT_ONCE = 1e8
"""A period with more is walked in pieces, between which Ctrl-C has its turn."""


class State(NamedTuple):
    rows: Array
    """Asset by period, over the portfolio's own return."""
    growth: Array
    """Each past period's growth at the walk's position."""
    position: Array
    scalars: Scalars


@kernel
def _uniform(sums: Scalars) -> float:
    # SplitMix64 (Steele, Lea and Flood, 2014), whose whole state is one stored integer.
    sums.random += np.uint64(0x9E3779B97F4A7C15)
    bits = sums.random
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


@vector_kernel
def _log_wealth_change(growth: Array, amount: float, bought: Array, sold: Array) -> float:
    change = 0.0
    for start in range(0, len(growth), 64):  # Few enough factors to multiply safely.
        part, up, down = growth[start : start + 64], bought[start:], sold[start:]
        product = 1.0
        for s in range(len(part)):
            product *= 1.0 + amount * (up[s] - down[s]) / part[s]
        change += math.log(product)
    return change


@kernel
def _walk(state: State, start: int, stop: int, w: Array) -> None:
    """Take these of all the walks' steps, and add each end point to `w`."""
    sums, v, rows = state.scalars, state.position, state.rows
    growth, last = state.growth[: sums.count], len(v) - 1
    taken = start % sums.steps
    for _ in range(start, stop):
        if taken == 0:
            fill(v, 1.0 / len(v))
            combine(v, rows, 0, growth)
        choice = int(2 * last * _uniform(sums))
        i, amount = choice // 2, sums.delta if choice % 2 else -sums.delta
        if last and min(v[i] + amount, v[last] - amount) >= sums.delta0:
            edge = v[last] - 2.0 * sums.delta0
            damping = (min(0.0, edge - amount) - min(0.0, edge)) / (len(v) * sums.delta)
            change = damping + _log_wealth_change(growth, amount, rows[i], rows[last])
            if _uniform(sums) < math.exp(change):
                v[i] += amount
                v[last] -= amount
                add_scaled(growth, amount, rows[i])
                add_scaled(growth, -amount, rows[last])
        taken += 1
        if taken == sums.steps:
            add_scaled(w, 1.0, v)
            taken = 0


@kernel
def _step(state: State, now: Now, w: Array) -> bool:
    sums, x = state.scalars, now.relatives
    if sums.count == len(state.growth):  # Only if the pause to make room was interrupted.
        return True
    own = dot(w, x)
    for i in range(len(x)):
        state.rows[i, sums.count] = x[i] / own
    sums.count += 1
    work = 1.0 * sums.walks * (sums.steps + len(w)) * (sums.count + 100)
    if work > MOST_WORK_AT_ONCE or sums.count == len(state.growth):
        return True
    fill(w, 0.0)
    _walk(state, 0, sums.walks * sums.steps, w)
    normalise(w)
    return False


@dataclass(frozen=True)
class KalaiVempala(CompiledStrategy):
    """Each period, the mean end point of Metropolis walks that start from even weights.

    A step moves `delta` between a random asset and the last one. The target is wealth so
    far times min(1, exp((w_d - 2 delta0) / (d delta))). The theorem's walks are far longer
    than any that can be run, so there is no bound, and short walks stay too near even
    weights. `universal` is the practical way to the same portfolio.
    """

    walks: int = parameter(32, "walks per period", at_least=1, at_most=1e9)
    steps: int = parameter(100, "steps per walk", at_least=1, at_most=1e9)
    delta: float | None = parameter(None, "step; 1 / (4.5 d) if none", at_least=1e-6, below=1)
    delta0: float | None = parameter(
        None, "least weight; delta / 4 if none", at_least=1e-9, below=1
    )
    seed: int = parameter(0, "for the walks", at_least=0)

    name = "kalai-vempala"
    about = About(
        "universal",
        "Cover's portfolio by Metropolis walks on a grid",
        "walks steps t",
        "Kalai and Vempala (2002)",
        "Cover's, for walks too long to run; no number",
        newcomer="its mean had it earned the portfolio's return so far: near an even share",
    )
    rule = _step

    @property
    def exemptions(self) -> Mapping[str, str]:
        return {"asset_order": "it is sampled"}

    def effort(self, work: Workload) -> Effort:
        periods, n_assets = work.periods, work.n_assets
        steps = self.walks * (self.steps + n_assets / 4)
        return Effort(periods * steps * (100 + 1.5 * periods), periods * n_assets)

    def initial_state(self, setting: Setting) -> State:
        size = setting.n_assets
        delta, least = self._grid(size)
        sums = scalars(
            count=0,
            walks=self.walks,
            steps=self.steps,
            delta=delta,
            delta0=least,
            random=np.uint64(self.seed),
        )
        rows = new_rows(size, setting.horizon)
        return State(rows, np.zeros(rows.shape[1]), np.zeros(size), sums)

    def _grid(self, size: int) -> tuple[float, float]:
        delta = self.delta or 1 / (4.5 * size)  # The grid is then the midpoint rule's.
        least = self.delta0 or delta / 4
        if not (1e-4 * delta <= least < 1 / size and delta < 1 - 2 * least):
            raise InputError(
                "kalai-vempala needs delta / 10000 <= delta0 < 1 / d and delta < 1 - 2 delta0, "
                f"and here d is {size}."
            )
        return delta, least

    def resize(self, state: State, weights: Array, change: Change) -> State:
        state.scalars["delta"], state.scalars["delta0"] = self._grid(change.size)
        rows = change.carry(state.rows, 1.0, axis=0)
        revive(rows)
        state = state._replace(rows=rows, position=np.zeros(change.size))
        return self.between_periods(state, weights)

    def between_periods(self, state: State, weights: Array) -> State:
        if state.scalars["count"] == len(state.growth):
            state = state._replace(rows=doubled(state.rows), growth=doubled(state.growth))
        ends = np.zeros(len(weights))
        for start, stop in paced(0, self.walks * self.steps, 64):
            _walk(state, start, stop, ends)
        weights[:] = ends / ends.sum()
        return state
