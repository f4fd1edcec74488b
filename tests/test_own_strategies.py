"""Users' own steps, signals and files of code."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
import pytest
import restatements as plain
from helpers import (
    all_weights,
    changing_market,
    dated_prices,
    logfolio,
    lognormal,
    random_terms,
    run,
)

import logfolio as lf

if TYPE_CHECKING:
    from decimal import Decimal

    from numpy.typing import NDArray

_ = np.nan
PRICES = dated_prices(40)
MARKET = lf.Market.from_prices(PRICES)


@dataclass(frozen=True)
class Listens(lf.Strategy):
    heard: list

    def step(self, weights, relatives, state, now):
        self.heard.append(now)
        return weights


def news(market, **terms):
    return lf.backtest(Listens([]), market, **terms).strategy.heard


def test_a_step_hears_the_last_value_dated_at_or_before_its_date():
    dates = pd.to_datetime(["2024-01-03 00:00", "2024-01-04 00:01", "2024-01-06 00:00"])
    table = pd.DataFrame({"vix": [10, 20, _], "mood": ["calm", "wild", "calm"]}, dates)
    heard = news(MARKET.with_signals(table[::-1]))[:5]
    assert [now.date.day for now in heard] == [2, 3, 4, 5, 8]
    assert [now.signals["vix"] for now in heard] == pytest.approx([_, 10, 10, 20, 20], nan_ok=True)
    assert [now.signals["mood"] for now in heard] == [None, "calm", "calm", "wild", "calm"]


def test_zoned_signals_are_placed_as_instants():
    hours = pd.date_range("2024-01-02 10:00", periods=4, freq="h", tz="America/New_York")
    market = lf.Market.from_prices(pd.DataFrame({"A": 1.0}, hours))
    late = pd.Series(
        [1.0], pd.DatetimeIndex(["2024-01-02 09:00"], tz="America/Los_Angeles"), name="s"
    )
    heard = [now.signals["s"] for now in news(market.with_signals(late))]
    assert heard == pytest.approx([_, 1, 1], nan_ok=True)


@pytest.mark.parametrize("form", ["mapping", "named", "levels", "swapped", "long", "stacked"])
def test_signals_by_asset_follow_the_listed_assets_by_name(form):
    market = changing_market(50, 4, 3)
    table = pd.DataFrame({"S3": 3.0, "other": 9.0, "S0": 0.0, "S1": 1.0}, market.index)
    levels = pd.concat({"m": table}, axis=1)
    given = {
        "mapping": {"m": table},
        "named": table,
        "levels": levels,
        "swapped": levels.swaplevel(axis=1),
    }
    given["stacked"] = table.rename_axis(index="date", columns="symbol").stack().rename("m")
    given["long"] = given["stacked"].reset_index()
    heard = news(market.with_signals(given[form], name="m"))
    assert len({now.assets for now in heard}) > 1
    for now in heard:
        expected = [_ if asset == "S2" else int(asset[1]) for asset in now.assets]
        assert now.signals["m"].tolist() == pytest.approx(expected, nan_ok=True)


def test_a_step_hears_what_is_really_held():
    result = lf.backtest(Listens([]), MARKET, 0.01, rebalance=7, limits=lf.Limits({"A": 0.2}))
    drifted = result.weights * MARKET.relatives
    heard = np.array([now.holdings for now in result.strategy.heard])
    assert heard == pytest.approx(drifted.div(drifted.sum(axis=1), axis=0).to_numpy())


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame({"s": [1, 2]}), "both have dates"),
        (pd.DataFrame({"s": [1, 2]}, PRICES.index[[0, 0]]), "only once"),
        (pd.DataFrame({"s": [1]}, ["2030-01-01"]), "after the market has ended"),
        ({"m": PRICES.add_prefix("X")}, "none of the market's assets"),
        ([1, 2], "pandas table"),
    ],
)
def test_bad_signals(table, message):
    with pytest.raises(lf.InputError, match=message):
        MARKET.with_signals(table)


@dataclass(frozen=True)
class Tilt(lf.Strategy):
    pace: float = 0.5

    def initial_state(self, setting):
        return {"score": np.zeros(setting.n_assets)}

    def step(self, weights, relatives, state, now):
        state["score"][:] = self.pace * state["score"] + np.nan_to_num(now.signals["m"])
        wish = np.exp(state["score"]) * (1 + now.holdings)
        return wish / wish.sum()


class CompiledTilt(Tilt):
    compiled = True


@dataclass(frozen=True)
class CompiledEG(lf.Strategy):
    eta: float = 0.05

    compiled = True

    def step(self, weights, relatives, state):
        raised = weights * np.exp(self.eta * relatives / (weights @ relatives))
        return summing_to_one(raised)


def summing_to_one(values):
    return values / values.sum()


def test_the_checks_make_up_the_signals_that_a_step_reads():
    lf.checks.check_strategy(Tilt())
    lf.checks.check_strategy("olmar:forecast=f")
    lf.checks.check_strategy("by-state:base=(eg:eta=1),signal=s")

    class Peeks(lf.Strategy):
        def initial_state(self, setting):
            return setting

        def step(self, weights, relatives, state, now):
            later = now.signals["s"] + state.feed.values("s", now.period, 1, state.positions).sum()
            return plain.softmax(later * relatives)

    with pytest.raises(AssertionError, match="no_look_ahead: the future"):
        lf.checks.check_strategy(Peeks(), "no_look_ahead")


def test_a_compiled_step_is_the_same_step():
    x = lognormal(50, 4, 0.1)
    for eta in (0.05, 1.0):
        assert all_weights(run(CompiledEG(eta), x)) == pytest.approx(
            all_weights(run(lf.EG(eta), x))
        )
    learner = CompiledEG().start(4)
    for row in x:
        learner.update(row)
    assert learner.weights == pytest.approx(all_weights(run("eg", x))[-1])
    market = changing_market(50, 4, 1)
    market = market.with_signals({"level": pd.Series(1.0, market.index), "m": market.relatives})
    plain_python, compiled = (
        lf.backtest(cls(), market, **random_terms(2, 4)) for cls in (Tilt, CompiledTilt)
    )
    assert all_weights(compiled) == pytest.approx(all_weights(plain_python))
    with pytest.raises(lf.InputError, match="Unknown signal 'm'"):
        lf.backtest(CompiledTilt(), MARKET)


def test_a_compiled_step_is_checked():
    @dataclass(frozen=True)
    class Faulty(lf.Strategy):
        reach: int = 0
        scale: float = 1.0
        keep: int = 3

        compiled = True

        def step(self, weights, relatives, state):
            return self.scale * weights[: self.keep] + 0 * relatives[self.reach]

    class UsesPandas(lf.Strategy):
        compiled = True

        def step(self, weights, relatives, state):
            ranks = pd.Series(relatives).rank()
            return ranks / ranks.sum()

    for strategy, message in (
        (Faulty(reach=3), "period 1: index is out of bounds"),
        (Faulty(scale=2), "must give 3 weights.*after period 1"),
        (Faulty(keep=2), "gave 2 weights"),
        (UsesPandas(), r"^.{0,200}line \d+.*pd.Series\(relatives\).{0,300}$"),
    ):
        with pytest.raises(lf.InputError, match=message):
            lf.backtest(strategy, MARKET)


def test_a_step_written_over_a_built_in_is_used():
    class Calmer(lf.EG):
        def step(self, weights, relatives, state):
            return (super().step(weights, relatives, state) + 1 / len(weights)) / 2

    class Stays(lf.Anticor):
        def step(self, weights, relatives, state):
            return weights

    x = lognormal(20, 3, 0.2)
    result = run(Calmer(eta=1), x)
    assert result.weights.iloc[1].tolist() == pytest.approx(
        (run("eg:eta=1", x).weights.iloc[1] + 1 / 3) / 2
    )
    assert result.regret_bound is None and all_weights(run(Stays(window=2), x)) == pytest.approx(
        1 / 3
    )


def test_a_built_in_name_is_refused_whatever_was_imported_first():
    code = "import logfolio as lf\nclass Mine(lf.Strategy):\n    name = 'Olmar'"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "'Olmar' belongs to a built-in strategy" in done.stderr


def test_a_forecast_drives_olmars_step():
    average = PRICES.rolling(5).mean() / PRICES
    average[:6] = PRICES[:6] / PRICES[:6].shift()
    average[:2] = _
    result = lf.backtest("olmar:forecast=f", MARKET.with_signals({"f": average}))
    assert all_weights(result) == pytest.approx(all_weights(lf.backtest("olmar", MARKET)))
    with pytest.raises(lf.InputError, match=r"Unknown signal 'f'.*--signals"):
        lf.backtest("olmar:forecast=f", MARKET)


def test_by_state_runs_a_learner_for_each_state():
    x = lf.markets.seesaw(60).values * lognormal(60, 2, 0.1)
    states = pd.Series(["up", "down"] * 30 + ["up"], range(-1, 60), name="next")
    result = lf.backtest("by-state", lf.Market.from_relatives(x).with_signals(states))
    own = [run("lb-ftrl", x[start::2]) for start in (0, 1)]
    for start, part in enumerate(own):
        assert result.weights[start::2].to_numpy() == pytest.approx(
            part.weights.to_numpy(), abs=2e-6
        )
    assert result.regret_bound == pytest.approx(sum(part.regret_bound for part in own))
    assert result.regret < 0 and result.details["states"]["up"]["periods"] == 30


PLUGIN = """
import logfolio as lf

