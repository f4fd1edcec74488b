"""A learner's universe is what is listed now, and a run can be saved and told its holdings."""

import threading
from dataclasses import dataclass

import numba
import numpy as np
import pandas as pd
import pytest
import restatements as plain
from helpers import (
    all_weights,
    changing_market,
    changing_prices,
    dated_prices,
    logfolio,
    lognormal,
    random_terms,
    run,
    walks,
)

import logfolio as lf
from logfolio.backtesting import trader
from logfolio.backtesting.books import ENTRY
from logfolio.backtesting.run import Run
from logfolio.backtesting.terms import Terms
from logfolio.backtesting.tours import Tour
from logfolio.backtesting.universe import setting_at
from logfolio.data.listing import FROZEN, OUT, QUOTED
from logfolio.learning.rule import Rule

_ = np.nan
LEARNERS = [name for name in lf.catalogue() if not lf.strategy(name).hindsight]
QUICK = {
    "anticor": "anticor:window=4",
    "bk": "bk:window=2,levels=2",
    "bnn": "bnn:window=2,levels=2",
}


@pytest.mark.parametrize(("spec", "wealth"), [("rmr", 1.58e17), ("pamr", 5.12e15)])
def test_columns_that_list_on_the_last_day_change_nothing(spec, wealth, real_data):
    x = lf.datasets.load("nyse-o").values
    late = np.full(x.shape, _)
    late[-1] = 1.0
    wider = run(spec, np.hstack([x, late])).wealth.iloc[-2]
    assert wider == pytest.approx(run(spec, x).wealth.iloc[-2]) == pytest.approx(wealth, rel=5e-3)


@pytest.mark.parametrize("name", lf.catalogue())
def test_every_built_in_resizes_directly(name):
    assert type(lf.strategy(name).implementation()).resize is not Rule.resize


def filled_in(x, listed_at, own):
    """The history that a newcomer is credited with."""
    x = x.copy()
    x[:listed_at, -1] = own[:listed_at]
    return x


@pytest.mark.parametrize(
    "spec", ["corn:window=2", "bnn:window=2,mixture=false", "weak-aggregation", "ftl", "lb-ftrl"]
)
def test_a_newcomer_enters_with_the_portfolios_own_past(spec):
    x = lognormal(60, 4, 0.1)
    x[:30, -1] = _
    result = run(spec, x)
    filled = run(spec, filled_in(x, 30, np.exp(result.log_growth)))
    assert all_weights(result)[30:] == pytest.approx(all_weights(filled)[30:], abs=2e-5)


@pytest.mark.parametrize(
    "spec", ["olmar", "olmar:alpha=0.3", "rmr", "rprt", "wmamr", "tco:variant=2"]
)
def test_forecasts_of_a_newcomer_come_from_the_portfolios_own_past(spec):
    x = lognormal(32, 4, 0.1)
    x[:30, -1] = _
    result = run(spec, x)
    learner = lf.strategy(spec).start(4)
    learner.update(filled_in(x, 30, np.exp(result.log_growth))[:30])
    learner.round.weights[:] = result.weights.iloc[30]
    learner.update(x[30])
    assert result.weights.iloc[30, -1] == pytest.approx(1 / 4)
    assert result.weights.iloc[31].tolist() == pytest.approx(learner.weights, abs=1e-7)


def test_eg_through_a_listing_and_a_delisting():
    x = lognormal(80, 3, 0.2)
    x[:20, 2] = x[40:, 0] = _
    held = all_weights(lf.backtest("eg:eta=0.5", lf.Market.from_relatives(x, delist_after=1)))
    scores = np.zeros(3)
    for t, row in enumerate(x):
        listed = np.array([t <= 40, True, t >= 20])
        w = np.exp(0.5 * scores) * listed
        w /= w.sum()
        assert held[t] == pytest.approx(w)
        quoted = ~np.isnan(row)
        scores[quoted] += row[quoted] * w[quoted].sum() / (w[quoted] @ row[quoted]) - 1


