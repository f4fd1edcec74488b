"""Side information: a learner of its own for each state of the world."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.core.parameters import parameter
from logfolio.learning.built_in import compiled_loop
from logfolio.learning.catalogue import strategy as as_strategy
from logfolio.learning.effort import Effort, Workload
from logfolio.learning.learner import Learner
from logfolio.learning.loop import Loop, Now, Report, Round, loop_over, planned, play_proposals
from logfolio.learning.news import MissingSignal, SignalKind, value_of
from logfolio.learning.setting import Change, Setting, SoFar
from logfolio.learning.strategy import About, Strategy
from logfolio.strategies.mixtures.mix import Composite

CHUNK = 4096
MOST_STATES = 1000
UNKNOWN = math.inf
"""The state before the signal's first value."""


@dataclass
class State:
    setting: Setting
    learners: dict[float, Learner]
    current: float
    """The state of the coming period."""


@dataclass(frozen=True)
class ByState(Strategy):
    """Only the learner of the state that `signal` shows before a period plays it and learns.

    Against the best CRP for each state, and so against the best CRP, regret is at most the sum
    of the learners' bounds. The time before the signal's first value is a state of its own.
    """

    base: Any = parameter("lb-ftrl", "the strategy that each state runs")
    signal: str | None = parameter(None, "its name; the market's only one if none")

    name = "by-state"
    about = About(
        "mixture",
        "One learner for each value of a signal",
        "its base's",
        "Cover and Ordentlich (1996)",
        "the sum of the states' bounds, against the best CRP for each state",
        newcomer="what its base gives it",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["base"] = checked_base(self.name, self.base)

    @property
    def parts(self) -> Sequence[Strategy]:
        return (self.base,)

    def within_limits(self) -> Strategy | None:
        limited = self.base.within_limits()
        return None if limited is None else self.replace(base=limited)

    def shortest_horizon(self, n_assets: int) -> None:
        return None

    def effort(self, work: Workload) -> Effort:
        operations, numbers = self.base.implementation().effort(work)
        per_period = 3e4 if work.has_gaps else 200 + 25 * work.n_assets
        return Effort(operations + work.periods * per_period, numbers)

    def signals_read(self, kinds: Mapping[str, SignalKind]) -> Sequence[str]:
        names = list(kinds) if self.signal is None else [self.signal]
        if names and names[0] not in kinds:
            raise MissingSignal(names[0], kinds)
        if len(names) > 1 or (names and kinds[names[0]].by_asset):
            raise InputError("by-state needs one signal of the whole market, as in signal=NAME.")
        return names

    def initial_weights(self, setting: Setting) -> ArrayLike:
        return np.asarray(self.base.implementation().first_weights(setting))

    def initial_state(self, setting: Setting) -> State:
        feed = setting.feed
        names = self.signals_read(feed.kinds) if feed.kinds else ()
        first = [feed.values(name, setting.moment - 1, 1, setting.positions)[0] for name in names]
        return State(setting, {}, float(_states(np.reshape(first, (1, len(names))))[0]))

    def loop(self, report: Report) -> Loop:
        def step(state: State, now: Now, w: Array) -> None:
            self._learner(state, state.current).update(now.relatives)
            signal = float(now.signals[0]) if len(now.signals) else UNKNOWN
            state.current = UNKNOWN if math.isnan(signal) else signal
            w[:] = self._learner(state, state.current).round.weights

        def plan(state: State, block: Array, played: Round, rows: slice) -> tuple[Array, int]:
            seen = played.signals[rows] if played.signals.size else block[rows, :0]
            return self._learn(state, block[rows], _states(seen)), int(played.scalars["periods"])

        singly = loop_over(step, report, False)
        at_once = planned(compiled_loop(play_proposals, report), plan, CHUNK)

        def loop(block: Array, start: int, stop: int, *rest: Any) -> int:
            # What fills a gap depends on the weights, and so on each period before it.
            sums = rest[2].scalars
            gaps = np.isnan(block[start:stop]).any() or (sums["gaps"] and not sums["settled"])
            return (singly if gaps else at_once)(block, start, stop, *rest)

        return loop

    def _learn(self, state: State, rows: Array, following: Array) -> Array:
        """The weights after each row, given the state that each row is followed by."""
        states = np.append(state.current, following)
        weights = np.empty((len(states), rows.shape[1]))
        for value in np.unique(states).tolist():
            learner, own = self._learner(state, value), np.flatnonzero(states == value)
            after = np.empty((np.count_nonzero(own < len(rows)) + 1, rows.shape[1]))
            after[0] = learner.round.weights
            learner.learn(rows[own[: len(after) - 1]], after[1:])
            weights[own] = after[: len(own)]
        state.current = float(states[-1])
        return weights[1:]

    def _learner(self, state: State, value: float) -> Learner:
        if value not in state.learners:
            if len(state.learners) == MOST_STATES:
                raise InputError(f"The signal of by-state has over {MOST_STATES} values. Bin it.")
            state.learners[value] = Learner(self.base.implementation(), state.setting)
        return state.learners[value]

    def resize(self, state: State, weights: Array, change: Change) -> State:
        state.setting = change.setting
        for value, learner in list(state.learners.items()):
            if learner.periods:
                learner.resize(change)
            else:
                del state.learners[value]
        weights[:] = self._learner(state, state.current).round.weights
        return state

    def bound(self, state: State, so_far: SoFar) -> float | None:
        bounds = [learner.regret_bound for learner in state.learners.values() if learner.periods]
        return None if None in bounds else sum(filter(None, bounds))

    def details(self, state: State, so_far: SoFar) -> dict[str, Any]:
        kinds = state.setting.feed.kinds
        if not kinds:
            return {"note": "The market has no signal, so by-state is just its base."}
        kind = kinds[self.signals_read(kinds)[0]]
        states = {
            None if value == UNKNOWN else value_of(value, kind): {
                "periods": learner.periods,
                "regret_bound": learner.regret_bound,
                "weights": learner.weights,
            }
            for value, learner in state.learners.items()
        }
        return {"states": states}


def checked_base(name: str, spec: Strategy | str) -> Strategy:
    """A strategy that can run on any part of a market's periods, without books."""
    base = as_strategy(spec)
    informed = base.needs_holdings or base.implementation().reads_signals
    if base.hindsight or informed or isinstance(base, Composite):
        raise InputError(f"{name} needs a base that learns from its own relatives alone.")
    return base


def _states(signals: Array) -> Array:
    if not signals.shape[1]:
        return np.full(len(signals), UNKNOWN)
    return np.where(np.isnan(signals[:, 0]), UNKNOWN, signals[:, 0])
