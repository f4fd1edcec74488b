"""Orders: paid for, within the limits, and never in what is not quoted."""

import numpy as np
import pandas as pd
import pytest
from helpers import dated_prices
from hypothesis import given
from hypothesis import strategies as st
from live_helpers import GAPPY, event, fills, table

import logfolio as lf
from logfolio.live.user_tables import read_holdings


def test_orders_by_hand(account):
    table = pd.DataFrame({"A": 100.0, "B": 30.0}, pd.bdate_range("2024-01-01", periods=3))
    advice = account.update(table, strategy="crp", fee=0.01)
    whole = advice.orders({"A": 10}, cash=5)
    assert whole.table["shares"].to_dict() == {"A": -5, "B": 16}
    assert (whole.fee, whole.cash_left) == pytest.approx((9.8, 15.2))
    assert advice.orders(cash=1010, fractional=True).table["value"].tolist() == pytest.approx(
        [500, 500]
    )
    with pytest.raises(lf.InputError, match="Unknown asset 'Z'"):
        advice.orders({"Z": 1})


@pytest.fixture(scope="module")
def advice_with_frozen_a(tmp_path_factory):
    path = tmp_path_factory.mktemp("orders") / "a.db"
    return lf.Account(path).update(GAPPY[:40], strategy="eg:eta=9", fee=0.02)


@given(
    held=st.lists(st.floats(0, 500) | st.integers(0, 9), min_size=3, max_size=3),
    cash=st.sampled_from([0, 1, 1e3, 1e9]),
    fractional=st.booleans(),
)
def test_orders_never_overspend_oversell_or_touch_the_frozen(
    advice_with_frozen_a, held, cash, fractional
):
    holdings = pd.Series(held, list("ABC"))
    orders = advice_with_frozen_a.orders(holdings, cash, fractional=fractional)
    shares, last = orders.table["shares"], GAPPY.iloc[39]
    spent = (shares * last).sum() + 0.02 * (shares.abs() * last).sum()
    assert orders.cash_left == pytest.approx(cash - spent, abs=1e-5) and orders.cash_left >= 0
    assert orders.cash_left < (1e-2 if fractional else 2.1 * last.max())
    assert "A" not in shares and (holdings.add(shares, fill_value=0) >= 0).all()
    assert fractional or (shares % 1 == 0).all()


@pytest.mark.parametrize("silent_rows", [3, 37])
def test_nothing_unquoted_is_sold_or_spent(account, silent_rows):
    data = table(A=[10] * 40, B=[20] * 40, H=[50] * (40 - silent_rows) + [np.nan] * silent_rows)
    advice = account.update(data, strategy="crp", holdings={"H": 100})
    assert advice.frozen == ("H",) and advice.orders().table.empty
    orders = advice.orders({"H": 100, "A": 40})
    assert orders.table["shares"].to_dict() == {"A": -20, "B": 10}
    assert "100 of H" in orders.notices[0] and "differ from the weights" in orders.notices[1]
    with pytest.raises(lf.InputError, match="Cannot withdraw"):
        advice.orders({"H": 100, "A": 40}, withdraw=401)


def test_a_withdrawal_and_a_smallest_trade(account):
    advice = account.update(table(A=[10, 10], B=[10, 10], C=[10, 10]), strategy="crp")
    orders = advice.orders({"A": 100, "B": 100, "C": 100}, withdraw=300)
    assert (orders.table["shares"].tolist(), orders.cash_left) == ([-10] * 3, 0)
    orders = advice.orders({"A": 131, "B": 99, "C": 70}, min_trade=50)
    assert orders.table["shares"].to_dict() == {"A": -31, "C": 30} and "B" in orders.notices[0]
    orders = advice.orders({"A": 100, "B": 100, "C": 100}, withdraw=30, min_trade=50)
    assert (orders.table["shares"].tolist(), orders.cash_left) == ([-5], 20)


def test_between_scheduled_trades_only_new_money_and_withdrawals_move(account):
    advice = account.update(table(A=[10] * 3, B=[10] * 3), strategy="crp", rebalance="monthly")
    assert not advice.trade and advice.orders({"A": 30, "B": 10}, 50).table.empty
    assert advice.orders({"A": 30, "B": 10}, 50, withdraw=90).table["shares"].tolist() == [-3, -1]
    assert advice.orders(cash=100).table["shares"].tolist() == [5, 5]


@pytest.mark.parametrize("spec", ["crp", "mix:members=crp+eg"])
def test_the_band_looks_at_what_is_really_held(account, spec):
    data = table(A=[10] * 3, B=[10] * 3)
    assert not account.update(data, strategy=spec, band=0.05).trade
    account.record(
        [
            event(1, "deposit", amount=1000),
            event(1, "buy", "A", 70, 10),
            event(1, "buy", "B", 30, 10),
        ]
    )
    advice = account.update(data)
    assert advice.trade and advice.orders().table["shares"].to_dict() == {"A": -20, "B": 20}
    assert advice.orders({"A": 53, "B": 47}).table.empty
    account.record(fills(advice.orders()))
    assert not account.update(data).trade