@dataclass(frozen=True)
class Remembers(lf.Strategy):
    seen: list

    def initial_state(self, setting):
        self.seen.append((setting.assets, setting.positions.tolist(), setting.fee.tolist(), []))
        return self.seen[-1][-1]

    def step(self, weights, relatives, state):
        state.append(relatives.tolist())
        return weights


def test_a_users_strategy_is_replayed_on_the_listed_assets():
    table = {"A": [1, 2, 2, _, _], "B": [_, _, 1, 3, 3], "C": [1, 1, 2, 2, 4], "D": [_] * 5}
    seen, fees = [], {"A": 0.0, "B": 0.01, "C": 0.02, "D": 0.03}
    lf.backtest(Remembers(seen), lf.Market.from_prices(table, delist_after=1), fees)
    assert [entry[:3] for entry in seen] == [
        (("A", "C"), [0, 2], [0, 0.02]),
        (("A", "B", "C"), [0, 1, 2], [0, 0.01, 0.02]),
        (("B", "C"), [1, 2], [0.01, 0.02]),
    ]
    assert seen[-1][-1] == [[1.5, 1], [1.5, 2], [3, 1], [1, 2]]


@pytest.mark.parametrize("name", LEARNERS)
def test_a_saved_run_goes_on_as_the_whole_one(name):
    seed = len(name)
    strategy, market = lf.strategy(QUICK.get(name, name)), changing_market(70, 6, seed)
    terms = Terms(**random_terms(seed, 6), limits=lf.Limits(0.4) if seed % 2 else None)
    whole, first, second = (Run(strategy, market, terms) for _ in range(3))
    whole.advance()
    first.advance(41)
    first.next_trade()
    saved = first.save()
    assert not second.restore(saved[:-40]) and not second.restore(saved.replace(b"shared", b"sha"))
    assert not Run(strategy, market, terms.replace(band=0.5)).restore(saved)
    assert second.restore(saved) and second.period == 41
    second.advance()
    assert second.weights[41:] == pytest.approx(whole.weights[41:], abs=strategy.accuracy)


def test_a_run_trades_from_the_holdings_that_it_is_told():
    market, real = lf.Market.from_prices(dated_prices(20)), np.array([0.7, 0.2, 0.1])
    timid, banded = Run(lf.TCO(lam=100), market, Terms()), Run(lf.CRP(), market, Terms(band=0.2))
    timid.advance(holdings=real)
    assert timid.next_trade().weights == pytest.approx(real)
    banded.advance()
    assert not banded.next_trade().due
    banded.advance(holdings=real)
    assert banded.next_trade().due and banded.next_trade().weights == pytest.approx([1 / 3] * 3)


@pytest.mark.parametrize("spec", ["lb-ftrl", "anticor:window=5", "tco", "mix:members=crp+olmar"])
@pytest.mark.parametrize("seed", range(4))
def test_a_rerun_on_other_terms_is_a_real_one(spec, seed, monkeypatch):
    monkeypatch.setattr("logfolio.backtesting.run.TAPE_SECONDS", -np.inf)
    market, terms, other = changing_market(90, 5, seed), *(random_terms(s, 5) for s in (seed, 9))
    first = Run(lf.strategy(spec), market, Terms(**terms))
    first.advance()
    again = first.again(Terms(**other), keep_weights=True)
    assert again.weights == pytest.approx(lf.backtest(spec, market, **other).weights.to_numpy())
    expected = lf.backtest(spec, market, **terms | {"fee": 0.004}).log_wealth
    assert lf.backtest(spec, market, **terms).log_wealth_at(0.004) == pytest.approx(
        expected, abs=1e-12
    )


