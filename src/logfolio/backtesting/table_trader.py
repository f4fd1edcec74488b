"""Trading to the rows of a table of weights."""

import numpy as np
import pandas as pd

from logfolio.backtesting.books import COMPLY, TRADE, Block, Page
from logfolio.backtesting.terms import Terms
from logfolio.backtesting.trader import Trader
from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.data.dates import label
from logfolio.data.listing import FROZEN
from logfolio.data.market import CASH, Market
from logfolio.data.timing import latest_rows
from logfolio.learning.setting import Change, Setting


class TableTrader(Trader):
    """A row is traded at the first scheduled moment that is `delay` periods after its date."""

    def __init__(self, table: pd.DataFrame, market: Market, terms: Terms, setting: Setting) -> None:
        super().__init__(setting, terms.band, fully_invested=False)
        if market.cash_rate is not None or CASH not in market.names:
            table = table.drop(columns=CASH, errors="ignore")
        self.rows = np.zeros((len(table) + 1, market.n_assets))
        """The last is all cash, for the time before the table begins."""
        self.rows[:-1, market.positions(table.columns) if table.shape[1] else []] = table
        if market.cash_column is not None:
            self.rows[:, market.cash_column] = np.maximum(0, 1 - self.rows.sum(axis=1))
        decided = latest_rows(table.index, market.index, market.opened, "Weights")
        if decided[-1] < 0:
            raise InputError(
                f"The weights begin at {label(table.index[0])}, after the market's end at "
                f"{label(market.index[-1])}."
            )
        moments, due = np.arange(len(decided)), terms.schedule(market)
        due[: market.opening + 1] = True
        last_due = np.maximum.accumulate(moments * due)
        self.row_at = np.where(
            last_due >= terms.delay, decided[np.maximum(last_due - terms.delay, 0)], -1
        )
        self.is_new = np.diff(self.row_at, prepend=-2) != 0
        self.positions = setting.positions
        if len(market.status):
            self._finish_after_gaps(market.status, due)

    def _finish_after_gaps(self, status: Array, due: Array) -> None:
        """A row that met a frozen asset is traded again once that can be."""
        waiting, involved = np.zeros(status.shape[1], bool), np.zeros(status.shape[1], bool)
        for moment in np.flatnonzero(due).tolist():
            if self.is_new[moment]:
                wanted = self.rows[self.row_at[moment]] > 0
                waiting = (status[moment] == FROZEN) & (wanted | involved | waiting)
                involved = wanted
            elif waiting.any() and (thawed := waiting & (status[moment] != FROZEN)).any():
                self.is_new[moment], waiting = True, waiting & ~thawed

    def advance(self, block: Block, page: Page) -> None:
        moments = slice(block.first, block.first + len(block.due))
        targets = self.rows[self.row_at[moments]].take(self.positions, axis=1)
        due = (block.due & COMPLY) | (self.is_new[moments] * np.int8(TRADE))
        self._book(block._replace(due=due), targets, page)

    def relist(self, change: Change) -> None:
        super().relist(change)
        self.positions = change.setting.positions
