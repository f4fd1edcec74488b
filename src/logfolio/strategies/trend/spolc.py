"""Short-term portfolio optimisation with loss control."""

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
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.dense import add_scaled, copy, dot, fill, largest, scale, squared_distance
from logfolio.numerics.games import Game, new_game, safest_mix
from logfolio.numerics.simplex import TIE, project


class State(NamedTuple):
    recent: Array
    rows: Array
    """`recent`, scaled to a largest entry of 1."""
    direction: Array
    left: Array
    game: Game
    gamma: float


@kernel
def _step(state: State, now: Now, w: Array) -> None:
    recent, rows, window = state.recent, state.rows, len(state.recent)
    copy(now.relatives, recent[now.period % window])
    if now.period <= window:
        copy(now.relatives, w)
        project(w)
        return
    top = variation = 0.0
    for j in range(window):
        top = max(top, largest(recent[j]))
    fill(state.direction, 0.0)
    for j in range(window):
        for i in range(len(w)):
            rows[j, i] = recent[j, i] / top
            state.direction[i] += rows[j, i] / window
    for j in range(window):
        variation += squared_distance(rows[j], state.direction) / (len(w) * (window - 1))
    if variation > TIE * TIE:
        penalty = state.gamma * _top_eigenvalue(state) / math.sqrt(variation)
        safest_mix(state.game, rows, state.direction, penalty, w)


@kernel
def _top_eigenvalue(state: State) -> float:
    # Power iteration, which leaves the top right singular vector of `rows` in `direction`.
    u, length = state.direction, 0.0
    for _ in range(1000):
        moved = 0.0
        for j in range(len(state.left)):
            before, state.left[j] = state.left[j], dot(state.rows[j], u)
            moved = max(moved, abs(state.left[j] - before))
        fill(u, 0.0)
        for j in range(len(state.left)):
            add_scaled(u, state.left[j], state.rows[j])
        length = math.sqrt(dot(u, u))
        scale(u, 1.0 / length)
        if moved <= 1e-14 * largest(state.left):
            break
    fill(state.left, 0.0)
    return length


@dataclass(frozen=True)
class SPOLC(PerAssetStrategy):
    """Maximise the worst return of the last `window` periods, less `gamma` times a risk.

    The risk is (s^2 / sqrt v) (u.w)^2, with s and u the top singular value and right vector of
    those periods' relatives and v their variance. It is solved exactly.
    """

    window: int = parameter(5, "periods judged", at_least=2, at_most=100)
    gamma: float = parameter(0.025, "weight of the risk", at_least=1e-12, at_most=1e12)

    name = "spolc"
    about = About(
        "heuristic",
        "The best worst case of recent periods, with a rank-one risk",
        "window^2 d",
        "Lai, Tan, Wu and Fang (2020)",
    )
    rule = _step
    per_asset = ("recent",)

    def effort(self, work: Workload) -> Effort:
        per_pair = 200 + 10 * work.volatility**0.2 * work.n_assets
        return Effort(work.periods * self.window**2 * per_pair)

    def initial_state(self, setting: Setting) -> State:
        shape = window, size = self.window, setting.n_assets
        scratch = np.zeros(shape), np.zeros(size), np.zeros(window)
        return State(np.ones(shape), *scratch, new_game(window, size), self.gamma)
