import copy
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd

import logfolio as lf
from logfolio.numerics.particles.sampling import sobol_digits


def timed(action, spend=0.5):
    """The best time of as many calls as fit in `spend` seconds, and the last result."""
    times = []
    while not times or (sum(times) < spend and len(times) < 30):
        began = time.perf_counter()
        result = action()
        times.append(time.perf_counter() - began)
    return min(times), result


def in_turns(*actions, spend=3.0, most=200):
    """All the times of each action. They take turns, since a shared machine's speed drifts."""
    times = []
    while not times or (np.sum(times) < spend and len(times) < most):
        times.append([timed(action, 0)[0] for action in actions])
    return np.transpose(times)


def best_in_turns(*actions, spend=3.0):
    """The best time of each. It is called twice in each turn, so that its data are in cache."""
    doubled = [action for action in actions for _ in range(2)]
    for action in actions:
        action()
    return in_turns(*doubled, spend=spend).reshape(len(actions), -1).min(axis=1)


@contextmanager
def compiling():
    """Yields a list of what was compiled in the block."""
    from numba.core import event

    with event.install_recorder("numba:compile") as recorder:
        yield recorder.buffer


def whole_backtest(spec, market, fee=0.0, **terms):
    """With its weights, wealth and log wealth, and nothing reused from an earlier one."""
    sobol_digits.cache_clear()
    result = lf.backtest(spec, copy.copy(market), fee, **terms)
    _ = result.weights, result.wealth, result.log_wealth
    return result


def backtest_time(spec, market, fee=0.0, **terms):
    """That of a warm `whole_backtest`, and its result."""
    run = partial(whole_backtest, spec, market, fee, **terms)
    spend = 0.2 if market.values.size < 1e6 else 0.6 if market.values.size < 1e7 else 4
    with compiling() as compiled:
        first = timed(run, 0)
    return first if first[0] > 2 and not compiled else timed(run, spend)


def step_time(spec, rows):
    """One `update` and one read of `weights`, averaged over a run."""

    def stream(rows):
        learner = lf.strategy(spec).start(len(rows[0]))
        for relatives in rows:
            learner.update(relatives)
            _ = learner.weights

    stream(rows[:3])
    return timed(lambda: stream(rows), 0.1)[0] / len(rows)


def simulated(periods, assets, seed, volatility=0.02, correlation=0.0):
    return lf.markets.lognormal(
        periods, assets, volatility=volatility, correlation=correlation, seed=seed
    )


def prices_of(market):
    values = 100 * np.vstack([np.ones(market.n_assets), np.cumprod(market.values, axis=0)])
    dates = pd.date_range(
        "1990-01-01", periods=len(values), freq="B" if len(values) < 5e4 else "min"
    )
    return pd.DataFrame(values, dates.rename("date"), [f"A{i}" for i in range(market.n_assets)])


_WATCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - began, peak / (2**20 if sys.platform == "darwin" else 2**10))
"""


def process(*arguments, python=sys.executable, repeats=1, **environment):
    """A Python process's best wall time, and its peak memory in MB.

    A small process starts it, since a child inherits its parent's peak.
    """
    watched = [sys.executable, "-S", "-c", _WATCH, python, *map(str, arguments)]
    runs = [
        subprocess.run(watched, env=os.environ | environment, capture_output=True, text=True)
        for _ in range(repeats)
    ]
    if runs[-1].returncode:
        raise RuntimeError(runs[-1].stderr)
    return min(tuple(map(float, run.stdout.split())) for run in runs)


def command(*arguments, **options):
    return process("-m", "logfolio", *arguments, **options)


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("us", 1e-6)):
        if seconds >= size or unit == "us":
            return f"{seconds / size:.3g} {unit}"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*titles):
    row(*titles)
    row(*["---"] * len(titles))


def real_sets(*names):
    for name in names:
        try:
            yield name, lf.datasets.load(name)
        except lf.InputError as error:
            print(f"Without {name}: {error}", file=sys.stderr)


def chosen(specs, options):
    return [spec for spec in specs if not options.only or spec in options.only]
