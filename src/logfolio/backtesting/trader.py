"""A strategy with books of its own, on the assets that are listed."""

from typing import Any, NamedTuple

import numpy as np

from logfolio.backtesting.books import Block, Books, Page, book, carry_books, new_books
from logfolio.backtesting.compliance import Compliance, new_compliance
from logfolio.backtesting.tours import Tour
from logfolio.core.arrays import Array
from logfolio.learning.learner import Learner
from logfolio.learning.setting import Change, Setting
from logfolio.learning.strategy import Strategy
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.dense import copy

LONGEST_DELAY_AHEAD = 8
"""A longer one leaves too many targets pending to keep them for every leg of a tour."""


class Trader:
    """The books, and what every source of targets does with them."""

    def __init__(self, setting: Setting, band: float, fully_invested: bool) -> None:
        self.books = new_books(setting.fee, band, fully_invested)
        region = setting.limits
        self.limits = None if region is None else new_compliance(region)

    def advance(self, block: Block, page: Page) -> None:
        """Trade through the block. A block without periods changes nothing."""
        raise NotImplementedError

    def travel(self, tour: Tour, holdings: Array) -> None:
        """Trade through the tour. `holdings` were really held at its end, by column; or empty."""
        for (block, page), change in zip(tour.blocks(holdings), tour.changes, strict=True):
            self.advance(block, page)
            self.relist(change)

    def relist(self, change: Change) -> None:
        old, setting = self.books, change.setting
        lines = np.empty((3, setting.n_assets))
        self.books = Books(lines[0], lines[1], lines[2], old.scalars)
        carry_books(old, change.source, setting.columns.fees, setting.positions, self.books)
        if self.limits and (region := setting.limits):
            self.limits = new_compliance(region, self.limits)

    def bound(self) -> float | None:
        """The bound on regret, if every period has held its target."""
        return None

    def details(self) -> dict[str, Any]:
        return {}

    def _book(self, block: Block, targets: Array, page: Page) -> None:
        book(self.books, self.limits, block.frozen, block, targets, page, 0, len(block.due))


class DelayingTrader(Trader):
    """Trades to each period's chosen weights, `delay` periods after they were chosen."""

    in_step = False
    """Whether the weights may depend on the books. If not, they are chosen in advance."""

    def __init__(self, setting: Setting, band: float, delay: int) -> None:
        super().__init__(setting, band, fully_invested=True)
        # The first weights need no signal, so they are the target until one arrives.
        self.pending = np.tile(self._start(setting), (delay + 1, 1))
        """The targets of this moment and the next ones."""

    def advance(self, block: Block, page: Page) -> None:
        periods, waiting = len(block.relatives), len(self.pending)
        targets = np.empty((waiting + periods, self.pending.shape[1]))
        targets[:waiting] = self.pending
        self._choose_and_book(block, targets, targets[waiting:], page)
        self.pending = targets[periods:].copy()

    def travel(self, tour: Tour, holdings: Array) -> None:
        waiting, first = len(self.pending), tour.span.start
        if self.in_step or self.limits or len(holdings) or waiting > LONGEST_DELAY_AHEAD + 1:
            super().travel(tour, holdings)
            return
        # The books need nothing from Python at a change, so they can follow when all is chosen.
        flat = np.empty(tour.edges(waiting)[-1])
        tables = tour.tables(tour.legs.relatives), tour.tables(flat, waiting)
        for relatives, targets, change in zip(*tables, tour.changes, strict=True):
            targets[:waiting] = self.pending
            self._choose(relatives, first, targets[waiting:])
            self.pending, first = targets[-waiting:], change.setting.moment
            self._carry_pending(change)
        self.books = tour.book(self.books, flat, waiting)

    def relist(self, change: Change) -> None:
        super().relist(change)
        self._carry_pending(change)

    def _carry_pending(self, change: Change) -> None:
        if len(change.newcomers) == change.size:
            self.pending = np.tile(self._start(change.setting), (len(self.pending), 1))
        elif len(self.pending) == 1:
            self.pending = self._resize(change)[None]
        else:
            self.pending = np.vstack([change.carry(self.pending[:-1]), self._resize(change)])

    def _start(self, setting: Setting) -> Array:
        """The first weights, for assets that have no past in common with any before."""
        raise NotImplementedError

    def _resize(self, change: Change) -> Array:
        raise NotImplementedError

    def _choose_and_book(self, block: Block, targets: Array, chosen: Array, page: Page) -> None:
        """`chosen` is the part of `targets` that takes the weights after each period."""
        self._choose(block.relatives, block.first, chosen)
        self._book(block, targets, page)

    def _choose(self, relatives: Array, first: int, chosen: Array) -> None:
        """Write the weights after each of these periods, which begin at the moment `first`."""
        raise NotImplementedError