class Lazy(lf.Strategy):
    name = "lazy"

    def step(self, weights, relatives, state):
        return weights
"""


def test_an_installed_package_adds_its_strategies(tmp_path):
    (tmp_path / "lazy_plugin.py").write_text(PLUGIN)
    (info := tmp_path / "lazy_plugin-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lazy-plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[logfolio.strategies]\nlazy = lazy_plugin\n")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    done = logfolio(
        "run", "demo", "-s", "lazy", "-s", "crp", "--json", env=os.environ | {"PYTHONPATH": path}
    )
    lazy, even = json.loads(done.stdout)["results"][:2]
    assert lazy["strategy"] == "lazy" and lazy["log_wealth"] == pytest.approx(even["log_wealth"])


def test_a_months_value_is_known_at_its_end():
    heard = news(MARKET.with_signals(pd.Series([1, 2], ["2024-01", "2024-02"]), name="s"))
    assert [now.date.day for now in heard if now.signals["s"] == 1][:2] == [31, 1]


def test_a_column_beside_the_assets_is_a_signal_of_its_own():
    now = news(MARKET.with_signals(PRICES.assign(vix=20.0)))[-1]
    assert now.signals["vix"] == 20 and now.signals["signal"].tolist() == PRICES.iloc[-1].tolist()
    with pytest.raises(lf.InputError, match="none of the market's assets"):
        MARKET.with_signals(PRICES.rename(columns=str.lower))


@pytest.mark.parametrize("labelled", [dict, pd.Series])
def test_labelled_weights_of_a_step_are_matched_by_name(labelled):
    class Picks(lf.Strategy):
        def initial_weights(self, setting):
            return labelled({"C": 1.0})

        def step(self, weights, relatives, state):
            return labelled({"C": 0.7, "A": 0.3})

    assert all_weights(lf.backtest(Picks(), MARKET))[:2].tolist() == [[0, 0, 1], [0.3, 0, 0.7]]


def test_a_step_that_only_calls_the_built_ins_is_the_built_in():
    class Same(lf.TCO):
        def step(self, weights, relatives, state, now):
            return super().step(weights, relatives, state, now)

    own, built_in = (lf.backtest(one, MARKET, 0.001, rebalance=2) for one in (Same(), "tco"))
    assert all_weights(own) == pytest.approx(all_weights(built_in))


@pytest.mark.parametrize("base", [lf.Mix, lf.BestCRP, lf.FTRL, lf.Weights])
def test_a_step_that_could_not_be_used_is_refused(base):
    with pytest.raises(lf.InputError, match="no step of its own"):
        type("Mine", (base,), {"step": lambda self, weights, relatives, state: weights})


def test_a_step_may_keep_its_holdings_through_a_delisting():
    class Keeps(lf.Strategy):
        def step(self, weights, relatives, state, now):
            return now.holdings

    market = lf.Market.from_prices(
        {"A": [1] * 6, "B": [1, 1] + [_] * 4, "C": [1, 2, 2, 2, 2, 2]}, delist_after=2
    )
    assert lf.backtest(Keeps(), market).next_weights.tolist() == pytest.approx([1 / 3, 0, 2 / 3])


def test_a_benchmark_that_is_shifted_or_no_price_is_refused():
    prices = dated_prices(120)
    result, index = lf.backtest("crp", lf.Market.from_prices(prices)), prices.mean(axis=1)
    with pytest.raises(lf.InputError, match="a day later"):
        result.against(index.tz_localize("Asia/Tokyo").tz_convert("UTC"))
    with pytest.raises(lf.InputError, match="A benchmark is prices"):
        result.against(1 + index.pct_change())


def test_a_signal_that_stops_early_gets_a_note():
    assert not MARKET.with_signals(PRICES).notes
    assert "stops at 2024-01-26" in MARKET.with_signals(PRICES[:20]).notes[0]


type Side = Literal["first", "last"]
type Maybe[Kind] = Kind | None


@pytest.mark.parametrize("is_compiled", [False, True])
def test_annotations_may_be_aliases_or_name_what_only_a_type_checker_imports(is_compiled):
    @dataclass(frozen=True)
    class Tilted(lf.Strategy):
        side: Side = "first"
        count: Maybe[int] = None
        price: Decimal | None = None
        compiled = is_compiled

        def initial_state(self, setting):
            return np.array([self.side == "last"], float)

        def step(self, weights: NDArray, relatives: NDArray, state: NDArray) -> NDArray:
            return np.array([1 - state[0], state[0]])

    market = lf.Market.from_relatives([[1, 1], [2, 3]])
    assert lf.backtest(Tilted("LAST"), market).wealth.iloc[-1] == pytest.approx(3)
    with pytest.raises(lf.InputError, match="Choose from: first, last"):
        Tilted("middle")
    assert (Tilted(count="3").count, Tilted(count="none").count) == (3, None)