def test_the_command_is_causal_on_a_long_table_that_changes_daily(tmp_path):
    prices = pd.DataFrame(np.cumprod(lognormal(120, 100, 0.02), axis=0)).add_prefix("S")
    age = np.subtract.outer(np.arange(120), np.arange(100) - 5)
    prices = prices.where((age >= 0) & (age < 25)).set_axis(
        pd.date_range("2024-01-01", periods=120)
    )
    long = (
        prices.rename_axis("date")
        .reset_index()
        .melt("date", var_name="symbol", value_name="close")
        .dropna()
    )
    for name, rows in (("all", long), ("early", long[long["date"] < "2024-03-01"])):
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
        flags = ["-s", "olmar", "--fee", "10bp", "--delist-after", "3", "--out", name]
        logfolio("run", f"{name}.csv", *flags, cwd=tmp_path)
    whole, early = (
        pd.read_csv(tmp_path / name / "weights-olmar.csv", index_col=0) for name in ("all", "early")
    )
    pd.testing.assert_frame_equal(whole.loc[early.index, early.columns], early, check_dtype=False)


def test_a_market_may_be_empty_for_a_while():
    table = {"A": [1, 2, _, _, _, _], "B": [_, _, _, _, 1, 3]}
    for spec in ("eg", "mix:members=eg+tco", "buy-and-hold"):
        result = lf.backtest(spec, lf.Market.from_prices(table, delist_after=1), 0.01)
        assert result.wealth.iloc[-1] == pytest.approx(6 * 0.99 / 1.01**2)


def test_schedules_by_the_calendar():
    hours = pd.date_range("2023-12-30", "2024-04-03", freq="6h")
    market = lf.Market.from_prices(
        pd.DataFrame(np.cumprod(lognormal(len(hours), 2, 0.1), 0), hours)
    )
    for unit, count in (("daily", 96), ("quarterly", 3), ("YEARLY", 2)):
        held = all_weights(lf.backtest("crp", market, rebalance=unit))
        assert np.count_nonzero(held[:, 0] == 0.5) == count


@pytest.mark.parametrize("fee", ["10bp", "10 bps", "0.1%", {"A": "10bp", "B": 0.001, "C": "0.1%"}])
def test_fees_in_the_units_that_people_use(fee):
    market = lf.Market.from_prices(dated_prices(9))
    assert (
        lf.backtest("crp", market, fee).log_wealth == lf.backtest("crp", market, 0.001).log_wealth
    )


def test_labels_are_matched_by_name():
    market = lf.Market.from_prices(dated_prices(5, ["A", "B, Inc."]))
    strategy = lf.CRP(weights=pd.Series({"B, Inc.": 0.9, "A": 0.1}))
    assert lf.strategy(strategy.spec) == strategy
    assert lf.backtest(strategy, market).next_weights.tolist() == pytest.approx([0.1, 0.9])
    with pytest.raises(lf.InputError, match="Unknown asset 'Z'"):
        lf.backtest("crp:weights=Z=1", market)
    learner = lf.EG(1).start(2)
    learner.update(pd.Series({"A": 2, "B": 1}))
    learner.update(pd.Series({"B": 1, "A": 2}))
    assert learner.weights == pytest.approx(
        plain.weights(plain.eg, np.array([[2, 1]] * 2), eta=1)[-1]
    )
    with pytest.raises(lf.InputError, match="assets are A, B"):
        learner.update(pd.Series({"B": 1, "C": 2}))


def test_cash_trades_free_in_any_column():
    market = lf.Market.from_prices(dated_prices(30)).with_cash(0.03)
    first, last = (
        lf.backtest("crp", market.select(o), 0.001) for o in (["CASH", "A"], ["A", "CASH"])
    )
    assert first.summary() == pytest.approx(last.summary())


def test_editing_a_table_changes_no_other_figure():
    result, untouched = (lf.backtest("lb-ftrl", changing_market(30, 3, 0), 0.01) for _ in range(2))
    for table in (result.weights, result.next_weights, result.wealth):
        table.iloc[:] *= 100
    assert (all_weights(result) == all_weights(untouched)).all()
    assert result.wealth.equals(untouched.wealth) and result.summary() == untouched.summary()
    assert result.log_wealth_at(0.02) == untouched.log_wealth_at(0.02)


