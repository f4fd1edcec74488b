"""A mix is a sum of accounts."""

import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import restatements as plain
from helpers import all_weights, changing_market, dated_prices, lognormal, random_terms, run
from hypothesis import given, settings
from hypothesis import strategies as st

import logfolio as lf

SPECS = [
    "crp",
    "olmar",
    "tco",
    "buy-and-hold",
    "pamr",
    "eg:eta=2",
    "best-asset",
    "mix:members=tco+crp",
]
LIMITS = [
    None,
    lf.Limits(0.3),
    lf.Limits(0.5, 0.02, {"S0": "a", "S1": "a", "S2": "a"}, 0.4),
]


@settings(max_examples=200)
@given(seed=st.integers(0, 100_000), limits=st.sampled_from(LIMITS))
def test_it_never_ends_below_the_sum_of_its_members(seed, limits):
    rng = np.random.default_rng(seed)
    market, terms = changing_market(60, 5, seed, 0.2), random_terms(seed, 5) | {"limits": limits}
    members, shares = rng.choice(SPECS, 3).tolist(), rng.dirichlet(np.ones(3))
    floor = shares @ [lf.backtest(member, market, **terms).wealth for member in members]
    result = lf.backtest(lf.Mix(members, shares), market, **terms)
    assert (result.wealth >= floor * (1 - 1e-11)).all()
    assert math.exp(result.details["log_floor"]) == pytest.approx(floor[-1])
    if not terms["fee"].any():
        assert result.wealth.tolist() == pytest.approx(floor)


@pytest.mark.parametrize(
    ("spec", "terms"),
    [
        ("tco", {"rebalance": 5, "fee": 0.001}),
        ("buy-and-hold", {"delay": 2, "fee": 0.001}),
        ("lb-ftrl", {"fee": 0.01}),
    ],
)
def test_a_mix_of_one_member_is_that_member(spec, terms):
    x = lognormal(80, 4, 0.05)
    alone, mixed = run(spec, x, **terms), run(lf.Mix([spec]), x, **terms)
    assert mixed.wealth.equals(alone.wealth) and mixed.regret_bound == alone.regret_bound
    assert run(lf.Mix([spec, spec]), x, **terms).log_wealth == pytest.approx(alone.log_wealth)


def test_it_trades_only_when_a_member_does():
    result = lf.backtest(
        "mix:members=crp+olmar", lf.Market.from_prices(dated_prices(60)), 0.01, rebalance=10
    )
    drifted = result.weights.to_numpy()[:-1] * result.market.values[:-1]
    moved = np.abs(drifted / drifted.sum(axis=1, keepdims=True) - result.weights[1:]).max(axis=1)
    assert (np.flatnonzero(moved > 1e-12) + 1).tolist() == [10, 20, 30, 40, 50]


def test_a_member_that_falls_far_behind_stays_alive():
    x = np.vstack([lf.markets.seesaw(3000).values, [1, 0]])
    result, learner = run("mix", x), lf.Mix().start(2)
    assert result.regret <= result.regret_bound < 300
    learner.update(x[:-1])
    assert learner.weights.min() > 0


def test_fees_do_not_drag_it_down_with_one_member(real_data):
    result = lf.backtest("mix:members=olmar+vb-ftrl", lf.datasets.load("nyse-o"), 0.005)
    assert result.wealth.iloc[-1] >= (2.05 + 19.4) / 2 and result.regret <= result.regret_bound


def test_its_bound_is_a_members_with_that_members_fees():
    x = lognormal(100, 3, 0.1)
    member, free = run("lb-ftrl", x, fee=0.01), run("lb-ftrl", x)
    bound = run(lf.Mix(["olmar", "lb-ftrl"], [0.8, 0.2]), x, fee=0.01).regret_bound
    assert bound == pytest.approx(
        free.regret_bound + free.log_wealth - member.log_wealth + math.log(5)
    )


