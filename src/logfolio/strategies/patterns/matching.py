"""Strategies that hold the best CRP on the periods that followed similar windows."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import ClassVar, NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.core.parameters import parameter
from logfolio.learning.built_in import CompiledStrategy
from logfolio.learning.effort import Effort, Workload
from logfolio.learning.learner import Learner
from logfolio.learning.loop import Now
from logfolio.learning.setting import Change, Setting
from logfolio.learning.strategy import About, Strategy
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.leaders.matching import (
    Matcher,
    best_on_chosen,
    choose_nearest,
    correlation,
    matcher_after,
    needs_room,
    new_matcher,
    observe,
    with_more_room,
)
from logfolio.numerics.simplex import TIE
from logfolio.strategies.mixtures.allocated import Allocated
from logfolio.strategies.mixtures.experts import Experts
from logfolio.strategies.mixtures.richest import Richest
from logfolio.strategies.second_order.ftl import FTL

CORRELATED, NEAREST, WITHIN = range(3)


class State(NamedTuple):
    matcher: Matcher
    similarity: int
    threshold: float


@kernel
def _step(state: State, now: Now, w: Array) -> bool:
    t, x = now.period, now.relatives
    m, threshold = state.matcher, state.threshold
    if observe(m, t, x):
        if state.similarity == NEAREST:
            choose_nearest(m, t, int(threshold if threshold >= 1.0 else threshold * t + 1e-9))
        elif state.similarity == CORRELATED:
            for s in range(len(m.pairs), t):
                m.chosen[s] = correlation(m, s, t) >= threshold - TIE
        else:
            for s in range(len(m.pairs), t):
                m.chosen[s] = m.distance[s] <= threshold * threshold * (1.0 + TIE)
        best_on_chosen(m, t, w)
    return needs_room(m, t)


@dataclass(frozen=True)
class _Matching(CompiledStrategy):
    window: int = parameter(
        5, "periods compared; the longest, in a mixture", at_least=1, at_most=1000
    )

    rule = _step
    operations_per_candidate: ClassVar[float] = 40.0

    @property
    def accuracy(self) -> float:
        return 1e-5

    def effort(self, work: Workload) -> Effort:
        periods, size = work.periods, work.n_assets
        matches = self._matches(work)
        per_round = 1500 + periods / 2 * (self.operations_per_candidate + 0.5 * size)
        per_round += min(matches, 1) * (2000 + 30 * size**2)
        per_round += matches * (22 + 11 * size + size**2 / 10)
        operations = periods * per_round + work.changes * (1.3e6 + 60 * periods * size)
        numbers = periods * (2 * size + self.window + 5.0) + 2.5 * size**2
        return Effort(operations + 2e5 + 6 * numbers, numbers * (2 if work.changes else 1))

    def _matches(self, work: Workload) -> float:
        """How many periods are likely to match halfway through."""
        raise NotImplementedError

    def _state(self, setting: Setting, similarity: int, threshold: float) -> State:
        matcher = new_matcher(setting.n_assets, setting.horizon, self.window)
        return State(matcher, similarity, threshold)

    def _over_windows(self, **choices: list[float]) -> list[Strategy]:
        ((key, values),) = choices.items()
        return [
            self.replace(window=window, mixture=False, **{key: value})
            for window in range(1, self.window + 1)
            for value in values
        ]

    def resize(self, state: State, weights: Array, change: Change) -> State:
        seen = len(change.own_returns)
        rows = change.carry(state.matcher.rows[:, :seen], change.own_returns, axis=0)
        # Playing the last window again renews the distances that later windows build on.
        again, start = Learner(self, change.setting.fixed()), max(0, seen - self.window)
        room = state.matcher.rows.shape[1] - 1
        again.skip_to(
            start, state._replace(matcher=matcher_after(rows[:, :start], room, self.window))
        )
        again.learn(np.ascontiguousarray(rows[:, start:].T))
        weights[:] = again.weights
        return State._make(again.state)

    def between_periods(self, state: State, weights: Array) -> State:
        return state._replace(matcher=with_more_room(state.matcher))


@dataclass(frozen=True)
class CORN(_Matching):
    """Match the windows whose correlation with the latest is at least `rho`.

    Like `bnn` and `bk`, it holds even weights until `window` + 2 periods are known or if
    nothing matches, and the most even of the best CRPs where several tie.
    """

    rho: float = parameter(0.1, "least correlation", at_least=-1, at_most=1)
    mixture: bool = parameter(False, "buy and hold over the windows from 1 up (CORN-U)")
    top: int | None = parameter(
        None, "CORN-K: the richest so many of the windows with rho 0, 0.1, ..., 0.9", at_least=1
    )

    name = "corn"
    about = About(
        "heuristic",
        "Best CRP after correlated windows",
        "t d^2",
        "Li, Hoi and Gopalkrishnan (2011)",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.top and self.rho != CORN.rho:
            raise InputError("corn: top tries each rho itself, so give only one of them.")

    def implementation(self) -> Strategy:
        if self.top:
            experts = CORN(self.window)._over_windows(rho=[tenths / 10 for tenths in range(10)])
            return Allocated(tuple(experts), Richest(self.top))
        return Experts(tuple(self._over_windows(rho=[self.rho]))) if self.mixture else self

    def _matches(self, work: Workload) -> float:
        common = work.correlation
        variance = (common**2 + (1 - common) ** 2 / work.n_assets) / self.window
        return work.periods / 2 * NormalDist(0, math.sqrt(variance)).cdf(-self.rho)

    def initial_state(self, setting: Setting) -> State:
        return self._state(setting, CORRELATED, self.rho)


@dataclass(frozen=True)
class BNN(_Matching):
    """Match the nearest windows; among equally near ones, the earliest.

    The mixture holds `ftl` and, for each window, `levels` shares of the history from 2% to 52%.
    """

    neighbours: float = parameter(
        10.0, "without mixture: a count, or a share below 1", above=0, at_most=1e15
    )
    levels: int = parameter(10, "shares in the mixture", at_least=1, at_most=1000)
    mixture: bool = parameter(True, "buy and hold over windows and shares")

    name = "bnn"
    about = About(
        "heuristic",
        "Best CRP after the nearest windows",
        "t d^2 for each expert",
        "Gyorfi, Udina and Walk (2008)",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mixture and self.neighbours != BNN.neighbours:
            raise InputError("bnn: the mixture sets neighbours itself, so add mixture=false.")

    def implementation(self) -> Strategy:
        if not self.mixture:
            return self
        shares = np.linspace(0.02, 0.52, self.levels).tolist()
        return Experts((FTL(), *self._over_windows(neighbours=shares)))

    def _matches(self, work: Workload) -> float:
        half = work.periods / 2
        return self.neighbours * half if self.neighbours < 1 else min(self.neighbours, half)

    def initial_state(self, setting: Setting) -> State:
        return self._state(setting, NEAREST, self.neighbours)


@dataclass(frozen=True)
class BK(_Matching):
    """Match the windows within `radius` of the latest, in Euclidean distance.

    The mixture holds `ftl` and, for each window, the radii `radius` / 1, ..., `radius` / `levels`.
    """

    radius: float = parameter(1.0, "largest distance", above=0)
    levels: int = parameter(10, "radii in the mixture", at_least=1, at_most=1000)
    mixture: bool = parameter(True, "buy and hold over windows and radii")

    name = "bk"
    about = About(
        "heuristic",
        "Best CRP after windows within a radius",
        "t d^2 for each expert",
        "Gyorfi, Lugosi and Udina (2006)",
    )
    operations_per_candidate = 10.0

    def implementation(self) -> Strategy:
        if not self.mixture:
            return self
        radii = [self.radius / level for level in range(1, self.levels + 1)]
        return Experts((FTL(), *self._over_windows(radius=radii)))

    def _matches(self, work: Workload) -> float:
        terms = self.window * work.n_assets  # The squared distance is nearly a chi-square.
        reach = min(self.radius / work.volatility, 1e9) ** 2 * (1 - work.correlation) / 2
        return work.periods / 2 * NormalDist(terms, math.sqrt(2 * terms)).cdf(reach)

    def initial_state(self, setting: Setting) -> State:
        return self._state(setting, WITHIN, self.radius)
