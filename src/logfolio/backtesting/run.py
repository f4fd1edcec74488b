"""A run: one strategy taken through a market, on some terms."""

import time
from bisect import bisect_right
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from logfolio.backtesting import snapshots
from logfolio.backtesting.books import COMPLY, ENTRY, TRADE, Page, set_holdings
from logfolio.backtesting.costs import check_effort, effort_of, relisting_of
from logfolio.backtesting.dispatch import members_of, trader_for
from logfolio.backtesting.feed import MarketFeed
from logfolio.backtesting.mixing import MixingTrader, labelled
from logfolio.backtesting.terms import Terms
from logfolio.backtesting.tours import MOST_LEGS, Tour
from logfolio.backtesting.trader import LearningTrader, ReplayingTrader, Trader
from logfolio.backtesting.universe import block_of, scatter, setting_at
from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.core.pacing import PIECE_SECONDS, paced
from logfolio.data.market import Market
from logfolio.learning.rule import every_part
from logfolio.learning.setting import Columns, Setting
from logfolio.learning.strategy import Strategy
from logfolio.strategies.benchmarks.constant import CRP

BLOCK_NUMBERS = 2**16
"""A learner runs this far ahead of the books, so that its weights stay in cache."""
TAPE_SECONDS = 0.1
"""A run that takes longer keeps its learner's choices, for runs on other terms."""
_NONE = np.empty(0)


class NextTrade(NamedTuple):
    weights: Array
    """What to hold from now on, by column. What they lack of 1 is cash."""
    due: bool
    """False where the schedule or the band says to leave the holdings as they are."""


