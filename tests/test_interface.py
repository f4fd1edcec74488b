"""Specs, learners and the errors that bad input gets."""

import copy
import dataclasses
import logging
import pickle

import numpy as np
import pytest
from helpers import lognormal, run

import logfolio as lf


@pytest.mark.parametrize("name", lf.catalogue())
def test_every_strategy_is_exported_described_and_round_trips(name):
    strategy = lf.strategy(name)
    assert getattr(lf, type(strategy).__name__) is type(strategy) and strategy.about
    assert strategy.spec == name
    assert (
        lf.strategy(strategy.written(defaults=True))
        == strategy
        == pickle.loads(pickle.dumps(strategy))
    )


@pytest.mark.parametrize(
    "spec",
    [
        "lb-ftrl:lam=1e20",
        "crp:weights=0.25+0.75",
        "mix:members=(eg:r=0.5,tuned=true)+(mix:members=eg+ons)",
    ],
)
def test_specs_round_trip(spec):
    assert lf.strategy(spec).spec == spec


def test_strategies_are_frozen_values():
    assert lf.strategy(" LB-FTRL : lam = 0.5") == lf.LogBarrierFTRL(lam=0.5)
    with pytest.raises(dataclasses.FrozenInstanceError):
        lf.EG().eta = 1


X = lognormal(5, 2, 0.1)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: lf.strategy("lb-ftlr"), "Did you mean 'lb-ftrl'"),
        (lambda: lf.strategy("lb-ftrl:lamb=1"), "Did you mean 'lam'"),
        (lambda: lf.EG(etta=1), "Did you mean 'eta'"),
        (lambda: lf.strategy("cwmr:form=stddev"), "Did you mean 'stdev'"),
        (lambda: lf.strategy("lb-ftrl:lam=0"), "lam must be at least 1e-100"),
        (lambda: lf.strategy("lb-ftrl:lam=nan"), "finite"),
        (lambda: lf.strategy("eg:eta=fast"), "must be a number"),
        (lambda: lf.strategy("eg:eta"), "key=value"),
        (lambda: lf.strategy("eg:eta=1,eta=2"), "twice"),
        (lambda: lf.strategy("eg:eta=1,r=0.5"), "only one"),
        (lambda: lf.strategy("mix:members=(eg"), "parentheses"),
        (lambda: lf.OLMAR(window=2.5), "whole number"),
        (lambda: lf.CRP([0.5, 0.6]), "sum to 1"),
        (lambda: run(lf.CRP([1]), X), "1 weights for 2 assets"),
        (lambda: lf.EG().start(0), "n_assets"),
        (lambda: lf.BestCRP().start(2), "hindsight"),
        (lambda: lf.backtest("eg", X), "Expected a Market"),
        (lambda: run("eg", X, fee=-0.01), "cannot be negative"),
        (lambda: run("eg", X, fee=[0.1] * 3), "each of the 2 assets"),
        (lambda: run("eg", X, fee={0: 0.1}), "No fee is given for 1"),
        (lambda: run("eg", X, rebalance="monthly"), "needs dates"),
        (lambda: run("eg", X, delay=-1), "delay"),
        (lambda: run("eg", [[1, -1]]), "negative"),
        (lambda: run("eg", [[1, np.inf]]), "infinite"),
        (lambda: run("eg", np.empty((0, 3))), "empty"),
        (lambda: run("eg", np.ones((2, 2, 2))), "shape"),
        (lambda: run("ons", np.ones((1, 200_000))), r"needs about .* GB"),
    ],
)
def test_bad_input_names_its_cause(action, message):
    with pytest.raises(lf.InputError, match=message):
        action()


@pytest.mark.parametrize("bad", [[1, -1], [1, np.inf], [1, 1, 1], [], 1, "ab", [[1, 1], [1, -1]]])
def test_a_refused_update_changes_nothing(bad):
    learner = lf.LogBarrierFTRL().start(2)
    learner.update(X)
    before = pickle.dumps(learner)
    with pytest.raises(lf.InputError):
        learner.update(bad)
    assert pickle.dumps(learner) == before


def test_weights_and_copies_are_independent_of_the_learner():
    learner = lf.EG(1.0).start(2)
    twin = copy.copy(learner)
    learner.weights[:] = 7
    learner.update([2, 1])
    assert twin.weights.tolist() == [0.5, 0.5] and learner.weights.sum() == pytest.approx(1)


def test_a_very_long_run_says_so_before_it_starts(caplog):
    def stop(done, total):
        raise KeyboardInterrupt

    with caplog.at_level(logging.WARNING, "logfolio"), pytest.raises(KeyboardInterrupt):
        run("kalai-vempala", np.ones((200_000, 2)), progress=stop)
    assert "hours" in caplog.text


@pytest.mark.parametrize("kind", [np.float32, np.int64])
def test_rows_of_another_type_do_not_reach_the_unchecked_loop(kind):
    learner, rows = lf.EG().start(2), [[2, 1], [3, 1], [1, 4]]
    learner.update(rows[0])
    learner.learn(np.array(rows[1:], kind))
    assert learner.weights == pytest.approx(run("eg", rows).next_weights.to_numpy(), rel=1e-12)
