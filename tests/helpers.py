import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import logfolio as lf


def lognormal(periods, assets, volatility, seed=0):
    return np.exp(volatility * np.random.default_rng(seed).standard_normal((periods, assets)))


def race(periods, assets, seed=0, blur=0.0):
    rng = np.random.default_rng(seed)
    return np.eye(assets)[rng.choice(assets, periods, p=rng.dirichlet(np.ones(assets)))] + blur


def run(spec, x, **options):
    return lf.backtest(spec, lf.Market.from_relatives(x), **options)


def all_weights(result):
    return np.vstack([result.weights, result.next_weights])


def dated_prices(rows, assets="ABC", seed=0):
    values = 100 * np.cumprod(lognormal(rows, len(assets), 0.02, seed), axis=0)
    return pd.DataFrame(
        values, pd.bdate_range("2024-01-01", periods=rows, name="date"), list(assets)
    )


def command(*arguments):
    return [sys.executable, "-W", "error", "-m", "logfolio", *map(str, arguments)]


def logfolio(*arguments, status=0, **options):
    done = subprocess.run(command(*arguments), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def changing_prices(rows, assets, seed, volatility=0.05):
    """Prices with holidays, late listings, and silences that end in a delisting or a return."""
    rng = np.random.default_rng(seed)
    table = np.cumprod(lognormal(rows, assets, volatility, seed), axis=0)
    table[rng.random(table.shape) < 0.08] = np.nan
    for column in table.T:
        start = rng.integers(-rows // 5, rows)
        column[max(start, 0) : max(start + rng.integers(rows // 2), 0)] = np.nan
    dates = pd.bdate_range("2024-01-01", periods=rows, name="date")
    return pd.DataFrame(table, dates, [f"S{i}" for i in range(assets)])


def changing_market(rows, assets, seed, volatility=0.05):
    return lf.Market.from_prices(changing_prices(rows, assets, seed, volatility), delist_after=6)


def random_terms(seed, assets):
    rng = np.random.default_rng([seed, 1])
    return {
        "fee": rng.uniform(0, 0.03, assets) * rng.integers(2),
        "rebalance": [1, 1, 4, "weekly"][rng.integers(4)],
        "band": [0, 0, 0.03, 0.2][rng.integers(4)],
        "delay": int(rng.integers(3)),
    }


def write(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def refused(message, *sources, **options):
    with pytest.raises(lf.InputError, match=message):
        lf.read_market(*sources, **options)


def walks(rows, assets, seed=0):
    return 100 * np.exp(np.random.default_rng(seed).normal(0, 0.02, (rows, assets)).cumsum(0))
