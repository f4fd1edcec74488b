"""The simulator's rules, by hand and against books kept in shares."""

import math

import numpy as np
import pandas as pd
import pytest
from helpers import all_weights, dated_prices, lognormal, run
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

import logfolio as lf

_ = np.nan


def prices(spec="crp", fee=0.0, **columns):
    return lf.backtest(spec, lf.Market.from_prices(columns), fee)


class Alternate(lf.Strategy):
    def initial_weights(self, setting):
        return [1, 0]

    def step(self, weights, relatives, state):
        return weights[::-1]


@pytest.mark.parametrize(
    ("a", "b", "wealth"),
    [
        ([100, 110, 99], [100, 100, 100], [1.05, 0.9975]),
        ([10, 11, 11], [_, 20, 22], [1.1, 1.155]),
        ([100, _, 110], [1, 1, 1], [1, 1.05]),
        ([10, 10, _, _], [10, 10, 10, 11], [1, 1, 1.05]),
        ([10, 0, 0], [10, 10, 11], [0.5, 0.55]),
        ([_, 10, 20], [_, _, 5], [1, 2]),
    ],
    ids=["timing", "late listing", "holiday", "quotes stop", "bankruptcy", "nothing to buy"],
)
def test_wealth_by_hand(a, b, wealth):
    assert prices(A=a, B=b).wealth.tolist() == pytest.approx(wealth)


def test_which_row_is_traded():
    result = prices("eg", A=[1, 2], B=[1, 0.5])
    assert all_weights(result) == pytest.approx(
        np.array([[0.5, 0.5], [0.514996, 0.485004]]), abs=1e-6
    )


def test_weights_with_absent_assets():
    assert prices(A=[10, 11, 11], B=[_, 20, 22]).weights.to_numpy().tolist() == [[1, 0], [0.5, 0.5]]
    frozen = prices(A=[10, 10, _, _], B=[10, 10, 10, 11])
    assert frozen.next_weights["A"] == pytest.approx(0.5 / 1.05)
    assert frozen.regret_bound is None and "carried forward" in frozen.notes[0]
    assert prices(A=[100, _, 110], B=[1, 1, 1]).metrics.max_drawdown == 0
    assert prices("crp:weights=1+0", A=[_, _, 1], B=[1, 2, 2]).wealth.tolist() == [2, 2]


def test_price_level_does_not_leak_in():
    assert (all_weights(prices("olmar", A=[100] * 9, B=[10] * 9)) == 0.5).all()


def test_impossible_prices_name_the_cell():
    with pytest.raises(lf.InputError, match=r"'A' in row 2.*after a price of zero"):
        prices(A=[10, 0, 10])
    with pytest.raises(lf.InputError, match=r"'A' in row 1.*returns"):
        prices(A=[10, -1, 11])


def test_fees_by_hand():
    x = [[2, 1], [1, 1]]
    assert run("crp", x, fee=0.01).wealth.iloc[-1] == pytest.approx(1.495 / 1.01)
    assert run("buy-and-hold", x, fee=0.01).wealth.iloc[-1] == pytest.approx(1.5 / 1.01)
    switch = run(Alternate(), np.ones((2, 2)), fee=0.01).wealth
    assert switch[1] / switch[0] == pytest.approx(0.99 / 1.01)
    by_name = prices(Alternate(), {"B": 0.02, "A": 0.01}, A=[1, 1, 1], B=[1, 1, 1])
    assert by_name.wealth.iloc[-1] == pytest.approx(0.99 / 1.01 / 1.02)


def books_in_shares(table, target, fees, every, band):
    """A constant target, with no delisting rule but the count of 30 missed periods."""
    shares, cash, last, missed = np.zeros(table.shape[1]), 1.0, np.zeros(table.shape[1]), np.inf
    for t, row in enumerate(table):
        quoted = ~np.isnan(row)
        last, missed = np.where(quoted, row, last), np.where(quoted, 0, missed + 1)
        if t:
            yield cash + shares @ last
        movable = quoted | (missed >= 30)
        held = shares * last * movable
        free, w = cash + held.sum(), target * quoted / ((target * quoted).sum() or 1)
        near = band and np.abs(free * w - held).max() <= band * (cash + shares @ last)
        if (cash or held[~quoted].any() or not (t % every or near)) and free:
            value = brentq(
                lambda v, f, w, h: v - f + fees @ np.abs(v * w - h),
                0,
                2 * free,
                (free, w, held),
                xtol=1e-15,
            )
            shares = np.where(movable, value * w / np.where(quoted, last, 1), shares)
            cash = 0.0 if quoted.any() else value


