"""What really happened: events, positions and returns."""

import pandas as pd
import pytest
from live_helpers import GAPPY, PRICES, assert_as_backtest, assert_refused, event, fills, table

import logfolio as lf
from logfolio.live.presenting import sections

DATA = table(A=[100, 110, 121, 121], B=[50, 50, 50, 55])
OPENING = [event(0, "deposit", amount=1000), event(0, "buy", "A", 5, 100)]
HEADER = "date,event,asset,shares,price,amount,fee"


@pytest.fixture
def opened(account):
    account.update(DATA, strategy="crp")
    account.record(OPENING)
    return account


def test_the_return_is_weighted_by_time(opened):
    opened.record(
        [
            event(1, "deposit", amount=950),
            event(2, "dividend", "A", amount=10),
            event(2, "fee", amount=5),
            event(2, "withdrawal", amount=1060),
            event(2, "buy", "B", 2, 50),
        ]
    )
    statement = opened.statement()
    assert (statement.holdings.to_dict(), statement.cash) == ({"A": 5, "B": 2}, 295)
    assert statement.real_return == pytest.approx(1.05 * 2060 / 2000 * 1010 / 1000 - 1)
    assert statement.model_return == pytest.approx(1.05**3 - 1)


def test_the_difference_has_three_parts(account):
    account.update(table(A=[90, 100, 110]), strategy="crp")
    account.record([event(1, "deposit", amount=1030), event(1, "buy", "A", 10, 102, fee=10)])
    statement = account.statement()
    assert (statement.real_return, statement.model_return) == pytest.approx((70 / 1030, 0.1))
    assert statement.difference == pytest.approx(
        {"fees": -11 / 1030, "fill_prices": -22 / 1030, "rest": 0}
    )


@pytest.mark.parametrize("terms", [{}, {"band": 0.03}, {"rebalance": "weekly", "delay": 1}])
@pytest.mark.parametrize("spec", ["olmar", "tco"])
def test_following_every_order_earns_what_the_model_does(account, spec, terms):
    data = GAPPY[30:46]
    account.update(data[:2], strategy=spec, fee=0.002, **terms)
    start = account.result().weights.iloc[0] * 1e4 / 1.002 / data.iloc[0]
    first = [
        event(30, "buy", a, n, data[a].iloc[0], fee=0.002 * n * data[a].iloc[0])
        for a, n in start.items()
    ]
    account.record([event(30, "deposit", amount=1e4), *first])
    for rows in range(2, len(data)):
        account.record(fills(account.update(data[:rows]).orders(fractional=True)))
    account.update(data)
    statement = account.statement()
    assert statement.real_return == pytest.approx(statement.model_return, abs=1e-9)
    assert list(statement.difference.values()) == pytest.approx([0, 0, 0], abs=1e-9)


def test_emptying_and_refilling_an_account_earns_nothing(opened):
    opened.record([event(1, "sell", "A", 5, 110, fee=21), event(1, "withdrawal", amount=1029)])
    opened.record([event(2, "deposit", amount=50), event(2, "buy", "B", 1, 50)])
    assert opened.statement().real_return == pytest.approx(1.029 * 1.1 - 1)


def test_fills_count_before_their_quotes_arrive(opened):
    opened.record([event(4, "buy", "B", 9, 55)])
    assert opened.update(DATA).orders().table.empty
    statement = opened.statement()
    assert statement.holdings["B"] == 9 and statement.real_return == pytest.approx(0.105)


@pytest.mark.parametrize("adjusted", [True, False])
@pytest.mark.parametrize("known_rows", [3, 6])
def test_a_split_changes_nothing_but_the_count(account, adjusted, known_rows):
    true = table(A=[100, 101, 100, 102, 101, 103, 104, 105], B=[50] * 8)
    later = true / [4, 1] if adjusted else pd.concat([true[:6], true[6:] / [4, 1]])
    account.update(true[:known_rows], strategy="eg")
    account.record([*OPENING, event(4, "buy", "A", 1, 101), event(6, "split", "A", 4)])
    assert account.statement().positions["price"]["A"] == true["A"].iloc[known_rows - 1] / 4
    assert_as_backtest(account.update(later), true, "eg")
    statement = account.statement()
    assert statement.holdings["A"] == 24 and statement.difference["fill_prices"] == pytest.approx(0)
    assert statement.real_return == pytest.approx(0.029)


@pytest.mark.parametrize("ratio", [4, 0.1])
@pytest.mark.parametrize("adjusted_first", [False, True])
def test_files_may_differ_in_whether_they_adjust_for_a_split(account, ratio, adjusted_first):
    true = table(A=[100, 101, 100, 102, 101, 103, 104, 105], B=[50] * 8)
    raw, adjusted = pd.concat([true[:5], true[5:] / [ratio, 1]]), true / [ratio, 1]
    first, second = (adjusted, raw) if adjusted_first else (raw, adjusted)
    account.update(true[:5], strategy="eg")
    account.record([*OPENING, event(5, "split", "A", ratio)])
    account.update(first[:7])
    wrong = second[5:].copy()  # The allowance is for the split's own day.
    wrong.iloc[0, 0] *= ratio
    assert_refused(account, lambda: account.update(wrong), "The return of A")
    assert_as_backtest(account.update(second), true, "eg")
    assert account.statement().real_return == pytest.approx(0.025)


