"""An account keeps its terms and its signals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from helpers import dated_prices
from live_helpers import GAPPY, PRICES, assert_refused, notes

import logfolio as lf
from logfolio.learning import registry
from logfolio.live import replay

TERMS = [
    {"rebalance": "weekly", "fee": 0.002},
    {"rebalance": 3, "delay": 2, "cash_rate": 0.03},
    {"band": 0.02, "fee": {"A": 0.001, "B": 0.002, "C": 0.0}},
    {"band": 0.01, "delay": 1, "fee": [0.01, 0.0, 0.002], "limits": lf.Limits(0.45, min_cash=0.05)},
]


@pytest.mark.parametrize("spec", ["lb-ftrl", "olmar", "tco", "mix:members=crp+pamr"])
@pytest.mark.parametrize("terms", TERMS)
def test_all_terms_are_stored(account, spec, terms, monkeypatch):
    monkeypatch.setattr(replay, "WORTH_SECONDS", 0)
    whole = lf.backtest(spec, lf.Market.from_prices(GAPPY), **terms)
    account.update(GAPPY[:20], strategy=spec, **terms)
    for rows in (21, 22, 23, 39, 41, 70, 84, 96, 97):
        advice = account.update(GAPPY[:rows], **terms if rows == 22 else {})
        expected = whole.weights.iloc[rows - 1].tolist()
        assert advice.next_weights.tolist() == pytest.approx(expected, abs=advice.strategy.accuracy)


def test_it_says_when_no_trade_is_due(account):
    due = [account.update(PRICES[:rows], rebalance="weekly").trade for rows in range(4, 12)]
    assert due == [False, False, True, False, False, False, False, True]
    assert "scheduled on 2024-01-22" in notes(account.update(PRICES[:18]))[0]


def test_terms_can_grow_but_not_change(account):
    limits = lf.Limits(groups={"A": "x"}, max_group=0.2, min_weight=0.1)
    account.update(PRICES[:9][["A", "B"]], strategy="crp", limits=limits)
    for terms in ({"band": 0.1}, {"delay": 1}, {"rebalance": 2}, {"limits": lf.Limits(0.9)}):
        assert_refused(account, lambda: account.update(PRICES, **terms), "was opened with")  # noqa: B023
    advice = account.update(PRICES, limits=lf.Limits(groups={"A": "x", "C": "x"}, max_group=0.2))
    assert advice.next_weights.tolist() == pytest.approx([0.1, 0.8, 0.1])


@pytest.fixture
def follower(monkeypatch):
    monkeypatch.setattr(registry, "_classes", dict(registry.registered()))

    @dataclass(frozen=True)
    class Follower(lf.Strategy):
        name = "follower"

        def step(self, weights, relatives, state, now):
            scores = np.nan_to_num(now.signals["score"], nan=1.0)
            return scores / scores.sum()

    return Follower()


def test_signals_are_stored_and_their_past_is_guarded(account, follower):
    score = dated_prices(120, seed=5)
    account.update(PRICES[:30], strategy=follower, signals={"score": score[:30]})
    advice = account.update(PRICES[29:33], signals={"score": score[30:33]})
    assert advice.next_weights.tolist() == pytest.approx(
        (score.iloc[32] / score.iloc[32].sum()).tolist()
    )
    whole = lf.backtest(follower, lf.Market.from_prices(PRICES[:33]).with_signals({"score": score}))
    assert account.result().log_wealth == pytest.approx(whole.log_wealth)
    score.iloc[10, 0] *= 2
    assert_refused(account, lambda: account.update(PRICES[:34], signals={"score": score}), "01-15")
    assert "no new value" in notes(account.update(PRICES[:34]))[0]
    account.update(PRICES[:34], signals={"score": score}, correct=True)
    assert account.result().weights.iloc[10, 0] == pytest.approx(
        score.iloc[10, 0] / score.iloc[10].sum()
    )


def test_a_signal_in_words_keeps_its_meaning(account, monkeypatch):
    monkeypatch.setattr(replay, "WORTH_SECONDS", 0)
    mood = pd.Series(np.resize(["calm", "wild", "wild", "odd"], 120), PRICES.index, name="mood")
    spec = "by-state:signal=mood"
    account.update(PRICES[:2], strategy=spec, signals=mood[:2])
    for first, stop in ((1, 30), (30, 31), (31, 60)):
        advice = account.update(PRICES[:stop], signals=mood[first:stop])
    expected = lf.backtest(spec, lf.Market.from_prices(PRICES[:60]).with_signals(mood)).next_weights
    assert advice.next_weights.tolist() == pytest.approx(expected.tolist(), abs=1e-5)


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Tokyo"])
def test_a_signal_with_a_zone_is_not_seen_early(account, follower, zone):
    bars = pd.date_range("2024-01-02 09:00", periods=12, freq="h", tz=zone)
    prices, score = PRICES[:6].set_axis(bars[:6]), dated_prices(12, seed=5).set_axis(bars)
    advice = account.update(prices, strategy=follower, signals={"score": score})
    expected = score.iloc[5] / score.iloc[5].sum()
    assert advice.next_weights.tolist() == pytest.approx(expected.tolist())
