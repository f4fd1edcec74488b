"""Anticor: move wealth from recent winners to the losers that tend to follow them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.core.parameters import parameter
from logfolio.learning.built_in import PerAssetStrategy
from logfolio.learning.effort import Effort, Workload
from logfolio.learning.loop import Now
from logfolio.learning.setting import Setting
from logfolio.learning.strategy import About, Strategy
from logfolio.numerics.compiler.kernels import kernel, vector_kernel
from logfolio.numerics.dense import add_scaled, copy, dot, fill, multiply, scale, total
from logfolio.numerics.simplex import TIE, normalise
from logfolio.strategies.mixtures.allocated import Allocated
from logfolio.strategies.mixtures.experts import Experts


class State(NamedTuple):
    logs: Array
    """Asset by period: a ring of two windows, written twice so that each is one slice."""
    standard: Array
    """The earlier and the later window, centred and of length 1. Zeros fill whole vectors."""
    inside: Array
    """1 within a window, and 0 for that filling."""
    scratch: Array
    window: int


@vector_kernel
def _standardise(values: Array, inside: Array, out: Array) -> None:
    mean = dot(inside, values) / total(inside)
    for s in range(len(out)):
        out[s] = (values[s] - mean) * inside[s]
    spread = math.sqrt(dot(out, out))
    scale(out, 1.0 / spread if spread > TIE else 0.0)


@kernel
def _means(logs: Array, start: int, window: int, out: Array) -> None:
    # Summed in order: where two assets end a window where they began, the last bits of
    # their means decide which did better, in the toolbox's published figures too.
    fill(out, 0.0)
    for s in range(start, start + window):
        for i in range(len(out)):
            out[i] += logs[i, s]
    for i in range(len(out)):
        out[i] /= window


@kernel
def _step(state: State, now: Now, w: Array) -> None:
    t, x = now.period, now.relatives
    size, window = len(w), state.window
    earlier, later = state.standard[0], state.standard[1]
    mean, penalty = state.scratch[0], state.scratch[1]
    claim, moved = state.scratch[2], state.scratch[3]
    slot = (t - 1) % (2 * window)
    for i in range(size):
        state.logs[i, slot] = state.logs[i, slot + 2 * window] = math.log(max(x[i], 1e-100))
    if t < 2 * window:
        return
    for i in range(size):
        _standardise(state.logs[i, slot + 1 :], state.inside, earlier[i])
        _standardise(state.logs[i, slot + 1 + window :], state.inside, later[i])
        penalty[i] = max(0.0, -dot(earlier[i], later[i]))
    _means(state.logs, slot + 1 + window, window, mean)
    fill(moved, 0.0)
    for i in range(size):
        if w[i] > 0.0:
            multiply(later, earlier[i], claim)
            for j in range(size):
                valid = (claim[j] > TIE) & (mean[i] >= mean[j] - TIE * abs(mean[j]))
                claim[j] = claim[j] + penalty[i] + penalty[j] if valid else 0.0
            claimed = total(claim)
            if claimed > 0.0:
                add_scaled(moved, w[i] / claimed, claim)
            else:
                moved[i] += w[i]
    copy(moved, w)
    normalise(w)


@dataclass(frozen=True)
class Anticor(PerAssetStrategy):
    """Asset i gives to j if it did at least as well in the last window of log relatives, and
    its window before correlates with j's last. As in the OLPS toolbox, i may claim itself.
    """

    window: int = parameter(30, "longest window", at_least=2, at_most=1000)
    mixture: bool = parameter(True, "buy and hold over the windows from 2 up")
    nested: bool = parameter(False, "Anticor of Anticor: run the mixture on the windows' returns")

    name = "anticor"
    about = About(
        "heuristic",
        "Move wealth along lagged correlations",
        "window d^2 for each window",
        "Borodin, El-Yaniv and Gogan (2004)",
    )
    rule = _step
    per_asset = ("logs",)
    asset_axis = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nested and not self.mixture:
            raise InputError("anticor: nested=true is a mixture, so leave out mixture=false.")

    def implementation(self) -> Strategy:
        if not self.mixture:
            return self
        experts = tuple(Anticor(window, False) for window in range(2, self.window + 1))
        return Allocated(experts, Anticor(self.window)) if self.nested else Experts(experts)

    def effort(self, work: Workload) -> Effort:
        return Effort(work.periods * (1e3 + work.n_assets**1.6 * (16 + 2 * self.window)))

    def initial_state(self, setting: Setting) -> State:
        size, window = setting.n_assets, self.window
        inside = np.pad(np.ones(window), (0, -window % 16))
        logs, standard = np.zeros((size, 4 * window + 16)), np.zeros((2, size, len(inside)))
        return State(logs, standard, inside, np.zeros((4, size)), window)
