"""A table of weights as a strategy."""

import numpy as np
import pandas as pd
import pytest
from helpers import all_weights, changing_market, dated_prices, random_terms

import logfolio as lf

_ = np.nan
PRICES = dated_prices(40)
MARKET = lf.Market.from_prices(PRICES)


@pytest.mark.parametrize("seed", range(6))
def test_a_table_of_weights_meets_the_same_books(seed):
    market, terms = changing_market(50, 4, seed), random_terms(seed, 4)
    result = lf.backtest("olmar", market, **terms)
    table = pd.DataFrame(all_weights(result), market.index.insert(0, market.opened), market.assets)
    again = lf.backtest(lf.Weights(table.iloc[::-1, ::-1]), market, terms["fee"])
    assert again.wealth.tolist() == pytest.approx(result.wealth.tolist())


def test_sparse_rows_are_held_and_what_they_lack_is_cash():
    market = lf.Market.from_prices(
        pd.DataFrame({"A": 2.0 ** np.arange(8), "B": 1.0}, PRICES.index[:8])
    )
    table = pd.DataFrame({"A": [0.5, _], "B": [_, 1]}, ["2024-01-02", "2024-01-06"])
    assert lf.backtest(lf.Weights(table), market).wealth.tolist() == pytest.approx(
        [1, 1.5, 2.5, 4.5, 8.5, 8.5, 8.5]
    )
    late = lf.backtest(lf.Weights(table), market, delay=1, rebalance=3, cash_rate=0)
    assert late.weights["CASH"].tolist() == pytest.approx([1, 1, 1, 0.5, 1 / 3, 1 / 5, 0])
    mixed = lf.backtest(lf.Mix([lf.Weights(table), "crp"]), market)
    assert mixed.wealth.iloc[-1] == pytest.approx((8.5 + 1.5**7) / 2)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"Z": 1}, "Unknown asset 'Z'"),
        ({"A": -0.1}, "A at 2024-01-02 is negative"),
        ({"A": 0.6, "B": 0.5}, "sum to 1.1"),
    ],
)
def test_bad_weights(row, message):
    with pytest.raises(lf.InputError, match=message):
        lf.backtest(lf.Weights(pd.DataFrame(row, ["2024-01-02"])), MARKET)


@pytest.mark.parametrize("silent", ["A", "B"])
def test_a_row_that_meets_a_gap_is_finished_later(silent):
    prices = PRICES[["A", "B"]].copy()
    prices.loc[prices.index[5:7], silent] = _
    long = pd.DataFrame({"date": prices.index[[0, 5, 5]], "symbol": list("AAB"), "w": [1, 0, 1]})
    held = lf.backtest(lf.Weights(long), lf.Market.from_prices(prices)).weights["B"]
    assert held.tolist() == [0] * 7 + [1] * 32


@pytest.mark.parametrize(("dated", "wealth"), [("2015-01-03", 1), ("2014-12-31", 1.5)])
def test_a_row_dated_within_the_first_return_does_not_earn_it(dated, wealth):
    returns = pd.DataFrame({"A": [0.5, 0, 0]}, pd.date_range("2015-01-31", periods=3, freq="ME"))
    table = pd.DataFrame({"A": [1]}, [dated])
    assert lf.backtest(lf.Weights(table), lf.Market.from_returns(returns)).wealth.iloc[-1] == wealth
