"""Work that shares the cores."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from helpers import changing_market

import logfolio as lf
from logfolio.core import threads
from logfolio.core.threads import free_cores, in_background, in_turns, one_core, side_by_side
from logfolio.numerics.particles import cloud, crew
from logfolio.numerics.particles.fitting import fitted_law
from logfolio.numerics.particles.posterior import Posterior
from logfolio.numerics.particles.sampling import drawn


def test_every_job_takes_all_its_turns_in_order():
    done = [[] for _ in range(5)]
    in_turns([map(own.append, range(10 * k)) for k, own in enumerate(done)])
    assert done == [list(range(10 * k)) for k in range(5)]


def test_an_error_in_one_job_ends_the_others():
    with pytest.raises(ZeroDivisionError):
        in_turns([itertools.count(), (1 / n for n in (2, 1, 0)), itertools.count()])


@pytest.mark.parametrize("spec, assets", [("universal", 6), ("universal", 3)])
def test_helpers_change_nothing_in_covers_portfolio(spec, assets, monkeypatch):
    market = changing_market(1200, assets, seed=1, volatility=0.5)
    with one_core():
        alone = lf.backtest(spec, market, fee=0.001)
    called = []
    monkeypatch.setattr(cloud, "in_background", lambda *job: called.append(in_background(*job)))
    together = lf.backtest(spec, market, fee=0.001)
    assert called or not free_cores()
    np.testing.assert_array_equal(together.weights, alone.weights)


def test_each_part_is_taken_once_whoever_asks():
    team, taken = crew.new_crew(16), []

    def help_out():
        while (part := crew.next_offer(team, 0)) >= 0:
            taken.append(part)
            crew.hand_in(team, part)

    assert crew.next_offer(team, 0) == -1  # It leaves by itself when nothing is offered.
    for _ in range(20):
        crew.offer(team)
        side_by_side(lambda _: help_out(), range(2))
        crew.wait_for_all(team)
    assert sorted(taken) == sorted([*range(16)] * 20)
    crew.offer(team)
    crew.dismiss(team)
    assert crew.next_offer(team, 0) == -1


@pytest.mark.parametrize("others", [1, 3, 63])
def test_draws_from_a_fitted_law_are_the_same_on_any_number_of_cores(others, monkeypatch):
    random = np.random.default_rng(0)
    logs = np.log(random.dirichlet(np.ones(7), 4096).T, dtype=np.float32)
    mass, posterior = random.exponential(size=4096), Posterior(np.ones((1, 7), np.float32), 1.0)

    def draw():
        rng = np.random.default_rng(1)
        return drawn(posterior, lambda: fitted_law(logs, mass, 1.0, rng), 4096, rng)[0]

    with one_core():
        alone = draw()
    monkeypatch.setattr(threads, "free_cores", lambda: others)
    np.testing.assert_equal(draw(), alone)


def test_a_thread_that_outlives_the_main_one_works_alone():
    script = """
import threading
from logfolio.core.threads import side_by_side
side_by_side(abs, range(2))
def late():
    threading.main_thread().join()
    side_by_side(print, range(3))
threading.Thread(target=late).start()
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert (ended.stdout.split(), ended.stderr) == ([b"0", b"1", b"2"], b"")
