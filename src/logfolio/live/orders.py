"""From target weights and real holdings to shares to buy and sell."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from logfolio.core.arrays import Array
from logfolio.numerics.fees import after_fees
from logfolio.numerics.region import Region
from logfolio.output.exports import PathLike, write_tables

_DUST = 1e-9
"""A share of wealth that is only rounding."""
_MOST_PARTNERS = 8


class _Totals(NamedTuple):
    table: pd.DataFrame
    """By asset, sales first: `shares` (negative to sell), `price`, `value` and `fee`."""
    fee: float
    cash_left: float
    """After any withdrawal."""


class Orders(_Totals):
    """It unpacks as its table, fee and cash left."""

    notices: tuple[str, ...] = ()
    """What is stuck, and why else the orders differ from the weights."""
    based_on: str = ""

    @classmethod
    def of(cls, portfolio: Portfolio, shares: Array, assets: "pd.Index[Any]") -> Self:
        value = shares * portfolio.prices
        columns = {"shares": shares, "price": portfolio.prices, "value": value}
        columns["fee"] = np.abs(value) * portfolio.rates
        table = pd.DataFrame(columns, assets.rename("asset"))[shares != 0].sort_values("value")
        left = portfolio.cash_after(shares)
        is_noise = 1e-12 * min(portfolio.cash, 0) <= left < 0
        return cls(table, float(table["fee"].sum()), 0.0 if is_noise else left)

    def to_csv(self, path: PathLike) -> None:
        """Write them for a broker, with the columns that `record` reads."""
        table = self.table.reset_index()
        table.insert(0, "date", self.based_on)
        table.insert(1, "event", np.where(table["shares"] > 0, "buy", "sell"))
        table = table.rename(columns={"value": "amount"})
        # No exponents, no 10.0 shares, and no rounding noise in products.
        for name, digits in {"shares": 17, "price": 17, "amount": 14, "fee": 14}.items():
            write = partial(
                np.format_float_positional, precision=digits, fractional=False, trim="-"
            )
            table[name] = table[name].abs().map(write)
        write_tables({Path(path): table})


class Portfolio(NamedTuple):
    """By column of the market. What cannot be traded has no shares here, and the price 1."""

    shares: Array
    prices: Array
    rates: Array
    tradable: Array
    fixed: Array
    """The value of frozen positions, which count towards the limits."""
    cash: float
    is_cash: Array

    @property
    def free(self) -> float:
        """The wealth that can be traded."""
        return float(self.cash + self.shares @ self.prices)

    def cash_after(self, order: Array) -> float:
        return float(self.cash - order @ self.prices - np.abs(order) * self.prices @ self.rates)

    def values_after(self, order: Array) -> Array:
        risky = (self.shares + order) * self.prices + self.fixed
        return np.where(self.is_cash, self.cash_after(order), risky)


def breach(portfolio: Portfolio, order: Array, limits: Region | None) -> float:
    """By how much money all limits together are missed."""
    if limits is None:
        return 0.0
    values = portfolio.values_after(order)
    wealth = values[~portfolio.is_cash].sum() + portfolio.cash_after(order)
    by_group = np.bincount(limits.group + 1, values, len(limits.caps) + 1)[1:]
    excess = np.concatenate(
        [
            wealth * limits.lower - values,
            values - wealth * limits.upper,
            by_group - wealth * limits.caps,
        ]
    )
    return float(excess[excess > _DUST * wealth].sum())


def wanted_shares(portfolio: Portfolio, target: Array) -> Array:
    """The exact trade to `target`, in shares of the free wealth. What it lacks of 1 is cash."""
    values = portfolio.shares * portfolio.prices
    # `after_fees` needs some wealth to be left.
    if portfolio.cash_after(-portfolio.shares) <= 1e-12 * values.sum():
        return -portfolio.shares
    wealth = after_fees(portfolio.free, target, values, portfolio.rates)
    wanted = wealth * target / portfolio.prices - portfolio.shares
    return np.where((np.abs(wanted) * portfolio.prices > _DUST * wealth) | (target == 0), wanted, 0)


class Rounding:
    """Finds an order near the wanted one that can be placed, is paid for and is within limits."""

    def __init__(
        self, portfolio: Portfolio, wanted: Array, limits: Region | None, whole: bool, least: Array
    ) -> None:
        """`least` is the smallest value of an order in each asset."""
        self.portfolio, self.wanted, self.limits, self.whole = portfolio, wanted, limits, whole
        held, self.prices = portfolio.shares, portfolio.prices
        self.smallest = np.ceil(least / self.prices - _DUST) if whole else least / self.prices
        # A position that is closed is sold with its fraction.
        self.sellable = np.where((wanted == -held) | (not whole), held, np.floor(held))
        self.sellable[self.sellable * self.prices < least] = 0.0
        # Rounding down buys less and sells more, so it cannot overspend.
        order = np.maximum(np.floor(wanted + _DUST) if whole else wanted, -self.sellable)
        self.order = np.where(np.abs(order) * self.prices < least, 0.0, order)
        self.reserve = max(0.0, portfolio.cash_after(wanted)) - _DUST * portfolio.free

    def best(self) -> Array:
        self._raise_cash()
        self._meet_limits()
        if self.whole:
            self._spend_the_rest()
        closing = np.where(self.wanted == -self.portfolio.shares, self.order, 0.0)
        return (closing if self._is_as_good(closing) else self.order) + 0.0

    def _is_as_good(self, order: Array) -> bool:
        """Rounding can leave a portfolio further from its target than it was."""
        exact, cash_after = self.wanted, self.portfolio.cash_after

        def distance(own: Array) -> float:
            gaps = np.append((own - exact) * self.prices, cash_after(own) - cash_after(exact))
            return float(gaps @ gaps)

        allowed = cash_after(order) >= 0 and self._breach(order) <= self._breach(self.order)
        return allowed and distance(order) < distance(self.order)

    def _raise_cash(self) -> None:
        """Rounding, an unsold fraction or a sale too small to place can leave too little."""
        portfolio, order = self.portfolio, self.order
        bought = np.maximum(order, 0)
        cost = bought * self.prices @ (1 + portfolio.rates)
        if cost > 0 and (short := -portfolio.cash_after(order)) > 0:
            bought *= max(0.0, 1 - short / cost - 1e-12)
            bought = np.floor(bought) if self.whole else bought
            order = np.where(order > 0, np.where(bought < self.smallest, 0, bought), order)
        # What is still lacking comes from purchases first, and then from the largest positions.
        for column in np.lexsort((-(self.sellable + order) * self.prices, order <= 0)):
            if (short := -portfolio.cash_after(order)) <= 0:
                break
            margin = 1e-12 * (abs(portfolio.cash) + portfolio.shares @ self.prices)
            order = self._moved(order, column, -short - margin)
        self.order = order

    def _meet_limits(self) -> None:
        for _ in range(4 * len(self.order)):
            missed = self._breach(self.order)
            if not missed:
                return
            allowed = (
                own for own in self._neighbours(missed) if self.portfolio.cash_after(own) >= 0
            )
            better = next((own for own in allowed if self._breach(own) < 0.999 * missed), None)
            if better is None:
                return
            self.order = better

    def _neighbours(self, missed: float) -> Iterator[Array]:
        """The smallest changes first: of one order, and then of one that another pays for."""
        assert self.limits
        order, portfolio = self.order, self.portfolio
        values = portfolio.values_after(order)
        wealth = portfolio.free + portfolio.fixed.sum()
        spare, over = values - wealth * self.limits.lower, values - wealth * self.limits.upper
        columns = np.flatnonzero(portfolio.tradable)
        by_surplus = columns[
            np.argsort(((self.wanted - order) * self.prices)[columns], kind="stable")
        ]
        for column in by_surplus[over[by_surplus] > 0]:
            yield self._moved(order, column, -min(missed, over[column]))
        for column in (lacking := by_surplus[spare[by_surplus] < 0][::-1]):
            yield self._moved(order, column, min(missed, -spare[column]))
        for column in by_surplus[spare[by_surplus] > 0]:
            yield self._moved(order, column, -min(missed, spare[column]))
        for column in lacking:
            more = self._moved(order, column, min(missed, -spare[column]))
            floor = max(0.0, float(wealth * self.limits.lower @ portfolio.is_cash))
            for payer in columns[np.argsort(-spare[columns])][:_MOST_PARTNERS]:
                short = floor - portfolio.cash_after(more)
                yield self._moved(
                    more, payer, -max(short, (more - order) @ self.prices * (short <= 0))
                )

    def _spend_the_rest(self) -> None:
        """One more share wherever that comes nearer to the target."""
        missed = self._breach(self.order)
        for column in np.argsort((self.order - self.wanted) * self.prices, kind="stable"):
            if self.wanted[column] - self.order[column] <= 0.5:
                continue
            more = self._moved(self.order, column, self.prices[column] / 2)
            nearer = abs(more - self.wanted)[column] < abs(self.order - self.wanted)[column]
            paid = self.portfolio.cash_after(more) >= max(self.reserve, 0)
            placed = abs(self.wanted[column]) >= self.smallest[column] - 1
            if nearer and paid and placed and self._breach(more) <= missed * 1.001:
                self.order = more

    def _moved(self, order: Array, column: int, money: float) -> Array:
        """With at least this much more of one asset, or less if it is negative."""
        outward = np.ceil if money > 0 else np.floor
        shares = order[column] + money / self.prices[column] / (1 - self.portfolio.rates[column])
        shares = outward(shares) if self.whole else shares
        if abs(shares) < self.smallest[column]:
            shares = np.sign(shares) * self.smallest[column] * (shares * money > 0)
        moved = order.copy()
        moved[column] = max(shares, -self.sellable[column])
        return moved

    def _breach(self, order: Array) -> float:
        return breach(self.portfolio, order, self.limits)