def test_a_split_that_is_not_recorded_holds_back_its_orders(opened):
    later = table(A=[100, 110, 121, 121, 122], B=[50, 50, 50, 55, 55]) / [2, 1]
    advice = opened.update(later)
    assert "A" not in advice.orders().table.index and "no split" in advice.orders().notices[0]
    opened.record([event(4, "split", "A", 2)])
    assert opened.update(later).orders().table["shares"].to_dict() == {"A": -1, "B": 10}


@pytest.mark.parametrize(
    ("factor", "entry", "explains"),
    [
        (0.5, event(4, "dividend", "A", amount=3), False),
        (0.5, event(4, "dividend", "A", amount=300), True),
        (2, event(4, "dividend", "A", amount=3000), False),
        (0.5, event(4, "split", "A", 0.5), False),
        (0.25, event(4, "split", "A", 2), False),
        (1, event(4, "split", "A", 2), False),
        (0.5, event(4, "split", "A", 1), True),
        (0.5, event(3, "split", "A", 2), False),
        (0.5, event(5, "split", "A", 2), True),
    ],
)
def test_only_an_event_of_the_right_size_explains_a_restatement(opened, factor, entry, explains):
    later = table(A=[100, 110, 121, 121, 122, 123], B=[50, 50, 50, 55, 55, 55]) * [factor, 1]
    opened.update(later[:5])
    opened.record([entry])
    assert opened.update(later).frozen == (() if explains else ("A",))
    assert bool(opened.statement().notices) != explains


def test_a_file_counts_once_and_equal_fills_twice(opened, tmp_path):
    file, fill = tmp_path / "fills.csv", "2024-01-02,buy,B,1,50,,0.1\n"
    for copies, recorded in ((2, 2), (2, 0), (3, 1), (1, 0), (0, 0)):
        file.write_text(f"{HEADER}\n{fill * copies}")
        assert opened.record(file).recorded == recorded
    assert opened.statement().holdings["B"] == 3


@pytest.mark.parametrize(
    "text",
    [
        "Date;Event;Asset;Shares;Price;Amount;Fee\n"
        "13.01.2024;Buy;B;1;1.050,5;;0,5\n13.01.2024;deposit;;;;1.000,00;\n",
        "id,event,date,amount,asset,shares,price,fee\n"
        "1,deposit,2024-01-13,1000,,,,\n2,buy,2024-01-13,1051,B,1,1050.5,0.5\n",
        f"{HEADER},id\n2024-01-13 15:30,deposit,,,,1000,,007\n\n"
        "2024-01-13 15:31,buy,B,1,1050.5,,0.5,x\n",
    ],
)
def test_files_as_people_keep_them(opened, tmp_path, text):
    (tmp_path / "events.csv").write_text(text, "utf-8-sig")
    receipt = opened.record(tmp_path / "events.csv")
    assert (receipt.holdings["B"], receipt.cash) == (1, 449) and "far from" in receipt.notices[0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2024-01-02,sell,A,6,110,,", "more of A would be sold than is held: 1 too many"),
        ("2024-01-02,buy,Z,1,1,,", "Unknown asset 'Z'"),
        ("2024-01-02,bought,A,1,1,,", "row 3.*none of buy"),
        ("2024-01-02,sell,A,-1,110,,", "negative"),
        ("2024-01-02,buy,A,1,,,", "price.*will not do"),
        ("2024-01-02,buy,A,one,1,,", "row 3"),
        ("2024-01-02,buy,A,1,110,5,", "not the shares times"),
        ("2024-01-02,deposit,,5,,5,", "no meaning"),
        ("2024-01-02,withdrawal,,,,900,", "does not borrow"),
        ("2023-01-02,deposit,,,,5,", "before the account's first"),
        ("2224-01-02,deposit,,,,5,", "future"),
        ("yesterday,deposit,,,,5,", "left out|not a date"),
        (",deposit,,,,5,", "not a date"),
    ],
)
def test_a_bad_event_refuses_its_whole_file(opened, tmp_path, line, message):
    (tmp_path / "e.csv").write_text(f"{HEADER}\n2024-01-02,deposit,,,,1,\n{line}\n")
    assert_refused(opened, lambda: opened.record(tmp_path / "e.csv"), message)


def test_a_small_overdraft_is_covered_by_the_next_orders(opened):
    assert "overdrawn by 5.00" in opened.record([event(3, "buy", "B", 9, 55, fee=10)]).notices[0]
    assert opened.update(DATA).orders().cash_left >= 0


def test_fractions_add_up(opened):
    buys = [event(1, "buy", "B", shares, 50) for shares in (0.1, 0.2)]
    assert "B" not in opened.record([*buys, event(2, "sell", "B", 0.3, 50)]).holdings


