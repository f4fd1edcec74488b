"""All that surrounds a backtest: reading, figures, start-up, accounts and sweeps."""

import copy
import shutil
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

import logfolio as lf
from benchmarks.tools import (
    chosen,
    command,
    duration,
    header,
    prices_of,
    process,
    real_sets,
    row,
    simulated,
    timed,
)


def stages(options):
    """reading, and what a result computes when asked"""
    shapes = [(500, 5), (5000, 40), (1_000_000, 20), (5000, 500)]
    reading = "read CSV", "of pandas' time with dates", "of its time without"
    header("market", *reading, "best CRP", "bound", "metrics", "regret curve", "report")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "prices.csv")
        for periods, assets in shapes:
            volatility = 0.02 if periods < 1e5 else 0.001
            prices_of(simulated(periods, assets, options.seed, volatility)).round(4).to_csv(file)
            dated = timed(lambda: pd.read_csv(file, index_col=0, parse_dates=True), 1)[0]
            bare = timed(lambda: pd.read_csv(file), 1)[0]
            ours, market = timed(lambda: lf.read_market(file), 1.5)
            result = lf.backtest("lb-ftrl", market)
            comparison = lf.compare("lb-ftrl", market, benchmarks=True)
            actions = (
                lambda m=market: lf.best_crp(copy.copy(m)),
                lambda r=result: type(r).regret_bound.func(r),
                lambda r=result: type(r).metrics.func(r),
                result.regret_curve,
                lambda c=comparison: c.report(Path(folder, "report.html")),
            )
            times = [duration(timed(action, 0.5)[0]) for action in actions]
            ratios = (f"{ours / theirs:.2f}" for theirs in (dated, bare))
            row(f"{periods:,} x {assets}", duration(ours), *ratios, *times)


def startup(options):
    """commands that do little, and the first run after installing"""
    header("command", "time")
    row("python -c 'import pandas'", duration(process("-c", "import pandas", repeats=5)[0]))
    for arguments in (["--help"], ["list"], ["run", "demo"]):
        row("logfolio " + " ".join(arguments), duration(command(*arguments, repeats=5)[0]))
    for spec in chosen(["lb-ftrl", "eg", "universal"], options):
        with tempfile.TemporaryDirectory() as folder:
            caches = (f"{folder}/{attempt}" for attempt in range(3))
            runs = [command("run", "demo", "-s", spec, NUMBA_CACHE_DIR=own) for own in caches]
        row(f"first logfolio run demo -s {spec}", duration(min(runs)[0]))


def live(options):
    """a daily update of 100 assets: on ten years against on ten rows"""
    both = "ten years", "ratio"
    header("strategy", "command, ten rows", *both, "Python, ten rows", *both)
    prices = prices_of(simulated(2520, 100, options.seed))
    with tempfile.TemporaryDirectory() as folder:
        stored, working, file = (Path(folder, name) for name in ("a.db", "b.db", "new.csv"))
        for spec in chosen(["lb-ftrl", "eg", "corn", "ada-barrons"], options):
            whole, called = [], []
            for rows in (10, 2520):
                stored.unlink(missing_ok=True)
                lf.Account(stored).update(prices[:rows], strategy=spec)
                prices[rows - 5 : rows + 1].to_csv(file)

                def fresh():
                    return shutil.copy(stored, working)

                whole.append(min(command("next", fresh(), file)[0] for _ in range(3)))
                accounts = (lf.Account(fresh()) for _ in range(15))
                called.append(min(timed(lambda a=a: a.update(file), 0)[0] for a in accounts))
            cells = [
                (duration(few), duration(many), f"{many / few:.2f}")
                for few, many in (whole, called)
            ]
            row(spec, *cells[0], *cells[1])


def sweeps(options):
    """10,000 runs on nyse-o: a bare loop that reads the same figures, one worker, all cores"""
    memory = "peak MB at 200 runs", "at 2,000"
    header("strategy", "loop", "sweep", "overhead", "all cores", "speed-up", *memory)
    grids = {"olmar": {"eps": np.linspace(2, 50, 10_000)}}
    for _, market in real_sets("nyse-o"):
        for name in chosen(grids, options):
            grid = lf.grid(name, **grids[name])
            lf.sweep(grid[:9], market, workers=1)
            began = time.perf_counter()
            for strategy in grid:
                lf.backtest(strategy, market).summary()
            loop = time.perf_counter() - began
            one, many = (
                timed(lambda n=n, g=grid, m=market: lf.sweep(g, m, workers=n))[0] for n in (1, None)
            )
            peaks = []
            for count in (200, 2000):
                tracemalloc.start()
                lf.sweep(grid[:count], market, workers=1)
                peaks.append(f"{tracemalloc.get_traced_memory()[1] / 2**20:.1f}")
                tracemalloc.stop()
            serial = duration(loop), duration(one), f"{one / loop:.2f}"
            row(name, *serial, duration(many), f"{one / many:.2f}x", *peaks)