@given(seed=st.integers(0, 10_000), every=st.sampled_from([1, 5]), band=st.sampled_from([0, 0.03]))
def test_agrees_with_books_kept_in_shares(seed, every, band):
    rng = np.random.default_rng(seed)
    table = np.cumprod(lognormal(120, 3, 0.1, seed), axis=0)
    table[rng.random(table.shape) < 0.15] = _
    for column in table.T:
        start = rng.integers(-20, 100)
        column[max(start, 0) : max(start + rng.integers(60), 0)] = _
    target, fees = rng.dirichlet(np.ones(3)), rng.uniform(0, 0.05, 3)
    result = lf.backtest(
        lf.CRP(target), lf.Market.from_prices(table), fees, rebalance=every, band=band
    )
    expected = list(books_in_shares(table, target, fees, every, band))
    assert result.wealth.tolist() == pytest.approx(expected, rel=1e-9)
    assert result.log_wealth_at(0.01) == pytest.approx(
        lf.backtest(lf.CRP(target), result.market, 0.01, rebalance=every, band=band).log_wealth
    )


def test_a_long_silence_is_a_delisting_and_a_later_quote_a_new_listing():
    table = pd.DataFrame({"A": 10.0, "B": 10.0}, pd.date_range("2024-01-01", periods=80))
    table.loc["2024-01-11":"2024-03-09", "A"] = _
    table.loc["2024-03-10":, "A"] = 1000.0
    result = lf.backtest("crp", lf.Market.from_prices(table))
    held = result.weights["A"]
    assert (held["2024-02-24"], held["2024-02-25"], held["2024-03-11"]) == (0.5, 0, 0.5)
    assert result.wealth.iloc[-1] == 1
    patient = lf.backtest("crp", lf.Market.from_prices(table, delist_after=90))
    assert patient.wealth.iloc[-1] == pytest.approx(50.5)


@pytest.mark.parametrize(
    ("spec", "wealth"), [("crp", 1.05 * 0.95 * 1.1), ("best-asset", 1.32), ("best-crp", 1.32)]
)
def test_an_asset_may_delist_and_list_again_at_one_moment(spec, wealth):
    rows = [[1.1, 1], [np.nan, 0.9], [1.2, 1], [1, np.nan], [1, np.nan]]
    short, long = (lf.Market.from_relatives(rows[:n], delist_after=1) for n in (3, 5))
    for market in short, long.select(end=2), long:
        assert lf.backtest(spec, market).wealth.iloc[2] == pytest.approx(wealth)


def test_two_missed_months_are_no_delisting():
    table = pd.DataFrame(
        {"A": [1, _, _, 2], "B": 1.0}, pd.date_range("2024-01-31", periods=4, freq="ME")
    )
    assert lf.backtest("crp", lf.Market.from_prices(table)).wealth.iloc[-1] == 1.5


@pytest.mark.parametrize("spec", ["eg:eta=1", "lb-ftrl", "soft-bayes", "olmar", "buy-and-hold"])
def test_a_gap_neither_rewards_nor_punishes(spec):
    rising = 1.05 ** np.arange(30)
    late, interrupted = rising.copy(), rising.copy()
    late[:8] = interrupted[12:20] = _
    result = prices(spec, A=rising, B=late, C=interrupted)
    assert result.next_weights.tolist() == pytest.approx([1 / 3] * 3)


def test_buy_and_hold_does_not_trade_around_a_holiday():
    table = dated_prices(30)
    holidays = table.mask(np.arange(90).reshape(30, 3) % 7 == 5)
    result = lf.backtest("buy-and-hold", lf.Market.from_prices(holidays.iloc[:-2]), 0.01)
    assert result.metrics.turnover < 1e-12


