"""New data that look wrong stop an update, or are noted."""

import pandas as pd
import pytest
from live_helpers import PRICES, assert_as_backtest, assert_refused

import logfolio as lf
from logfolio.live.errors import StaleDataError


@pytest.mark.parametrize("factor", [0.01, 0, 0.5, 100])
@pytest.mark.parametrize("opening", [False, True])
def test_a_bad_tick_stops_the_update_until_it_is_accepted(account, factor, opening):
    bad = PRICES[:31].copy()
    bad.iloc[-1, 0] *= factor
    if opening:
        with pytest.raises(lf.InputError, match="--accept A"):
            account.update(bad)
        assert not account.path.exists()
    else:
        account.update(bad[:30])
        assert_refused(account, lambda: account.update(bad, accept="B"), "--accept A")
    assert_as_backtest(account.update(bad, accept="A"), bad)
    assert account.update(bad).new_rows == 0


def test_an_old_jump_is_only_noted_and_its_return_is_screened(account):
    bad = PRICES[:33].copy()
    bad.iloc[28:31, 0] *= 100
    assert "A rises" in account.update(bad[:31]).notices[0]
    assert_refused(account, lambda: account.update(bad), "returns on 2024-02-13")


def test_a_correction_does_not_ask_again_about_a_move(account):
    data = PRICES[:30].copy()
    data.iloc[25:, 0] /= 3
    account.update(data)
    data.iloc[20, 1] *= 1.01
    assert account.update(data, correct=True).new_rows == 10


def test_one_date_of_overlap_cannot_hide_an_unfinished_day(account):
    early = PRICES[:30].copy()
    early.iloc[-1, 0] *= 1.08
    account.update(early)
    assert_refused(account, lambda: account.update(PRICES[29:]), "one more row")
    assert_refused(account, lambda: account.update(PRICES[29:], correct=True), "one more row")
    assert_as_backtest(account.update(PRICES[28:], correct=True), PRICES)


def test_old_data_and_a_copied_row_are_noted(account):
    data = PRICES[:9].set_axis(pd.date_range(end=pd.Timestamp.now().normalize(), periods=9))
    assert "Opened the new account" in account.update(data[:2]).notices[-1]
    assert "are 6 days old" in account.update(data[:3]).notices[0]
    with pytest.raises(StaleDataError, match="2 days old"):
        account.update(data[:7], max_age=1)
    fresh = account.update(data[:8], max_age=1)
    assert (fresh.new_rows, fresh.notices) == (5, ())
    data.iloc[8] = data.iloc[7]
    assert "copies the one before" in account.update(data).notices[0]
