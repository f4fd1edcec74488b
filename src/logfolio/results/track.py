"""A track record: growth over some periods of a market, whoever or whatever made it."""

import math
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.core.parameters import rate, whole
from logfolio.data.dates import elapsed_years
from logfolio.data.market import Market
from logfolio.evaluation import breakdown
from logfolio.evaluation.alignment import periods_between
from logfolio.evaluation.metrics import Metrics, measure, until_ruin
from logfolio.evaluation.relative import Relative, relate


def checked_risk_free(risk_free: float | None) -> float | None:
    name = "The risk-free rate (0.03 is 3% a year)"
    return None if risk_free is None else rate(name, risk_free, above=-1, at_most=1)


class Track:
    """What a result and a benchmark have in common. Each table is the caller's own."""

    is_traded: ClassVar[bool] = False

    def __init__(self, market: Market, span: slice | None, risk_free: float | None) -> None:
        self.market = market
        """The whole market, also where only a span of it is judged."""
        self.span = span or slice(0, market.periods)
        """The positions of the periods that are judged."""
        self.risk_free = risk_free
        """The yearly rate that ratios and alpha start from. If None, that of CASH or 0."""

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def log_growth(self) -> Array:
        """The log of each period's growth after fees."""
        raise NotImplementedError

    def over(self, span: slice, risk_free: float | None) -> Self:
        """The same, judged on the market's periods at these positions."""
        raise NotImplementedError

    def between(self, start: Any = None, end: Any = None) -> Self:
        """The periods that end in this span, with wealth from 1 and the learner warm."""
        part, first = periods_between(self.index, start, end), self.span.start
        return self.over(slice(first + part.start, first + part.stop), self.risk_free)

    @property
    def is_whole(self) -> bool:
        return self.span == slice(0, self.market.periods)

    @property
    def index(self) -> "pd.Index[Any]":
        """When each period ends."""
        return self.market.index if self.is_whole else self.market.index[self.span]

    @property
    def wealth(self) -> "pd.Series[float]":
        """The value at the end of each period, from 1, after fees."""
        with np.errstate(over="ignore"):
            wealth = np.exp(np.cumsum(self.log_growth))
        return pd.Series(wealth, self.index, name="wealth", copy=False)

    @property
    def returns(self) -> "pd.Series[float]":
        """Each period's simple return after fees."""
        return pd.Series(np.expm1(self.log_growth), self.index, name="return", copy=False)

    @cached_property
    def log_wealth(self) -> float:
        """Final, after fees, and right even where wealth overflows."""
        return float(self.log_growth.sum())

    def log_wealth_at(self, fee: Any = None, *, delay: int | None = None) -> float:
        """What is not traded pays no fee and has no signal to delay."""
        return self.log_wealth

    @property
    def ruined(self) -> bool:
        return self.log_wealth == -math.inf

    @property
    def log_levels(self) -> Array:
        """The log of wealth at each moment of the span. NaN where it is not known."""
        return np.concatenate([[0.0], np.cumsum(self.log_growth)])

    @property
    def notes(self) -> tuple[str, ...]:
        """What to know when reading these figures."""
        return ()

    @cached_property
    def metrics(self) -> Metrics:
        # Nothing can be earned before the first asset lists.
        idle = min(max(self.market.opening - self.span.start, 0), len(self.log_growth) - 1)
        years, safe = self._years(), self._safe_growth()
        return measure(
            self.log_growth[idle:],
            float(years[-1] - years[idle]),
            self.market.periods_per_year,
            self._traded()[idle:],
            None if safe is None else safe[idle:],
        )

    def by_year(self) -> pd.DataFrame:
        """`return`, `volatility`, `max_drawdown` and `periods` of each calendar year.

        Without dates, years are counted from the market's first period, from 1.
        """
        index, per_year = self.index, self.market.periods_per_year
        if isinstance(index, pd.DatetimeIndex):
            years = index.year.to_numpy(int)
        else:
            years = 1 + (np.arange(self.span.start, self.span.stop) // per_year).astype(int)
        return breakdown.by_year(self.log_growth, years, per_year)

    def rolling(self, window: int | None = None) -> pd.DataFrame:
        """`return`, `volatility` and `sharpe` over the last `window` periods, by default a year."""
        window, per_year = self._window(window), self.market.periods_per_year
        columns = breakdown.rolling(self.log_growth, self._safe_growth(), window, per_year)
        return pd.DataFrame(columns, self.index[window - 1 :])

    def _window(self, window: int | None) -> int:
        periods, year = len(self.log_growth), max(2, round(self.market.periods_per_year))
        window = year if window is None else whole("window", window, at_least=2)
        if window > periods:
            raise InputError(f"A window of {window:,} periods is longer than all {periods:,}.")
        return window

    def _relative_to(self, other: Track) -> Relative:
        """Periods are joined where the other, a track of the same span, lacks a moment."""
        own, theirs, safe = self.log_levels, other.log_levels, self._safe_growth()
        known = np.flatnonzero(~np.isnan(theirs))
        known = known[known >= self.market.opening - self.span.start]
        if len(known):
            known = known[: until_ruin(np.minimum(own[known], theirs[known]))]
        if len(known) < 2:
            raise InputError(f"{self.name} and {other.name} have no period in common.")
        free = np.zeros(len(own)) if safe is None else np.cumsum(np.log(np.append(1.0, safe)))
        with np.errstate(over="ignore"):
            mine, others, safest = (np.expm1(np.diff(logs[known])) for logs in (own, theirs, free))
        per_year = self.market.periods_per_year * (len(known) - 1) / int(known[-1] - known[0])
        return relate(mine, others, safest, per_year, () if other.is_traded else other.notes)

    def _years(self) -> Array:
        """The years since the market began, at each moment of the span."""
        market, first, stop = self.market, self.span.start, self.span.stop
        if market.days is None or market.stated_periods_per_year is not None:
            return np.arange(first, stop + 1) / market.periods_per_year
        return elapsed_years(market.days)[first : stop + 1]

    def _safe_growth(self) -> Array | None:
        if self.risk_free is not None:
            return np.asarray((1 + self.risk_free) ** np.diff(self._years()))
        cash = self.market.cash_column
        return None if cash is None else self.market.values[self.span, cash]

    def _traded(self) -> Array:
        """What counts as turnover in each period."""
        return np.zeros(len(self.log_growth))

    def summary(self) -> dict[str, Any]:
        """The figures, as one row of a table."""
        return {
            "strategy": self.name,
            "wealth": math.exp(self.log_wealth) if self.log_wealth < 709.78 else math.inf,
            "log_wealth": self.log_wealth,
            "regret": None,
            "regret_bound": None,
            **vars(self.metrics),
            "ruined": self.ruined,
        }