@pytest.mark.parametrize("spec", ["lb-ftrl", "tco", "olmar"])
def test_appending_rows_changes_nothing_under_any_rule(spec):
    table = dated_prices(150)
    table.iloc[20:80, 0] = table.iloc[95:99, 1] = _
    rules = {"fee": 0.002, "rebalance": "weekly", "band": 0.01, "delay": 2, "cash_rate": 0.03}
    whole = all_weights(lf.backtest(spec, lf.Market.from_prices(table), **rules))
    for rows in (2, 30, 52, 53, 54, 81, 97):
        part = all_weights(lf.backtest(spec, lf.Market.from_prices(table[:rows]), **rules))
        assert part == pytest.approx(whole[:rows], abs=1e-9)


def test_schedules_trade_at_the_first_quote_of_a_week_or_month():
    market = lf.Market.from_prices(dated_prices(70))
    for rule, expected in (
        ("monthly", ["01-02", "02-02", "03-04", "04-02"]),
        (30, ["01-02", "02-13", "03-26"]),
    ):
        w = lf.backtest("crp", market, rebalance=rule).weights
        assert w.index[w["A"] == 1 / 3].strftime("%m-%d").tolist() == expected
    w = lf.backtest("crp", market, rebalance="weekly").weights
    assert set(w.index[w["A"] == 1 / 3].day_name()) == {"Tuesday"}


def test_a_delay_shifts_the_weights_and_any_friction_voids_the_bound():
    x = lognormal(40, 3, 0.1)
    assert (all_weights(run("eg", x, delay=2))[2:] == all_weights(run("eg", x))[:-2]).all()
    for friction in ({"delay": 1}, {"band": 0.1}, {"rebalance": 2}):
        assert run("eg", x, **friction).regret_bound is None
    assert run("eg", x, fee=0.01).regret == pytest.approx(run("eg", x).regret)


def test_tco_starts_from_what_is_really_held():
    x = lognormal(30, 3, 0.02)
    timid = run("tco:lam=100", x, rebalance=3, fee=0.01)
    assert all_weights(timid) == pytest.approx(all_weights(run("buy-and-hold", x)))

    class Keeps(lf.Strategy):
        needs_holdings = True

        def step(self, weights, relatives, state):
            return weights

    x[:10, 0] = _
    assert (run(Keeps(), x).weights[0] == 0).all()


def test_cash_earns_interest_and_trades_free():
    table = pd.DataFrame({"A": 1.0}, pd.date_range("2020-01-01", "2024-01-01"))
    result = lf.backtest("crp:weights=0+1", lf.Market.from_prices(table), 0.01, cash_rate=0.05)
    assert result.wealth.iloc[-1] == pytest.approx(1.05**4)
    assert result.metrics.sharpe is None


def test_wealth_beyond_floats_keeps_its_log():
    result = run("crp", np.full((400, 2), 10.0))
    assert (
        result.log_wealth == pytest.approx(400 * math.log(10))
        and result.wealth.iloc[-1] == math.inf
    )


def test_metrics_by_hand():
    monthly = pd.Series(0.01, pd.date_range("2023-01-31", periods=12, freq="ME"))
    assert lf.backtest("crp", lf.Market.from_returns(monthly)).metrics.cagr == pytest.approx(
        1.01**12 - 1
    )
    assert lf.backtest("crp", lf.Market.from_returns([-0.5, 0.1])).metrics["max_drawdown"] == 0.5
    market = lf.Market.from_returns([0.1, -0.2, 0.3, -0.1], periods_per_year=4)
    deviation, cagr = math.sqrt(0.1475 / 3), 1.1 * 0.8 * 1.3 * 0.9 - 1
    assert dict(lf.backtest("crp", market).metrics) == pytest.approx(
        {
            "cagr": cagr,
            "volatility": 2 * deviation,
            "sharpe": 2 * 0.025 / deviation,
            "sortino": 2 * 0.025 / math.sqrt(0.05 / 4),
            "max_drawdown": 0.2,
            "calmar": cagr / 0.2,
            "turnover": 0,
        }
    )
    assert run(Alternate(), np.ones((252, 2))).metrics.turnover == 251


