"""What mixes, limits, users' steps, the template and a second core cost or gain."""

import hashlib
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import logfolio as lf
from benchmarks.tools import (
    backtest_time,
    chosen,
    command,
    duration,
    header,
    in_turns,
    prices_of,
    real_sets,
    row,
    simulated,
    timed,
)
from logfolio.core.threads import one_core, side_by_side


@dataclass(frozen=True)
class OwnEG(lf.Strategy):
    eta: float = 0.05

    def step(self, weights, relatives, state):
        raised = weights * np.exp(self.eta * relatives / (weights @ relatives))
        return raised / raised.sum()


class CompiledEG(OwnEG):
    compiled = True


def _ratio(work, ours, base):
    row(work, duration(ours), duration(base), f"{ours / base:.2f}x")


def features(options):
    """each over the plain run that it stands beside"""
    header("work", "time", "plain", "ratio")
    market = simulated(5000, 40, options.seed)
    members = lf.grid("eg:eta=0.01..1@50") + lf.grid("olmar:window=2..11,eps=1.1..20@5")
    apart = timed(lambda: [lf.backtest(one, market, 0.001).log_wealth for one in members], 1)[0]
    _ratio(
        "A mix of 100, over their backtests",
        backtest_time(lf.Mix(members), market, 0.001)[0],
        apart,
    )
    informed = market.with_signals(
        {"state": (market.relatives[0] > 1) + 0, "f": 1 / market.relatives}
    )
    for label, strategy, plain in (
        ("A user's eg in plain Python", OwnEG(), "eg"),
        ("The same, compiled", CompiledEG(), "eg"),
        ("ftrl as lb-ftrl", "ftrl", "lb-ftrl"),
        ("ftrl with a growing lam", "ftrl:growth=0.5", "lb-ftrl"),
        ("ftrl as eg", lf.FTRL("entropy", 20, linearised=True), "eg"),
        ("by-state, over its base", "by-state:signal=state", "lb-ftrl"),
        ("olmar on a forecast", "olmar:forecast=f", "olmar"),
    ):
        _ratio(label, *(backtest_time(one, informed)[0] for one in (strategy, plain)))
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "prices.parquet")
        prices_of(simulated(200_000, 20, options.seed, 0.002)).to_parquet(file)
        times = [
            command("run", file, *flags, repeats=3)[0]
            for flags in (["--out", Path(folder, "out")], [])
        ]
        _ratio("run --out over run, 200,000 x 20", *times)


def limits(options):
    """with caps, least weights and five groups, over the same run without limits"""
    shapes = [(8000, 20), (5000, 500)]
    header("strategy", *(f"{t:,} x {d}" for t, d in shapes))
    markets = [simulated(*shape, options.seed) for shape in shapes]
    for spec in chosen(["lb-ftrl", "eg", "ogd", "ons", "olmar", "tco", "best-crp"], options):
        ratios = []
        for market in markets:
            d = market.n_assets
            within = lf.Limits(3 / d, 0.2 / d, {asset: asset % 5 for asset in range(d)}, 0.3)
            limited, free = (
                backtest_time(spec, market, 0.001, limits=one)[0] for one in (within, None)
            )
            ratios.append(f"{limited / free:.1f}x")
        row(spec, *ratios)


def _on_one_core(work):
    with one_core():
        return work()


def _hash_in_pieces():
    """Work that shares nothing, and so gains what the machine allows."""
    side_by_side(hashlib.sha256, [bytes(2**21)] * 32)


def cores(options):
    """all cores against one"""
    header("work", "one core", "all", "speed-up", "that of hashing, in the same turns")
    long, short = simulated(5000, 40, options.seed), simulated(800, 20, options.seed)
    wild = simulated(3000, 20, options.seed, 0.3)
    for label, specs, market in (
        ("compare of four, 5,000 x 40", ["rmr", "ftl", "exp-concave-ftl", "spolc"], long),
        ("anticor, 5,000 x 40", "anticor", long),
        *((f"{spec}, 800 x 20", spec, short) for spec in ("bk", "bnn", "corn:mixture=true")),
        ("universal, 3,000 x 20 at 30%", "universal", wild),
        ("universal:particles=65536, 3,000 x 20 at 30%", "universal:particles=65536", wild),
        ("universal, 20,000 x 50 at 30%", "universal", simulated(20_000, 50, options.seed, 0.3)),
    ):
        lf.compare(specs, market.select(end=200))
        outcomes = set()

        def work(specs=specs, market=market, outcomes=outcomes):
            outcomes.add(tuple(one.log_wealth for one in lf.compare(specs, market)))

        pairs = [(partial(_on_one_core, job), job) for job in (work, _hash_in_pieces)]
        times = np.median(in_turns(*pairs[0], *pairs[1], spend=30, most=15), axis=1)
        assert len(outcomes) == 1
        gains = (f"{gain:.2f}x" for gain in times[::2] / times[1::2])
        row(label, *map(duration, times[:2]), *gains)
    for name, market in real_sets("nyse-o"):
        for spec in chosen(["bk", "bnn"], options):
            row(
                f"{spec}, {name}",
                "",
                duration(timed(lambda s=spec, m=market: lf.backtest(s, m))[0]),
                "",
                "",
            )
