"""The terms on which a strategy trades. A backtest, a sweep and an account share them."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from logfolio.backtesting.limits import Limits
from logfolio.core.arrays import Array
from logfolio.core.errors import InputError, listed
from logfolio.core.parameters import is_labelled, rate, whole
from logfolio.data.market import Market, as_market
from logfolio.learning.setting import fee_rates

type Fee = ArrayLike | Mapping[Any, float]
type Schedule = int | str

CALENDARS = ("daily", "weekly", "monthly", "quarterly", "yearly")
_MONTHS = {"monthly": 1, "quarterly": 3, "yearly": 12}


@dataclass(frozen=True)
class Terms:
    """Checked once, and then plain data."""

    fee: Fee = 0.0
    """The rate per side: one, or one per asset by position or by name."""
    cash_rate: float | None = None
    """Adds the asset CASH, with this yearly interest."""
    rebalance: Schedule = 1
    """Trade every so many periods, or at the first quote of each day, week and so on."""
    band: float = 0.0
    """Trade only when some weight is further than this from its target."""
    delay: int = 0
    """The periods from a signal to its trade."""
    limits: Limits | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.limits, Limits | None):
            raise InputError(f"limits must be an lf.Limits, not {self.limits!r}.")
        checked = {
            "fee": _checked_fee(self.fee),
            "cash_rate": None if self.cash_rate is None else rate("cash_rate", self.cash_rate),
            "rebalance": _checked_schedule(self.rebalance),
            "band": rate("band", self.band, at_least=0, below=1),
            "delay": whole("delay", self.delay, at_least=0),
            "limits": self.limits or None,
        }
        vars(self).update(checked)

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def market_for(self, market: Market) -> Market:
        """The market with the cash that these terms ask for."""
        market = as_market(market)
        if self.cash_rate is not None and self.cash_rate != market.cash_rate:
            return market.with_cash(self.cash_rate)
        needs_cash = self.limits is not None and self.limits.min_cash is not None
        return market.with_cash() if needs_cash and market.cash_rate is None else market

    def rates(self, market: Market) -> Array:
        """One rate for each asset of the market. Cash trades free."""
        fee, risky = self.fee, market.is_risky
        if isinstance(fee, float):
            return np.asarray(fee * risky)
        rates = np.full(market.n_assets, np.nan)
        if isinstance(fee, Mapping):
            rates[market.positions(fee)] = list(fee.values())
            if (missing := np.isnan(rates) & risky).any():
                raise InputError(f"No fee is given for {listed(market.assets[missing])}.")
        elif np.size(fee) == risky.sum():
            rates[risky] = fee
        else:
            rates = fee_rates(fee, market.n_assets)
        return np.where(risky, rates, 0.0)

    def schedule(self, market: Market) -> Array:
        """Whether trading is due at each moment."""
        every = 1 if self.rebalance == "daily" and market.days is None else self.rebalance
        if isinstance(every, int):
            due = np.zeros(market.periods + 1, bool)
            due[market.opening :: every] = True
            return due
        if market.days is None:
            raise InputError(f"Rebalancing {every} needs dates. Give a number of periods instead.")
        count = np.floor(market.days).astype(np.int64)
        if every == "weekly":
            count = (count + 3) // 7  # 1 January 1970 was a Thursday.
        elif every in _MONTHS:
            months = count.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
            count = months // _MONTHS[every]
        return np.asarray(np.diff(count, prepend=count[0] - 1) != 0)

    def in_words(self, market: Market) -> str:
        rates = self.rates(market)[market.is_risky]
        ends = sorted({min(rates, default=0), max(rates, default=0)})
        fees = " to ".join(f"{100 * end:g}%" for end in ends)
        terms = [f"Fee {fees} per side" if rates.any() else "No fees"]
        if self.rebalance != 1:
            every = self.rebalance
            terms.append(f"rebalanced {every if every in CALENDARS else f'every {every} periods'}")
        if self.band:
            terms.append(f"no trade within {100 * self.band:g}% of the target")
        if self.delay:
            terms.append(f"trades {self.delay} period{'s' * (self.delay != 1)} after their signal")
        if market.cash_rate is not None:
            terms.append(f"cash earns {100 * market.cash_rate:g}% a year")
        if self.limits:
            terms.append(str(self.limits))
        return "; ".join(terms) + "."


def _checked_fee(fee: Any) -> Fee:
    if is_labelled(fee):
        rates = {str(asset): _checked_rate(value) for asset, value in fee.items()}
        if len(rates) < len(fee):
            raise InputError("The fees must name each asset only once.")
        return rates
    several = not isinstance(fee, str | float | int) and np.iterable(fee)
    return tuple(map(_checked_rate, fee)) if several else _checked_rate(fee)


def _checked_rate(fee: Any) -> float:
    value = rate("A fee", fee.item() if isinstance(fee, np.ndarray) and fee.size == 1 else fee)
    if not 0 <= value < 1:
        raise InputError(
            f"A fee cannot be negative and must be below 1 (0.001 is 0.1%), but it is {fee!s}."
        )
    return value


def _checked_schedule(rebalance: Schedule) -> Schedule:
    if (unit := str(rebalance).strip().lower()) in CALENDARS:
        return unit
    if unit == "annually":
        return "yearly"
    return whole(f"rebalance, if not {', '.join(CALENDARS)},", rebalance, at_least=1)
