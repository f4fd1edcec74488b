"""Portfolios that learn nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.core.parameters import ByName, Numbers, parameter
from logfolio.learning.built_in import CompiledStrategy
from logfolio.learning.effort import Effort, Workload
from logfolio.learning.loop import Now
from logfolio.learning.setting import Change, Setting
from logfolio.learning.strategy import About, Strategy
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.dense import copy, fill, scale, total
from logfolio.numerics.drifting import drift_for_ever


class State(NamedTuple):
    lifts: Array
    wanted: Array
    """The given weights by column of the market; empty if they are even."""


@kernel
def _hold(state: State, now: Now, w: Array) -> None:
    drift_for_ever(w, now.relatives, state.lifts)


@kernel
def _stay(state: State, now: Now, w: Array) -> None:
    pass


@dataclass(frozen=True)
class FromWeights(CompiledStrategy):
    weights: Numbers = parameter(None, "by column or by name; even if none", at_least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        given = self.weights.values() if isinstance(self.weights, ByName) else self.weights
        if given is not None and abs(sum(given) - 1) > 1e-6:
            raise InputError(f"{self.name}: the weights must sum to 1, not {sum(given):g}.")

    @property
    def exemptions(self) -> Mapping[str, str]:
        by_column = dict.fromkeys(("asset_order", "later_listings"), "it is given its weights")
        return {} if self.weights is None else by_column

    def initial_state(self, setting: Setting) -> Any:
        return State(np.zeros(setting.n_assets), self._wanted(setting))

    def initial_weights(self, setting: Setting) -> ArrayLike:
        weights = np.empty(setting.n_assets)
        _among_listed(self._wanted(setting), setting.positions, weights)
        return weights

    def first_weights(self, setting: Setting) -> Array:
        # All zeros, where nothing that it wants is listed, tell the books to leave things be.
        weights = self.initial_weights(setting)
        return (
            self.on_simplex(weights, setting.n_assets, 0)
            if np.any(weights)
            else np.zeros(setting.n_assets)
        )

    def has_same_types(self, state: Any, resized: Any) -> bool:
        return True

    def _wanted(self, setting: Setting) -> Array:
        return np.empty(0) if self.weights is None else setting.by_column(self.name, self.weights)


@kernel
def _among_listed(wanted: Array, positions: Array, out: Array) -> None:
    if not len(wanted):
        fill(out, 1.0 / len(out))
        return
    for i in range(len(out)):
        out[i] = wanted[np.uint64(positions[i])]
    mass = total(out)
    for i in range(len(out) if mass > 0.0 else 0):
        out[i] /= mass


@kernel
def _admit(first: Array, newcomers: Array, w: Array) -> None:
    """Give the newcomers their share of `first`, and let the others split the rest."""
    taken = 0.0
    for k in range(len(newcomers)):
        w[newcomers[k]] = 0.0
        taken += first[newcomers[k]]
    staying = total(w)
    if not (staying > 0.0 and total(first) > 0.0):
        copy(first, w)
        return
    scale(w, max(0.0, 1.0 - taken) / staying)
    for k in range(len(newcomers)):
        w[newcomers[k]] = first[newcomers[k]]


@dataclass(frozen=True)
class BuyAndHold(FromWeights):
    """Buy once and never trade again, but to give a late listing its share or after a delisting."""

    name = "buy-and-hold"
    about = About(
        "benchmark",
        "Buy once and let the weights drift",
        "d",
        "benchmark",
        newcomer="its share of the first weights, among the assets listed",
    )
    rule = _hold
    operations_per_asset = 8.0
    only_drifts = True

    def resize(self, state: State, weights: Array, change: Change) -> State:
        first = np.empty(change.size)
        _among_listed(state.wanted, change.setting.positions, first)
        _admit(first, change.newcomers, weights)
        return State(change.carry(state.lifts), state.wanted)


@dataclass(frozen=True)
class CRP(FromWeights):
    """The constant rebalanced portfolio: trade back to the same weights every period."""

    name = "crp"
    about = About(
        "benchmark",
        "Rebalance to the same weights",
        "d",
        "Cover (1991)",
        newcomer="its share of the weights, among the assets listed",
    )
    rule = _stay
    operations_per_asset = 8.0

    def resize(self, state: State, weights: Array, change: Change) -> State:
        _among_listed(state.wanted, change.setting.positions, weights)
        return state


@dataclass(frozen=True)
class _InHindsight(Strategy):
    """A backtest looks at the whole market, and then runs the constant portfolio that it finds."""

    hindsight = True

    @property
    def exemptions(self) -> Mapping[str, str]:
        checks = "no_look_ahead", "later_listings", "blocks", "pickling"
        return dict.fromkeys(checks, "it is chosen in hindsight")

    def effort(self, work: Workload) -> Effort:
        periods, n_assets = work.periods, work.n_assets
        return Effort(periods * (200 + 30.0 * n_assets), 2.0 * periods)

    def resize(self, state: Any, weights: Array, change: Change) -> Any:
        return state


@dataclass(frozen=True)
class BestAsset(_InHindsight):
    """Hold the asset that ends with the most wealth, or all that tie for it."""

    name = "best-asset"
    about = About(
        "benchmark",
        "The best single asset, in hindsight",
        "d",
        "benchmark",
        newcomer="everything if it is the best, and else nothing",
    )


@dataclass(frozen=True)
class BestCRP(_InHindsight):
    """The constant rebalanced portfolio that regret is measured against: see `best_crp`."""

    name = "best-crp"
    about = About(
        "benchmark",
        "The best constant weights, in hindsight",
        "d + k^2, k assets held",
        "Cover (1991)",
        newcomer="its share of the best weights, among the assets listed",
    )
    accuracy = 1e-5
