"""Wide markets, changing universes, long histories and a compiled rival, each as a ratio."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import restatements as plain

import logfolio as lf
from benchmarks import c_loop
from benchmarks.tools import (
    backtest_time,
    best_in_turns,
    chosen,
    command,
    duration,
    header,
    prices_of,
    real_sets,
    row,
    simulated,
    whole_backtest,
)
from logfolio.studies.steering import tour


def changing(periods, assets, listed, seed):
    """Prices of which about `listed` are listed at a time, with changes nearly every day."""
    prices = prices_of(simulated(periods, assets, seed))
    life = periods * listed / (assets - listed)
    first = np.random.default_rng(seed).permutation(np.linspace(-life, periods, assets))
    age = np.subtract.outer(np.arange(periods + 1), first)
    return prices.where((age >= 0) & (age < life))


def changing_daily(periods, assets, seed):
    """Prices that begin for one asset on every other day, and end for one on each day between."""
    prices, days = prices_of(simulated(periods, assets, seed)), np.arange(periods + 1)[:, None]
    rank = np.random.default_rng(seed).permutation(assets)
    return prices.where((days >= periods - 1 - 2 * (assets - 1 - rank)) & (days < 2 * rank + 2))


def _ratio(work, ours, base):
    row(work, duration(ours), duration(base), f"{ours / base:.1f}x")


def _over_eg(label, spec, market, of_eg):
    runs = partial(whole_backtest, spec, market), partial(whole_backtest, "eg", of_eg)
    _ratio(f"{spec}, {label}", *best_in_turns(*runs))


def wide(options):
    """over eg on a full market of the same shape"""
    header("work", "time", "eg", "ratio")
    for assets in (200, 500, 1500):
        market = simulated(5000, assets, options.seed)
        for spec in chosen(["lb-ftrl", "vb-ftrl", "universal"], options):
            _over_eg(f"5,000 x {assets:,}", spec, market, market)
    full = simulated(2500, 2000, options.seed)
    market = lf.Market.from_prices(changing_daily(2500, 2000, options.seed))
    for spec in chosen(["eg", "olmar", "lb-ftrl", "vb-ftrl", "universal"], options):
        _over_eg("2,500 x 2,000 that change daily", spec, market, full)
    market = lf.Market.from_prices(changing(5000, 150, 45, options.seed))
    for spec in chosen(["lb-ftrl", "vb-ftrl", "universal", "ftl"], options):
        _over_eg("5,000 x 150 of which 45 are listed, over eg there", spec, market, market)


def growth(options):
    """a long market over its own beginning"""
    header("work", "long", "short", "ratio")
    script = tour(5, 0.004, 4, 64)
    rows = np.repeat(script.rows, script.counts.astype(int), axis=0)
    calm, wild = (
        simulated(n, 10, options.seed, v).values for n, v in ((10**6, 0.02), (300_000, 0.5))
    )
    for spec, label, x, part in (
        *((spec, "1e6 over 1e5 x 10", calm, 10) for spec in ("lb-ftrl", "vb-ftrl", "ftl")),
        *((spec, "3e5 over 3e4 x 10 at 50%", wild, 10) for spec in ("lb-ftrl", "vb-ftrl")),
        ("universal", "1e5 over 1e4 x 10", calm[:100_000], 10),
        ("vb-ftrl", "the five-asset counterexample, 80,000 over 10,000", rows[:80_000], 8),
    ):
        if chosen([spec], options):
            markets = (lf.Market.from_relatives(own) for own in (x, x[: len(x) // part]))
            _ratio(f"{spec}, {label}", *(backtest_time(spec, market)[0] for market in markets))


def compiled(options):
    """eg over a plain C loop with a vectorised exp"""
    header("market", "logfolio", "C", "ratio", "NumPy loop over logfolio", "and over C")
    shapes = {f"5,000 x {d}": simulated(5000, d, options.seed) for d in (10, 500)}
    for label, market in (dict(real_sets("nyse-o")) | shapes).items():
        runs = partial(whole_backtest, "eg", market), partial(c_loop.eg, market.values)
        np.testing.assert_allclose(runs[0]().weights, runs[1]()[0], atol=1e-10)
        ours, theirs, loop = best_in_turns(*runs, partial(plain.weights, plain.eg, market.values))
        times = duration(ours), duration(theirs), f"{ours / theirs:.1f}x"
        row(label, *times, f"{loop / ours:.0f}x", f"{loop / theirs:.0f}x")


def large(options):
    """the whole default command on large files"""
    header("input", "time", "peak above the imports", "over the input's numbers")
    command("run", "demo")
    imports = command("run", "demo")[1]
    wide_table = changing(5000, 8000, 2500, options.seed).rename_axis(columns="symbol")
    tables = {
        "8,000 assets over 5,000 days, long Parquet": wide_table.stack()
        .dropna()
        .rename("close")
        .reset_index(),
        "5e6 x 20, Parquet": prices_of(simulated(5_000_000, 20, options.seed, 0.001)),
    }
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "prices.parquet")
        for label, table in tables.items():
            table.head(50_000).to_parquet(file)
            command("run", file)
            table.to_parquet(file)
            seconds, peak = command("run", file)
            size = (peak - imports) * 2**20
            row(label, duration(seconds), f"{size / 1e9:.2f} GB", f"{size / (8 * table.size):.1f}x")