@pytest.mark.parametrize(
    ("dates", "per_year"),
    [
        (pd.bdate_range("2024-01-01", periods=300), 261),
        (pd.bdate_range("2024-01-04", periods=3), 252),
        (pd.date_range("2024-01-01", periods=40), 365),
        (pd.date_range("2024-01-01", periods=30, freq="W"), 52),
        (pd.date_range("2024-01-01", periods=9, freq="QE"), 4),
        (pd.date_range("2024-01-01", periods=200, freq="h", tz="Asia/Tokyo"), 24 * 365),
        (
            pd.bdate_range("2024-01-01", periods=20).repeat(26)
            + pd.to_timedelta(np.tile(570 + 15 * np.arange(26), 20), "min"),
            26 * 252,
        ),
    ],
)
def test_periods_per_year_come_from_the_dates(dates, per_year):
    assert lf.Market.from_prices(pd.Series(1.0, dates)).periods_per_year == per_year


def test_choosing_assets_and_dates():
    table = dated_prices(40)
    table.iloc[8:12, 1] = _
    chosen = lf.Market.from_prices(table).select(["C", "B"], "2024-01-15", "2024-02-09")
    direct = lf.Market.from_prices(table.loc["2024-01-15":"2024-02-09", ["C", "B"]])
    pd.testing.assert_series_equal(
        lf.backtest("eg", chosen).wealth, lf.backtest("eg", direct).wealth
    )


def test_the_regret_curve_is_regret_on_each_prefix():
    x = lognormal(200, 4, 0.2)
    curve = run("lb-ftrl", x).regret_curve(5)
    for end, (regret, bound) in curve.iterrows():
        prefix = run("lb-ftrl", x[: end + 1])
        assert (regret, bound) == pytest.approx((prefix.regret, prefix.regret_bound), abs=1e-4)


@pytest.mark.parametrize("fall", [0.5, 1e-9])
def test_buy_and_hold_keeps_an_asset_that_falls_beyond_floats(fall):
    x = np.array([[1, fall]] * 1100 + [[fall, 1]] * 2200)
    result = lf.backtest("buy-and-hold", lf.Market.from_relatives(x))
    assert result.log_wealth == pytest.approx(np.logaddexp(*np.log(x).sum(axis=0)) - np.log(2))


@pytest.mark.parametrize("spec", ["buy-and-hold", "best-asset"])
def test_a_delay_does_not_make_a_holder_trade(spec):
    result = lf.backtest(spec, lf.datasets.load("demo"), 0.001, delay=2)
    assert result.metrics.turnover < 1e-12


@pytest.mark.parametrize("after", [np.nan, 0])
def test_a_return_of_minus_100_percent_is_a_bankruptcy(after):
    market = lf.Market.from_returns({"A": [0, -1, after, after], "B": [0, 0, 0.1, 0.1]})
    assert lf.backtest("crp", market).wealth.tolist() == pytest.approx([1, 0.5, 0.55, 0.605])
    with pytest.raises(lf.InputError, match=r"'A' in row 3 .*horse race as relatives"):
        lf.Market.from_returns({"A": [0, -1, after, 0.1], "B": [0, 0, 0.1, 0.1]})


@pytest.mark.parametrize(("slight", "expected"), [(0, 0), (1e-17, 1e-17), (1e-9, 1)])
def test_rounding_in_a_target_on_a_frozen_asset_decides_no_trade(slight, expected):
    class Switch(lf.Strategy):
        def initial_weights(self, setting):
            return [0, 0, 1]

        def step(self, weights, relatives, state):
            return [1 - slight, slight, 0]

    market = lf.Market.from_prices({"A": [1, None, 1], "B": [1, 1, 1], "C": [1, 1, 1]})
    held = lf.backtest(Switch(), market).weights.to_numpy()[1]
    np.testing.assert_allclose(held, [0, expected, 1 - expected], rtol=1e-12)
