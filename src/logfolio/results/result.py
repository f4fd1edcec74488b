"""What a backtest gives. All but the books is computed when first asked for."""

import math
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeGuard

import numpy as np
import pandas as pd

from logfolio.backtesting.books import log_growth_of
from logfolio.backtesting.comparators import optimum_of
from logfolio.backtesting.run import Run
from logfolio.backtesting.terms import Fee
from logfolio.core.arrays import Array
from logfolio.core.parameters import whole
from logfolio.data.listing import FROZEN
from logfolio.data.market import Market
from logfolio.evaluation import breakdown
from logfolio.evaluation.metrics import until_ruin
from logfolio.evaluation.relative import Relative
from logfolio.evaluation.thresholds import break_even
from logfolio.learning.catalogue import strategy as as_strategy
from logfolio.learning.strategy import Strategy
from logfolio.output.formatting import html_table, percent_text
from logfolio.results.hindsight import best_curve, part_of
from logfolio.results.plotting import EVEN_WEIGHTS, Plots
from logfolio.results.track import Track, checked_risk_free
from logfolio.results.untraded import is_file, untraded

if TYPE_CHECKING:
    from os import PathLike

type Benchmark = "Track | Strategy | str | PathLike[str] | pd.Series[float] | Market"
"""A result, a strategy or spec to run on the same terms, or prices: a Series, file or market."""