class LearningTrader(DelayingTrader):
    """A learner chooses the weights."""

    def __init__(self, strategy: Strategy, setting: Setting, band: float, delay: int) -> None:
        limited = None if setting.columns.limits is None else strategy.within_limits()
        self.rule = limited or strategy.implementation()
        self.has_theorem = setting.columns.limits is None or limited is not None
        self.in_step = self.rule.needs_holdings or self.rule.takes_news
        self.learner: Learner | None = None
        self.tape: Array | None = None
        """Where wanted, the weights chosen at each moment, for a `ReplayingTrader`."""
        super().__init__(setting, band, 0 if self.rule.only_drifts else delay)

    def start_tape(self, moment: int, shape: tuple[int, int]) -> None:
        self.tape = np.zeros(shape)
        self._taped(moment, self.pending[-1])

    def _start(self, setting: Setting) -> Array:
        self.learner = Learner(self.rule, setting) if setting.n_assets else None
        return self._taped(
            setting.moment, self.learner.round.weights if self.learner else np.empty(0)
        )

    def _resize(self, change: Change) -> Array:
        assert self.learner
        self.learner.resize(change)
        return self._taped(change.setting.moment, self.learner.round.weights)

    def _taped(self, moment: int, weights: Array) -> Array:
        if self.tape is not None:
            self.tape[moment, : len(weights)] = weights
        return weights

    def _choose_and_book(self, block: Block, targets: Array, chosen: Array, page: Page) -> None:
        if self.learner and len(chosen) and self.in_step:
            books = _InStep(self.books, self.limits, block, targets, page)
            self.learner.learn(block.relatives, chosen, _book_and_report, books)
        else:
            super()._choose_and_book(block, targets, chosen, page)

    def _choose(self, relatives: Array, first: int, chosen: Array) -> None:
        if self.learner and len(chosen):
            self.learner.learn(relatives, chosen)
        if self.tape is not None:
            _rows_after(self.tape, first, chosen)[:] = chosen

    def bound(self) -> float | None:
        return self.learner.regret_bound if self.learner and self.has_theorem else None

    def details(self) -> dict[str, Any]:
        return self.learner.details if self.learner else {}


class ReplayingTrader(DelayingTrader):
    """The weights come from the tape of an earlier run, which spares learning them again."""

    def __init__(self, tape: Array, setting: Setting, band: float, delay: int) -> None:
        self.tape = tape
        super().__init__(setting, band, delay)

    def _start(self, setting: Setting) -> Array:
        return np.asarray(self.tape[setting.moment, : setting.n_assets])

    def _resize(self, change: Change) -> Array:
        return self._start(change.setting)

    def _choose(self, relatives: Array, first: int, chosen: Array) -> None:
        chosen[:] = _rows_after(self.tape, first, chosen)


def _rows_after(tape: Array, moment: int, like: Array) -> Array:
    return tape[moment + 1 : moment + 1 + len(like), : like.shape[1]]


class _InStep(NamedTuple):
    books: Books
    limits: Compliance | None
    block: Block
    targets: Array
    page: Page


@kernel
def _book_and_report(both: _InStep, t: int, holdings: Array) -> None:
    block = both.block
    book(both.books, both.limits, block.frozen, block, both.targets, both.page, t, t + 1)
    copy(both.books.holdings, holdings)