def test_a_strategy_trades_from_what_is_really_held(account):
    data = table(A=[10, 10.1, 10], B=[10] * 3)
    assert account.update(data, strategy="tco:lam=9").next_weights["A"] == pytest.approx(0.5)
    account.record(
        [
            event(1, "deposit", amount=1008),
            event(1, "buy", "A", 80, 10.1),
            event(1, "buy", "B", 20, 10),
        ]
    )
    advice = account.update(data)
    assert advice.next_weights["A"] == pytest.approx(0.8) and advice.orders().table.empty
    assert account.update(data, holdings={"A": 1, "B": 3}).next_weights["A"] == pytest.approx(0.25)


def test_cash_that_the_caps_leave_over_is_not_spent(account):
    advice = account.update(GAPPY[:10], strategy="crp", limits=lf.Limits(max_weight=0.4))
    assert advice.orders(cash=1000, fractional=True).cash_left == pytest.approx(200)


LIMITS = lf.Limits(0.3, 0.08, dict(zip("ABC", "xxx", strict=True)), 0.5, min_cash=0.03)


@pytest.fixture(scope="module")
def limited_advice(tmp_path_factory):
    data = dated_prices(30, "ABCDEF") * [1, 3, 0.1, 0.5, 2, 1]
    data.iloc[-2:, 2] = np.nan
    account = lf.Account(tmp_path_factory.mktemp("limits") / "a.db")
    return account.update(data, strategy="olmar", fee=0.003, limits=LIMITS), data.ffill().iloc[-1]


@given(seed=st.integers(0, 10**6), fractional=st.booleans(), min_trade=st.sampled_from([0, 400]))
def test_orders_meet_the_limits(limited_advice, seed, fractional, min_trade):
    (advice, prices), rng = limited_advice, np.random.default_rng(seed)
    held = (rng.uniform(0, 12_000, 6) / prices).round()
    held["C"], withdraw = 400, rng.choice([0, 1500])
    orders = advice.orders(
        held, 20_000 * rng.random(), fractional=fractional, min_trade=min_trade, withdraw=withdraw
    )
    values = held.add(orders.table["shares"], fill_value=0) * prices
    weights = values / (values.sum() + orders.cash_left)
    assert weights.max() <= 0.3 + 1e-8 and weights.drop("C").min() >= 0.08 - 1e-8
    assert weights[["A", "B", "C"]].sum() <= 0.5 + 1e-8 and weights.sum() <= 0.97 + 1e-8
    assert (orders.table["value"].abs() >= min_trade - 1e-6).all()
    assert not any("limits are missed" in notice for notice in orders.notices)


def test_limits_that_whole_shares_cannot_meet_are_reported(account):
    data = table(A=[900] * 2, B=[10] * 2)
    advice = account.update(data, strategy="crp", limits=lf.Limits(0.6, 0.4))
    assert "limits are missed" in advice.orders(cash=1000).notices[0]


def test_a_model_that_is_stuck_sells_nothing_real(account):
    data = table(A=[10] * 3, B=[10] * 3, H=[10, 10, np.nan])
    orders = account.update(data, strategy="crp:weights=0+0+1").orders({"A": 5, "B": 3})
    assert orders.table.empty and "Not quoted now" in orders.notices[0]


@pytest.mark.parametrize("fractional", [False, True])
def test_everything_can_be_withdrawn_and_no_more(account, fractional):
    advice = account.update(table(A=[10, 10], B=[10, 10]), strategy="crp", fee=0.01)
    orders = advice.orders({"A": 7.5, "B": 2.5}, withdraw=99, fractional=fractional)
    assert (orders.table["shares"].tolist(), orders.cash_left) == ([-7.5, -2.5], 0)
    for amount in (99.5, 1e9):
        with pytest.raises(lf.InputError, match=r"come to 99\.00"):
            advice.orders({"A": 7.5, "B": 2.5}, withdraw=amount, fractional=fractional)


@pytest.mark.parametrize("rows", ["A,\nB,5\n", "A,\nB,\nC,5\n", "A,1\nB,\nC,5\n", "A,1\nB,\n"])
def test_a_blank_count_is_not_taken_for_none_held(tmp_path, rows):
    (tmp_path / "held.csv").write_text("asset,shares\n" + rows)
    with pytest.raises(lf.InputError, match=r"left out the row|not a number of shares"):
        read_holdings(tmp_path / "held.csv", {})
