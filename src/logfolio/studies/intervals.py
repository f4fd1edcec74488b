"""Regret on parts of a run, against each part's own best constant portfolio."""

import math
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from logfolio import markets
from logfolio.backtesting.comparators import best_crp
from logfolio.data.market import Market
from logfolio.learning.grids import Grids
from logfolio.learning.strategy import Strategy
from logfolio.results.backtest import backtest
from logfolio.strategies.mixtures.leading_history import LeadingHistory
from logfolio.studies.outcome import Study, legend, style, tabulated
from logfolio.studies.progress import Progress, counted, silent
from logfolio.studies.trials import bound_of, checked_market, labelled, sizes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METHODS = ("lb-ftrl", "eg", "soft-bayes", "switching:gamma=0.01", "leading-history")
UNPRUNED = "leading-history:pruned=false"
MOST_UNPRUNED = 20_000
"""Unpruned, there is a copy for every period. It runs by default up to so many relatives."""
PARTS = 16
"""Intervals begin and end where this many equal parts do."""


def run(
    *,
    strategies: Grids | None = None,
    market: Market | None = None,
    assets: int | None = None,
    periods: int | None = None,
    seed: int | None = None,
    progress: Progress = silent,
) -> Study:
    """The worst regret on intervals of each length, which `leading-history` keeps small.

    Without a `market`, the favourite of 3 `assets` changes three times in 2,000 `periods`.
    `details["intervals"]` has every interval's regret, by its first and last period.
    """
    if market is None:
        assets, periods, seed = sizes(assets, periods, seed, (3, 2000), shortest=PARTS)
        market = markets.regimes(periods, assets, seed=seed)
    else:
        checked_market(market, assets=assets, periods=periods, seed=seed)
    usual = [*METHODS, *[UNPRUNED] * (market.values.size <= MOST_UNPRUNED)]
    chosen = labelled(usual if strategies is None else strategies)
    cuts = np.unique(np.linspace(0, market.periods, PARTS + 1).round().astype(int)).tolist()
    spans = list(combinations(cuts, 2))
    best = [
        best_crp(_part(market, *span)).log_wealth for span in counted(progress, "best CRPs", spans)
    ]
    earned = {k: _earned(chosen[k], market, spans) for k in counted(progress, "backtests", chosen)}
    index = pd.MultiIndex.from_tuples([(r + 1, s) for r, s in spans], names=["first", "last"])
    regrets = pd.DataFrame({label: np.subtract(best, own) for label, own in earned.items()}, index)

    parts = np.array([cuts.index(s) - cuts.index(r) for r, s in spans])
    by_length = regrets.groupby(np.array(cuts)[parts]).max()
    shown = by_length.iloc[[k - 1 for k in range(1, len(cuts)) if k & (k - 1) == 0]]
    table = shown.T.rename(columns=str).rename_axis("strategy").assign(worst=regrets.max())
    tables = {"The worst regret on intervals of about so many periods": table}
    promises = {
        label: _against_bound(own.base, regrets[label], market, progress)
        for label, own in chosen.items()
        if isinstance(own, LeadingHistory) and not own.pruned and not own.base.needs_horizon
    }
    if promises:
        heading = "Where it comes nearest its bound: ln(last) plus its base's on the interval"
        tables[heading] = tabulated("strategy", promises)
    return Study(
        "intervals",
        f"Regret on the intervals of {market.name}, which has {market.periods:,} periods",
        {"assets": market.n_assets, "periods": market.periods, "seed": seed},
        tables,
        _findings(regrets, market.periods),
        partial(_draw, by_length),
        {"intervals": regrets},
    )


def _part(market: Market, start: int, stop: int) -> Market:
    return Market(market.values[start:stop], market.assets, market.index[start:stop])


def _earned(strategy: Strategy, market: Market, spans: list[tuple[int, int]]) -> list[float]:
    logs = backtest(strategy, market).log_growth
    lost = np.logical_or.accumulate(np.isneginf(logs))
    return [-math.inf if lost[stop - 1] else logs[start:stop].sum() for start, stop in spans]


def _against_bound(
    base: Strategy, regrets: "pd.Series[float]", market: Market, progress: Progress
) -> dict[str, float]:
    rows = [
        {
            "first": first,
            "last": last,
            "regret": regrets[first, last],
            "bound": math.log(last) + bound_of(backtest(base, _part(market, first - 1, last))),
        }
        for first, last in counted(progress, "bounds", regrets.index)
    ]
    return max(rows, key=lambda row: np.nan_to_num(row["regret"] - row["bound"], nan=-math.inf))


def _findings(regrets: pd.DataFrame, periods: int) -> tuple[str, ...]:
    worst, whole = regrets.max(), dict(regrets.loc[1].loc[periods].items())
    return (
        *(
            f"The {word} worst regret on {len(regrets)} intervals is {worst[label]:.4g}, "
            f"by {label}, whose regret on the whole run is {whole[label]:.4g}."
            for word, label in (("least", str(worst.idxmin())), ("largest", str(worst.idxmax())))
        ),
        "A negative regret beats the best constant portfolio, as following its changes can.",
    )


def _draw(by_length: pd.DataFrame, figure: "Figure") -> None:
    axes = figure.subplots()
    for position, label in enumerate(by_length.columns):
        axes.plot(by_length[label], lw=1, label=label, **style(position))
    axes.set(xlabel="periods in the interval", ylabel="worst regret")
    legend(figure, axes)