@pytest.mark.parametrize("name", LEARNERS)
def test_the_smallest_double_is_no_ruin(name):
    x = lognormal(12, 3, 0.01)
    x[6] = 1
    ordinary = run(QUICK.get(name, name), x).wealth.iloc[5]
    x[6] = 5e-324
    result = run(QUICK.get(name, name), x)
    assert result.log_growth[:7].sum() == pytest.approx(np.log(ordinary) + np.log(5e-324))
    assert np.isfinite(all_weights(result)).all() and not result.ruined


def test_switching_without_switches_is_buy_and_hold():
    x = np.array([[1, 1e-9]] * 100 + [[1e-9, 1]] * 200)
    assert run("switching:gamma=0", x).log_wealth == pytest.approx(
        run("buy-and-hold", x).log_wealth
    )


def test_threads_take_turns_on_one_learner():
    learner, x = lf.UniversalPortfolio().start(3), lognormal(1500, 3, 0.05)

    def feed():
        for row in x:
            learner.update(row)

    threads = [threading.Thread(target=feed) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    both = lf.UniversalPortfolio().start(3)
    both.update(np.vstack([x, x]))
    assert learner.periods == 3000 and learner.weights == pytest.approx(both.weights, abs=1e-8)


def test_wrong_shapes_never_reach_a_kernel():
    market = lf.Market.from_prices(changing_prices(20, 3, 0))
    short = lf.Market(market.values, market.assets, market.index, status=market.status[:5])
    narrow = lf.Market(market.values[:, :2], market.assets, market.index)
    for broken in (short, narrow):
        with pytest.raises(lf.InputError, match="market's"):
            lf.backtest("eg", broken)
    with pytest.raises(lf.InputError, match="Expected 3 assets"):
        lf.EG().start(3).learn(np.ones((4, 2)))
    with pytest.raises(lf.InputError, match="Write step as well"):

        class TooSmall(lf.EG):
            def initial_state(self, setting):
                return super().initial_state(setting)._replace(scores=np.zeros(1))


def test_an_interrupted_update_leaves_a_learner_that_can_go_on(monkeypatch):
    x, learner = lognormal(200, 3, 0.1), lf.FTL().start(3)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(lf.FTL, "between_periods", interrupt)
        learner.update(x)
    learner.update(x[learner.periods :])
    assert learner.weights == pytest.approx(run("ftl", x).next_weights.to_numpy(), abs=1e-5)


@pytest.mark.parametrize("spec", ["lb-ftrl", "vb-ftrl:lam=0.01", "universal"])
def test_a_state_that_is_said_to_keep_its_types_does(spec, monkeypatch):
    """The loop then skips Numba's check, and would misread any other."""
    kind, answers = type(lf.strategy(spec)), []
    claim = kind.has_same_types

    def checked(rule, state, resized):
        answers.append(claim(rule, state, resized))
        assert not answers[-1] or numba.typeof(state) == numba.typeof(resized)
        return answers[-1]

    monkeypatch.setattr(kind, "has_same_types", checked)
    days = np.arange(201)[:, None]
    is_listed = np.abs(days - 100) <= np.arange(150, 0, -1)  # From 51 assets to 150, and back.
    lf.backtest(spec, lf.Market.from_prices(np.where(is_listed, walks(201, 150), _)), delay=1)
    assert set(answers) == {True, False}


@pytest.mark.parametrize("seed", range(4))
def test_the_changes_and_the_most_listed_are_those_of_the_status(seed):
    market = changing_market(60, 12, seed)
    listed = market.status != OUT
    changes = [t for t in range(market.opening + 1, 60) if (listed[t] != listed[t - 1]).any()]
    assert market.listing_changes == changes != []
    assert market.most_listed == listed.sum(axis=1).max()


@pytest.mark.parametrize("size", [3, 70])
@pytest.mark.parametrize("spec", ["lb-ftrl", "vb-ftrl", "exp-concave-ftl", "ftrl", "universal"])
def test_a_newcomer_is_credited_also_where_only_a_delisted_asset_paid(spec, size):
    x = lognormal(8, size + 1, 0.05)
    x[0, 1:], x[2:, 0], x[:7, -1] = 0, _, _
    result = lf.backtest(spec, lf.Market.from_relatives(x, delist_after=1))
    held = np.where(np.isnan(x), 0, result.weights)[:7]
    own = (held * np.nan_to_num(x[:7])).sum(axis=1) / held.sum(axis=1)
    expected = run(spec, np.column_stack([x[:7, 1:-1], own])).next_weights
    assert result.weights.iloc[7, 1:].tolist() == pytest.approx(expected.tolist(), abs=2e-5)


@pytest.mark.parametrize("faint", [1e-51, 1e-200, 0])
def test_a_newcomers_credit_is_scaled_with_a_faint_row(faint):
    def next_weights(e):
        x = [[0.3, 1, 1, _], [1, e, e, _], [1, 1, 1, _], *[[_, 1, 1, _]] * 3, [_, 1, 1, 1]]
        market = lf.Market.from_relatives(x, delist_after=1)
        return lf.backtest("exp-concave-ftl", market).next_weights.tolist()

    assert next_weights(1e-9)[-1] > 0.1
    if faint:
        assert next_weights(faint) == pytest.approx(next_weights(1e-9), abs=1e-5)
    assert next_weights(faint)[-1] > 0.1


@pytest.mark.parametrize("seed", range(20))
def test_each_change_says_where_the_listed_assets_were(seed):
    rng = np.random.default_rng(seed)
    status = rng.choice([QUOTED, FROZEN, OUT], (30, 1 + seed), p=[0.3, 0.1, 0.6])
    values = np.ones((29, 1 + seed))
    market = lf.Market(values, pd.RangeIndex(1 + seed), pd.RangeIndex(29), status=status)
    setting = setting_at(market, market.opening, None, 1)
    moments, unused = market.listing_changes, np.zeros(30)
    tour = Tour(market, setting, market.opening, moments, unused, np.zeros(29, ENTRY))
    for moment, change in zip(moments, tour.changes, strict=True):
        before, listed = list(setting.positions), np.flatnonzero(status[moment] != OUT)
        source = [before.index(column) if column in before else -1 for column in listed]
        setting = change.setting
        assert setting.positions.tolist() == listed.tolist() != before
        assert change.source.tolist() == source
        assert change.newcomers.tolist() == [at for at, was in enumerate(source) if was < 0]
    assert market.most_listed == (status != OUT).sum(axis=1).max()


@pytest.mark.parametrize("seed", range(12))
def test_books_that_follow_a_whole_tour_are_those_kept_leg_by_leg(seed, monkeypatch):
    market, terms = changing_market(300, 3 + 6 * seed, seed), random_terms(seed, 3 + 6 * seed)

    def outcome():
        result = lf.backtest(("eg", "olmar", "buy-and-hold")[seed % 3], market, **terms)
        return np.column_stack([all_weights(result), np.append(result.log_growth, 0)])

    at_once = outcome()
    monkeypatch.setattr(trader, "LONGEST_DELAY_AHEAD", -1)
    monkeypatch.setattr("logfolio.backtesting.run.MOST_LEGS", 1 + seed % 4)
    np.testing.assert_array_equal(at_once, outcome())


def test_statuses_do_not_depend_on_the_width_of_the_table():
    prices = np.where(np.random.default_rng(0).random((90, 9000)) < 0.5, np.nan, 1.0)
    wide, narrow = (lf.Market.from_prices(own, delist_after=3) for own in (prices, prices[:, :9]))
    assert np.array_equal(wide.status[:, :9], narrow.status)
