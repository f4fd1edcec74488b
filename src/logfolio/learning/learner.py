"""The learner: a strategy in the middle of a run."""

import copy
import math
import threading
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.core.pacing import paced
from logfolio.core.threads import stop_if_abandoned
from logfolio.learning.loop import (
    Loop,
    Report,
    Round,
    new_round,
    no_report,
    report_again,
    resized_round,
)
from logfolio.learning.news import GivenFeed
from logfolio.learning.own_steps import informed_loop, plain_loop
from logfolio.learning.rows import checked_rows
from logfolio.learning.rule import Rule
from logfolio.learning.setting import Change, Setting, SoFar, declared_setting
from logfolio.numerics.compiler.kernels import specialised

NOTHING = np.empty((0, 0))


class Learner:
    """Holds `weights`, and changes them with each `update`. Made by `Strategy.start`.

    A strategy that needs the horizon and is not told it starts afresh with twice the
    horizon whenever one runs out, and the bounds of those epochs add up.
    """

    _loops: dict[Report, Loop]
    _tied: Loop | None
    """The loop without books, tied to the types of the present state, which it does not check."""

    def __init__(self, strategy: Rule, setting: Setting) -> None:
        self.strategy = strategy
        self.doubling = False
        if setting.horizon is None and strategy.needs_horizon:
            setting = setting.with_horizon(strategy.shortest_horizon(setting.n_assets))
            self.doubling = setting.horizon is not None
        self.setting = setting
        self.first_period = setting.moment
        self.periods = 0
        """How many periods it has seen."""
        self.interrupted = False
        self.epoch_start = 0
        self.earlier_bound = 0.0
        self.labels: list[str] = []
        """Those of the first labelled relatives, by which later ones are matched."""
        self.round = new_round(strategy.first_weights(setting), float(setting.columns.priced))
        self.state = strategy.initial_state(setting)
        self.past = NOTHING
        """For each period the portfolio's own return, and what else a replay would need."""
        if setting.columns.changing:
            replays = type(strategy).resize is Rule.resize
            self.past = np.zeros((64, 1 + 2 * setting.n_assets * replays))
        self.newcomer: Learner | None = None
        self._forget_code()

    @property
    def weights(self) -> Array:
        """What to hold now."""
        return self.round.weights.copy()

    def update(self, relatives: ArrayLike, signals: Mapping[str, Any] | None = None) -> None:
        """Learn from one period's relatives, or from a block of periods.

        NaN marks an asset without a quote. Relatives that are refused change nothing.
        `signals` are those known at the end of these periods, and stay until they are replaced.
        """
        with self._lock:
            block = checked_rows(relatives, len(self.round.weights), self.labels)
            if signals is not None and isinstance(feed := self.setting.feed, GivenFeed):
                if not signals.keys() <= feed.kinds.keys():  # Compiled steps know them by place.
                    self._loops, self._tied = {}, None
                feed.give(signals, len(self.round.weights))
            if len(block) == 1:
                self._run(self._tied or self._tie(block), block, NOTHING, None)
                return
            for start, stop in paced(0, len(block)):
                self._run(self._loop(no_report), block[start:stop], NOTHING, None)

    def learn(
        self, block: Array, out: Array = NOTHING, report: Report = no_report, books: Any = None
    ) -> None:
        """`update` for valid rows. It writes the weights after each to `out`, and has
        `report` keep the `books` in step."""
        size = len(self.round.weights)
        if block.shape[1:] != (size,) or (len(out) and out.shape != block.shape):
            raise InputError(f"Expected {size} assets, not arrays of {block.shape}, {out.shape}.")
        with self._lock:
            if report is no_report and _is_plain(block) and _is_plain(out):
                self._run(self._tied or self._tie(block), block, out, None)
            else:
                self._run(self._loop(report), block, out, books)

    def resize(self, change: Change) -> None:
        """Go on with the assets that are listed now."""
        stop_if_abandoned()
        setting, source, newcomers = change[:3]
        own = self.past[: self.periods, 0]
        change = Change(setting, source, newcomers, own, self._newcomer_state)
        rule, before, tied = self.strategy, self.state, self._tied
        self.setting, self._tied = setting, None
        if type(rule).loop is Rule.loop:  # A user's step is told the assets' names.
            self._loops = {}
        self.round = resized_round(self.round, source, newcomers)
        if self.past.shape[1] > 1:
            self._replay(change)
            return
        self.state = rule.resize(before, self.round.weights, change)
        if rule.has_same_types(before, self.state):
            self._tied = tied

    @property
    def regret_bound(self) -> float | None:
        """The proven bound on regret so far, or None where no theorem covers the run."""
        with self._lock:
            bound = self.earlier_bound + self._epoch_bound()
        return bound if math.isfinite(bound) else None

    @property
    def details(self) -> dict[str, Any]:
        """What else the strategy knows of the run, such as local norms or its error."""
        with self._lock:
            return self.strategy.details(self.state, self._so_far())

    def copy(self) -> Self:
        with self._lock:
            return copy.deepcopy(self)

    __copy__ = copy

    def skip_to(self, periods: int, state: Any) -> None:
        """Take on the state that so many periods have led to."""
        self.state, self.periods, self.round.scalars["periods"] = state, periods, periods
        self._tied = None

    def _run(self, loop: Loop, block: Array, out: Array, books: Any) -> None:
        if self.interrupted:
            self.periods = self.epoch_start + int(self.round.scalars["periods"])
            loop = self._pause(loop)
        self.interrupted = True  # Until the end is reached, as Ctrl-C may prevent.
        start, rows = 0, len(block)
        if 0 < len(self.past) < self.periods + rows:
            room = np.zeros((self.periods + rows, self.past.shape[1]))
            self.past = np.concatenate([self.past, room])
        played = self._with_signals(rows) if self._reads_signals else self.round
        while start < rows:
            if start:
                stop_if_abandoned()
            stop = min(rows, start + self._left_of_epoch()) if self.doubling else rows
            reached = loop(block, start, stop, out, self.past, played, self.state, books)
            self.periods, start = self.periods + abs(reached) - start, abs(reached)
            if reached < 0 or (self.doubling and not self._left_of_epoch()):
                loop = self._pause(loop)
                if len(out):
                    out[start - 1] = self.round.weights
        self.interrupted = False

    def _left_of_epoch(self) -> int:
        return self.epoch_start + (self.setting.horizon or 0) - self.periods

    def _pause(self, loop: Loop) -> Loop:
        """Do what is due between two periods, and return a loop that fits the new state."""
        if loop is self._tied:
            loop = self._loop(no_report)
        self._tied = None
        if self.doubling and not self._left_of_epoch():
            self._double()
        elif self.round.scalars["paused"]:
            self.state = self.strategy.between_periods(self.state, self.round.weights)
        self.round.scalars["paused"] = False
        return loop

    def _with_signals(self, rows: int) -> Round:
        feed, first = self.setting.feed, self.first_period + self.periods
        names = self.strategy.signals_read(feed.kinds)
        values = [feed.values(name, first, rows, self.setting.positions) for name in names]
        if not values:
            return self.round
        if len(values[0]) != rows:
            raise InputError("The learner has run past the end of its market's signals.")
        return self.round._replace(signals=np.ascontiguousarray(np.hstack(values)))

    def _newcomer_state(self) -> Any:
        if self.newcomer is None:
            self.newcomer = Learner(self.strategy, declared_setting(1, self.setting.horizon))
        self.newcomer.learn(self.past[self.newcomer.periods : self.periods])
        return self.newcomer.state

    def _replay(self, change: Change) -> None:
        own, relatives, holdings = np.split(self.past, [1, (self.past.shape[1] + 1) // 2], axis=1)
        relatives = change.carry(relatives, own)
        staying = change.carry(holdings)  # They take up the share of those that have left.
        staying *= (holdings.sum(axis=1) / np.maximum(staying.sum(axis=1), 1e-300))[:, None]
        self.past = np.hstack([own, relatives, staying])
        again = Learner(self.strategy, change.setting.fixed(self.first_period))
        for start, stop in paced(0, self.periods, 32):
            again.learn(relatives[start:stop], NOTHING, report_again, self.past[start:stop])
        self.state, self.round.weights[:] = again.state, again.round.weights

    def _so_far(self) -> SoFar:
        periods = self.periods - self.epoch_start
        horizon = self.setting.horizon if self.strategy.needs_horizon else None
        floor = float(self.round.scalars["floor"])
        return SoFar(self.setting.n_assets, periods, horizon or periods, floor)

    def _epoch_bound(self) -> float:
        so_far = self._so_far()
        if so_far.periods == 0:
            return 0.0 if self.periods else math.inf
        if self.round.scalars["gaps"] or so_far.periods > so_far.horizon:
            return math.inf
        bound = self.strategy.bound(self.state, so_far)
        return math.inf if bound is None else float(bound)

    def _double(self) -> None:
        self.earlier_bound += self._epoch_bound()
        self.setting = self.setting.with_horizon(2 * (self.periods - self.epoch_start))
        self.epoch_start = self.periods
        self.round.scalars["periods"] = 0
        self.round.weights[:] = self.strategy.first_weights(self.setting)
        self.state = self.strategy.initial_state(self.setting)

    def _loop(self, report: Report) -> Loop:
        if report not in self._loops:
            rule = self.strategy
            if rule.compiled:
                from logfolio.learning.compiled_steps import compiled_loop  # It brings Numba.

                self._loops[report] = compiled_loop(rule, report, self.setting.feed.kinds)
            elif rule.takes_news:
                self._loops[report] = informed_loop(rule, report, self.setting, self.first_period)
            else:
                self._loops[report] = rule.loop(report) or plain_loop(rule, report, self.setting)
        return self._loops[report]

    def _tie(self, block: Array) -> Loop:
        arguments = block, 0, 1, NOTHING, self.past, self.round, self.state, None
        self._tied = specialised(self._loop(no_report), *arguments)
        return self._tied

    def _forget_code(self) -> None:
        self._reads_signals = self.strategy.reads_signals
        self._lock = threading.RLock()  # Kernels run without the interpreter's own.
        self._loops, self._tied = {}, None

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget_code()

    def __repr__(self) -> str:
        assets = self.setting.n_assets
        return f"<Learner {self.strategy.name}: {assets} assets, {self.periods} periods seen>"


def _is_plain(array: Array) -> bool:
    return array.flags.c_contiguous and array.dtype == float
