"""Taking in data: an account equals the backtest, or refuses."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from live_helpers import GAPPY, PRICES, assert_as_backtest, assert_refused, event, notes, sql

import logfolio as lf
from logfolio.live import replay

LIVE = [
    name
    for name, cls in lf.catalogue().items()
    if cls.__module__.startswith("logfolio.") and not (cls().hindsight or cls().reads_signals)
]


@pytest.mark.parametrize("spec", LIVE)
def test_equals_a_backtest_through_gaps_and_checkpoints(account, spec, monkeypatch):
    monkeypatch.setattr(replay, "WORTH_SECONDS", 0)
    for rows in (10, 11, 40, 41, 70, 90, 120):
        advice = account.update(GAPPY[:rows], strategy=spec, fee=0.001)
        assert_as_backtest(advice, GAPPY[:rows], spec, 0.001)
    assert bool(sql(account.path, "SELECT key FROM cache")) != lf.strategy(spec).needs_horizon


def test_repeating_changes_nothing_and_column_order_does_not_matter(account):
    account.update(PRICES[:10], cash_rate=0.04)
    first = account.update(PRICES[9:11][["C", "A", "B"]])
    stored = account.path.read_bytes()
    again = account.update(PRICES[:11])
    assert (first.new_rows, again.new_rows) == (1, 0) and account.path.read_bytes() == stored
    assert_as_backtest(again, PRICES[:11], cash_rate=0.04)
    assert account.history().index.get_level_values("based_on").tolist() == [
        "2024-01-12",
        "2024-01-15",
    ]
    assert account.result().next_weights.tolist() == again.next_weights.tolist()


def test_returns_and_undated_rows(account):
    returns = GAPPY.pct_change(fill_method=None).to_numpy()[1:]
    account.update(returns[:14], kind="returns", strategy="eg:eta=1")
    expected = lf.backtest("eg:eta=1", lf.Market.from_returns(returns)).next_weights
    assert account.update(returns).next_weights.tolist() == pytest.approx(expected.tolist())


def test_restated_history_does_no_harm(account):
    account.update(PRICES[:50].round(2))
    assert_as_backtest(account.update(PRICES[:60].round(2) * [1, 0.98, 0.5]), PRICES[:60].round(2))
    rounded_anew = account.update((PRICES * [1, 0.98, 0.5]).round(2))
    assert rounded_anew.new_rows == 60


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (GAPPY[41:50], {}, "must include the account's last date, 2024-02-23"),
        (GAPPY[:20], {}, "must include the account's last date"),
        (GAPPY[39:50], {}, "A is quoted again.*2024-02-21"),
        (GAPPY, {"strategy": "eg"}, "strategy lb-ftrl, not eg"),
        (GAPPY, {"fee": 0.5}, "fee 0.0, not 0.5"),
        (GAPPY, {"start": "2024-01-05"}, "Unknown option 'start'"),
        (lf.Market.from_prices(GAPPY), {}, "not a finished Market"),
        (GAPPY.add_prefix("X"), {}, "none of the account's assets"),
        (
            GAPPY * np.where(np.arange(120) == 39, 1.001, 1)[:, None],
            {},
            "B on 2024-02-23.*--correct",
        ),
    ],
)
def test_a_refusal_says_why_and_changes_nothing(account, data, options, message):
    account.update(GAPPY[:40])
    stored = account.path.read_bytes()
    with pytest.raises(lf.InputError, match=message):
        account.update(data, **options)
    assert account.path.read_bytes() == stored


def test_a_relisting_needs_no_old_quote(account):
    account.update(GAPPY[:90])
    advice = account.update(GAPPY[89:])
    assert_as_backtest(advice, GAPPY)
    assert notes(advice) == ["Quoted again after a delisting, and taken as a new listing: B."]


def test_an_unfinished_day_can_be_corrected(account, monkeypatch):
    monkeypatch.setattr(replay, "WORTH_SECONDS", 0)
    early = PRICES[:30].copy()
    early.iloc[-1, 0] *= 1.02
    account.update(early)
    assert_as_backtest(account.update(PRICES[25:30], correct=True), PRICES[:30])
    assert len(account.history()) == 2


def assert_same_wealth(account, table, spec="lb-ftrl"):
    expected = lf.backtest(spec, lf.Market.from_prices(table)).wealth
    assert account.result().wealth.tolist() == pytest.approx(expected.tolist())


def test_an_unfinished_day_shows_in_a_short_overlap(account):
    table = PRICES[:6].assign(A=[2.04, 1.99, 2.02, 2.00, 2.01, 2.03])
    account.update(table[:4].assign(A=[2.04, 1.99, 2.02, 2.02]))
    with pytest.raises(lf.InputError, match="A on 2024-01-04"):
        account.update(table[2:])


@pytest.mark.parametrize(("row", "tick"), [(2, 1e4), (4, 1e4), (4, 0)])
@pytest.mark.parametrize("dropped", [False, True])
def test_a_bad_tick_can_be_withdrawn(account, row, tick, dropped):
    bad, good = PRICES[:5].copy(), PRICES[:8].copy()
    bad.iloc[row, 0], good.iloc[row, 0] = tick, np.nan
    good = good.dropna() if dropped else good
    account.update(bad, accept="A", kind="prices")
    if row < 4:
        assert "quotes A on 2024-01-03; the data do not" in account.update(good).notices[0]
    else:
        with pytest.raises(lf.InputError, match="--correct"):
            account.update(good)
    assert_as_backtest(account.update(good, correct=True), good)
    assert_same_wealth(account, good)


@given(seed=st.integers(0, 10**6), kind=st.sampled_from(["prices", "returns"]))
def test_a_correction_ends_at_the_backtest_of_its_data(tmp_path_factory, seed, kind):
    rng = np.random.default_rng(seed)
    true = GAPPY[:45] if kind == "prices" else GAPPY[:46].pct_change(fill_method=None)[1:]
    # Data that begin later for an asset withdraw nothing, so its first quote stays.
    later = true.notna().cumsum() > 1
    true, first = (true.mask(later & (rng.random(true.shape) < 0.03)) for _ in range(2))
    first = first * np.where(rng.random(first.shape) < 0.02, 1.5, 1)
    first = first[: rng.integers(5, 45)].iloc[:, : rng.integers(2, 4)]
    first = first.drop(first.index[rng.integers(1, len(first), 2)])
    account = lf.Account(tmp_path_factory.mktemp("corrected") / "a.db")
    account.update(first, accept=first.columns, kind=kind, strategy="eg:eta=3", fee=0.01)
    opened = true[first.dropna(how="all").index[0] :]
    advice = account.update(opened, correct=True, accept=list("ABC"))
    expected = lf.backtest("eg:eta=3", lf.read_market(opened, kind=kind), 0.01)
    assert advice.next_weights.to_dict() == pytest.approx(expected.next_weights.to_dict())
    assert account.result().log_wealth == pytest.approx(expected.log_wealth)
    assert notes(account.update(opened)) == []


def test_a_correction_takes_in_the_past_of_a_new_column(account):
    account.update(PRICES[:8][["A", "B"]])
    assert "late listing: C" in account.update(PRICES[:8]).notices[0]
    assert_as_backtest(account.update(PRICES[:12], correct=True), PRICES[:12])


def test_a_correction_needs_only_the_assets_of_its_rows(account):
    account.update(GAPPY[:60] * np.where(np.arange(60) == 59, 1.1, 1)[:, None])
    assert_as_backtest(account.update(GAPPY[55:62][["A", "C"]], correct=True), GAPPY[:62])
    with pytest.raises(lf.InputError, match="needs C"):
        account.update(GAPPY[55:62][["A"]] * np.arange(1, 8)[:, None], correct=True)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York"])
@pytest.mark.parametrize("as_text", [False, True])
def test_the_end_of_summer_time_counts_no_bar_twice(account, tmp_path, zone, as_text):
    day = "2024-10-26" if zone == "Europe/Berlin" else "2024-11-02"
    table = PRICES[:24].set_axis(pd.date_range(f"{day} 14:00", periods=24, freq="h", tz=zone))
    for part in (table[:8], table[6:16], table[14:20], table):
        part.to_csv(tmp_path / "p.csv")
        account.update(tmp_path / "p.csv" if as_text else part)
    assert_same_wealth(account, PRICES[:24])


def test_what_the_first_file_settled_is_remembered(account, tmp_path):
    file = tmp_path / "p.csv"
    PRICES[:24].to_csv(file, date_format="%d/%m/%Y")
    account.update(file, assets=["A", "B"])
    PRICES[23:25][["A", "C"]].to_csv(file, date_format="%d/%m/%Y")
    advice = account.update(file, delist_after=45)
    assert advice.based_on == "2024-02-02" and "missing quote: B" in advice.notices[0]


def test_a_total_loss_in_returns_lasts(account):
    returns = pd.DataFrame({"A": [0, -1, 0, 0, 0.1], "B": 0.01}, PRICES.index[:5])
    account.update(returns[:3], kind="returns", strategy="crp")
    assert account.update(returns[2:4]).next_weights.tolist() == [0, 1]
    with pytest.raises(lf.InputError, match="A was a total loss on 2024-01-02"):
        account.update(returns[3:])


def test_new_and_vanished_columns_are_announced(account):
    account.update(PRICES[:30][["A", "B"]])
    advice = account.update(PRICES[:33][["A", "C"]])
    assert "late listing: C" in advice.notices[0] and "missing quote: B" in advice.notices[1]
    seen = PRICES[:40].copy()
    seen.iloc[:30, 2] = seen.iloc[30:33, 1] = np.nan
    assert_as_backtest(advice, seen[:33])
    assert sql(account.path, "SELECT status FROM assets") == [("quoted",), ("frozen",), ("quoted",)]
    assert_as_backtest(account.update(PRICES[:40]), seen)


@pytest.mark.parametrize(
    "options", [{"strategy": "best-crp"}, {"fee": -1}, {"strategy": "crp:weights=1"}]
)
def test_a_refused_opening_leaves_no_file(account, options):
    with pytest.raises(lf.InputError):
        account.update(PRICES, **options)
    assert not account.path.exists()


@pytest.mark.parametrize("spec", ["olmar", "lb-ftrl"])
def test_a_new_column_leaves_the_past_alone(account, spec):
    account.update(PRICES[:60][["A", "B"]], strategy=spec)
    before = account.result().wealth
    account.update(PRICES[:70])
    assert account.result().wealth[:59].tolist() == pytest.approx(before.tolist(), rel=1e-6)


def test_a_dropped_asset_is_sold_and_stays_out(account):
    account.update(PRICES[:30], strategy="crp")
    advice = account.update(PRICES[:31], drop="B")
    assert advice.next_weights.tolist() == pytest.approx([0.5, 0, 0.5])
    assert advice.orders({"B": 7.5}).table["shares"]["B"] == -7.5
    spoilt = PRICES[:40].copy()
    spoilt.iloc[[20, 35], 1] = 1e6, 0
    later = account.update(spoilt, drop="B")
    assert later.next_weights["B"] == 0 and notes(later) == []
    assert later.orders({"B": 2}).table["price"]["B"] == PRICES["B"].iloc[39]
    spoilt = PRICES[39:41] * np.array([[1, 1, 1], [1, 100, 1]])
    assert_refused(account, lambda: account.update(spoilt, holdings={"B": 2}), "--accept B")
    assert notes(account.update(PRICES[39:45][["A", "C"]])) == []
    weights = account.result().weights["B"]
    assert weights[:30].tolist() == pytest.approx([1 / 3] * 30) and not weights[30:].any()


@pytest.mark.parametrize("spec", ["olmar", "crp:weights=A=0.2+B=0.3+C=0.5"])
def test_a_new_name_carries_everything_over(account, spec):
    terms = {"fee": {"A": 0.01, "B": 0, "C": 0}, "limits": lf.Limits({"A": 0.15})}
    account.update(PRICES[:30], strategy=spec, **terms)
    events = [event(5, "deposit", amount=999), event(5, "buy", "A", 3, 100)]
    account.record(events)
    new = PRICES.rename(columns={"A": "Z"})
    expected = lf.backtest(spec, lf.Market.from_prices(PRICES), **terms).weights
    both = new.assign(A=PRICES["A"][:31], Z=new["Z"][31:])
    for data in (new[:31], both[:40], PRICES[:45], new[:50]):
        advice = account.update(data, rename={"A": "Z"} if len(data) < 41 else None)
        assert advice.next_weights.index.tolist() == ["Z", "B", "C"]
        assert advice.next_weights.tolist() == pytest.approx(expected.iloc[len(data) - 1].tolist())
    receipt = account.record(events)
    assert (receipt.recorded, receipt.holdings.to_dict()) == (0, {"Z": 3})
    assert account.history().columns.tolist() == ["Z", "B", "C"]


def test_a_new_name_that_was_taken_for_a_listing_is_joined_to_the_old(account):
    new = PRICES.rename(columns={"A": "Z"})
    account.update(PRICES[:30])
    assert_refused(account, lambda: account.update(PRICES, rename={"A": "B"}), "side by side")
    account.update(new[:33])
    assert_as_backtest(account.update(new[:35], rename={"A": "Z"}), new[:35])


def test_a_choice_of_assets_does_not_linger(account):
    account.update(PRICES[:20][["A", "B"]])
    assert "--drop" in notes(account.update(PRICES[:25], assets=["A"]))[0]
    assert notes(account.update(PRICES[24:30][["A", "B"]])) == []
    assert "late listing: C" in notes(account.update(PRICES[:31]))[0]
    assert_refused(account, lambda: account.update(PRICES, assets=["A", "X"]), "Unknown asset 'X'")