class Run:
    """It can be advanced, asked for the next trade, told its holdings, saved and restored."""

    def __init__(
        self,
        strategy: Strategy,
        market: Market,
        terms: Terms,
        keep_weights: bool = True,
        tape: Array | None = None,
    ) -> None:
        self.strategy, self.terms = strategy, terms
        self.market = market = terms.market_for(market)
        market.check_shapes()
        region = terms.limits.region(market) if terms.limits else None
        rates, changing = terms.rates(market), bool(market.listing_changes)
        self._columns = Columns(market.names, rates, MarketFeed(market), region, True, changing)
        self._scheduled = terms.schedule(market)
        self._due = self._scheduled * np.int8(TRADE | COMPLY)
        self.effort = effort = effort_of(strategy if tape is None else CRP(), market)
        recorded = market.periods * (4 + keep_weights * market.n_assets)
        check_effort(strategy, market, effort._replace(numbers=effort.numbers + recorded))
        self._first_piece = int(market.periods * min(1, PIECE_SECONDS / 5 / effort.seconds))

        self.period = market.opening
        """How many periods are behind it."""
        self._setting = setting_at(market, self.period, self._columns, market.periods - self.period)
        # A tape spares the learning, but not the work at each listing.
        spared = effort.seconds - 2 * relisting_of(market).seconds
        self._trader = self._first_trader(tape, keep_weights and spared > TAPE_SECONDS)
        self.entries = np.empty(market.periods, ENTRY)
        """Each period's line in the books, once the run has passed it."""
        self.entries[: self.period] = (1.0, 1.0, 0.0, 0.0)
        allocate = np.zeros if len(market.status) else np.empty
        self.weights = allocate(market.values.shape) if keep_weights else None
        """What was held in each period."""

    def _first_trader(self, tape: Array | None, worth_a_tape: bool) -> Trader:
        market, terms = self.market, self.terms
        if tape is not None:
            return ReplayingTrader(tape, self._setting, terms.band, min(terms.delay, len(tape)))
        trader = trader_for(self.strategy, market, terms, self._setting)
        # A user's strategy may read the fee, and so may choose other weights on other terms.
        if worth_a_tape and isinstance(trader, LearningTrader) and self.strategy.is_built_in:
            rule = trader.rule
            if not (
                trader.in_step
                or rule.only_drifts
                or any(p.needs_holdings for p in every_part(rule))
            ):
                trader.start_tape(self.period, (market.periods + 1, market.most_listed))
        return trader

    def advance(
        self,
        stop: int | None = None,
        progress: Callable[[int, int], object] | None = None,
        holdings: Array | None = None,
    ) -> None:
        """Go on until `stop` periods are behind, by default all.

        `holdings` are the shares of wealth by column that were really held then. They replace
        the books' own, for the band and for a strategy that trades from its holdings.
        """
        periods = self.market.periods
        stop = periods if stop is None else min(stop, periods)
        if holdings is not None and np.shape(holdings) != (self.market.n_assets,):
            raise InputError(f"Expected holdings of {self.market.n_assets} assets.")
        told = _NONE if holdings is None else np.asarray(holdings, float)
        for _, end in paced(self.period, stop, self._first_piece):
            overdue = time.monotonic() + 4 * PIECE_SECONDS
            while self.period < end:
                reached, changes = self._next_stretch(end)
                if changes:
                    self._take_tour(changes, told if reached == stop else _NONE)
                else:
                    self._take_block(reached, told if reached == stop else _NONE)
                self.period = reached
                # A piece runs late where a strategy turns to a dearer way.
                if progress and (reached == end or time.monotonic() > overdue):
                    progress(reached, periods)
        if len(told):
            set_holdings(self._trader.books, told[self._setting.positions])

    def _next_stretch(self, end: int) -> tuple[int, list[int]]:
        """Where it ends, and the moments in it at which assets list or delist."""
        stop = min(end, self.period + max(64, BLOCK_NUMBERS // (self.market.most_listed + 1)))
        changes = self.market.listing_changes
        first = bisect_right(changes, self.period)
        changes = changes[first : min(bisect_right(changes, stop), first + MOST_LEGS)]
        return changes[-1] if changes else stop, changes

    def _take_block(self, stop: int, holdings: Array) -> None:
        market, positions, start = self.market, self._setting.positions, self.period
        block = block_of(market, positions, start, stop - start, self._due[start:stop], holdings)
        if self.weights is not None and len(positions) == market.n_assets:
            self._trader.advance(block, Page(self.weights[start:stop], self.entries[start:stop]))
        else:
            page = Page(np.empty(block.relatives.shape), self.entries[start:stop])
            self._trader.advance(block, page)
            if self.weights is not None:
                scatter(page.weights, positions, self.weights[start:stop])

    def _take_tour(self, changes: list[int], holdings: Array) -> None:
        tour = Tour(self.market, self._setting, self.period, changes, self._due, self.entries)
        self._trader.travel(tour, holdings)
        self._setting = tour.changes[-1].setting
        if self.weights is not None:
            tour.write_weights(self.weights)

    def next_trade(self) -> NextTrade:
        """The trade at the present moment. Asking changes nothing."""
        positions, now = self._setting.positions, self.period
        block = block_of(self.market, positions, now, 0, self._due[now : now + 1], _NONE)
        page = Page(np.empty((1, len(positions))), np.zeros(1, ENTRY))
        self._trader.advance(block, page)
        weights = np.zeros(self.market.n_assets)
        weights[positions] = page.weights[0]
        return NextTrade(weights, bool(page.entries["traded"][0] > 1e-12))

    def again(self, terms: Terms, keep_weights: bool = False) -> Run:
        """The whole run on other terms. Where those cannot change the weights that a costly
        strategy chose, it is not run again, and the new run has no bound or details."""
        run = Run(self.strategy, self.market, terms, keep_weights, self._tape_for(terms))
        run.advance()
        return run

    def seconds_again(self, terms: Terms) -> float:
        """A rough forecast of `again`."""
        strategy = self.strategy if self._tape_for(terms) is None else CRP()
        return effort_of(strategy, self.market).seconds

    def _tape_for(self, terms: Terms) -> Array | None:
        alike = terms.limits == self.terms.limits and terms.market_for(self.market) is self.market
        finished = self.period == self.market.periods
        return getattr(self._trader, "tape", None) if alike and finished else None

    @property
    def holds_its_targets(self) -> bool:
        """Whether no gap or trading rule comes between the strategy and its holdings."""
        terms = self.terms
        return not (terms.band or terms.delay or self.market.has_gaps) and bool(
            self._scheduled.all()
        )

    @property
    def regret_bound(self) -> float | None:
        return self._trader.bound() if self.holds_its_targets else None

    @property
    def details(self) -> dict[str, Any]:
        details = self._trader.details()
        if isinstance(self._trader, MixingTrader):
            return labelled(details, [part.spec for part in members_of(self.strategy)], self.market)
        return details

    @property
    def largest_breach(self) -> float:
        limits = self._trader.limits
        return float(limits.scalars["largest_breach"]) if limits else 0.0

    @property
    def most_waiting(self) -> float:
        """The largest share of wealth that the caps left no room for."""
        limits = self._trader.limits
        return float(limits.scalars["most_waiting"]) if limits else 0.0

    def save(self) -> bytes:
        """The state of a built-in strategy's run, without the lines that it has written."""
        return snapshots.snapshot(self._state(), self._shared())

    def restore(self, saved: bytes) -> bool:
        """Go on from what `save` gave on this market's past, if that is whole and fits."""
        try:
            return self._resume(*snapshots.restored(saved, self._shared()))
        except Exception:  # Damage can raise nearly anything, and a replay is always right.
            return False

    def take_over(self, earlier: Run) -> bool:
        """Like `restore`, from a run on this market's past that is of no further use."""
        # A strategy that is told dates or signals keeps hold of its market.
        tied = self.market.signals or any(part.takes_news for part in every_part(self.strategy))
        return not tied and self._resume(*earlier._state())

    def _state(self) -> tuple[str, int, Setting, Trader]:
        return self._outline(), self.period, self._setting, self._trader

    def _resume(self, outline: str, period: int, setting: Setting, trader: Trader) -> bool:
        if outline != self._outline() or period > self.market.periods or self.strategy.hindsight:
            return False
        listed = setting_at(self.market, period, self._columns, 1).positions
        if fits := np.array_equal(listed, setting.positions):
            self.period, self._setting, self._trader = period, setting, trader
        return fits

    def _shared(self) -> dict[str, object]:
        return {"columns": self._columns, "feed": self._columns.feed}

    def _outline(self) -> str:
        """What shaped the state, beside the market's past."""
        market = self.market
        horizon = market.periods if self.strategy.needs_horizon else None
        delay, changes = min(self.terms.delay, market.periods + 1), bool(market.listing_changes)
        facts = (
            self.terms,
            market.names,
            list(market.signals),
            market.opening,
            horizon,
            delay,
            changes,
        )
        return f"{self.strategy.written(defaults=True)} {facts}"
