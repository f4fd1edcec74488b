"""Times of day and zones join their dates rightly, or the reader asks."""

import numpy as np
import pandas as pd
import pytest
from helpers import refused
from test_reading_forms import DAYS, PRICES, RETURNS, assert_reads, bars, lines

import logfolio as lf
from logfolio.reading import read_table


@pytest.mark.parametrize("step", ["30min", "B"])
def test_one_series_in_two_zones_is_one_series(save, step):
    series = PRICES.A.set_axis(pd.date_range("2024-01-08 21:00", periods=30, freq=step, tz="UTC"))
    zones = {"A": "America/New_York", "B": "Asia/Tokyo"}
    both = {name: series.tz_convert(zone).rename(name) for name, zone in zones.items()}
    files = [save(own.to_csv(), f"{name}.csv") for name, own in both.items()]
    rows = [f"{when},{name},{price}" for name, own in both.items() for when, price in own.items()]
    frames = [own.to_frame() for own in both.values()]
    for sources in (files, [save(lines("time,symbol,close", *rows))], frames):
        market = lf.read_market(*sources)
        np.testing.assert_allclose(market.values, RETURNS[["A", "A"]] + 1)
        assert lf.backtest("olmar", market).log_wealth == pytest.approx(
            np.log(series.iloc[-1] / series.iloc[0])
        )


def test_times_without_a_zone_do_not_join_times_with_one(save):
    hours = PRICES.set_axis(pd.date_range("2024-01-08", periods=30, freq="h"))
    east = save(hours.A.to_csv(date_format="%Y-%m-%d %H:%M EST"), "A.csv")
    for form in ("%Y-%m-%d %H:%M+09:00", "%Y-%m-%d %H:%M JST"):
        refused("time zones", east, save(hours.B.to_csv(date_format=form)))


def at_midnights(prices, *zones):
    local = [prices[name].tz_localize(zone) for name, zone in zip(prices, zones, strict=True)]
    return pd.concat([own.tz_convert("UTC") for own in local], axis=1, sort=True).to_csv()


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/London", "Asia/Tokyo", "Asia/Kolkata"])
def test_local_midnights_written_in_utc(save, zone):
    prices = PRICES.set_axis(pd.bdate_range("2024-03-04", periods=30))  # Summer time begins.
    path = save(at_midnights(prices, zone, "America/New_York", "Europe/Paris"))
    assert_reads(prices, path)
    assert "each day's quotes in one row" in read_table(path).reading
    assert_reads(prices["2024-03-11":"2024-03-20"], path, start="2024-03-11", end="2024-03-20")


def test_weekly_midnights_written_in_utc(save):
    prices = PRICES.set_axis(pd.date_range("2024-01-01", periods=30, freq="W-MON"))
    assert_reads(prices, save(at_midnights(prices, "Asia/Tokyo", "America/New_York", "UTC")))


def test_late_hours_in_utc_that_no_weekend_explains(save):
    daily = PRICES.set_axis(pd.date_range("2024-01-01", periods=30))
    refused("time zone", save(at_midnights(daily, "Asia/Seoul", "UTC", "UTC")))


def test_daily_closes_in_utc_keep_their_day(save):
    hours = {"A": 6, "B": 16, "C": 21}
    closes = [PRICES[name].shift(hour, "h").tz_localize("UTC") for name, hour in hours.items()]
    assert_reads(PRICES, save(pd.concat(closes, axis=1, sort=True).to_csv()))


@pytest.mark.parametrize("day", ["%Y%m%d", "%Y-%m-%d"])
@pytest.mark.parametrize("clock", ["%H%M%S", "%H%M", "%H%M.0", "%H", "%H:%M", "%H:%M:%S+01:00"])
@pytest.mark.parametrize("name", ["Time", "TIME"])
def test_a_time_of_day_joins_its_date(save, day, clock, name):
    hours = pd.date_range("2024-01-12", periods=30, freq="h")
    times = pd.DataFrame({"Date": hours.strftime(day), name: hours.strftime(clock)}, DAYS)
    assert_reads(PRICES.set_axis(hours), save(times.join(PRICES).to_csv(index=False)))


def test_digits_for_date_and_time_in_one_cell(save):
    table = bars(PRICES.A).set_axis(pd.date_range("2024-01-12", periods=30, freq="h"))
    path = save(table.to_csv(header=False, sep=";", date_format="%Y%m%d %H%M%S"))
    assert_reads(table[["Close"]].set_axis(["prices"], axis=1), path, column="5")


def test_a_date_in_parts_is_refused_for_that(save):
    parts = PRICES.assign(Year=DAYS.year, Month=DAYS.month, Day=DAYS.day)
    refused("join them", save(parts.to_csv(index=False)))


@pytest.mark.parametrize("step", ["B", "h"])
@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/New_York", "UTC"])
def test_a_market_keeps_its_time_zone(save, step, zone):
    prices = PRICES.set_axis(pd.date_range("2024-01-08", periods=30, freq=step, tz=zone))
    long = prices.rename_axis("Date").reset_index().melt("Date", var_name="symbol")
    assert list(lf.Market.from_prices(long).index) == list(prices.index[1:])
    for source in (prices, long, save(prices.to_csv()), save(prices.to_parquet(), "a.parquet")):
        market = lf.read_market(source, cash_rate=0.02)
        returns = lf.backtest("crp", market, fee=0.001).returns
        assert list(map(str, returns.index)) == list(map(str, prices.index[1:]))
        assert read_table(source).frame.index.equals(prices.index.tz_localize(None))
    gains = lf.read_market(prices.pct_change(), kind="returns", start="2024-01-09")
    assert gains.opened == prices[:"2024-01-08"].index[-1]


def test_the_hour_that_autumn_repeats_stays_an_instant(save):
    hours = pd.date_range("2024-11-03", periods=30, freq="h", tz="America/New_York")
    for source in (PRICES.set_axis(hours), save(PRICES.set_axis(hours).to_csv())):
        assert list(lf.read_market(source).index) == list(hours[1:])
