"""Headers that could pass for data, and dates that run across."""

import pytest
from helpers import refused
from test_reading_forms import DAYS, LINES, PRICES, assert_reads, lines


@pytest.mark.parametrize("names", [["1USD", "100JPY", "1EUR"], ["0.25", "0.5", "1"]])
@pytest.mark.parametrize("day", ["%Y%m%d", "%Y-%m-%d"])
def test_names_like_amounts(save, names, day):
    prices = PRICES.set_axis(names, axis=1)
    assert_reads(prices, save(prices.to_csv(date_format=day)))


def test_names_like_amounts_without_a_name_for_the_dates(save):
    prices = PRICES.set_axis(["1USD", "100JPY", "1EUR"], axis=1)
    assert_reads(prices, save(prices.to_csv(index_label="")))
    assert_reads(prices.reset_index(drop=True), save(prices.to_csv(index=False)))


@pytest.mark.parametrize("codes", ["U:A(RI),U:B(RI),U:C(RI)", "901,902,903"])
def test_rows_of_codes_and_currencies(save, codes):
    top = ["Start,2024-01-02,,", "Name,A,B,C", f"Code,{codes}", "CURRENCY,U$,E,Y"]
    assert_reads(PRICES, save(lines(*top, *LINES)))


@pytest.mark.parametrize("dates", [range(2001, 2031), DAYS.strftime("%Y%m%d"), DAYS.date])
def test_dates_across_are_refused(save, dates):
    across = PRICES.set_axis(dates).T
    refused("must run down", save(across.to_csv()))
    refused("must run down", across)


@pytest.mark.parametrize("years", [[2023, 2024], [2015, 2010, 2005, 2000]])
def test_few_or_distant_years_across_are_refused(save, years):
    refused("must run down", save(PRICES[: len(years)].set_axis(years).T.to_csv()))