class Result(Track, Plots):
    """One strategy's run on one market. Each table is the caller's own, to edit freely."""

    is_traded = True

    def __init__(
        self,
        run: Run,
        span: slice | None = None,
        risk_free: float | None = None,
        seconds: float = 0.0,
    ) -> None:
        super().__init__(run.market, span, risk_free)
        self._run, self.strategy, self.terms = run, run.strategy, run.terms
        self._seconds = seconds
        self._log_wealth_on: dict[str, float] = {}

    @property
    def name(self) -> str:
        return self.strategy.spec

    def over(self, span: slice, risk_free: float | None) -> Self:
        return type(self)(self._run, span, risk_free, self._seconds)

    @property
    def weights(self) -> pd.DataFrame:
        """Row t is what was held during period t, chosen before it began."""
        return self._weights.copy(deep=False)

    @cached_property
    def _weights(self) -> pd.DataFrame:
        return self.weights_unkept()

    def weights_unkept(self) -> pd.DataFrame:
        """`weights`, to be read only. A result that did not keep them does not begin to."""
        return pd.DataFrame(self._held()[self.span], self.index, self.market.assets, copy=False)

    def _held(self) -> Array:
        run = self._run if self._run.weights is not None else self._run.again(self.terms, True)
        return np.asarray(run.weights)

    @property
    def next_weights(self) -> "pd.Series[float]":
        """What to hold in the period after the last. What they lack of 1 waits in cash."""
        at_end = self.span.stop == self.market.periods
        weights = self._run.next_trade().weights if at_end else self._held()[self.span.stop].copy()
        return pd.Series(weights, self.market.assets, name="weight", copy=False)

    @property
    def frozen(self) -> list[Hashable]:
        """The assets that lack a quote after the last period, and so cannot be traded."""
        status = self.market.status
        return list(self.market.assets[status[self.span.stop] == FROZEN]) if len(status) else []

    @cached_property
    def log_growth(self) -> Array:
        """The log of each period's growth after fees. Once ruined, nothing grows."""
        logs = log_growth_of(self._run.entries)
        logs[until_ruin(logs) :] = 0.0
        logs.flags.writeable = False
        return logs[self.span]

    def _traded(self) -> Array:
        traded = self._run.entries["traded"].copy()
        traded[: self.market.opening + 1] = 0.0
        return traded[self.span]

    @cached_property
    def regret(self) -> float | None:
        """The log wealth of the best CRP within the limits less the strategy's, before fees.

        It is infinite at ruin, and None if the best CRP is ruined too.
        """
        best = optimum_of(self._judged_market, self.terms.limits)[1]
        return None if best == -math.inf else best - float(self._gross_log_growth().sum())

    @cached_property
    def _judged_market(self) -> Market:
        return self.market if self.is_whole else part_of(self.market, self.span)

    @cached_property
    def regret_bound(self) -> float | None:
        """None where no theorem covers these settings and this market, or a part of a run."""
        return self._run.regret_bound if self.is_whole else None

    @property
    def log_floor(self) -> float | None:
        """The log wealth that a mix is proven to reach: its members' own, by their shares."""
        return self.details.get("log_floor") if self.is_whole else None

    @property
    def largest_breach(self) -> float:
        """The furthest that the run's weights were outside the limits, as a share of wealth."""
        return self._run.largest_breach

    @property
    def details(self) -> dict[str, Any]:
        """What else the strategy knows of the whole run, such as local norms or its error."""
        return self._run.details

    @property
    def notes(self) -> tuple[str, ...]:
        """What to know when reading these figures."""
        details = self.details
        notes = [details["note"]] if "note" in details else []
        if waiting := self._run.most_waiting:
            notes.append(
                f"While few assets were listed, the caps left no room for up to "
                f"{percent_text(waiting)} of wealth, which waited in cash."
            )
        if self.market.has_gaps:
            notes.append("With gaps, the best CRP and regret use prices carried forward.")
        if np.isneginf(log_growth_of(self._run.entries[: self.span.start])).any():
            notes.append(f"{self.name} was ruined before this span, and has nothing to invest.")
        return tuple(notes)

    @property
    def attribution(self) -> "pd.Series[float]":
        """What each asset, and "fees", added to `log_wealth`."""
        alive = slice(self.span.start, until_ruin(log_growth_of(self._run.entries)))
        entries, names = self._run.entries[alive][: len(self.log_growth)], self.market.names
        logs = log_growth_of(entries, after_fees=False)
        parts = breakdown.by_asset(self._held()[alive], self.market.values[alive], logs)
        labels = [*("fees (asset)" if name == "fees" else name for name in names), "fees"]
        return pd.Series([*parts, np.log(entries["kept"]).sum()], labels, name="log_wealth")

    def against(self, benchmark: Benchmark, risk_free: float | None = None) -> Relative:
        """`alpha`, `beta`, `t_statistic`, `information_ratio`, `tracking_error`, `win_ratio`.

        The benchmark is a result, a spec to run on the same terms, or prices in a Series or a
        file. Where its dates and the market's differ, `notes` says so.
        """
        judged = self if risk_free is None else self.over(self.span, checked_risk_free(risk_free))
        return judged._relative_to(self.beside(benchmark))

    def beside(self, benchmark: Benchmark) -> Track:
        """A benchmark on this result's market and span."""
        if is_spec(benchmark):
            run = Run(as_strategy(benchmark), self.market, self.terms, keep_weights=False)
            run.advance()
            return Result(run, self.span, self.risk_free)
        if isinstance(benchmark, Track) and benchmark.market is self.market:
            if benchmark.span == self.span and benchmark.risk_free == self.risk_free:
                return benchmark
            if benchmark.is_whole:
                return benchmark.over(self.span, self.risk_free)
        return untraded(benchmark, self.market).over(self.span, self.risk_free)

    def rolling(
        self, window: int | None = None, benchmark: Benchmark | None = None
    ) -> pd.DataFrame:
        """`return`, `volatility` and `sharpe` over the last `window` periods, by default a year.

        A benchmark adds `excess_return`: the return less the benchmark's.
        """
        table = super().rolling(window)
        if benchmark is not None:
            theirs = self.beside(benchmark)
            window = len(self.log_growth) - len(table) + 1
            known = ~np.isnan(theirs.log_levels)
            excess = table["return"] - breakdown.rolling_return(theirs.log_growth, window)
            table["excess_return"] = excess.where(known[window:] & known[:-window]).astype(
                "Float64"
            )
        return table

    def regret_curve(self, points: int = 200) -> pd.DataFrame:
        """`regret` against the best CRP so far, and its `bound`, at evenly spaced periods.

        The bound's column is left out if there is none, and so are periods at which
        the best CRP is ruined.
        """
        market, count = self._judged_market, whole("points", points, at_least=1)
        ends, best = best_curve(market, count, self.terms.limits)
        curve = {"regret": best - np.cumsum(self._gross_log_growth())[ends - 1]}
        if self.regret_bound is not None:
            curve["bound"] = self._bounds_at(ends)
        return pd.DataFrame(curve, market.index[ends - 1])

    def _bounds_at(self, ends: Array) -> Array:
        run, bounds = Run(self.strategy, self.market, self.terms, keep_weights=False), []
        for end in ends.tolist():
            run.advance(end)
            bounds.append(run.regret_bound)
        return np.array(bounds, dtype=float)

    def log_wealth_at(self, fee: Fee | None = None, *, delay: int | None = None) -> float:
        """The final log wealth of the same backtest at another fee or delay."""
        changes = {"fee": fee, "delay": delay}
        terms = self.terms.replace(**{key: to for key, to in changes.items() if to is not None})
        if terms == self.terms:
            return self.log_wealth
        if (key := f"{terms.fee} {terms.delay}") not in self._log_wealth_on:
            self._log_wealth_on[key] = Result(self._run.again(terms), self.span).log_wealth
        return self._log_wealth_on[key]

    def break_even_fee(self, benchmark: Benchmark = EVEN_WEIGHTS) -> float | None:
        """The fee per side at which the lead over a benchmark is gone. A strategy pays it too.

        None if there is no lead even without fees, and infinite if it outlasts a fee of 10%.
        """
        other = self.beside(benchmark)
        return break_even(lambda fee: self.log_wealth_at(fee) - other.log_wealth_at(fee))

    @property
    def rerun_seconds(self) -> float:
        """A rough forecast of what `log_wealth_at` takes. A user's code goes by what it took."""
        return self._run.seconds_again(self.terms) if self.strategy.is_built_in else self._seconds

    def _plotted(self) -> Sequence[Result]:
        return [self]

    def summary(self) -> dict[str, Any]:
        """The run's figures, as one row of a table."""
        return super().summary() | {"regret": self.regret, "regret_bound": self.regret_bound}

    def promises(self) -> dict[str, float]:
        """`log_floor` for a mix, and `largest_breach` under limits."""
        found = {} if (floor := self.log_floor) is None else {"log_floor": floor}
        return found | {"largest_breach": self.largest_breach} if self.terms.limits else found

    def _gross_log_growth(self) -> Array:
        return log_growth_of(self._run.entries[self.span], after_fees=False)

    def _repr_html_(self) -> str:
        return html_table([self.summary() | self.promises()])

    def __repr__(self) -> str:
        floor = "" if self.log_floor is None else f", floor {self.log_floor:.6g}"
        figures = f"log wealth {self.log_wealth:.6g}{floor}"
        return f"<Result {self.name} on {self.market.name}: {figures}>"


def is_spec(benchmark: Any) -> TypeGuard[Strategy | str]:
    return isinstance(benchmark, Strategy | str) and not is_file(benchmark)
