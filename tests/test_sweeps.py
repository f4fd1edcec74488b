import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from helpers import (
    all_weights,
    changing_market,
    dated_prices,
    logfolio,
    lognormal,
    random_terms,
    run,
)
from matplotlib.figure import Figure

import logfolio as lf
from logfolio.output.formatting import notes_of
from logfolio.sweeps import plan, selection
from logfolio.sweeps.cells import FIGURES

MARKETS = {
    name: lf.Market.from_relatives(lognormal(150, 3, 0.05, seed)) for seed, name in enumerate("ab")
}
GRIDS = ["eg:eta=0.1,1,5", "olmar:window=3..4,eps=2,10"]
FEES = [0, 0.01]


@pytest.fixture(scope="module")
def serial():
    return lf.sweep(GRIDS, MARKETS, FEES, workers=1)


def test_each_row_is_its_backtest(serial):
    assert len(serial.table) == 28 and serial.varied == ["eta", "eps", "window"]
    for row in serial.table.itertuples():
        assert row.log_wealth == lf.backtest(row.strategy, MARKETS[row.market], row.fee).log_wealth
    richest = serial.table.groupby(["market", "fee"])["log_wealth"].max()
    assert sorted(serial.best["log_wealth"]) == sorted(richest)


def test_the_heat_map_shows_the_grid():
    result = lf.sweep({"olmar": {"window": [3, 4, 5], "eps": [2, 10]}}, MARKETS["a"])
    shown = result.plot_heatmap(Figure().subplots(), x="eps", y="window").images[0].get_array()
    assert shown.ravel().tolist() == result.table["log_wealth"].tolist()


def test_a_failing_cell_is_reported_and_the_rest_go_on():
    result = lf.sweep(["crp:weights=1", "eg"], MARKETS["a"])
    assert "1 weights for 3 assets" in result.failed["error"].item()
    assert result.best["strategy"].item() == "eg"


@pytest.mark.parametrize("lookback", [None, 40])
def test_walk_forward_follows_the_best_past_and_pays_to_switch(lookback):
    x, grid, fee = lognormal(200, 3, 0.05), [lf.CRP(w) for w in np.eye(3)] + [lf.OLMAR()], 0.002
    result = lf.walk_forward(grid, lf.Market.from_relatives(x), fee, every=20, lookback=lookback)
    members = [run(member, x, fee=fee) for member in grid]
    expected = np.mean([all_weights(member) for member in members], axis=0)
    for t in range(20, 201, 20):
        best = max(members, key=lambda m, t=t: m.log_growth[max(0, t - (lookback or t)) : t].sum())
        expected[t:] = all_weights(best)[t:]
        assert result.details["choices"][t] == best.strategy.spec
    assert all_weights(result) == pytest.approx(expected) and result.regret_bound is None
    assert len(set(result.details["choices"].values())) > 1 and result.metrics.turnover > 0
    swept = lf.sweep(grid, result.market, fee, walk_forward=20, lookback=lookback).table
    assert swept[swept["out_of_sample"]]["log_wealth"].item() == result.log_wealth


@pytest.mark.parametrize("rules", [{"rebalance": 7}, {"band": 0.3}, {"delay": 3}])
def test_walk_forward_judges_and_follows_on_the_same_terms(rules):
    market, grid = MARKETS["a"], ["olmar", "eg:eta=3", "tco"]
    members = [lf.backtest(spec, market, 0.005, **rules) for spec in grid]
    for at, spec in lf.walk_forward(grid, market, 0.005, **rules).details["choices"].items():
        assert spec == max(members, key=lambda m, at=at: m.log_growth[:at].sum()).strategy.spec
    for member in members:
        alone = lf.walk_forward(member.strategy, market, 0.005, **rules)
        assert alone.wealth.tolist() == pytest.approx(member.wealth.tolist())


def test_walk_forward_does_not_look_ahead():
    x = MARKETS["a"].values
    whole, part = (
        all_weights(lf.walk_forward(GRIDS, lf.Market.from_relatives(rows), 0.001, every=10))
        for rows in (x, x[:100])
    )
    assert whole[:101] == pytest.approx(part)


def test_walk_forward_leaves_out_hindsight_and_failures():
    table = lf.sweep(["crp:weights=1", "eg", "best-crp"], MARKETS["a"], walk_forward=10).table
    assert table["log_wealth"][3] == pytest.approx(table["log_wealth"][1])
    with pytest.raises(lf.InputError, match="no hindsight"):
        lf.walk_forward(["eg", "best-crp"], MARKETS["a"])


