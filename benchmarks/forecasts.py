"""How well time and memory are forecast."""

import copy
import tracemalloc
from functools import cache

import numpy as np

import logfolio as lf
from benchmarks.tools import chosen, header, row, simulated, timed
from benchmarks.widths import changing
from logfolio.backtesting.costs import effort_of, slowness
from logfolio.backtesting.run import Run
from logfolio.backtesting.terms import Terms

SECONDS, MOST_NUMBERS = 0.06, 4e6
SHAPES = [(assets, volatility) for volatility in (0.015, 0.2) for assets in (3, 12, 60, 300)]


def forecasts(options):
    """forecast over outcome, on the shortest market that is forecast to take a while"""
    titles = [f"{assets} at {volatility:.1%}" for assets, volatility in SHAPES]
    header("strategy", *titles, "60 that change", "memory")

    @cache
    def market_of(periods, assets, volatility):
        if volatility is None:
            return lf.Market.from_prices(changing(periods, 3 * assets, assets, options.seed))
        return simulated(periods, assets, options.seed, volatility)

    everything = {"time": [], "memory": []}
    for name in chosen(lf.catalogue(), options):
        strategy, times, sizes = lf.strategy(name), [], []
        for assets, volatility in [*SHAPES, (60, None)]:
            periods = 32
            while 2 * periods * assets < MOST_NUMBERS / (1 if volatility else 8) and (
                effort_of(strategy, market_of(periods, assets, volatility)).seconds < SECONDS
            ):
                periods *= 2
            market = market_of(periods, assets, volatility)
            effort = effort_of(strategy, market)
            _finish(strategy, market)  # Loading its code is neither timed nor traced.
            times.append(effort.seconds / _usual_seconds(strategy, market))
            if (peak := _peak_numbers(strategy, market)) > 1e6:
                sizes.append((effort.numbers + 4 * market.periods) / peak)
        memory = f"{min(sizes):.1f} to {max(sizes):.1f}" if sizes else ""
        row(name, *(f"{ratio:.2g}" for ratio in times), memory)
        everything["time"] += times
        everything["memory"] += sizes
    print()
    header("forecast", "cases", "within 2x", "within 3x", "least", "greatest")
    for what, ratios in everything.items():
        if ratios:
            within = ((np.abs(np.log(ratios)) <= np.log(factor)).sum() for factor in (2, 3))
            row(what, len(ratios), *within, f"{min(ratios):.2g}", f"{max(ratios):.2g}")


def _finish(strategy, market):
    Run(strategy, copy.copy(market), Terms(), keep_weights=False).advance()


def _usual_seconds(strategy, market):
    """The time on the machine that forecasts are for, from this one's speed at that moment."""
    times = []
    while len(times) < 3 and sum(times) < 1:
        before = slowness.__wrapped__()
        seconds = timed(lambda: _finish(strategy, market), 0)[0]
        times.append(2 * seconds / (before + slowness.__wrapped__()))
    return np.median(times)


def _peak_numbers(strategy, market):
    tracemalloc.start()
    _finish(strategy, market)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / np.dtype(float).itemsize
