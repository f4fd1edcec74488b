"""What a run is forecast to cost."""

import numpy as np
import psutil
import pytest
from helpers import lognormal, race, run

import logfolio as lf
from logfolio.backtesting import costs
from logfolio.backtesting.costs import effort_of, suits_threads, workload_of
from logfolio.core import memory
from logfolio.learning.effort import Workload


@pytest.mark.parametrize("volatility", [0.002, 0.02, 0.2])
def test_the_volatility_is_that_between_quoted_assets(volatility):
    x = lognormal(3000, 30, volatility) * lognormal(3000, 1, 0.5)
    x[:1500, ::3] = np.nan
    work = workload_of(lf.Market.from_relatives(x))
    assert work.volatility == pytest.approx(volatility, rel=0.1)
    assert (work.periods, work.n_assets, work.changes, work.has_gaps) == (3000, 30, 1, True)


@pytest.mark.parametrize("correlation", [0, 0.3, 0.9])
def test_the_correlation_is_the_market_share_of_variance(correlation):
    market = lf.markets.lognormal(3000, 100, correlation=correlation, seed=0)
    assert workload_of(market).correlation == pytest.approx(correlation, abs=0.1)


@pytest.mark.parametrize("name", ["lb-ftrl", "ftl", "ada-barrons", "corn"])
def test_a_change_of_universe_is_forecast_to_cost_more_after_a_long_history(name):
    effort = lf.strategy(name).effort
    short, long = (
        effort(Workload(periods, 30, changes=20)).seconds - effort(Workload(periods, 30)).seconds
        for periods in (1000, 100_000)
    )
    assert long > 10 * short > 0


def test_particles_are_forecast_only_where_they_will_be_drawn():
    few, many = lf.strategy("universal"), lf.strategy("universal:particles=16000000")
    calm, wild = Workload(500, 30, 0.015), Workload(500, 30, 0.5)
    assert many.effort(calm) == few.effort(calm)
    assert many.effort(wild).seconds > 100 * few.effort(wild).seconds


def test_memory_for_a_resize_is_forecast_only_where_the_universe_changes():
    for name in ("ftl", "corn"):
        fixed, changing = (
            lf.strategy(name).effort(Workload(5000, 30, changes=changes)) for changes in (0, 1)
        )
        assert changing.numbers > 1.5 * fixed.numbers > 5000 * 30


def test_copies_that_expire_are_forecast_by_their_own_short_lives():
    """About 24 are alive at a time, but with a quadratic cost only the longest lives count."""
    work = Workload(4096, 10)
    whole = lf.strategy("kalai-vempala").effort(work).seconds
    pruned = lf.strategy("leading-history:base=kalai-vempala").effort(work).seconds
    assert whole < pruned < 8 * whole


def test_matches_are_forecast_to_cost_time():
    work = Workload(5000, 30)
    for few, many in (
        ("corn:rho=0.9", "corn:rho=-0.9"),
        ("bk:mixture=false,radius=0.01", "bk:mixture=false"),
    ):
        assert 3 * lf.strategy(few).effort(work).seconds < lf.strategy(many).effort(work).seconds


@pytest.mark.parametrize("name", ["lb-ftrl", "vb-ftrl", "universal", "ftl", "mix"])
def test_a_wild_market_is_forecast_to_take_longer(name):
    calm, wild = (lf.Market.from_relatives(lognormal(2000, 30, v)) for v in (0.01, 0.5))
    strategy = lf.strategy(name)
    assert effort_of(strategy, wild).seconds > 2 * effort_of(strategy, calm).seconds


@pytest.mark.parametrize("x", [np.ones((1, 1)), np.ones((50, 100)), race(50, 4), race(50, 100)])
def test_every_forecast_is_finite_and_positive(x):
    market = lf.Market.from_relatives(x)
    for name in lf.catalogue():
        assert 0 < effort_of(lf.strategy(name), market).seconds < np.inf, name


@pytest.mark.parametrize(("slowness", "said"), [(1, ""), (4, "20 minutes"), (60, "5 hours")])
def test_the_notice_allows_for_the_machine(slowness, said, caplog, monkeypatch):
    monkeypatch.setattr(costs, "slowness", lambda: slowness)
    costs.warn_if_long(300, "It")
    assert caplog.messages == [f"It may take about {said}. Ctrl-C stops it."] * bool(said)


def test_threads_are_for_runs_that_compiled_work_prevails_in():
    x = lognormal(200, 50, 0.02)
    changing = lf.Market.from_relatives(np.where(np.tri(200, 50), x, np.nan))
    for spec, market, suits in (
        ("eg", lf.Market.from_relatives(x), True),
        ("eg", changing, False),
        ("kalai-vempala", changing, True),
    ):
        strategy = lf.strategy(spec)
        assert suits_threads(strategy, market, effort_of(strategy, market)) == suits


def test_the_memory_check_respects_a_containers_limit(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("500000000\n")
    (tmp_path / "memory.stat").write_text("anon 200000000\nfile 250000000\n")
    monkeypatch.setattr(memory, "CONTROL_GROUPS", tmp_path)
    with pytest.raises(lf.InputError, match=r"0\.3 GB are free"):
        run("ons", np.ones((1, 8000)))


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="Only some systems have this limit.")
def test_the_memory_check_respects_a_limit_on_the_address_space():
    process = psutil.Process()
    before = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 300_000_000, before[1]))
    try:
        available = memory.available_bytes()
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)
    assert available == pytest.approx(3e8, rel=0.1)