def figures_of(row):
    return {name: row[name] for name in FIGURES if not pd.isna(row[name])}


@pytest.mark.parametrize("seed", range(24))
def test_the_walk_forward_row_is_exactly_the_backtest(seed, monkeypatch):
    monkeypatch.setattr(selection, "MOST_SCORES", 40)
    changing, terms = changing_market(160, 6, seed), random_terms(seed, 6)
    steady = lf.Market.from_prices(dated_prices(160, "ABCDEF", seed))
    fee = terms.pop("fee")[0]
    if seed % 3 == 0:
        terms |= {"limits": lf.Limits(max_weight=0.4, min_cash=0.05), "cash_rate": 0.03}
    grid = [
        "crp",
        "eg:eta=1e-9,3",
        "olmar:window=2..5",
        "tco",
        "buy-and-hold",
        "mix:members=crp+pamr",
    ]
    every, lookback = [1, 7, 30, 500][seed % 4], [None, 5, 45, 7, 1000][seed % 5]
    # With gaps, even two calls of one backtest may round differently.
    for market, rounding in ((changing, 1e-12), (steady, 0)):
        table = lf.sweep(grid, market, fee, walk_forward=every, lookback=lookback, **terms).table
        alone = lf.walk_forward(grid, market, fee, every=every, lookback=lookback, **terms)
        expected = pytest.approx(figures_of(alone.summary()), rel=rounding, abs=rounding)
        assert figures_of(table.iloc[-1]) == expected


@pytest.mark.parametrize("crash", [0.0, 1e-300])
def test_the_walk_forward_row_is_exact_near_ruin(crash):
    x, grid = lognormal(120, 3, 0.05), [lf.CRP(w) for w in np.eye(3)]
    x[3, 0] = crash
    market = lf.Market.from_relatives(x)
    swept = lf.sweep(grid, market, walk_forward=10, lookback=10)
    alone = lf.walk_forward(grid, market, every=10, lookback=10)
    assert swept.table["log_wealth"][3] == alone.log_wealth > -np.inf
    assert swept.significance()["p_value"].item() > 0.05


def test_walk_forward_runs_again_only_what_it_holds():
    steps = [0, 0, 0]

    @dataclass(frozen=True)
    class Counted(lf.Strategy):
        asset: int = 0

        def step(self, weights, relatives, state):
            steps[self.asset] += 1
            return np.eye(3)[self.asset]

    market = lf.Market.from_relatives(np.tile([1.0, 1.01, 0.99], (1000, 1)))
    lf.sweep(lf.grid(Counted(), asset=range(3)), market, walk_forward=10, workers=1)
    assert steps == [1016, 2000, 1016]


def test_limits_cash_and_a_window_reach_every_run_and_the_table(tmp_path):
    market = lf.Market.from_prices(dated_prices(300))
    terms = {"limits": lf.Limits(max_weight=0.3), "cash_rate": 0.05, "delay": 1, "band": 0.01}
    table = lf.sweep(GRIDS, market, 0.001, evaluate_from="2024-06", out=tmp_path, **terms).table
    for row in table.to_dict("records"):
        alone = lf.backtest(row["strategy"], market, 0.001, **terms).between("2024-06")
        assert figures_of(row) == figures_of(alone.summary())
    saved = pd.read_csv(tmp_path / "sweep.csv").loc[0, "rebalance":].tolist()
    assert saved == [1, 0.01, 1, 0.05, "at most 30% in an asset", "2024-06-03"]


@pytest.mark.parametrize(
    ("rank", "column", "pick"), [("Sharpe", "sharpe", max), ("drawdown", "max_drawdown", min)]
)
def test_rank_decides_the_best(rank, column, pick):
    result = lf.sweep(GRIDS, MARKETS["a"], rank=rank)
    assert result.best[column].item() == pick(result.table[column])
    assert result.significance()["best"].item() == result.best["strategy"].item()


def test_a_run_ruined_before_the_window_is_never_best(tmp_path):
    x = np.full((60, 2), 0.99)
    x[0, 0] = 0
    market, grid = lf.Market.from_relatives(x), "crp:weights=1+0,0+1"
    for _ in ("fresh", "resumed"):
        result = lf.sweep(grid, market, evaluate_from=10, out=tmp_path)
        assert result.table["ruined"].tolist() == [True, False]
        assert result.best["strategy"].item() == "crp:weights=0+1"
        assert result.significance()["p_value"].item() == 1


