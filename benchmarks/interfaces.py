"""Every strategy through every interface, on markets of several shapes."""

import tempfile
from pathlib import Path

import numpy as np

import logfolio as lf
from benchmarks.tools import (
    backtest_time,
    chosen,
    command,
    duration,
    header,
    prices_of,
    row,
    simulated,
    step_time,
)
from logfolio.backtesting.costs import effort_of

FEE = 0.001


def with_gaps(market, seed):
    """Holidays in 2% of cells, and a quarter of the assets listed late or delisted."""
    prices, rng = prices_of(market), np.random.default_rng(seed)
    prices = prices.mask(rng.random(prices.shape) < 0.02)
    for asset in range(0, market.n_assets, 8):
        prices.iloc[: rng.integers(len(prices) // 2), asset] = np.nan
        prices.iloc[-rng.integers(1, len(prices) // 2) :, asset + 1] = np.nan
    return prices


def grid(options):
    """backtests; a streaming step and the command at 5,000 x 40; - is ruled out by its cost"""
    shapes = [(500, 5), (5000, 40), (1_000_000, 10), (5000, 500)]
    tables = {f"{t:,} x {d}": prices_of(simulated(t, d, options.seed)) for t, d in shapes}
    tables["5,000 x 40, gaps and fees"] = with_gaps(simulated(5000, 40, options.seed), options.seed)
    markets = {label: lf.Market.from_prices(table) for label, table in tables.items()}
    header("strategy", *tables, "step", "command")
    middle = markets["5,000 x 40"]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "prices.parquet")
        tables["5,000 x 40"].to_parquet(file)
        command("run", file, "-s", "crp")
        for name in chosen(lf.catalogue(), options):
            strategy, times = lf.strategy(name), {}
            for label, market in markets.items():
                if effort_of(strategy, market).seconds <= options.budget:
                    times[label] = backtest_time(name, market, FEE * market.has_gaps)[0]
            quick = times.get("5,000 x 40", np.inf)
            rows = list(middle.values[: 100 if quick > 0.1 else 2000])
            step = "-" if strategy.hindsight else duration(step_time(name, rows))
            whole = duration(command("run", file, "-s", name)[0]) if quick < np.inf else "-"
            row(name, *(duration(times[m]) if m in times else "-" for m in markets), step, whole)