def test_a_wrong_entry_is_corrected_and_the_trail_stays(opened):
    wrong, right = ([event(1, "buy", "B", shares, 50, id="t1")] for shares in (8, 3))
    opened.record(wrong)
    assert_refused(opened, lambda: opened.record(right), "entry 3.*--correct")
    assert opened.record(right, correct=True).holdings["B"] == 3
    assert opened.record(wrong).holdings["B"] == 3
    assert_refused(opened, lambda: opened.record(void=1), "does not borrow")
    assert_refused(opened, lambda: opened.record(void=9), "no entry 9")
    assert opened.record(void=2).cash == opened.record(OPENING).cash == 850
    assert (opened.entries()["voided_at"] != "").tolist() == [False, True, True, False]


def test_events_need_dated_prices(account):
    account.update(PRICES.pct_change()[1:], kind="returns")
    assert_refused(account, lambda: account.record(OPENING), "prices with dates")


def test_intraday_events_meet_their_own_bar(account):
    bars = pd.date_range("2024-01-02 10:00", periods=4, freq="h", tz="America/New_York")
    account.update(DATA.set_axis(bars), strategy="crp")
    at = "2024-01-02 11:10-05:00"
    account.record([event(at, "deposit", amount=110), event(at, "buy", "A", 1, 110)])
    statement = account.statement()
    assert (statement.since, statement.real_return) == ("2024-01-02 16:00:00", pytest.approx(0.1))


def test_a_position_is_written_off_by_a_sale_at_zero(opened):
    assert opened.record([event(3, "sell", "A", 5, 0)]).holdings.empty
    assert opened.statement().real_return == pytest.approx(-0.5)


@pytest.mark.parametrize("header", ["asset,shares\n", "Symbol,Quantity\n", ""])
@pytest.mark.parametrize("count", ["ten", "n/a", "#DIV/0!", "about 10"])
def test_a_first_holding_that_cannot_be_read_is_not_taken_for_a_header(opened, header, count):
    file = opened.path.with_name("holdings.csv")
    file.write_text(f"{header}A,{count}\nB,2\n")
    assert_refused(opened, lambda: opened.update(DATA, holdings=file), "holdings.csv")


def test_values_are_not_taken_for_shares(opened):
    held = pd.DataFrame({"Symbol": ["A"], "Market value": [605]})
    assert_refused(opened, lambda: opened.update(DATA, holdings=held), "asset and shares")


def test_holdings_follow_the_decimal_mark_and_may_have_any_name(account, tmp_path):
    (file := tmp_path / "holdings.csv").write_text("iShares;1,250\n")
    data = table(iShares=[8, 8], B=[1, 1])
    advice = account.update(data, strategy="crp", holdings=file, decimal=",")
    assert advice.orders(fractional=True).table["shares"]["B"] == pytest.approx(5)


@pytest.mark.parametrize("title", ["fees", "Commission", "fee (USD)", "withholding_tax"])
def test_costs_under_another_title_are_not_ignored(opened, title):
    fill = event(1, "buy", "B", 1, 50, **{title: 2.5})
    assert_refused(opened, lambda: opened.record([fill]), "would be ignored")


def test_money_may_be_booked_to_cash(opened):
    assert opened.record([event(1, "deposit", "CASH", amount=20)]).cash == 520


def test_the_statement_shows_cents_and_days_without_a_trade(account):
    account.update(DATA[:2], strategy="crp", band=0.2)
    fill = event(1, "buy", "B", 10, 50, fee=1.23456)
    assert account.record([*OPENING, fill]).value == pytest.approx(1050 - 1.23456)
    assert not account.update(DATA).trade
    *_, entries, advice = sections(account.statement(), 5)
    assert (entries.rows[-1][-1], advice.rows[-1][-1]) == ("1.23", "no trade")


def test_a_new_name_in_place_of_an_old_one_suggests_a_rename(account):
    account.update(DATA[:3], strategy="crp")
    notices = account.update(DATA.rename(columns={"B": "C"})).notices
    assert any("--rename OLD=NEW" in notice for notice in notices)


@pytest.mark.parametrize("spec", ["olmar", "eg", "mix:members=crp+olmar"])
def test_new_money_between_scheduled_days_joins_the_backtest(account, spec):
    terms = {"fee": 0.001, "rebalance": "monthly"}
    account.update(PRICES[:30], strategy=spec, **terms)
    account.record([event(29, "deposit", amount=1e4)])
    advice = account.update(PRICES[:30])
    assert advice.trade
    assert_as_backtest(advice, PRICES[:30], spec, **terms)
    account.record(fills(advice.orders(fractional=True)))
    assert_as_backtest(account.update(PRICES[:40]), PRICES[:40], spec, **terms)
    assert account.statement().difference["rest"] == pytest.approx(0, abs=1e-9)


def test_new_money_buys_no_breach_that_the_backtest_has_drifted_into(account):
    data = table(A=[10, 10, 12], B=[10, 10, 10], C=[10, 10, 8])
    limits = lf.Limits(max_weight=0.35)
    advice = account.update(data, strategy="crp", rebalance=10, limits=limits, cash=1000)
    assert advice.next_weights.tolist() == pytest.approx([0.35, 0.35, 0.3])
    assert advice.orders(fractional=True).table["value"].tolist() == pytest.approx([300, 350, 350])