def test_a_market_too_short_for_yearly_figures_is_ranked_by_wealth():
    result = lf.sweep(GRIDS, lf.Market.from_prices(dated_prices(9)), rank="cagr")
    assert result.table["cagr"].isna().all() and result.significance()["p_value"].isna().all()
    assert result.best["wealth"].item() == result.table["wealth"].max()


@dataclass(frozen=True)
class Fixed(lf.Strategy):
    target: np.ndarray = None

    def step(self, weights, relatives, state):
        return self.target


def test_arrays_tables_and_strategies_as_parameters(tmp_path):
    prices = dated_prices(60)
    tables = [lf.Weights(prices * 0 + share, f"at {share}") for share in (0.1, 0.3)]
    grid = [*map(Fixed, np.eye(3)), *tables, "mix:members=crp+olmar,by=eg,ons"]
    table = lf.sweep(grid, lf.Market.from_prices(prices), out=tmp_path).table
    assert table["target"][:3].tolist() == ["1+0+0", "0+1+0", "0+0+1"]
    assert table["by"][5:].tolist() == ["eg", "ons"] and table["wealth"].nunique() == 7


def test_a_huge_sweep_keeps_less_of_each_run(monkeypatch):
    monkeypatch.setattr(plan, "MOST_LEVELS", 100)
    result = lf.sweep(GRIDS, lf.Market.from_relatives(lognormal(2000, 3, 0.02)))
    assert result._outcomes.levels.shape == (7, 33)
    assert result.significance()["p_value"].item() > 0.05


def test_the_report_keeps_text_as_text(tmp_path):
    name = "<script>alert(1)</script>"
    result = lf.sweep([*GRIDS, "crp:weights=1"], {name: MARKETS["a"]}, FEES, walk_forward=20)
    result.report(tmp_path / "sweep.html", title="A & B")
    page = (tmp_path / "sweep.html").read_text(encoding="utf-8")
    assert "<script" not in page and "&lt;script&gt;" in page and "<h1>A &amp; B</h1>" in page
    assert page.count("<img") == 6 and "2 runs failed" in page and "http" not in page
    assert all(f"<td>{p:.3f}</td>" in page for p in result.significance()["p_value"])


@pytest.mark.parametrize("grid", ["crp:weights=1", "crp:weights=1+0", "best-crp"])
def test_a_report_of_nothing_much(grid, tmp_path):
    market = lf.Market.from_relatives([[1.1, 1.0], [0.0, 1.0], [1.0, 1.1]])
    result = lf.sweep(grid, market)
    result.report(tmp_path / "sweep.html")
    assert result.significance()["p_value"].isna().all()
    assert "Sweep of 1 run" in (tmp_path / "sweep.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "options",
    [
        {"fees": pd.Series({"A": 0.1})},
        {"lookback": 5},
        {"rank": "luck"},
        {"against": "crp:weights=1"},
        {"evaluate_from": 999},
        {"walk_forward": 0},
        {"limits": lf.Limits(max_weight=0.1)},
    ],
)
def test_what_cannot_be_done_is_refused_at_once(options):
    with pytest.raises(lf.InputError):
        lf.sweep("eg", MARKETS["a"], **options)


def test_the_command(tmp_path):
    flags = ["--fee", "0,0.001", "--walk-forward", "50", "--heatmap", tmp_path / "map.png"]
    flags += ["--report", tmp_path / "sweep.html", "--rank", "sortino", "--against", "eg"]
    flags += ["--max-weight", "40%", "--cash-rate", "0.02", "--evaluate-from", "2020", "--delay", 1]
    done = logfolio("sweep", "demo", "-s", "olmar:window=3..5", *flags)
    said = " ".join(done.stdout.split())
    for words in ("at most 40%", "cash earns 2%", "1 period after", "from 2020-01-0", "by Sortino"):
        assert said.count(words) == 2
    assert (
        len(re.findall(r"(beats|lead over) eg ", said)) == 2 and (tmp_path / "sweep.html").exists()
    )
    assert (
        done.stdout.count(" *") == 2
        and "hindsight" in done.stdout
        and "walk-forward" in done.stdout
    )
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    assert (
        "1,000,000" in logfolio("sweep", "demo", "-s", "olmar:window=2..9999999", status=2).stderr
    )


def test_a_note_about_some_of_the_markets_names_them():
    market = lf.Market.from_relatives([[1, 2]])
    first, second = (
        market.described("a", "", ["Both.", "One."]),
        market.described("b", "", ["Both."]),
    )
    assert notes_of([first, first]) == ["Both.", "One."]
    assert notes_of([first, second, first]) == ["Both.", "a: One."]