def test_a_grid_splits_its_share():
    mix = lf.strategy("mix:members=crp+(olmar:eps=5,10,window=3..4),shares=0.9+0.1")
    assert mix.spec == "mix:members=crp+(olmar:eps=5,10,window=3..4),shares=0.9+0.1"
    assert mix == lf.strategy(mix.written(defaults=True))
    assert mix == lf.Mix(["crp", lf.grid("olmar:eps=5,10,window=3..4")], [0.9, 0.1])
    assert mix.shares == (0.9, 0.025, 0.025, 0.025, 0.025)
    assert lf.Mix(["crp", "olmar:window=3..4"]).shares == (0.5, 0.25, 0.25)
    assert lf.Mix(["crp", "eg"], {"eg": 0.2, "crp": 0.8}).shares == (0.8, 0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shares": [1.0]}, "1 shares for 2 members"),
        ({"shares": [0.5, 0.6]}, "sum to 1"),
        ({"shares": [1.5, -0.5]}, "at least 0"),
        ({"shares": [0.5, 0.5], "by": "eg"}, "sets the first shares"),
        ({"by": "best-crp"}, "no hindsight"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(lf.InputError, match=message):
        lf.Mix(["crp", "eg"], **options)


def weak(x):
    for t, logs in enumerate(np.cumsum(np.log(x), axis=0), 1):
        yield plain.softmax(logs / math.sqrt(t + 1))


@pytest.mark.parametrize(("by", "rule"), [("lb-ftrl", plain.lb_ftrl), ("weak-aggregation", weak)])
def test_by_learns_from_the_members_returns_after_fees(by, rule):
    x, specs = lognormal(50, 3, 0.2), ["olmar", "eg", "tco"]
    members = [run(spec, x, fee=0.01) for spec in specs]
    shares = plain.weights(rule, np.exp([member.log_growth for member in members]).T)
    expected = np.einsum("tk,kti->ti", shares, [all_weights(member) for member in members])
    result = run(lf.Mix(specs, by=by), x, fee=0.01)
    assert all_weights(result) == pytest.approx(expected, abs=2e-6)
    assert result.details["shares"].to_numpy() == pytest.approx(shares[:-1], abs=2e-6)
    assert list(result.details["shares"]) == specs and "log_floor" not in result.details


@pytest.mark.parametrize(
    "spec",
    [
        "mix:members=eg+tco,by=lb-ftrl",
        "mix:members=crp+(eg:eta=1..2),by=weak-aggregation",
        "walk-forward:every=7,lookback=10",
    ],
)
def test_common_checks(spec):
    lf.checks.check_strategy(spec)


def test_memory_does_not_grow_with_members_times_periods(monkeypatch):
    for module in ("core.pacing", "backtesting.run"):  # Or a slow machine cuts shorter blocks.
        monkeypatch.setattr(f"logfolio.{module}.PIECE_SECONDS", 1e3)

    def peak(periods):
        market = lf.Market.from_relatives(lognormal(periods, 2, 0.01))
        tracemalloc.start()
        lf.backtest("mix:members=(eg:eta=0.01..1@100)", market)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(10)
    assert peak(40_000) - peak(10_000) < 30_000 * 100 * 8 / 4


def test_walk_forward_is_a_strategy_like_any_other():
    prices = dated_prices(90)
    result = lf.walk_forward("olmar:window=3..5", lf.Market.from_prices(prices), 0.001, rebalance=2)
    assert result.strategy.spec == "walk-forward:members=(olmar:window=3..5)"
    returns = lf.Market.from_returns(prices.pct_change())
    again = lf.backtest(result.strategy.spec, returns, 0.001, rebalance=2)
    pd.testing.assert_series_equal(again.wealth[1:], result.wealth)
    longer = lf.backtest(
        result.strategy, lf.Market.from_prices(dated_prices(900)), 0.001, rebalance=2
    )
    assert longer.wealth[:89].tolist() == pytest.approx(result.wealth.tolist())
